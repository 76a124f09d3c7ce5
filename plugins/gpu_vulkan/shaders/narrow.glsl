/* The product of product.cl with narrow operands: halves or bytes on cooperative matrices, or bytes by dot products.
 *
 * A workgroup is a square of ACROSS by ACROSS units, which are sub-groups for matrices and else threads. A unit has ROWS
 * by VECTORS blocks of sums. Bytes come as they are in memory, along the depth. The chains THIRD and SCORES give their
 * zero points, which are taken out at the end by means of each line's sum. */

#define BAND (ACROSS * BLOCK_ROWS)
#define HEIGHT (ROWS * BAND)
#define WIDTH (VECTORS * ACROSS * BLOCK_COLUMNS)
#define UNIT_ROW(i) (((i) * ACROSS + UNIT / ACROSS) * BLOCK_ROWS)
#define UNIT_COLUMN(v) (((v) * ACROSS + UNIT % ACROSS) * BLOCK_COLUMNS)

/* At the end, shared memory has one band of sums at a time, and for bytes after that the sums of the lines. */
const int LEFT_LENGTH = IS_DOWN(LEFT) ? HEIGHT : DEPTH, RIGHT_LENGTH = IS_DOWN(RIGHT) ? DEPTH : WIDTH;
const int LEFT_PITCH = LEFT_LENGTH / CELL + 2, RIGHT_PITCH = RIGHT_LENGTH / CELL + 2;
const int RIGHT_TILE = (IS_DOWN(LEFT) ? DEPTH : HEIGHT) * LEFT_PITCH, BAND_PITCH = WIDTH / 2 + 2;
#define LINE_SUM(line) WORD(2 * BAND * BAND_PITCH + (line))
#define LINE(length) ((THREAD + own * THREADS) / (length / LANES))
#define PLACE(length) ((THREAD + own * THREADS) % (length / LANES) * LANES)

#define FETCH_OWN(words, chain, length, side, top, left, bottom, right, padding) \
  EACH_OWN_RUN(side, DEPTH) { \
    int i = top + (IS_DOWN(chain) ? PLACE(length) : LINE(length)); \
    int j = left + (IS_DOWN(chain) ? LINE(length) : PLACE(length)); \
    FETCH(words[own], chain, i, j, bottom, right, padding) \
  }
#define PREFETCH(first) \
  FETCH_OWN(lefts, LEFT, LEFT_LENGTH, HEIGHT, top, first, PARAMETER(P_ROWS), end, left_zero) \
  FETCH_OWN(rights, RIGHT, RIGHT_LENGTH, WIDTH, first, left, end, PARAMETER(P_COLUMNS), 0)

/* Gives the result's chain the band of sums that is in shared memory. `row` is its first in the tile. */
void finish_band(int plane, int batch, int top, int left, int row, int left_zero, int depth) {
  ROLLED
  for (int at = THREAD * LANES; at < BAND * WIDTH; at += THREADS * LANES) {
    int i = at / WIDTH, j = at % WIDTH;
    run sums, carried;
    EACH_LANE {
      sums.at[lane] = WORD(2 * i * BAND_PITCH + j + lane);
#ifndef HALVES
      int zero = int(VALUE(SCORES, batch, 0, min(left + j + lane, PARAMETER(P_COLUMNS) - 1))) - OFFSET_OF(RIGHT);
      int sum = int(sums.at[lane]) - zero * (int(LINE_SUM(row + i)) - depth * left_zero) -
                left_zero * int(LINE_SUM(HEIGHT + j + lane));
      sums.at[lane] = AS_BITS(float(HAS_FLAG(FLAG_TWO_PLANES) ? sum & 255 : sum));
      carried.at[lane] = AS_BITS(float(sum & ~255));
#endif
    }
    if (HAS_FLAG(FLAG_TWO_PLANES))
      finish_run(plane + PARAMETER(P_EXTRA), top + row + i, left + j, PARAMETER(P_COLUMNS), carried);
    finish_run(plane, top + row + i, left + j, PARAMETER(P_COLUMNS), sums);
  }
}

