/* Arithmetic on integers for which graft has only ops on floats, without the rounding of f32. */
#include "frontends/onnx/translate/convert.h"

static value *add_to(translator *t, value *sum, value *term) {
  return sum ? PLUS(sum, term) : term;
}

value *exact_byte_product(translator *t, value *a, value *b, graft_dtype dtype) {
  int64_t depth = a->desc.dims[a->desc.rank - 1];
  int depth_axis = (int)sdk_max(b->desc.rank - 2, 0);
  value *sum = NULL;
  if (depth != b->desc.dims[depth_axis])
    refuse(t, GRAFT_INVALID_SHAPE, "%s cannot be multiplied by %s", graft_desc_format(&a->desc).text,
           graft_desc_format(&b->desc).text);
  if (depth > MOST_EXACT_PARTS * EXACT_TERMS)
    refuse(t, GRAFT_UNSUPPORTED, "a sum of %" PRId64 " integers is not supported", depth);
  for (int64_t first = 0; first < depth || !sum; first += EXACT_TERMS) {
    int64_t count = sdk_min(EXACT_TERMS, depth - first);
    value *left = slice(t, a, a->desc.rank - 1, first, 1, count), *right = slice(t, b, depth_axis, first, 1, count);
    sum = add_to(t, sum, cast(t, emit(t, "MatMul", GRAFT_F32, IN(left, right), NULL), dtype));
  }
  return sum;
}

/* Long multiplication in base 256. What would pass the type's width is left out. */
value *exact_product(translator *t, value *a, value *b) {
  enum { MOST_DIGITS = 8 };
  graft_dtype dtype = a->desc.dtype, sum_dtype = sdk_bits(dtype) == 64 ? GRAFT_S64 : GRAFT_S32;
  int digit_count = (int)sdk_bits(dtype) / 8;
  value *digits[2][MOST_DIGITS], *sum = NULL;
  if (b->desc.dtype != dtype || !digit_count || dtype == GRAFT_BOOLEAN)
    refuse(t, GRAFT_INVALID_TYPE, "%s cannot be multiplied by %s", graft_dtype_name(dtype),
           graft_dtype_name(b->desc.dtype));
  require_rank(t, a, 1, GRAFT_MAX_RANK, "A");
  require_rank(t, b, 1, GRAFT_MAX_RANK, "B");
  for (int side = 0; side < 2; side++)
    for (int i = 0; i < digit_count; i++)
      digits[side][i] = cast(t, cast(t, combine(t, "shift_right", side ? b : a, LIKE(a, 8 * i)), GRAFT_U8), GRAFT_F32);
  for (int place = 0; place < digit_count; place++) {
    value *column = NULL;
    for (int i = 0; i <= place; i++)
      column = add_to(t, column, exact_byte_product(t, digits[0][i], digits[1][place - i], sum_dtype));
    sum = add_to(t, sum, combine(t, "shift_left", column, LIKE(column, 8 * place)));
  }
  return cast(t, sum, dtype);
}

long double precise_at(const value *known, int64_t index) {
  if (known->desc.dtype == GRAFT_U64)
    return (long double)(uint64_t)integer_at(known, index);
  return sdk_is_integer(known->desc.dtype) ? (long double)integer_at(known, index) : real_at(known, index);
}

void store_precise(graft_dtype dtype, void *data, int64_t index, long double number) {
  if (dtype == GRAFT_S64 && fabsl(number) < 0x1p63L)
    sdk_store_integer(dtype, data, index, (int64_t)number);
  else if (dtype == GRAFT_U64 && number >= 0 && number < 0x1p64L)
    sdk_store_integer(dtype, data, index, (int64_t)(uint64_t)number);
  else
    sdk_store(dtype, data, index, (double)truncl(number));
}

static int64_t broadcast_index(const graft_desc *from, const graft_desc *to, int64_t number) {
  graft_desc spread = *from;
  sdk_broadcast(&spread, to);
  return sdk_offset(&spread, 0, spread.rank, number);
}

static bool are_whole(const value *known) {
  for (int64_t i = 0; i < known->count; i++)
    if (real_at(known, i) != rint(real_at(known, i)) || !(fabs(real_at(known, i)) < 0x1p62))
      return false;
  return true;
}

value *exact_power(translator *t, value *base, value *exponent) {
  graft_dtype dtype = base->desc.dtype;
  value *whole = cast(t, combine(t, "power", cast(t, base, GRAFT_S64), cast(t, exponent, GRAFT_S64)), dtype);
  if (sdk_is_integer(exponent->desc.dtype) || are_whole(evaluate(t, exponent)))
    return whole;
  const value *bases = evaluate(t, base), *exponents = evaluate(t, exponent);
  void *data;
  value *result = value_to_fill(t, dtype, whole->desc.rank, whole->desc.dims, &data);
  for (int64_t i = 0; i < result->count; i++)
    store_precise(dtype, data, i,
                  powl(precise_at(bases, broadcast_index(&bases->desc, &result->desc, i)),
                       precise_at(exponents, broadcast_index(&exponents->desc, &result->desc, i))));
  return result;
}

/* The sum could pass the type's range, so quotients and remainders are summed apart. */
value *exact_mean(translator *t, value *x, unsigned axes) {
  int64_t count = 1;
  for (int i = 0; i < x->desc.rank; i++)
    count *= axes & 1U << i ? pinned(t, dim_of(x, i)) : 1;
  const graft_dtype whole = x->desc.dtype == GRAFT_U64 ? GRAFT_U64 : GRAFT_S64;
  value *wide = cast(t, x, whole), *divisor = cast(t, integers(t, &count, 0, 1), whole), *zero = LIKE(wide, 0);
  value *rests = reduce(t, "ReduceSum", combine(t, "remainder", wide, divisor), axes);
  value *mean = PLUS(reduce(t, "ReduceSum", OVER(wide, divisor), axes), OVER(rests, divisor));
  value *rest = combine(t, "remainder", rests, divisor);
  value *too_high = combine(t, "and", ABOVE(mean, zero), ABOVE(zero, rest));
  value *too_low = combine(t, "and", ABOVE(zero, mean), ABOVE(rest, zero));
  return cast(t, PLUS(MINUS(mean, cast(t, too_high, whole)), cast(t, too_low, whole)), x->desc.dtype);
}

value *precise_reduction(translator *t, irrational_fold fold, value *x, unsigned axes) {
  const value *known = evaluate(t, x),
              *largest = fold == LOG_SUM_EXP ? evaluate(t, reduce(t, "ReduceMax", x, axes)) : NULL;
  graft_desc shape = x->desc;
  void *data;
  for (int i = 0; i < shape.rank; i++)
    shape.dims[i] = axes & 1U << i ? 1 : shape.dims[i];
  value *result = value_to_fill(t, shape.dtype, shape.rank, shape.dims, &data);
  long double *sums = allocate(t, (size_t)result->count, sizeof *sums);
  for (int64_t i = 0; i < known->count; i++) {
    int64_t at = broadcast_index(&result->desc, &known->desc, i);
    long double term = precise_at(known, i);
    sums[at] += largest ? expl(term - precise_at(largest, at)) : fold == ROOT_OF_SQUARES ? term * term : term;
  }
  for (int64_t i = 0; i < result->count; i++)
    store_precise(shape.dtype, data, i,
                  fold == ROOT_OF_SQUARES ? sqrtl(sums[i]) : logl(sums[i]) + (largest ? precise_at(largest, i) : 0));
  return result;
}
