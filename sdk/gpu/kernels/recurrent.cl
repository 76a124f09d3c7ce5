/* The cells of a recurrent layer: a thread for each unit of each sequence and direction. The states change in the front
 * of the result, which the third operand reads. The left operand has the gates' inputs, and the last the lengths. The
 * right one is [directions, batch + 1, gates]: the products with the weights, and then the extra weights.
 *
 * INDEX_PLACE copies the first states, INDEX_ARITHMETIC resets a GRU's state, and INDEX_CUMULATE takes a step. */

#define GATES CONSTANT(C_OPERATION)
#define STATES (GATES == 4 ? 2 : 1)
#define UNITS PARAMETER(P_COLUMNS)
#define DIRECTIONS PARAMETER(P_ROW_TILES)
#define STEP_NUMBER PARAMETER(P_SPLIT)
#define IS_VARIANT (PARAMETER(P_ROWS) != 0) /* an LSTM is coupled, or a GRU linear */
#define HAS_EXTRAS (PARAMETER(P_DILATION(0)) != 0)
#define REAL_AT(at) AS_FLOAT(UINT(PARAMETER(at)))

#define CELL int when, int sequence, int direction, int unit
#define THIS_CELL when, sequence, direction, unit
#define LINE (sequence * DIRECTIONS + direction)
#define STATE(number) VALUE(THIRD, number, LINE, unit)
#define PRODUCT(gate) VALUE(RIGHT, direction, sequence, (gate)*UNITS + unit)
#define EXTRA(number) VALUE(RIGHT, direction, PARAMETER(P_BATCH), (number)*UNITS + unit)
#define PEEPHOLE(gate) (HAS_EXTRAS ? EXTRA(gate) * memory : 0.0f)

/* An activation is three parameters: the opcode that stands for it in steps/recurrent.c, alpha and beta. */
FUNCTION float activate(CONTEXT int direction, int number, float x) {
  int at = direction == 0 ? P_LARGE(number) : P_SMALL(number), opcode = PARAMETER(at);
  float alpha = REAL_AT(at + 1), beta = REAL_AT(at + 2);
  if (opcode == SDK_SIGMOID)
    return sigmoid(x);
  if (opcode == SDK_TANH)
    return alpha * hyperbolic_tangent(beta * x);
  if (opcode == SDK_SOFTPLUS)
    return softplus(x);
  if (opcode == SDK_ELU)
    return x < 0.0f ? alpha * exponential_less_one(x) : x;
  return opcode == SDK_MAXIMUM    ? limit(x, 0.0f, INFINITE)
         : opcode == SDK_MULTIPLY ? (x < 0.0f ? alpha * x : x)
         : opcode == SDK_GREATER  ? (x > alpha && !is_nan(x) ? x : 0.0f)
         : opcode == SDK_CLAMP    ? limit(alpha * x + beta, 0.0f, 1.0f)
         : opcode == SDK_DIVIDE   ? x / (1.0f + ABS(x))
                                  : alpha * x + beta;
}

FUNCTION float gate_of(CONTEXT CELL, int activation, int gate, float more) {
  float x = VALUE(LEFT, when, LINE, gate * UNITS + unit) + more;
  return activate(WITH direction, activation, limit(x, -REAL_AT(P_EXTRA), REAL_AT(P_EXTRA)));
}

/* The gates are input, output, forget and candidate. */
FUNCTION float lstm_step(CONTEXT CELL) {
  float memory = STATE(1), taken = gate_of(WITH THIS_CELL, 0, 0, PRODUCT(0) + PEEPHOLE(0));
  float kept = IS_VARIANT ? 1.0f - taken : gate_of(WITH THIS_CELL, 0, 2, PRODUCT(2) + PEEPHOLE(2));
  memory = kept * memory + taken * gate_of(WITH THIS_CELL, 1, 3, PRODUCT(3));
  store(WITH 1, LINE, unit, 0, AS_BITS(memory));
  return gate_of(WITH THIS_CELL, 0, 1, PRODUCT(1) + PEEPHOLE(1)) * activate(WITH direction, 2, memory);
}

/* The gates are update, reset and candidate. */
FUNCTION float gru_step(CONTEXT CELL) {
  float update = gate_of(WITH THIS_CELL, 0, 0, PRODUCT(0)), recalled = PRODUCT(2);
  if (IS_VARIANT)
    recalled = gate_of(WITH THIS_CELL, 0, 1, PRODUCT(1)) * (recalled + (HAS_EXTRAS ? EXTRA(0) : 0.0f));
  return (1.0f - update) * gate_of(WITH THIS_CELL, 1, 2, recalled) + update * STATE(0);
}

FUNCTION void take_step(CONTEXT CELL) {
  float state = GATES == 4   ? lstm_step(WITH THIS_CELL)
                : GATES == 3 ? gru_step(WITH THIS_CELL)
                             : gate_of(WITH THIS_CELL, 0, 0, PRODUCT(0));
  store(WITH 0, LINE, unit, 0, AS_BITS(state));
  store(WITH STATES + when, LINE, unit, 0, AS_BITS(state));
}

/* 0 for one that is out of range. */
FUNCTION int steps_of(CONTEXT int sequence) {
  wide steps = WHOLE(SCORES, 0, sequence, 0);
  if (steps >= WIDE(0) && steps <= WIDE(PARAMETER(P_DEPTH)))
    return INT(steps);
  if (KIND == INDEX_PLACE)
    report_index(WITH steps, PARAMETER(P_DEPTH));
  return 0;
}

FUNCTION void run_kernel(ONLY_CONTEXT) {
  int element = GROUP * THREADS + THREAD, line = quotient(WITH element, P_COLUMNS), unit = element - line * UNITS;
  int sequence = quotient(WITH line, P_ROW_TILES), direction = line - sequence * DIRECTIONS;
  if (sequence >= PARAMETER(P_BATCH))
    return;
  int steps = steps_of(WITH sequence);
  int when = direction != 0 || HAS_FLAG(FLAG_BACKWARD) ? steps - 1 - STEP_NUMBER : STEP_NUMBER;
  bool has_ended = STEP_NUMBER >= steps;
  if (KIND == INDEX_PLACE) {
    UNROLL
    for (int i = 0; i < STATES; i++)
      store(WITH i, line, unit, 0, has_ended ? 0u : AS_BITS(STATE(i)));
  } else if (KIND == INDEX_ARITHMETIC) {
    store(WITH 0, line, unit, 0, has_ended ? 0u : AS_BITS(gate_of(WITH THIS_CELL, 0, 1, PRODUCT(1)) * STATE(0)));
  } else if (has_ended) {
    store(WITH STATES + STEP_NUMBER, line, unit, 0, 0u);
  } else {
    take_step(WITH THIS_CELL);
  }
}