void run_kernel() {
  int line = quotient(GROUP, P_COLUMN_TILES), plane = quotient(line, P_ROW_TILES);
  int left = (GROUP - line * PARAMETER(P_COLUMN_TILES)) * WIDTH, top = (line - plane * PARAMETER(P_ROW_TILES)) * HEIGHT;
  int part = quotient(plane, P_BATCH), batch = plane - part * PARAMETER(P_BATCH);
  int first = part * PARAMETER(P_SPLIT), end = min(first + PARAMETER(P_SPLIT), PARAMETER(P_DEPTH)), depth = end - first;
#ifdef HALVES
  int left_zero = 0;
#else
  int left_zero = int(VALUE(THIRD, batch, 0, 0)) - OFFSET_OF(LEFT);
#endif
  block sums[ROWS * VECTORS];
  packed_run lefts[OWN_RUNS(HEIGHT, DEPTH)], rights[OWN_RUNS(WIDTH, DEPTH)];
  int left_sums[OWN_RUNS(HEIGHT, DEPTH)], right_sums[OWN_RUNS(WIDTH, DEPTH)];
  EACH(n, ROWS * VECTORS) sums[n] = block(0);
  EACH(own, OWN_RUNS(HEIGHT, DEPTH)) left_sums[own] = 0;
  EACH(own, OWN_RUNS(WIDTH, DEPTH)) right_sums[own] = 0;
  PREFETCH(first)
  do {
    EACH_OWN_RUN(HEIGHT, DEPTH)
      left_sums[own] += share(LINE(LEFT_LENGTH) * LEFT_PITCH + PLACE(LEFT_LENGTH) / CELL, lefts[own]);
    EACH_OWN_RUN(WIDTH, DEPTH)
      right_sums[own] += share(RIGHT_TILE + LINE(RIGHT_LENGTH) * RIGHT_PITCH + PLACE(RIGHT_LENGTH) / CELL, rights[own]);
    BARRIER();
    first += DEPTH;
    PREFETCH(first)
    ROLLED
    for (int k = 0; k < DEPTH; k += BLOCK_DEPTH) {
      left_block rows[ROWS];
      EACH(i, ROWS) {
        LOAD_BLOCK(rows[i], IS_DOWN(LEFT), 0, LEFT_PITCH, UNIT_ROW(i), k);
      }
      EACH(v, VECTORS) {
        right_block columns;
        LOAD_BLOCK(columns, IS_DOWN(RIGHT), RIGHT_TILE, RIGHT_PITCH, k, UNIT_COLUMN(v));
        EACH(i, ROWS) sums[i * VECTORS + v] = MULTIPLY_ADD(rows[i], columns, sums[i * VECTORS + v]);
      }
    }
    BARRIER();
  } while (first < end);
#ifndef HALVES
  for (int at = THREAD; at < HEIGHT + WIDTH; at += THREADS)
    LINE_SUM(at) = 0u;
  BARRIER();
  EACH_OWN_RUN(HEIGHT, DEPTH) atomicAdd(LINE_SUM(LINE(LEFT_LENGTH)), uint(left_sums[own]));
  EACH_OWN_RUN(WIDTH, DEPTH) atomicAdd(LINE_SUM(HEIGHT + LINE(RIGHT_LENGTH)), uint(right_sums[own]));
#endif
  ROLLED
  for (int band = 0; band < ROWS; band++) {
    EACH(i, ROWS) if (i == band) EACH(v, VECTORS) STORE_BLOCK(sums[i * VECTORS + v], BAND_PITCH, UNIT_ROW(0), UNIT_COLUMN(v));
    BARRIER();
    finish_band(plane, batch, top, left, band * BAND, left_zero, depth);
    BARRIER();
  }
}
