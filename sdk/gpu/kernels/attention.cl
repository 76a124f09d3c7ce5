/* Attention in one pass. A workgroup keeps a tile of queries, and goes through the keys a tile at a time. Its sums are
 * scaled down whenever a row's largest score grows. The keys may be split into parts, which merge.cl puts together. */

#define HEIGHT (ALONG * ROWS)
#define KEYS (ACROSS * LANES)
#define WIDTH (VECTORS * KEYS)
#define DEPTH CONSTANT(C_DEPTH)
/* Shared memory has a tile of keys or of values, the weights, the queries, and a number for each row and thread. */
#define KEY_PITCH (KEYS + LANES)
#define WEIGHTS (KEY_PITCH * (DEPTH > WIDTH ? DEPTH : WIDTH))
#define WEIGHT_PITCH (KEYS + LANES)
#define QUERIES (WEIGHTS + HEIGHT * WEIGHT_PITCH)
#define QUERY_PITCH (DEPTH + 4)
#define PARTS(i) (QUERIES + HEIGHT * QUERY_PITCH + TILE_ROW(i) * ACROSS)
#define OWN_WEIGHTS(i) (WEIGHTS + TILE_ROW(i) * WEIGHT_PITCH + TILE_COLUMN(0))

/* On a GPU, all of a thread's loads are under way before it waits for the first, unless registers are short. */
FUNCTION bool waits_in_registers(int head, bool has_registers) {
  return has_registers && HAS_FLAG(FLAG_IN_REGISTERS) && HEAD_WHOLE_RUNS(head) != 0;
}

#define LOAD_TILE(chain, top, left, rows, columns, bottom, right, pitch, has_registers)                                \
  if (waits_in_registers(HEAD(chain), has_registers)) {                                                                \
    run waiting[OWN_RUNS(rows, columns)];                                                                              \
    PREFETCH_TILE(waiting, chain, batch, top, left, rows, columns, bottom, right)                                      \
    SHARE_TILE(waiting, chain, rows, columns, 0, pitch)                                                                \
  } else {                                                                                                             \
    FETCH_TILE(chain, batch, top, left, rows, columns, bottom, right, 0, pitch)                                        \
  }
/* With few queries, most threads only fetch. */
#define HAS_ROWS (ROWS > 1 || top + TILE_ROW(0) < PARAMETER(P_ROWS))

/* Runs the chain on the thread's own scores, and notes the largest in each row. */
FUNCTION void finish_scores(CONTEXT int batch, int top, int first_key, int end) {
  ROLLED
  for (int i = 0; i < ROWS; i++) {
    int row = top + TILE_ROW(i), key = first_key + TILE_COLUMN(0);
    float largest = -INFINITE;
    for (int lane = 0; lane < LANES; lane++) {
      float score = -INFINITE;
      if (row < PARAMETER(P_ROWS) && key + lane < end)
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

/* Whether any of the thread's scores in this tile counts. One that is masked is -inf even for a product of NaN. */
FUNCTION bool sees_keys(CONTEXT int batch, int top, int first_key, int end) {
  bool sees = false;
  ROLLED
  for (int n = 0; n < ROWS * LANES && !sees; n++) {
    int row = top + TILE_ROW(n / LANES), key = first_key + TILE_COLUMN(0) + n % LANES;
    if (row < PARAMETER(P_ROWS) && key < end)
      sees = CHAIN(SCORES, batch, row, key, 0, 0x7fc00000u) != 0xff800000u;
  }
  return sees;
}

/* How many tiles in a row no thread sees, of `count` from `first` on, which are `step` apart. */
FUNCTION int count_masked(CONTEXT int batch, int top, int first, int step, int count, int end) {
  int masked = 0;
  while (masked < count && !sees_keys(WITH batch, top, first + masked * step, end))
    masked++;
  SHARED(THREAD) = FLOAT(masked);
  BARRIER();
  for (int thread = 0; thread < THREADS; thread += 4)
    EACH (q, 4)
      masked = min(masked, INT(SHARED_IN_QUAD(thread, q)));
  BARRIER();
  return masked;
}

FUNCTION void run_kernel(ONLY_CONTEXT) {
  int plane = quotient(WITH GROUP, P_ROW_TILES), top = (GROUP - plane * PARAMETER(P_ROW_TILES)) * HEIGHT;
  int part = quotient(WITH plane, P_BATCH), batch = plane - part * PARAMETER(P_BATCH);
  int key = part * PARAMETER(P_SPLIT), end = min(key + PARAMETER(P_SPLIT), PARAMETER(P_EXTRA));
  if (HAS_FLAG(FLAG_MASKED)) {
    int count = (end - key + KEYS - 1) / KEYS, early = count_masked(WITH batch, top, key, KEYS, count, end);
    int late = count_masked(WITH batch, top, key + (count - 1) * KEYS, -KEYS, count - early, end);
    end = min(key + (count - late) * KEYS, end);
    key += early * KEYS;
  }
  vector sums[ROWS * VECTORS], scores[ROWS];
  float largest[ROWS], totals[ROWS];
  EACH_SUM (VECTORS) {
    sums[i * VECTORS + v] = SPLAT(0.0f);
    largest[i] = -INFINITE;
    totals[i] = 0.0f;
  }
  FETCH_TILE(LEFT, batch, top, 0, HEIGHT, DEPTH, PARAMETER(P_ROWS), PARAMETER(P_DEPTH), QUERIES, QUERY_PITCH)
  do {
    LOAD_TILE(RIGHT, 0, key, DEPTH, KEYS, PARAMETER(P_DEPTH), end, KEY_PITCH, ROWS == 1 || DEPTH <= 64)
    BARRIER();
    EACH_SUM (1)
      scores[i] = SPLAT(0.0f);
    MULTIPLY_TILES(scores, 1, QUERIES, QUERY_PITCH, 0, KEY_PITCH, HAS_ROWS ? DEPTH : 0)
    EACH_SUM (1)
      SET_SHARED_VECTOR(OWN_WEIGHTS(i), scores[i]);
    finish_scores(WITH batch, top, key, end);
    BARRIER();
    LOAD_TILE(THIRD, key, 0, KEYS, WIDTH, end, PARAMETER(P_COLUMNS), WIDTH, true)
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
    MULTIPLY_TILES(sums, VECTORS, WEIGHTS, WEIGHT_PITCH, 0, WIDTH, HAS_ROWS ? KEYS : 0)
    BARRIER();
    key += KEYS;
  } while (key < end);
  EACH_SUM (1)
    SHARED(PARTS(i) + THREAD % ACROSS) = totals[i];
  BARRIER();
  EACH_SUM (1) {
    float total = fold_parts(WITH IR_SUM, i, 0.0f);
    if (HAS_FLAG(FLAG_PARTIAL) && THREAD % ACROSS == 0 && top + TILE_ROW(i) < PARAMETER(P_ROWS)) {
      store(WITH plane, top + TILE_ROW(i), PARAMETER(P_COLUMNS), 0, AS_BITS(largest[i]));
      store(WITH plane, top + TILE_ROW(i), PARAMETER(P_COLUMNS) + 1, 0, AS_BITS(total));
    }
    totals[i] = HAS_FLAG(FLAG_PARTIAL) ? 1.0f : inverse_of_weights(total);
  }
  EACH_SUM (VECTORS)
    sums[i * VECTORS + v] *= totals[i];
  FINISH_TILE(sums, plane, top, 0, PARAMETER(P_COLUMNS))
}
