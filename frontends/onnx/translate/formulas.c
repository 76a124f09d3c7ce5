/* Builders of values that compute, for any type that graft has an op for. */
#include "frontends/onnx/translate/convert.h"

static bool is_wide_float(graft_dtype dtype) {
  return !sdk_is_integer(dtype) && sdk_bits(dtype) > 8;
}

value *cast(translator *t, value *x, graft_dtype dtype) {
  if (x->desc.dtype == dtype)
    return x;
  if (x->as_float && dtype == GRAFT_F32)
    return x->as_float;
  if (x->as_sizes && (dtype == GRAFT_S64 || dtype == GRAFT_S32) && exact_sizes(t, x))
    return emit(t, "Cast", dtype, IN(x->as_sizes), NULL);
  value *result =
      emit(t, is_wide_float(dtype) && is_wide_float(x->desc.dtype) ? "TypeCast" : "Cast", dtype, IN(x), NULL);
  result->as_sizes = x->sizes && dtype == wide_type(result) ? x : NULL;
  return result;
}

value *widened(translator *t, value *x) {
  return x && is_wide_float(x->desc.dtype) ? cast(t, x, wide_type(x)) : x;
}

value *raised(translator *t, value *x, double exponent) {
  if (x->desc.dtype == GRAFT_F64 && (float)exponent != exponent)
    return combine(t, "power", x, LIKE(x, exponent));
  return emit(t, "Pow", x->desc.dtype, IN(x), ATTRS(REAL("beta", exponent)));
}

value *apply(translator *t, const char *kind, value *x) {
  return emit(t, kind, x->desc.dtype, IN(x), NULL);
}

/* Backends fuse a sum of bytes that have one type. */
static value *beside(value *x, const value *other) {
  const bool is_signed = is_made_by(other, "Dequantize") && other->producer->inputs[0]->desc.dtype == GRAFT_S8;
  return x->of_signed && is_signed ? x->of_signed : x;
}

value *combine(translator *t, const char *operation, value *a, value *b) {
  static const char *const kinds[SDK_WHOLE_SAME + 1] = {"Add",       "Subtract", "Multiply", "Divide", NULL,
                                                        "Remainder", "Power",    "Minimum",  "Maximum"};
  const char *kind = kinds[sdk_integer_op_named(operation)];
  graft_dtype dtype = a->desc.dtype; /* NOLINT(clang-analyzer-core.NullDereference): a cast of a value is one */
  if (b->desc.dtype != dtype)
    refuse(t, GRAFT_INVALID_TYPE, "its operands are %s and %s, and must have one type", graft_dtype_name(dtype),
           graft_dtype_name(b->desc.dtype));
  if (sdk_is_integer(dtype) || !kind)
    return emit(t, "IntegerArithmetic", dtype, IN(a, b), ATTRS(TEXT("operation", operation)));
  return emit(t, kind, dtype, IN(beside(a, b), beside(b, a)), NULL);
}

value *negated(translator *t, value *x) {
  return TIMES(x, LIKE(x, -1));
}

value *absolute(translator *t, value *x) {
  if (!sdk_is_integer(x->desc.dtype))
    return apply(t, "Abs", x);
  return sdk_is_unsigned(x->desc.dtype) ? x : combine(t, "maximum", x, negated(t, x));
}

value *compare(translator *t, const char *relation, value *a, value *b) {
  return emit(t, "Compare", GRAFT_BOOLEAN, IN(a, b), ATTRS(TEXT("relation", relation)));
}

value *choose(translator *t, value *condition, value *a, value *b) {
  return emit(t, "Select", a->desc.dtype, IN(condition, a, b), NULL);
}

value *clamp(translator *t, value *x, double low, double high) {
  if (x->desc.dtype == GRAFT_F64) /* attributes are f32 */
    return combine(t, "minimum", combine(t, "maximum", x, LIKE(x, low)), LIKE(x, high));
  return emit(t, "Clamp", x->desc.dtype, IN(x), ATTRS(REAL("min", low), REAL("max", high)));
}

value *saturated(translator *t, value *x, graft_dtype dtype) {
  double largest = dtype == GRAFT_F8_E4M3 ? 448 : 57344;
  if (x->desc.dtype == dtype || (dtype != GRAFT_F8_E4M3 && dtype != GRAFT_F8_E5M2))
    return x;
  return clamp(t, cast(t, x, GRAFT_F32), -largest, largest);
}

static double neutral_of(const char *kind, graft_dtype dtype) {
  if (is(kind, "ReduceMax"))
    return dtype == GRAFT_BOOLEAN ? 0 : -INFINITY;
  return is(kind, "ReduceMin") ? INFINITY : is(kind, "ReduceProd") ? 1 : 0;
}

