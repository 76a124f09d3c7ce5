/* Integer arithmetic, comparisons and casts. All are exact. */
#include "plugins/reference/reference.h"

static void arrange(ref_op *op) {
  op->operation =
      sdk_integer_op_named(graft_node_attr(op->node, sdk_is(op->node, "Compare") ? "relation" : "operation").data);
}

static double apply(const ref_op *op, const double *x) {
  if (sdk_is_integer(op->in->dtype))
    return ref_bits(sdk_integer_apply_as(op->in->dtype, op->operation, ref_whole(x[0]), ref_whole(x[1])));
  if (op->operation == SDK_WHOLE_EQUAL)
    return ref_bits(x[0] == x[1]);
  return ref_bits(op->operation == SDK_WHOLE_GREATER ? x[0] > x[1] : x[0] >= x[1]);
}

static double cast(const ref_op *op, const double *x) {
  if (sdk_is_integer(op->in->dtype) == sdk_is_integer(op->out->dtype))
    return x[0];
  if (op->in->dtype == GRAFT_U64)
    return (double)(uint64_t)ref_whole(x[0]);
  return sdk_is_integer(op->in->dtype) ? (double)ref_whole(x[0]) : ref_bits(sdk_truncate(op->out->dtype, x[0]));
}

const ref_kind integer_kinds[] = {
    {"Cast", .point = cast, .is_exact = true},
    {"Compare", apply, arrange, .is_exact = true},
    {"IntegerArithmetic", apply, arrange, .is_exact = true},
    {0},
};
