#include "base/integer.h"

#include "base/number.h"

#include <math.h>

sdk_integer_op sdk_integer_op_named(const char *name) {
  static const char *const names[] = {"add",        "subtract",    "multiply", "divide",  "modulo",       "remainder",
                                      "power",      "minimum",     "maximum",  "and",     "or",           "xor",
                                      "shift_left", "shift_right", "equal",    "greater", "greater_equal"};
  sdk_integer_op op = name ? SDK_WHOLE_ADD : SDK_WHOLE_SAME;
  while (op < SDK_WHOLE_SAME && strcmp(names[op], name) != 0)
    op++;
  return op;
}

static int64_t wrapping_power(uint64_t square, uint64_t exponent) {
  uint64_t result = 1;
  for (; exponent; exponent /= 2, square *= square)
    result *= exponent % 2 ? square : 1;
  return (int64_t)result;
}

static int64_t power(int64_t base, int64_t exponent) {
  return exponent < 0 && base != 1 && base != -1 ? 0 : wrapping_power((uint64_t)base, (uint64_t)exponent);
}

static int64_t divide(sdk_integer_op op, int64_t a, int64_t b) {
  if (b == 0 || b == -1) /* these may trap */
    return op == SDK_WHOLE_DIVIDE ? (int64_t)((uint64_t)a * (uint64_t)b) : 0;
  if (op == SDK_WHOLE_DIVIDE)
    return a / b;
  return a % b + (op == SDK_WHOLE_MODULO && a % b && (a < 0) != (b < 0) ? b : 0);
}

int64_t sdk_integer_apply(sdk_integer_op op, int64_t a, int64_t b) {
  switch (op) {
  case SDK_WHOLE_ADD:
    return (int64_t)((uint64_t)a + (uint64_t)b);
  case SDK_WHOLE_SUBTRACT:
    return (int64_t)((uint64_t)a - (uint64_t)b);
  case SDK_WHOLE_MULTIPLY:
    return (int64_t)((uint64_t)a * (uint64_t)b);
  case SDK_WHOLE_POWER:
    return power(a, b);
  case SDK_WHOLE_MINIMUM:
    return a < b ? a : b;
  case SDK_WHOLE_MAXIMUM:
    return a > b ? a : b;
  case SDK_WHOLE_AND:
    return a & b;
  case SDK_WHOLE_OR:
    return a | b;
  case SDK_WHOLE_XOR:
    return a ^ b;
  case SDK_WHOLE_SHIFT_LEFT:
    return (uint64_t)b < 64 ? (int64_t)((uint64_t)a << b) : 0;
  case SDK_WHOLE_SHIFT_RIGHT:
    return a >> ((uint64_t)b < 64 ? b : 63);
  case SDK_WHOLE_EQUAL:
    return a == b;
  case SDK_WHOLE_GREATER:
    return a > b;
  case SDK_WHOLE_GREATER_EQUAL:
    return a >= b;
  case SDK_WHOLE_SAME:
    return a;
  default:
    return divide(op, a, b);
  }
}

int64_t sdk_integer_apply_as(graft_dtype dtype, sdk_integer_op op, int64_t a, int64_t b) {
  const uint64_t x = (uint64_t)a, y = (uint64_t)b;
  switch (dtype == GRAFT_U64 ? op : SDK_WHOLE_SAME) {
  case SDK_WHOLE_DIVIDE:
    return y ? (int64_t)(x / y) : 0;
  case SDK_WHOLE_MODULO:
  case SDK_WHOLE_REMAINDER:
    return y ? (int64_t)(x % y) : 0;
  case SDK_WHOLE_POWER:
    return wrapping_power(x, y);
  case SDK_WHOLE_MINIMUM:
  case SDK_WHOLE_MAXIMUM:
    return (x < y) == (op == SDK_WHOLE_MINIMUM) ? a : b;
  case SDK_WHOLE_SHIFT_RIGHT:
    return y < 64 ? (int64_t)(x >> y) : 0;
  case SDK_WHOLE_GREATER:
    return x > y;
  case SDK_WHOLE_GREATER_EQUAL:
    return x >= y;
  default:
    return sdk_integer_apply(op, a, b);
  }
}

int64_t sdk_load_integer(graft_dtype dtype, const void *data, int64_t index) {
  return dtype == GRAFT_S64 || dtype == GRAFT_U64 ? ((const int64_t *)data)[index]
                                                  : (int64_t)sdk_load(dtype, data, index);
}

void sdk_store_integer(graft_dtype dtype, void *data, int64_t index, int64_t value) {
  unsigned dropped = 64 - sdk_bits(dtype);
  uint64_t raised = (uint64_t)value << dropped;
  if (!dropped)
    ((int64_t *)data)[index] = value;
  else if (dtype == GRAFT_BOOLEAN)
    sdk_store(dtype, data, index, value != 0);
  else
    sdk_store(dtype, data, index,
              sdk_is_unsigned(dtype) ? (double)(raised >> dropped) : (double)((int64_t)raised >> dropped));
}

int64_t sdk_truncate(graft_dtype dtype, double value) {
  union {
    int64_t wide;
    int32_t narrow;
    int16_t half;
  } element = {0};
  sdk_store(dtype, &element, 0, dtype == GRAFT_BOOLEAN ? value : trunc(value));
  return sdk_load_integer(dtype, &element, 0);
}
