/* The matrix product behind MatMul and the convolutions: tiles of both operands go through shared memory, and each
 * thread keeps ROWS by VECTORS vectors of sums. If the depth is split, each part counts as a batch of the result. */

#define HEIGHT (ALONG * ROWS)
#define WIDTH (ACROSS * VECTORS * LANES)
#define DEPTH CONSTANT(C_DEPTH)
#define RIGHT_PITCH (WIDTH + LANES) /* so that neighbouring rows are in different banks */
#define LEFT_PITCH (DEPTH + 4)
#define LEFT_TILE (DEPTH * RIGHT_PITCH)
#define PREFETCHES(chain) (HAS_FLAG(FLAG_IN_REGISTERS) && HAS_RUNS(chain))
#define PREFETCH(first)                                                                                                \
  if (PREFETCHES(LEFT)) {                                                                                              \
    PREFETCH_TILE(lefts, LEFT, batch, top, first, HEIGHT, DEPTH, PARAMETER(P_ROWS), end)                               \
  }                                                                                                                    \
  if (PREFETCHES(RIGHT)) {                                                                                             \
    PREFETCH_TILE(rights, RIGHT, batch, first, left, DEPTH, WIDTH, end, PARAMETER(P_COLUMNS))                          \
  }

FUNCTION void run_kernel(ONLY_CONTEXT) {
  int line = quotient(WITH GROUP, P_COLUMN_TILES), plane = quotient(WITH line, P_ROW_TILES);
  int left = (GROUP - line * PARAMETER(P_COLUMN_TILES)) * WIDTH, top = (line - plane * PARAMETER(P_ROW_TILES)) * HEIGHT;
  int part = quotient(WITH plane, P_BATCH), batch = plane - part * PARAMETER(P_BATCH);
  int first = part * PARAMETER(P_SPLIT), end = min(first + PARAMETER(P_SPLIT), PARAMETER(P_DEPTH));
  vector sums[ROWS * VECTORS], carries[ROWS * VECTORS];
  EACH_SUM (VECTORS)
    sums[i * VECTORS + v] = carries[i * VECTORS + v] = SPLAT(0.0f);
  int uncarried = 0;
  run lefts[OWN_RUNS(HEIGHT, DEPTH)], rights[OWN_RUNS(DEPTH, WIDTH)];
  PREFETCH(first)
  do {
    if (PREFETCHES(LEFT)) {
      SHARE_TILE(lefts, LEFT, HEIGHT, DEPTH, LEFT_TILE, LEFT_PITCH)
    } else {
      FETCH_TILE(LEFT, batch, top, first, HEIGHT, DEPTH, PARAMETER(P_ROWS), end, LEFT_TILE, LEFT_PITCH)
    }
    if (PREFETCHES(RIGHT)) {
      SHARE_TILE(rights, RIGHT, DEPTH, WIDTH, 0, RIGHT_PITCH)
    } else {
      FETCH_TILE(RIGHT, batch, first, left, DEPTH, WIDTH, end, PARAMETER(P_COLUMNS), 0, RIGHT_PITCH)
    }
    BARRIER();
    first += DEPTH;
    PREFETCH(first)
    MULTIPLY_TILES(sums, VECTORS, LEFT_TILE, LEFT_PITCH, 0, RIGHT_PITCH, DEPTH)
    BARRIER();
    uncarried += DEPTH;
    if (HAS_FLAG(FLAG_EXACT) && uncarried + DEPTH > EXACT_TERMS) {
      EACH_SUM (VECTORS) {
        vector carried = CARRIED(sums[i * VECTORS + v]);
        carries[i * VECTORS + v] += carried;
        sums[i * VECTORS + v] -= carried;
      }
      uncarried = 0;
    }
  } while (first < end);
  if (HAS_FLAG(FLAG_TWO_PLANES)) {
    FINISH_TILE(carries, plane + PARAMETER(P_EXTRA), top, left, PARAMETER(P_COLUMNS))
  } else if (HAS_FLAG(FLAG_EXACT)) {
    EACH_SUM (VECTORS)
      sums[i * VECTORS + v] += carries[i * VECTORS + v];
  }
  FINISH_TILE(sums, plane, top, left, PARAMETER(P_COLUMNS))
}
