/* Attention in one pass. A workgroup keeps a tile of queries, and goes through the keys a tile at a time. Its sums are
 * scaled down whenever a row's largest score grows. */

#define HEIGHT (ALONG * ROWS)
#define KEYS (ACROSS * LANES)
#define WIDTH (VECTORS * KEYS)
#define DEPTH CONSTANT(C_DEPTH)
/* Shared memory has a tile of keys or of values, the weights, the queries, and a number for each row and thread. */
#define WEIGHTS (KEYS * (DEPTH > WIDTH ? DEPTH : WIDTH))
#define WEIGHT_PITCH (KEYS + LANES)
#define QUERIES (WEIGHTS + HEIGHT * WEIGHT_PITCH)
#define QUERY_PITCH (DEPTH + 4)
#define PARTS(i) (QUERIES + HEIGHT * QUERY_PITCH + TILE_ROW(i) * ACROSS)
#define OWN_WEIGHTS(i) (WEIGHTS + TILE_ROW(i) * WEIGHT_PITCH + TILE_COLUMN(0))

/* Runs the chain on the thread's own scores, and notes the largest in each row. */
FUNCTION void finish_scores(CONTEXT int batch, int top, int first_key) {
  ROLLED
  for (int i = 0; i < ROWS; i++) {
    int row = top + TILE_ROW(i), key = first_key + TILE_COLUMN(0);
    float largest = -INFINITE;
    for (int lane = 0; lane < LANES; lane++) {
      float score = -INFINITE;
      if (row < PARAMETER(P_ROWS) && key + lane < PARAMETER(P_EXTRA))
        score = AS_FLOAT(CHAIN(SCORES, batch, row, key + lane, 0, AS_BITS(SHARED(OWN_WEIGHTS(i) + lane))));
      SHARED(OWN_WEIGHTS(i) + lane) = score;
      largest = score > largest ? score : largest;
    }
    SHARED(PARTS(i) + THREAD % ACROSS) = largest;
  }
}

FUNCTION float fold_parts(CONTEXT int fold, int i, float total) {
  for (int thread = 0; thread < ACROSS; thread++)
    total = fold_pair(fold, total, SHARED(PARTS(i) + thread));
  return total;
}

/* Turns the thread's scores in a row into weights, and gives their sum. */
FUNCTION float weigh(CONTEXT int i, float centre) {
  float sum = 0.0f;
  for (int lane = 0; lane < LANES; lane++) {
    float weight = exponential(SHARED(OWN_WEIGHTS(i) + lane) - centre);
    SHARED(OWN_WEIGHTS(i) + lane) = weight;
    sum += weight;
  }
  return sum;
}

FUNCTION void run_kernel(ONLY_CONTEXT) {
  int batch = quotient(WITH GROUP, P_ROW_TILES), top = (GROUP - batch * PARAMETER(P_ROW_TILES)) * HEIGHT, key = 0;
  vector sums[ROWS * VECTORS], scores[ROWS];
  float largest[ROWS], totals[ROWS];
  EACH_SUM(VECTORS) {
    sums[i * VECTORS + v] = SPLAT(0.0f);
    largest[i] = -INFINITE;
    totals[i] = 0.0f;
  }
  FETCH_TILE(LEFT, batch, top, 0, HEIGHT, DEPTH, PARAMETER(P_ROWS), PARAMETER(P_DEPTH), QUERIES, QUERY_PITCH)
  do {
    FETCH_TILE(RIGHT, batch, 0, key, DEPTH, KEYS, PARAMETER(P_DEPTH), PARAMETER(P_EXTRA), 0, KEYS)
    BARRIER();
    EACH_SUM(1) scores[i] = SPLAT(0.0f);
    MULTIPLY_TILES(scores, 1, QUERIES, QUERY_PITCH, 0, KEYS, DEPTH)
    EACH_SUM(1) SET_SHARED_VECTOR(OWN_WEIGHTS(i), scores[i]);
    finish_scores(WITH batch, top, key);
    BARRIER();
    FETCH_TILE(THIRD, batch, key, 0, KEYS, WIDTH, PARAMETER(P_EXTRA), PARAMETER(P_COLUMNS), 0, WIDTH)
    UNROLL
    for (int i = 0; i < ROWS; i++) {
      float grown = fold_parts(WITH IR_MAXIMUM, i, largest[i]), centre = AS_BITS(grown) == 0xff800000u ? 0.0f : grown;
      float factor = exponential(largest[i] - centre);
      largest[i] = grown;
      totals[i] = totals[i] * factor + weigh(WITH i, centre);
      UNROLL
      for (int v = 0; v < VECTORS; v++)
        sums[i * VECTORS + v] *= factor;
    }
    BARRIER();
    MULTIPLY_TILES(sums, VECTORS, WEIGHTS, WEIGHT_PITCH, 0, WIDTH, KEYS)
    BARRIER();
    key += KEYS;
  } while (key < PARAMETER(P_EXTRA));
  EACH_SUM(1) SHARED(PARTS(i) + THREAD % ACROSS) = totals[i];
  BARRIER();
  EACH_SUM(1) {
    float total = fold_parts(WITH IR_SUM, i, 0.0f);
    totals[i] = AS_BITS(total) != 0u ? 1.0f / total : KIND == IR_ZERO_IF_MASKED ? 0.0f : NOT_A_NUMBER;
  }
  EACH_SUM(VECTORS) sums[i * VECTORS + v] *= totals[i];
  FINISH_TILE(sums, batch, top, 0, PARAMETER(P_COLUMNS))
}
