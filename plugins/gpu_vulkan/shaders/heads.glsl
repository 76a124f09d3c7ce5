/* The attention of attention.cl on cooperative matrices of halves. Each of a workgroup's sub-groups has one block of
 * queries, and keeps them and their sums in registers. Between the products, ACROSS threads share a row of scores. */

#define HEIGHT (THREADS / ACROSS)
#define KEYS 32
#define OWN_KEYS (KEYS / ACROSS)
#define WIDTH (VECTORS * BLOCK_COLUMNS)
#define ROW (THREAD / ACROSS)
#define FIRST_OWN_KEY (THREAD % ACROSS * OWN_KEYS)

/* Shared memory has the scores, the weights, a block of each row's factor, a number for each thread, and then a tile of
 * keys or values. At first it has the queries, and at the end the results in the place of the scores. */
#define PITCH(chain, rows, columns) ((IS_DOWN(chain) ? rows : columns) / CELL + 2)
const int SCORE_PITCH = KEYS / 2 + 2, WEIGHT_PITCH = KEYS / CELL + 2, FACTOR_PITCH = BLOCK_COLUMNS / 2;
const int WEIGHTS = HEIGHT * SCORE_PITCH, FACTORS = WEIGHTS + HEIGHT * WEIGHT_PITCH;
const int PARTS = FACTORS + HEIGHT * FACTOR_PITCH, TILE = PARTS + THREADS / 2, DEPTH_BLOCKS = DEPTH / BLOCK_DEPTH;
#define SCORE(row, key) WORD(2 * (row) * SCORE_PITCH + (key))
#define PART(thread) WORD(2 * PARTS + (thread))

#define FETCH_HALVES(chain, top, left, rows, columns, bottom, right, base) \
  for (int at = THREAD * LANES; at < rows * columns; at += THREADS * LANES) { \
    int length = IS_DOWN(chain) ? rows : columns, line = at / length, place = at % length; \
    int i = top + (IS_DOWN(chain) ? place : line), j = left + (IS_DOWN(chain) ? line : place); \
    uvec4 words; \
    FETCH(words, chain, i, j, bottom, right, 0) \
    share(base + line * PITCH(chain, rows, columns) + place / CELL, words); \
  }

bool sees_keys(int batch, int row, int first, int end) {
  bool sees = false;
  ROLLED
  for (int key = first; key < min(first + OWN_KEYS, end) && row < PARAMETER(P_ROWS) && !sees; key++)
    sees = CHAIN(SCORES, batch, row, key, 0, 0x7fc00000u) != 0xff800000u;
  return sees;
}

int count_masked(int batch, int row, int first, int step, int count, int end) {
  int masked = 0;
  while (masked < count && !sees_keys(batch, row, first + masked * step + FIRST_OWN_KEY, end))
    masked++;
  masked = subgroupMin(masked);
  if (subgroupElect())
    PART(UNIT) = uint(masked);
  BARRIER();
  EACH(unit, HEIGHT / BLOCK_ROWS) masked = min(masked, int(PART(unit)));
  BARRIER();
  return masked;
}

void finish_scores(int batch, int row, int first, int end) {
  float largest = -INFINITE;
  ROLLED
  for (int key = FIRST_OWN_KEY; key < FIRST_OWN_KEY + OWN_KEYS; key++) {
    uint score = 0xff800000u;
    if (row < PARAMETER(P_ROWS) && first + key < end)
      score = CHAIN(SCORES, batch, row, first + key, 0, SCORE(ROW, key));
    SCORE(ROW, key) = score;
    largest = AS_FLOAT(score) > largest ? AS_FLOAT(score) : largest;
  }
  PART(THREAD) = AS_BITS(largest);
}

float fold_parts(int fold, float total) {
  EACH(thread, ACROSS) total = fold_pair(fold, total, AS_FLOAT(PART(ROW * ACROSS + thread)));
  return total;
}

/* Turns the thread's scores into weights, and gives their sum. */
float weigh(float centre) {
  float sum = 0.0f;
  ROLLED
  for (int key = FIRST_OWN_KEY; key < FIRST_OWN_KEY + OWN_KEYS; key += LANES) {
    run weights;
    EACH_LANE {
      float weight = exponential(AS_FLOAT(SCORE(ROW, key + lane)) - centre);
      weights.at[lane] = AS_BITS(weight);
      sum += weight;
    }
    share(WEIGHTS + ROW * WEIGHT_PITCH + key / CELL, pack(weights));
  }
  return sum;
}

/* A thread does not know which of a matrix's elements it has, so the rows' factors come as a matrix too. */
#define SCALE_ROWS(factor) \
  for (int at = THREAD % ACROSS; at < FACTOR_PITCH; at += ACROSS) \
    cells[FACTORS + ROW * FACTOR_PITCH + at] = uvec2(AS_BITS(factor)); \
  BARRIER(); \
  coopMatLoad(factors, cells, FACTORS + own_row * FACTOR_PITCH, FACTOR_PITCH, gl_CooperativeMatrixLayoutRowMajor); \
  EACH(v, VECTORS) sums[v] = sums[v] * factors

