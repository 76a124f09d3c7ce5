/* The operations of IntegerArithmetic, Compare and Cast on 64-bit integers. */
#ifndef GRAFT_BASE_INTEGER_H
#define GRAFT_BASE_INTEGER_H

#include <graft/backend.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum sdk_integer_op {
  SDK_WHOLE_ADD,
  SDK_WHOLE_SUBTRACT,
  SDK_WHOLE_MULTIPLY,
  SDK_WHOLE_DIVIDE,
  SDK_WHOLE_MODULO,
  SDK_WHOLE_REMAINDER,
  SDK_WHOLE_POWER,
  SDK_WHOLE_MINIMUM,
  SDK_WHOLE_MAXIMUM,
  SDK_WHOLE_AND,
  SDK_WHOLE_OR,
  SDK_WHOLE_XOR,
  SDK_WHOLE_SHIFT_LEFT,
  SDK_WHOLE_SHIFT_RIGHT,
  SDK_WHOLE_EQUAL,
  SDK_WHOLE_GREATER,
  SDK_WHOLE_GREATER_EQUAL,
  SDK_WHOLE_SAME
} sdk_integer_op;

/* By the name in an `operation` or `relation` attribute. Any other, and NULL, give SDK_WHOLE_SAME. */
sdk_integer_op sdk_integer_op_named(const char *name);
/* docs/ops.md has the results at the edges. */
int64_t sdk_integer_apply(sdk_integer_op op, int64_t a, int64_t b);
/* The same for elements of any integer type. A u64 travels as its bits. */
int64_t sdk_integer_apply_as(graft_dtype dtype, sdk_integer_op op, int64_t a, int64_t b);
/* For a tensor of integers or booleans. Storing wraps around. */
int64_t sdk_load_integer(graft_dtype dtype, const void *data, int64_t index);
void sdk_store_integer(graft_dtype dtype, void *data, int64_t index, int64_t value);
/* Towards zero, within the type's range. NaN becomes 0. For a boolean, whether it is not 0. */
int64_t sdk_truncate(graft_dtype dtype, double value);

#ifdef __cplusplus
}
#endif

#endif
