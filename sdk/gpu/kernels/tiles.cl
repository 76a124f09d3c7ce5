/* Tiles in shared memory. Most are macros, as GLSL's functions cannot take a chain or an array of any size. */

/* Where a tile has its run with this number. Neighbouring threads read neighbours in memory, but where those go down
 * the tile only four do, so that few write to one bank. */
FUNCTION int runs_down(int rows) {
  return rows / LANES % 4 == 0 ? 4 : rows / LANES;
}

FUNCTION int row_of_run(int head, int number, int rows, int columns) {
  int side = runs_down(rows);
  return GOES_DOWN(head) != 0 ? (number % side + number / (side * columns) * side) * LANES : number / (columns / LANES);
}

FUNCTION int column_of_run(int head, int number, int rows, int columns) {
  return GOES_DOWN(head) != 0 ? number / runs_down(rows) % columns : number % (columns / LANES) * LANES;
}

#define PLACE_RUN(chain, number, rows, columns)                                                                        \
  int i = row_of_run(HEAD(chain), number, rows, columns), j = column_of_run(HEAD(chain), number, rows, columns)

FUNCTION void share_run(CONTEXT int head, int at, int pitch, run values) {
  if (GOES_DOWN(head) == 0) {
    SET_SHARED_VECTOR(at, VECTOR_OF(values));
    return;
  }
  EACH_LANE
    SHARED(at + lane * pitch) = AS_FLOAT(values.at[lane]);
}

/* For a chain with whole runs. There are zeros from (bottom, right) on. */
#define FETCH_RUN(values, chain, batch, i, j, bottom, right)                                                           \
  int row = stored_row(WITH HEAD(chain), i, j);                                                                        \
  values = run_of(0u);                                                                                                 \
  if ((i) < (bottom) && (j) < (right) && IN_MEMORY(chain, row))                                                        \
  values = VALUES(chain, batch, row, stored_column(WITH HEAD(chain), j))

/* Fetches `rows` by `columns` values of a chain from (top, left) on. */
#define FETCH_TILE(chain, batch, top, left, rows, columns, bottom, right, base, pitch)                                 \
  for (int number = THREAD; number < (rows) * (columns) / LANES; number += THREADS) {                                  \
    PLACE_RUN(chain, number, rows, columns);                                                                           \
    int at = (base) + i * (pitch) + j, down = GOES_DOWN(HEAD(chain));                                                  \
    i += top;                                                                                                          \
    j += left;                                                                                                         \
    if (HAS_RUNS(chain)) {                                                                                             \
      run values;                                                                                                      \
      FETCH_RUN(values, chain, batch, i, j, bottom, right);                                                            \
      share_run(WITH HEAD(chain), at, pitch, values);                                                                  \
    } else {                                                                                                           \
      ROLLED                                                                                                           \
      for (int lane = 0; lane < LANES; lane++, i += down, j += 1 - down) {                                             \
        int row = stored_row(WITH HEAD(chain), i, j);                                                                  \
        float value = 0.0f;                                                                                            \
        if (i < (bottom) && j < (right) && IN_MEMORY(chain, row))                                                      \
          value = VALUE(chain, batch, row, stored_column(WITH HEAD(chain), j));                                        \
        SHARED(at + lane * (down != 0 ? (pitch) : 1)) = value;                                                         \
      }                                                                                                                \
    }                                                                                                                  \
  }

/* The same in two halves for a chain with whole runs, which are in `waiting` while the tile before is in use. */
#define PREFETCH_TILE(waiting, chain, batch, top, left, rows, columns, bottom, right)                                  \
  EACH_OWN_RUN (rows, columns) {                                                                                       \
    PLACE_RUN(chain, THREAD + own * THREADS, rows, columns);                                                           \
    FETCH_RUN(waiting[own], chain, batch, i + (top), j + (left), bottom, right);                                       \
  }
#define SHARE_TILE(waiting, chain, rows, columns, base, pitch)                                                         \
  EACH_OWN_RUN (rows, columns) {                                                                                       \
    PLACE_RUN(chain, THREAD + own * THREADS, rows, columns);                                                           \
    share_run(WITH HEAD(chain), (base) + i * (pitch) + j, pitch, waiting[own]);                                        \
  }

/* A thread has every ALONG-th row and every ACROSS-th vector of a tile. */
#define TILE_ROW(i) (THREAD / ACROSS + (i)*ALONG)
#define TILE_COLUMN(v) ((THREAD % ACROSS + (v)*ACROSS) * LANES)
#define EACH_SUM(vectors)                                                                                              \
  EACH (i, ROWS)                                                                                                       \
    EACH (v, vectors)

/* Adds the product of two tiles to sums[ROWS * vectors]. */
#define MULTIPLY_TILES(sums, vectors, left, left_pitch, right, right_pitch, depth)                                     \
  ROLLED                                                                                                               \
  for (int k = 0; k < (depth); k += 4) {                                                                               \
    EACH (q, 4) {                                                                                                      \
      vector columns[vectors];                                                                                         \
      EACH (v, vectors)                                                                                                \
        columns[v] = SHARED_VECTOR((right) + (k + q) * (right_pitch) + TILE_COLUMN(v));                                \
      EACH_SUM (vectors)                                                                                               \
        sums[i * (vectors) + v] = VECTOR_FMA(SHARED_IN_QUAD((left) + TILE_ROW(i) * (left_pitch) + k, q), columns[v],   \
                                             sums[i * (vectors) + v]);                                                 \
    }                                                                                                                  \
  }

FUNCTION run run_from(vector values) {
  run bits;
  SPILL(bits.at, values);
  return bits;
}

/* Gives the sums to the result's chain, in a loop with one copy of that. An array that a variable indexes is in
 * memory, so the loop has a copy of the sums, which on a GPU moves up by one in each round. */
#define FINISH_TILE(sums, batch, top, left, columns)                                                                   \
  vector results[ROWS * VECTORS];                                                                                      \
  EACH (n, ROWS * VECTORS)                                                                                             \
    results[n] = sums[n];                                                                                              \
  ROLLED                                                                                                               \
  for (int n = 0; n < ROWS * VECTORS; n++) {                                                                           \
    finish_run(WITH batch, (top) + TILE_ROW(n / VECTORS), (left) + TILE_COLUMN(n % VECTORS), columns,                  \
               run_from(results[HAS_FLAG(FLAG_IN_REGISTERS) ? 0 : n]));                                                \
    EACH (later, HAS_FLAG(FLAG_IN_REGISTERS) ? ROWS * VECTORS - 1 : 0)                                                 \
      results[later] = results[later + 1];                                                                             \
  }
