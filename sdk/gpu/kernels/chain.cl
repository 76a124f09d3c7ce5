/* One step of a chain. The step is a constant, so only its own case remains in a built kernel. */

#define THREADS CONSTANT(C_THREADS)
#define ACROSS CONSTANT(C_ACROSS)
#define ALONG (THREADS / ACROSS)
#define ROWS CONSTANT(C_ROWS)
#define VECTORS CONSTANT(C_VECTORS)
#define KIND CONSTANT(C_KIND)
#define HAS_FLAG(flag) ((CONSTANT(C_FLAGS) & (flag)) != 0)
#define HEAD(chain) CONSTANT(C_CHAINS + 2 * (chain))
#define TARGET(chain) CONSTANT(C_CHAINS + 2 * (chain) + 1)
#define TYPE_OF(chain) STEP_TYPE(TARGET(chain))

/* A number from 0 to 2^31 - 1, over the divisor in the parameters at `at`. */
FUNCTION int quotient(CONTEXT int number, int at) {
  return INT((MULTIPLY_HIGH(UINT(number), UINT(PARAMETER(at + 1))) + UINT(number)) >> PARAMETER(at + 2));
}

FUNCTION int offset_in_group(CONTEXT int head, int axes, int step, int group, int coordinate) {
  int rank = HEAD_RANK(head, 0) + HEAD_RANK(head, 1) + HEAD_RANK(head, 2), count = HEAD_RANK(head, group), offset = 0;
  int first = (group > 0 ? HEAD_RANK(head, 0) : 0) + (group > 1 ? HEAD_RANK(head, 1) : 0);
  UNROLL
  for (int done = 0; done < count; done++) {
    int axis = first + count - 1 - done, outer = axis > first ? quotient(WITH coordinate, axes + 3 * axis) : 0;
    int index = axis > first ? coordinate - outer * PARAMETER(axes + 3 * axis) : coordinate;
    if (STEP_HAS_BLOCKS(step) != 0)
      index = quotient(WITH index, STEP_PARAMETERS(step) + 1 + rank + 3 * axis);
    offset += done == 0 && STEP_UNIT_GROUP(step) == group ? index : index * PARAMETER(STEP_PARAMETERS(step) + 1 + axis);
    coordinate = outer;
  }
  return STEP_MOVES(step, group) != 0 ? offset : 0;
}

FUNCTION int place_of(CONTEXT int head, int axes, int step, int batch, int row, int column) {
  return PARAMETER(STEP_PARAMETERS(step)) + offset_in_group(WITH head, axes, step, 0, batch) +
         offset_in_group(WITH head, axes, step, 1, row) + offset_in_group(WITH head, axes, step, 2, column);
}

FUNCTION float largest_of(float a, float b) {
  return is_nan(a) ? a : is_nan(b) ? b : MAX(a, b);
}

FUNCTION float smallest_of(float a, float b) {
  return is_nan(a) ? a : is_nan(b) ? b : MIN(a, b);
}

FUNCTION float truth(bool holds) {
  return holds ? 1.0f : 0.0f;
}

/* The sign of `overflow` tells whether `result` has wrapped around. */
FUNCTION uint unwrap(uint a, uint result, uint overflow) {
  return INT(overflow) < 0 ? UINT(INT(a) >> 31) ^ 0x7fffffffu : result;
}

#define CASE(name, result)                                                                                             \
  if (HAS_OPCODE(name) && STEP_OPCODE(step) == (name))                                                                 \
  return result
#define REAL_PARAMETER(number) AS_FLOAT(UINT(PARAMETER(STEP_PARAMETERS(step) + (number))))

FUNCTION float real_result(CONTEXT int step, float a, float b, float c) {
  CASE(SDK_ABS, ABS(a));
  CASE(SDK_CLAMP, limit(a, REAL_PARAMETER(0), REAL_PARAMETER(1)));
  CASE(SDK_COS, sine(a, 1u));
  CASE(SDK_ERF, error_function(a));
  CASE(SDK_FLOOR, FLOOR(a));
  CASE(SDK_SIN, sine(a, 0u));
  CASE(SDK_ELU, a > 0.0f ? a : exponential_less_one(a) * REAL_PARAMETER(0));
  CASE(SDK_EXP, exponential(a));
  CASE(SDK_GELU_ERF, a * normal_cdf(a));
  CASE(SDK_GELU_TANH, a * sigmoid(a * FMA(a * a, 0.0713548163f, 1.59576912f)));
  CASE(SDK_LOG, logarithm(a));
  CASE(SDK_NORMAL_CDF, normal_cdf(a));
  CASE(SDK_RINT, RINT(a));
  CASE(SDK_SIGMOID, sigmoid(a));
  CASE(SDK_SOFTPLUS, softplus(a));
  CASE(SDK_SQRT, sqrt(a));
  CASE(SDK_TANH, hyperbolic_tangent(a));
  CASE(SDK_ADD, EXACT_SUM(a, b));
  CASE(SDK_SUBTRACT, EXACT_SUM(a, -b));
  CASE(SDK_MULTIPLY, EXACT_PRODUCT(a, b));
  CASE(SDK_DIVIDE, rounded_quotient(a, b));
  CASE(SDK_POWER, raise(a, b));
  CASE(SDK_REMAINDER, remainder_of(a, b));
  CASE(SDK_MAXIMUM, largest_of(a, b));
  CASE(SDK_MINIMUM, smallest_of(a, b));
  CASE(SDK_GREATER, truth(a > b && !is_nan(a) && !is_nan(b)));
  CASE(SDK_GREATER_EQUAL, truth(a >= b && !is_nan(a) && !is_nan(b)));
  return FMA(a, b, c);
}

/* For any step but a load and Dropout's choice. */
FUNCTION uint compute(CONTEXT int step, uint anchor, uint a, uint b, uint c) {
  CASE(SDK_SCALAR, UINT(PARAMETER(STEP_PARAMETERS(step))));
  CASE(SDK_ANCHOR, anchor);
  CASE(SDK_NARROW, decode(STEP_TYPE(step), encode(STEP_TYPE(step), a)));
  CASE(SDK_TO_FLOAT, AS_BITS(FLOAT(INT(a))));
  CASE(SDK_TO_INT, AS_FLOAT(a) >= 2147483648.0f && !is_nan(AS_FLOAT(a))
                       ? 0x7fffffffu
                       : saturate(AS_FLOAT(a), -2147483648.0f, 2147483520.0f));
  CASE(SDK_INT_ADD, unwrap(a, a + b, (a ^ (a + b)) & (b ^ (a + b))));
  CASE(SDK_INT_SUBTRACT, unwrap(a, a - b, (a ^ b) & (a ^ (a - b))));
  CASE(SDK_INT_GREATER_EQUAL, AS_BITS(truth(INT(a) >= INT(b))));
  CASE(SDK_SELECT, a << 1 != 0u ? b : c);
  return AS_BITS(real_result(WITH step, AS_FLOAT(a), AS_FLOAT(b), AS_FLOAT(c)));
}

FUNCTION uint load(CONTEXT int head, int axes, int step, int batch, int row, int column, int part) {
  int at = place_of(WITH head, axes, step, batch, row, column);
  return STEP_SLOT(step) == SLOT_OF_INDEX ? UINT(at) : load_element(WITH STEP_TYPE(step), STEP_SLOT(step), at, part);
}

FUNCTION void store(CONTEXT int batch, int row, int column, int part, uint value) {
  int at = place_of(WITH HEAD(RESULT), P_AXES(RESULT), TARGET(RESULT), batch, row, column);
  store_element(WITH TYPE_OF(RESULT), at, part, value);
}