static value *reduce_integers(translator *t, const char *kind, value *x, int axis) {
  bool is_sum = is(kind, "ReduceSum"), is_largest = is(kind, "ReduceMax");
  const graft_desc shape = x->desc;
  if (!is_sum && !is_largest && !is(kind, "ReduceMin") && !is(kind, "ReduceProd"))
    refuse(t, GRAFT_INVALID_TYPE, "it takes floats, and no %s", graft_dtype_name(shape.dtype));
  const int64_t length = shape.dims[axis];
  dim *dims = dims_of(t, x);
  dims[axis] = FIXED(1);
  if ((x->data || x->sizes) && length && length <= GRAFT_MAX_RANK && x->count <= MOST_FOLDED) { /* as of a shape */
    const char *operation = is_sum ? "add" : is_largest ? "maximum" : is(kind, "ReduceMin") ? "minimum" : "multiply";
    value *result = slice(t, x, axis, 0, 1, 1);
    for (int64_t i = 1; i < length; i++)
      result = combine(t, operation, result, slice(t, x, axis, i, 1, 1));
    return result;
  }
  if (!length && (is_sum || is(kind, "ReduceProd")))
    return expand_to(t, LIKE(x, !is_sum), shape.rank, dims);
  if (!length)
    return expand_to(t, LIKE(x, neutral_of(kind, shape.dtype)), shape.rank, dims);
  if (is_sum || is(kind, "ReduceProd"))
    return slice(t,
                 emit(t, "Cumulate", shape.dtype, IN(x),
                      ATTRS(INT("axis", axis), TEXT("operation", is_sum ? "add" : "multiply"))),
                 axis, length - 1, 1, 1);
  value *place = emit(t, "TopK", GRAFT_S64, IN(x), ATTRS(INT("axis", axis), INT("k", 1), INT("largest", is_largest)));
  return emit(t, "GatherElements", shape.dtype, IN(x, place), ATTRS(INT("axis", axis)));
}

static value *reduce_fixed(translator *t, const char *kind, value *x, unsigned axes) {
  int64_t listed[GRAFT_MAX_RANK], count = 0;
  for (int i = 0; i < x->desc.rank; i++)
    if (axes & 1U << i)
      listed[count++] = i;
  if (!sdk_is_integer(x->desc.dtype))
    return count ? emit(t, kind, x->desc.dtype, IN(x), ATTRS(INTS("axes", listed, count), INT("keep_dims", true))) : x;
  while (count--)
    x = reduce_integers(t, kind, x, (int)listed[count]);
  return x;
}

value *reduce(translator *t, const char *kind, value *x, unsigned axes) {
  const graft_dtype dtype = x->desc.dtype;
  dim count = FIXED(1);
  for (int i = 0; i < x->desc.rank; i++)
    count = axes & 1U << i ? dim_times(t, count, dim_of(x, i)) : count;
  const bool divides = count.formula && is(kind, "ReduceMean");
  if (divides) /* first, so that the sum stays in range */
    x = OVER(widened(t, x), cast(t, size_value(t, count, GRAFT_S32), wide_type(x)));
  for (int i = 0; i < x->desc.rank; i++)
    x = axes & 1U << i ? filled(t, x, i, neutral_of(kind, dtype)) : x;
  return cast(t, reduce_fixed(t, divides ? "ReduceSum" : kind, x, axes), dtype);
}

value *matmul(translator *t, value *a, value *b) {
  if (sdk_is_integer(a->desc.dtype))
    return exact_product(t, a, b);
  return emit(t, "MatMul", a->desc.dtype, IN(a, b->of_signed ? b->of_signed : b), NULL);
}

static bool is_per_position(const value *affine, const value *x, int axis) {
  graft_desc row = {.rank = x->desc.rank - axis};
  memcpy(row.dims, x->desc.dims + axis, (size_t)row.rank * sizeof *row.dims);
  return affine && affine->desc.dtype == x->desc.dtype && sdk_same_shape(&affine->desc, &row);
}

value *normalise(translator *t, value *x, int axis, double epsilon, bool is_centred, value *gamma, value *beta) {
  bool is_affine = is_per_position(gamma, x, axis) && (!is_centred || is_per_position(beta, x, axis));
  value *const *inputs = IN(x, is_affine ? gamma : NULL, is_centred ? beta : NULL);
  value *result = is_centred ? emit(t, "LayerNorm", x->desc.dtype, inputs,
                                    ATTRS(INT("begin_norm_axis", axis), REAL("epsilon", epsilon),
                                          INT("use_affine", is_affine), INT("keep_stats", false)))
                             : emit(t, "RMSNorm", x->desc.dtype, inputs,
                                    ATTRS(INT("begin_norm_axis", axis), REAL("epsilon", epsilon)));
  if ((is_affine && (is_centred || !beta)) || (!gamma && !beta))
    return result;
  value *wide = gamma && !is_affine ? TIMES(widened(t, result), widened(t, gamma)) : widened(t, result);
  return cast(t, beta ? PLUS(wide, widened(t, beta)) : wide, gamma ? gamma->desc.dtype : x->desc.dtype);
}
