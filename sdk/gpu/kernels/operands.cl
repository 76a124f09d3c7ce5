/* What the kernels share: the values of their operands, windows, and folds over a workgroup. It follows the backend's
 * CHAIN(chain, batch, row, column, part, anchor). */

#define VALUE(chain, batch, row, column) AS_FLOAT(CHAIN(chain, batch, row, column, 0, 0u))

FUNCTION void finish(CONTEXT int batch, int row, int column, float anchor) {
  store(WITH batch, row, column, 0, CHAIN(RESULT, batch, row, column, 0, AS_BITS(anchor)));
}

/* The position of the large image that a tap of a small one covers or, backwards, the small one whose tap covers a
 * large one. Positions count through the batch. -1 for none. */
FUNCTION int tap_position(CONTEXT bool is_backward, int position, int tap) {
  int found = 0, scale = 1;
  bool is_inside = true;
  UNROLL
  for (int axis = 2; axis >= CONSTANT(C_FIRST_AXIS); axis--) {
    int own = is_backward ? P_LARGE(axis) : P_SMALL(axis),
        size = PARAMETER(is_backward ? P_SMALL(axis) : P_LARGE(axis));
    int outer = quotient(WITH position, own), outer_tap = quotient(WITH tap, P_KERNEL(axis));
    int index = position - outer * PARAMETER(own), stride = PARAMETER(P_STRIDE(axis));
    int shift =
        (tap - outer_tap * PARAMETER(P_KERNEL(axis))) * PARAMETER(P_DILATION(axis)) - PARAMETER(P_PADDING(axis));
    int at = is_backward ? quotient(WITH index < shift ? 0 : index - shift, P_STRIDE(axis)) : index * stride + shift;
    is_inside = is_inside && at >= 0 && at < size && (!is_backward || at * stride == index - shift);
    found += is_inside ? at * scale : 0;
    scale *= size;
    position = outer;
    tap = outer_tap;
  }
  return is_inside ? found + position * scale : -1;
}

/* An operand of a product has the row and the column that it has in memory, unless it is a window's patches. */
FUNCTION int stored_column(CONTEXT int head, int column) {
  return HEAD_FETCH(head) < FETCH_TAPS ? column : column - quotient(WITH column, P_CHANNELS) * PARAMETER(P_CHANNELS);
}

FUNCTION int stored_row(CONTEXT int head, int row, int column) {
  if (HEAD_FETCH(head) < FETCH_TAPS)
    return row;
  return tap_position(WITH HEAD_FETCH(head) == FETCH_COVERS, row, quotient(WITH column, P_CHANNELS));
}

#define IN_MEMORY(chain, row) (HEAD_FETCH(HEAD(chain)) < FETCH_TAPS || (row) >= 0)

/* A sum of whole numbers stays exact in two floats: its multiples of CARRY, and the small rest. */
#define CARRY 256.0f
#define CARRIED(x) (RINT((x) * (1.0f / CARRY)) * CARRY)

FUNCTION float neutral(int fold) {
  return fold == IR_SUM ? 0.0f : fold == IR_PRODUCT ? 1.0f : fold == IR_MAXIMUM ? -INFINITE : INFINITE;
}

FUNCTION float fold_pair(int fold, float a, float b) {
  return fold == IR_SUM       ? a + b
         : fold == IR_PRODUCT ? a * b
         : fold == IR_MAXIMUM ? largest_of(a, b)
                              : smallest_of(a, b);
}

/* ALONG threads share a line, and a workgroup has ACROSS lines. */
#define THREAD_ALONG (HAS_FLAG(FLAG_ALONG_IS_FAST) ? THREAD % ALONG : THREAD / ACROSS)
#define THREAD_ACROSS (HAS_FLAG(FLAG_ALONG_IS_FAST) ? THREAD / ALONG : THREAD % ACROSS)

/* Gives each thread the fold of its line. All threads of the workgroup call it. */
FUNCTION float fold_line(CONTEXT int fold, float value) {
  int apart = HAS_FLAG(FLAG_ALONG_IS_FAST) ? 1 : ACROSS;
  if (ALONG == 1)
    return value;
#ifdef SUBGROUP_SUM
  if (fold == IR_SUM && ACROSS == 1) {
    float total = SUBGROUP_SUM(value);
    if (SUBGROUP_LANE == 0)
      SHARED(SUBGROUP) = total;
    BARRIER();
    total = 0.0f;
    for (int i = 0; i < SUBGROUP_COUNT; i++)
      total += SHARED(i);
    BARRIER();
    return total;
  }
#endif
  SHARED(THREAD) = value;
  BARRIER();
  for (int distance = ALONG / 2; distance > 0; distance /= 2) {
    if (THREAD_ALONG < distance)
      SHARED(THREAD) = fold_pair(fold, SHARED(THREAD), SHARED(THREAD + distance * apart));
    BARRIER();
  }
  value = SHARED(THREAD - THREAD_ALONG * apart);
  BARRIER();
  return value;
}

/* ---- Tiles in shared memory. They are macros, as GLSL's functions cannot take a chain or an array of any size. ----
 */

