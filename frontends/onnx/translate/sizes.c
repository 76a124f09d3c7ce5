/* Shape arithmetic on sizes that vary. */
#include "frontends/onnx/translate/convert.h"

value *value_of_sizes(translator *t, graft_dtype dtype, int64_t rank, const int64_t *dims, const dim *sizes) {
  value *self = value_create(t, dtype, rank, dims);
  bool varies = false;
  for (int64_t i = 0; i < self->count; i++)
    varies |= sizes[i].formula != NULL;
  if (varies) {
    self->sizes = memcpy(allocate(t, (size_t)self->count, sizeof *sizes), sizes, (size_t)self->count * sizeof *sizes);
    return self;
  }
  void *data = allocate(t, (size_t)self->count, sdk_bits(dtype) / 8);
  for (int64_t i = 0; i < self->count; i++)
    sdk_store_integer(dtype, data, i, sizes[i].number);
  self->data = data;
  return self;
}

value *size_value(translator *t, dim size, graft_dtype dtype) {
  return value_of_sizes(t, dtype, 0, NULL, &size);
}

const dim *sizes_in(translator *t, const value *x) {
  if (x->sizes)
    return x->sizes;
  dim *sizes = allocate(t, (size_t)x->count, sizeof *sizes);
  for (int64_t i = 0; i < x->count; i++)
    sizes[i].number = integer_at(x, i);
  return sizes;
}

value *exact_sizes(translator *t, value *x) {
  enum { LARGEST_EXACT = 1 << 24 };
  for (int64_t i = 0; x->as_sizes && i < x->count; i++)
    if (!is_at_least(t, FIXED(LARGEST_EXACT), x->as_sizes->sizes[i]) ||
        !is_at_least(t, x->as_sizes->sizes[i], FIXED(-LARGEST_EXACT)))
      return NULL;
  return x->sizes ? x : x->as_sizes;
}

static value *scalar_of(translator *t, formula *size) {
  if (!size->scalar) {
    size->scalar = value_create(t, GRAFT_S32, 0, NULL);
    size->scalar->desc.property = GRAFT_HOST_SCALAR;
    size->scalar->symbols = symbolic_symbols(&size->terms);
    t->range.scalar_ids[extent_number(t, size) - 1] = size->scalar->desc.id;
  }
  return size->scalar;
}

value *at_run_time(translator *t, value *x) {
  if (!x->sizes || x->known)
    return x->sizes ? x->known : x;
  value **parts = allocate(t, (size_t)x->count, sizeof(value *));
  for (int64_t i = 0; i < x->count; i++) {
    const dim size = x->sizes[i];
    parts[i] = size.formula ? cast(t, scalar_of(t, size.formula), x->desc.dtype) : size_value(t, size, x->desc.dtype);
    parts[i] = x->count > 1 ? SHAPED(t, parts[i], 1) : parts[i];
  }
  return x->known = reshape(t, concat(t, parts, (size_t)x->count, 0), x->desc.rank, x->desc.dims);
}

static bool holds_sizes(graft_dtype dtype) {
  return dtype == GRAFT_S64 || dtype == GRAFT_S32;
}

/* An op that only moves elements is folded on their numbers in a list of all. The ports from `first` to `end` have
 * those, and the others have to be known. */
static const dim *move_sizes(translator *t, const operation *op, uint32_t first, uint32_t end) {
  operation shadow = *op;
  value *inputs[MOST_INPUTS + 1] = {0};
  int64_t total = 0, *numbers;
  for (uint32_t i = first; i < end; i++)
    total += op->inputs[i]->count;
  dim *all = allocate(t, (size_t)total, sizeof *all), *moved = allocate(t, (size_t)op->result->count, sizeof *moved);
  memcpy(inputs, op->inputs, op->input_count * sizeof(value *));
  for (int64_t port = first, at = 0; port < end; port++) {
    const value *given = op->inputs[port];
    memcpy(all + at, sizes_in(t, given), (size_t)given->count * sizeof *all);
    inputs[port] = value_to_fill(t, GRAFT_S64, given->desc.rank, given->desc.dims, &numbers);
    for (int64_t i = 0; i < given->count; i++)
      numbers[i] = at++;
  }
  shadow.inputs = inputs;
  shadow.result = value_create(t, GRAFT_S64, op->result->desc.rank, op->result->desc.dims);
  fold_small(t, &shadow);
  for (int64_t i = 0; shadow.result->data && i < op->result->count; i++)
    moved[i] = all[integer_at(shadow.result, i)];
  return shadow.result->data ? moved : NULL;
}

static bool apply_to_sizes(translator *t, sdk_integer_op operation, dim a, dim b, dim *out) {
  if (!a.formula && !b.formula)
    *out = FIXED(sdk_integer_apply(operation, a.number, b.number));
  else if (operation == SDK_WHOLE_ADD || operation == SDK_WHOLE_SUBTRACT)
    *out = (operation == SDK_WHOLE_ADD ? dim_plus : dim_minus)(t, a, b);
  else if (operation == SDK_WHOLE_MULTIPLY)
    *out = dim_times(t, a, b);
  else if (operation == SDK_WHOLE_MINIMUM || operation == SDK_WHOLE_MAXIMUM)
    *out = (operation == SDK_WHOLE_MINIMUM ? dim_min : dim_max)(t, a, b);
  else if (operation == SDK_WHOLE_EQUAL || operation == SDK_WHOLE_GREATER_EQUAL)
    *out = FIXED((operation == SDK_WHOLE_EQUAL ? is_same : is_at_least)(t, a, b));
  else if (operation == SDK_WHOLE_GREATER)
    *out = FIXED(!is_at_least(t, b, a));
  else
    return operation == SDK_WHOLE_DIVIDE && dim_divide(t, a, b, out);
  return true;
}

static const dim *compute_sizes(translator *t, const operation *op) {
  const sdk_integer_op operation = sdk_integer_op_named(op->attributes.attrs->data);
  const dim *a = sizes_in(t, op->inputs[0]), *b = sizes_in(t, op->inputs[1]);
  dim *results = allocate(t, (size_t)op->result->count, sizeof *results);
  for (int64_t i = 0; i < op->result->count; i++)
    if (!apply_to_sizes(t, operation, a[broadcast_source(op, 0, i)], b[broadcast_source(op, 1, i)], &results[i]))
      return NULL;
  return results;
}

value *fold_sizes(translator *t, operation *op) {
  const graft_desc *result = &op->result->desc;
  const dim *sizes = NULL;
  for (uint32_t i = 0; i < op->input_count; i++)
    if ((!op->inputs[i]->data && !op->inputs[i]->sizes) || op->inputs[i]->count > MOST_FOLDED)
      return NULL;
  if (op->result->axes || op->result->count > MOST_FOLDED || (!holds_sizes(result->dtype) && !is(op->kind, "Compare")))
    return NULL;
  if (is(op->kind, "Cast"))
    sizes = op->inputs[0]->sizes;
  else if (is(op->kind, "IntegerArithmetic") || is(op->kind, "Compare"))
    sizes = compute_sizes(t, op);
  else if (is(op->kind, "Gather"))
    sizes = move_sizes(t, op, 0, 1);
  else if (is(op->kind, "Select") || is(op->kind, "Concat") || is(op->kind, "Slice") || is(op->kind, "Expand") ||
           is(op->kind, "StaticTranspose"))
    sizes = move_sizes(t, op, is(op->kind, "Select"), op->input_count);
  return sizes ? value_of_sizes(t, result->dtype, result->rank, result->dims, sizes) : NULL;
}
