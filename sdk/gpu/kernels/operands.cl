/* What the kernels share: the values of their operands, windows, and folds over a workgroup. It follows the chains. */

#define CHAIN(chain, batch, row, column, part, anchor)                                                                 \
  EXPAND_AND_JOIN(chain_, chain)(WITH batch, row, column, part, anchor)
#define RUN_CHAIN(chain, batch, row, column, anchor)                                                                   \
  EXPAND_AND_JOIN(chain_run_, chain)(WITH batch, row, column, 0, anchor)
#define HAS_RUNS(chain) (HEAD_WHOLE_RUNS(HEAD(chain)) != 0)
#define VALUES(chain, batch, row, column) RUN_CHAIN(chain, batch, row, column, run_of(0u))
#define VALUE(chain, batch, row, column) AS_FLOAT(CHAIN(chain, batch, row, column, 0, 0u))

FUNCTION void finish(CONTEXT int batch, int row, int column, float anchor) {
  store(WITH batch, row, column, 0, CHAIN(RESULT, batch, row, column, 0, AS_BITS(anchor)));
}

/* As much of the run as is within the result. */
FUNCTION void finish_run(CONTEXT int batch, int row, int column, int columns, run anchors) {
  if (row >= PARAMETER(P_ROWS) || column >= columns)
    return;
  if (HAS_RUNS(RESULT)) {
    store_run(WITH batch, row, column, RUN_CHAIN(RESULT, batch, row, column, anchors));
    return;
  }
  ROLLED
  for (int end = min(column + LANES, columns); column < end; column++) {
    finish(WITH batch, row, column, AS_FLOAT(anchors.at[0]));
    EACH (lane, LANES - 1)
      anchors.at[lane] = anchors.at[lane + 1];
  }
}

/* The runs of a tile that a thread fetches: number THREAD + own * THREADS. */
#define OWN_RUNS(rows, columns) (((rows) * (columns) / LANES + THREADS - 1) / THREADS)
#define EACH_OWN_RUN(rows, columns)                                                                                    \
  EACH (own, OWN_RUNS(rows, columns))                                                                                  \
    if ((own + 1) * THREADS <= (rows) * (columns) / LANES || THREAD + own * THREADS < (rows) * (columns) / LANES)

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

/* For attention, whose kind says what a row without any key gives. */
FUNCTION float inverse_of_weights(float total) {
  return AS_BITS(total) != 0u ? 1.0f / total : KIND == IR_ZERO_IF_MASKED ? 0.0f : NOT_A_NUMBER;
}

/* ALONG threads share a line, and a workgroup has ACROSS lines. */
#define THREAD_ALONG (HAS_FLAG(FLAG_ALONG_IS_FAST) ? THREAD % ALONG : THREAD / ACROSS)
#define THREAD_ACROSS (HAS_FLAG(FLAG_ALONG_IS_FAST) ? THREAD / ALONG : THREAD % ACROSS)

/* Whole numbers in the order of the floats, with NaN as the largest. */
FUNCTION int to_order(float x) {
  int bits = INT(AS_BITS(x));
  return is_nan(x) ? 0x7fffffff : bits ^ (bits >> 31 & 0x7fffffff);
}

FUNCTION float from_order(int key) {
  return AS_FLOAT(UINT(key ^ (key >> 31 & 0x7fffffff)));
}

#ifdef SHARED
/* Gives each thread the fold of its line. All threads of the workgroup call it. */
FUNCTION float fold_line(CONTEXT int fold, float value) {
  int apart = HAS_FLAG(FLAG_ALONG_IS_FAST) ? 1 : ACROSS;
  if (ALONG == 1)
    return value;
#ifdef SUBGROUP_SUM
  if ((fold == IR_SUM || fold == IR_MAXIMUM) && ACROSS == 1) {
    float total = fold == IR_SUM ? SUBGROUP_SUM(value) : from_order(SUBGROUP_MAX(to_order(value)));
    if (SUBGROUP_LANE == 0)
      SHARED(SUBGROUP) = total;
    BARRIER();
    total = SHARED(0);
    for (int i = 1; i < SUBGROUP_COUNT; i++)
      total = fold_pair(fold, total, SHARED(i));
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
#endif