/* A thread fetches a vector's worth of neighbours at a time. */
#define RUN LANES

/* Fetches `rows` by `columns` values of a chain from (top, left) on, and zeros from (bottom, right) on. */
#define FETCH_TILE(chain, batch, top, left, rows, columns, bottom, right, base, pitch)                                 \
  for (int run = THREAD; run < (rows) * (columns) / RUN; run += THREADS) {                                             \
    int down = HEAD_FETCH(HEAD(chain)) == FETCH_COLUMNS ? 1 : 0, on = 1 - down;                                        \
    int i = down != 0 ? run % ((rows) / RUN) * RUN : run / ((columns) / RUN);                                          \
    int j = down != 0 ? run / ((rows) / RUN) : run % ((columns) / RUN) * RUN;                                          \
    int at = (base) + i * (pitch) + j, apart = down != 0 ? (pitch) : 1;                                                \
    i += top;                                                                                                          \
    j += left;                                                                                                         \
    if (HEAD_WHOLE_RUNS(HEAD(chain)) != 0) {                                                                           \
      int row = stored_row(WITH HEAD(chain), i, j), column = stored_column(WITH HEAD(chain), j);                       \
      float values[RUN];                                                                                               \
      UNROLL                                                                                                           \
      for (int r = 0; r < RUN; r++)                                                                                    \
        values[r] = 0.0f;                                                                                              \
      if (i < (bottom) && j < (right) && IN_MEMORY(chain, row)) {                                                      \
        UNROLL                                                                                                         \
        for (int r = 0; r < RUN; r++)                                                                                  \
          values[r] = VALUE(chain, batch, row + r * down, column + r * on);                                            \
      }                                                                                                                \
      if (down == 0)                                                                                                   \
        SET_SHARED_VECTOR(at, VECTOR_OF(values));                                                                      \
      UNROLL                                                                                                           \
      for (int r = 0; r < RUN * down; r++)                                                                             \
        SHARED(at + r * apart) = values[r];                                                                            \
    } else {                                                                                                           \
      ROLLED                                                                                                           \
      for (int r = 0; r < RUN; r++, i += down, j += on) {                                                              \
        int row = stored_row(WITH HEAD(chain), i, j);                                                                  \
        float value = 0.0f;                                                                                            \
        if (i < (bottom) && j < (right) && IN_MEMORY(chain, row))                                                      \
          value = VALUE(chain, batch, row, stored_column(WITH HEAD(chain), j));                                        \
        SHARED(at + r * apart) = value;                                                                                \
      }                                                                                                                \
    }                                                                                                                  \
  }

/* A thread has every ALONG-th row and every ACROSS-th vector of a tile. */
#define TILE_ROW(i) (THREAD / ACROSS + (i)*ALONG)
#define TILE_COLUMN(v) ((THREAD % ACROSS + (v)*ACROSS) * LANES)
#define EACH_SUM(vectors)                                                                                              \
  UNROLL                                                                                                               \
  for (int i = 0; i < ROWS; i++)                                                                                       \
    UNROLL                                                                                                             \
  for (int v = 0; v < (vectors); v++)

/* Adds the product of two tiles to sums[ROWS * vectors]. */
#define MULTIPLY_TILES(sums, vectors, left, left_pitch, right, right_pitch, depth)                                     \
  ROLLED                                                                                                               \
  for (int k = 0; k < (depth); k += 4) {                                                                               \
    UNROLL                                                                                                             \
    for (int q = 0; q < 4; q++) {                                                                                      \
      vector columns[vectors];                                                                                         \
      UNROLL                                                                                                           \
      for (int v = 0; v < (vectors); v++)                                                                              \
        columns[v] = SHARED_VECTOR((right) + (k + q) * (right_pitch) + TILE_COLUMN(v));                                \
      EACH_SUM(vectors)                                                                                                \
      sums[i * (vectors) + v] =                                                                                        \
          VECTOR_FMA(SHARED_IN_QUAD((left) + TILE_ROW(i) * (left_pitch) + k, q), columns[v], sums[i * (vectors) + v]); \
    }                                                                                                                  \
  }

/* Gives the sums to the result's chain. The copy lets one loop, with one copy of the chain, take them all. */
#define FINISH_TILE(sums, batch, top, left, columns)                                                                   \
  float results[ROWS * VECTORS * LANES];                                                                               \
  EACH_SUM(VECTORS) SPILL(results, (i * VECTORS + v) * LANES, sums[i * VECTORS + v]);                                  \
  ROLLED                                                                                                               \
  for (int n = 0; n < ROWS * VECTORS; n++) {                                                                           \
    int row = (top) + TILE_ROW(n / VECTORS), column = (left) + TILE_COLUMN(n % VECTORS);                               \
    int count = row >= PARAMETER(P_ROWS) ? 0 : (columns)-column < LANES ? (columns)-column : LANES;                    \
    for (int lane = 0; lane < count; lane++)                                                                           \
      finish(WITH batch, row, column + lane, results[n * LANES + lane]);                                               \
  }
