/* Whole numbers of 64 bits. docs/ops.md has the results at the edges. */

FUNCTION bool is_whole_type(int dtype) {
  return dtype >= GRAFT_S32 && dtype <= GRAFT_BOOLEAN;
}

/* A chain's value, of which a real one goes towards zero and into the range. */
FUNCTION wide whole_of(int dtype, uint low, uint high) {
  float x = AS_FLOAT(low);
  if (dtype == GRAFT_S64 || dtype == GRAFT_S32)
    return dtype == GRAFT_S64 ? WIDE(UWIDE(high) << 32 | UWIDE(low)) : WIDE(INT(low));
  if (is_nan(x) || ABS(x) >= 9223372036854775808.0f)
    return is_nan(x) ? WIDE(0) : WIDE((UWIDE(1) << 63) - UWIDE(x > 0.0f ? 1 : 0));
  return WIDE(x);
}

#define HIGH_PART(chain, batch, row, column)                                                                           \
  (TYPE_OF(chain) == GRAFT_S64 ? CHAIN(chain, batch, row, column, 1, 0u) : 0u)
#define WHOLE(chain, batch, row, column)                                                                               \
  whole_of(TYPE_OF(chain), CHAIN(chain, batch, row, column, 0, 0u), HIGH_PART(chain, batch, row, column))

/* Integers wrap around. */
FUNCTION void store_whole(CONTEXT int batch, int row, int column, wide value) {
  int dtype = TYPE_OF(RESULT);
  uint bits = UINT(value);
  if (dtype == GRAFT_S8 || dtype == GRAFT_U8)
    bits = decode(dtype, bits & 0xffu);
  else if (dtype != GRAFT_S32 && dtype != GRAFT_S64)
    bits = AS_BITS(dtype == GRAFT_BOOLEAN ? truth(value != WIDE(0)) : FLOAT(value));
  store(WITH batch, row, column, 0, bits);
  if (dtype == GRAFT_S64)
    store(WITH batch, row, column, 1, UINT(value >> 32));
}

/* The first index that is out of range is left for the host to report. */
FUNCTION void report_index(CONTEXT wide index, int size) {
  if (CLAIM_FAULT()) {
    FAULT(1) = UINT(size);
    FAULT(2) = UINT(index);
    FAULT(3) = UINT(index >> 32);
    FAULT(4) = UINT(PARAMETER(P_ORIGIN));
    FAULT(5) = UINT(PARAMETER(P_ORIGIN + 1));
  }
}

FUNCTION wide whole_power(wide base, wide exponent) {
  uwide result = UWIDE(1), square = UWIDE(base);
  if (exponent < WIDE(0) && base != WIDE(1) && base != WIDE(-1))
    return WIDE(0);
  for (uwide rest = UWIDE(exponent); rest != UWIDE(0); rest >>= 1, square *= square)
    result *= (rest & UWIDE(1)) != UWIDE(0) ? square : UWIDE(1);
  return WIDE(result);
}

FUNCTION wide whole_quotient(int operation, wide a, wide b) {
  if (b == WIDE(0) || b == WIDE(-1))
    return operation == SDK_WHOLE_DIVIDE ? WIDE(UWIDE(a) * UWIDE(b)) : WIDE(0);
  wide result = a / b, rest = a - result * b;
  if (operation == SDK_WHOLE_DIVIDE)
    return result;
  return operation == SDK_WHOLE_MODULO && rest != WIDE(0) && (a ^ b) < WIDE(0) ? rest + b : rest;
}

#define WHOLE_CASE(name, result)                                                                                       \
  if (operation == (name))                                                                                             \
  return WIDE(result)

FUNCTION wide whole_result(int operation, wide a, wide b) {
  WHOLE_CASE(SDK_WHOLE_ADD, UWIDE(a) + UWIDE(b));
  WHOLE_CASE(SDK_WHOLE_SUBTRACT, UWIDE(a) - UWIDE(b));
  WHOLE_CASE(SDK_WHOLE_MULTIPLY, UWIDE(a) * UWIDE(b));
  WHOLE_CASE(SDK_WHOLE_POWER, whole_power(a, b));
  WHOLE_CASE(SDK_WHOLE_MINIMUM, a < b ? a : b);
  WHOLE_CASE(SDK_WHOLE_MAXIMUM, a > b ? a : b);
  WHOLE_CASE(SDK_WHOLE_AND, a & b);
  WHOLE_CASE(SDK_WHOLE_OR, a | b);
  WHOLE_CASE(SDK_WHOLE_XOR, a ^ b);
  WHOLE_CASE(SDK_WHOLE_SHIFT_LEFT, UWIDE(b) < UWIDE(64) ? UWIDE(a) << INT(b) : UWIDE(0));
  WHOLE_CASE(SDK_WHOLE_SHIFT_RIGHT, a >> (UWIDE(b) < UWIDE(64) ? INT(b) : 63));
  WHOLE_CASE(SDK_WHOLE_EQUAL, a == b ? 1 : 0);
  WHOLE_CASE(SDK_WHOLE_GREATER, a > b ? 1 : 0);
  WHOLE_CASE(SDK_WHOLE_GREATER_EQUAL, a >= b ? 1 : 0);
  WHOLE_CASE(SDK_WHOLE_SAME, a);
  return whole_quotient(operation, a, b);
}