void run_kernel() {
  int plane = quotient(GROUP, P_ROW_TILES), top = (GROUP - plane * PARAMETER(P_ROW_TILES)) * HEIGHT;
  int part = quotient(plane, P_BATCH), batch = plane - part * PARAMETER(P_BATCH), own_row = UNIT * BLOCK_ROWS;
  int key = part * PARAMETER(P_SPLIT), end = min(key + PARAMETER(P_SPLIT), PARAMETER(P_EXTRA));
  if (HAS_FLAG(FLAG_MASKED)) {
    int count = (end - key + KEYS - 1) / KEYS, early = count_masked(batch, top + ROW, key, KEYS, count, end);
    int late = count_masked(batch, top + ROW, key + (count - 1) * KEYS, -KEYS, count - early, end);
    end = min(key + (count - late) * KEYS, end);
    key += early * KEYS;
  }
  left_block queries[DEPTH_BLOCKS];
  right_block columns;
  block sums[VECTORS], factors;
  float largest = -INFINITE, total = 0.0f;
  EACH(v, VECTORS) sums[v] = block(0);
  FETCH_HALVES(LEFT, top, 0, HEIGHT, DEPTH, PARAMETER(P_ROWS), PARAMETER(P_DEPTH), 0)
  BARRIER();
  EACH(k, DEPTH_BLOCKS) {
    LOAD_BLOCK(queries[k], IS_DOWN(LEFT), 0, PITCH(LEFT, HEIGHT, DEPTH), own_row, k * BLOCK_DEPTH);
  }
  BARRIER();
  for (; key < end; key += KEYS) {
    FETCH_HALVES(RIGHT, 0, key, DEPTH, KEYS, PARAMETER(P_DEPTH), end, TILE)
    BARRIER();
    ROLLED
    for (int column = 0; column < KEYS; column += BLOCK_COLUMNS) {
      block scores = block(0);
      EACH(k, DEPTH_BLOCKS) {
        LOAD_BLOCK(columns, IS_DOWN(RIGHT), TILE, PITCH(RIGHT, DEPTH, KEYS), k * BLOCK_DEPTH, column);
        scores = MULTIPLY_ADD(queries[k], columns, scores);
      }
      STORE_BLOCK(scores, SCORE_PITCH, own_row, column);
    }
    BARRIER();
    finish_scores(batch, top + ROW, key, end);
    FETCH_HALVES(THIRD, key, 0, KEYS, WIDTH, end, PARAMETER(P_COLUMNS), TILE)
    BARRIER();
    float grown = fold_parts(IR_MAXIMUM, largest), centre = AS_BITS(grown) == 0xff800000u ? 0.0f : grown;
    float factor = exponential(largest - centre);
    largest = grown;
    total = total * factor + weigh(centre);
    SCALE_ROWS(factor);
    ROLLED
    for (int k = 0; k < KEYS; k += BLOCK_DEPTH) {
      left_block weights;
      LOAD_BLOCK(weights, false, WEIGHTS, WEIGHT_PITCH, own_row, k);
      EACH(v, VECTORS) {
        LOAD_BLOCK(columns, IS_DOWN(THIRD), TILE, PITCH(THIRD, KEYS, WIDTH), k, v * BLOCK_COLUMNS);
        sums[v] = MULTIPLY_ADD(weights, columns, sums[v]);
      }
    }
    BARRIER();
  }
  PART(THREAD) = AS_BITS(total);
  BARRIER();
  total = fold_parts(IR_SUM, 0.0f);
  if (HAS_FLAG(FLAG_PARTIAL) && THREAD % ACROSS == 0 && top + ROW < PARAMETER(P_ROWS)) {
    store(plane, top + ROW, PARAMETER(P_COLUMNS), 0, AS_BITS(largest));
    store(plane, top + ROW, PARAMETER(P_COLUMNS) + 1, 0, AS_BITS(total));
  }
  SCALE_ROWS(HAS_FLAG(FLAG_PARTIAL) ? 1.0f : inverse_of_weights(total));
  ROLLED
  for (int left = 0; left < WIDTH; left += KEYS) {
    EACH(v, VECTORS) if (v * BLOCK_COLUMNS / KEYS * KEYS == left)
      STORE_BLOCK(sums[v], SCORE_PITCH, own_row, v * BLOCK_COLUMNS % KEYS);
    BARRIER();
    ROLLED
    for (int at = THREAD * LANES; at < HEIGHT * KEYS; at += THREADS * LANES) {
      run results;
      EACH_LANE results.at[lane] = SCORE(at / KEYS, at % KEYS + lane);
      finish_run(plane, top + at / KEYS, left + at % KEYS, PARAMETER(P_COLUMNS), results);
    }
    BARRIER();
  }
}
