/* The ops that pick or place elements by index. */
#include "frontends/onnx/ops/ops.h"

static void gather_slices(call *c) {
  c->out[0] = gather(c->t, c->in[0], c->in[1], int_attribute(c, "axis", 0));
}

static void gather_elements(call *c) {
  c->out[0] = emit(c->t, "GatherElements", c->in[0]->desc.dtype, IN(c->in[0], c->in[1]),
                   ATTRS(INT("axis", int_attribute(c, "axis", 0))));
}

/* Where sizes vary, the updates in the padding go to one more slice in front. */
static value *emit_scatter(translator *t, const char *operation, value *data, value *indices, value *updates,
                           int64_t given_axis) {
  const graft_attr *attrs = ATTRS(INT("axis", given_axis), TEXT("operation", operation));
  if (!data->axes && !indices->axes && !updates->axes)
    return emit(t, "ScatterElements", data->desc.dtype, IN(data, indices, updates), attrs);
  const int axis = axis_in(t, given_axis, data->desc.rank);
  const dim length = dim_of(data, axis);
  bool fits = indices->desc.rank == data->desc.rank && updates->desc.rank == data->desc.rank;
  for (int i = 0; fits && i < data->desc.rank; i++)
    fits = is_same(t, dim_of(indices, i), dim_of(updates, i)) &&
           (i == axis || is_at_least(t, dim_of(data, i), dim_of(indices, i)));
  if (!fits)
    pin(t, symbols_of(data) | symbols_of(indices) | symbols_of(updates));
  indices = PLUS(counted_from_front(t, indices, length), LIKE(indices, 1));
  for (int i = 0; i < data->desc.rank; i++)
    indices = filled(t, indices, i, 0);
  data = pad(t, data, axis, 1, 0, LIKE(data, 0));
  data = emit_sized(t, "ScatterElements", data->desc.dtype, IN(data, indices, updates), attrs, dims_of(t, data));
  return slice_from(t, data, axis, FIXED(1), length);
}

static value *ones_like(translator *t, const value *x) {
  return expand_like(t, LIKE(x, 1), x);
}

/* Each term is divided first, so that no sum overflows. The mean of integers is rounded down. */
static value *scatter_mean(translator *t, value *given, value *indices, value *given_updates, int64_t axis) {
  bool is_whole = sdk_is_integer(given->desc.dtype);
  graft_dtype wide = !is_whole ? wide_type(given) : given->desc.dtype == GRAFT_U64 ? GRAFT_U64 : GRAFT_S64;
  value *data = cast(t, given, wide), *updates = cast(t, given_updates, wide);
  value *counts = emit_scatter(t, "add", ones_like(t, data), indices, ones_like(t, updates), axis);
  value *update_counts = emit(t, "GatherElements", wide, IN(counts, indices), ATTRS(INT("axis", axis)));
  value *mean = emit_scatter(t, "add", OVER(data, counts), indices, OVER(updates, update_counts), axis);
  if (is_whole) {
    value *rests = emit_scatter(t, "add", combine(t, "remainder", data, counts), indices,
                                combine(t, "remainder", updates, update_counts), axis);
    mean = PLUS(mean, OVER(MINUS(rests, combine(t, "modulo", rests, counts)), counts));
  }
  return cast(t, mean, given->desc.dtype);
}

static value *scatter(const call *c, value *data, value *indices, value *updates, int64_t axis) {
  static const char *const names[][2] = {
      {"none", "replace"}, {"mul", "multiply"}, {"min", "minimum"}, {"max", "maximum"}};
  const char *operation = text_attribute(c, "reduction", "none");
  if (is(operation, "mean"))
    return scatter_mean(c->t, data, indices, updates, axis);
  for (size_t i = 0; i < sizeof names / sizeof *names; i++)
    operation = is(operation, names[i][0]) ? names[i][1] : operation;
  return emit_scatter(c->t, operation, data, indices, updates, axis);
}

static void scatter_elements(call *c) {
  c->out[0] = scatter(c, c->in[0], c->in[1], c->in[2], int_attribute(c, "axis", 0));
}

static value *counting(translator *t, dim count, dim step) {
  int64_t *numbers;
  if (count.formula || step.formula)
    return TIMES(cast(t, positions(t, 1, &count, 0), GRAFT_S64), size_value(t, step, GRAFT_S64));
  value *result = value_to_fill(t, GRAFT_S64, 1, &count.number, &numbers);
  for (int64_t i = 0; i < count.number; i++)
    numbers[i] = i * step.number;
  return result;
}

/* Turns the last axis of indices into numbers of slices, in data whose axes up to `*out_end` are flattened. Looking
 * each index up in a table checks it, and counts a negative one from the back. */
static value *flat_indices(translator *t, const value *data, value *indices, int64_t batch_rank, int *out_end) {
  require_rank(t, indices, 1, GRAFT_MAX_RANK, "the indices");
  int last = indices->desc.rank - 1;
  int64_t depth = pinned(t, dim_of(indices, last));
  if (batch_rank < 0 || batch_rank > last || depth > data->desc.rank - batch_rank)
    refuse(t, GRAFT_INVALID_SHAPE, "the indices %s do not fit %s", graft_desc_format(&indices->desc).text,
           graft_desc_format(&data->desc).text);
  int end = *out_end = (int)(batch_rank + depth);
  value *sum = NULL;
  for (int axis = 0; axis < end; axis++) {
    value *table = counting(t, dim_of(data, axis), dim_product(t, dims_of(t, data), axis + 1, end));
    value *part = axis < batch_rank
                      ? along(t, table, axis, last)
                      : gather(t, table, gather(t, indices, integers(t, &(int64_t){axis - batch_rank}, 0, 1), last), 0);
    sum = sum ? PLUS(sum, part) : part;
  }
  return depth ? sum : expand_to(t, sum ? sum : scalar(t, GRAFT_S64, 0), last, dims_of(t, indices));
}

static void gather_nd(call *c) {
  int end;
  value *indices = flat_indices(c->t, c->in[0], c->in[1], int_attribute(c, "batch_dims", 0), &end);
  dim *flat = dims_of(c->t, c->in[0]);
  if (!end)
    refuse(c->t, GRAFT_INVALID_SHAPE, "the last axis of the indices is empty");
  flat[end - 1] = dim_product(c->t, flat, 0, end);
  c->out[0] = gather(c->t, reshape_to(c->t, c->in[0], c->in[0]->desc.rank - end + 1, flat + end - 1), indices, 0);
}

static void scatter_nd(call *c) {
  translator *t = c->t;
  int end;
  const dim *dims = dims_of(t, c->in[0]);
  value *indices = flat_indices(t, c->in[0], c->in[1], 0, &end);
  const dim inner = dim_product(t, dims, end, c->in[0]->desc.rank);
  const dim count = dim_product(t, dims_of(t, indices), 0, indices->desc.rank);
  value *updates = SIZED(t, c->in[2], count, inner), *data = SIZED(t, c->in[0], dim_product(t, dims, 0, end), inner);
  indices = expand_like(t, SIZED(t, indices, count, FIXED(1)), updates);
  c->out[0] = reshape_to(t, scatter(c, data, indices, updates, 0), c->in[0]->desc.rank, dims);
}

static void reverse_sequence(call *c) {
  translator *t = c->t;
  value *x = c->in[0];
  const int time = (int)int_attribute(c, "time_axis", 0), batch = (int)int_attribute(c, "batch_axis", 1);
  require_rank(t, x, 2, GRAFT_MAX_RANK, "the input");
  if (time == batch || c->in[1]->count != x->desc.dims[batch])
    refuse(t, GRAFT_INVALID_SHAPE, "it needs two axes, and a length for each of the batch");
  value *lengths = along(t, cast(t, c->in[1], GRAFT_S64), batch, x->desc.rank);
  value *places = along(t, counting(t, dim_of(x, time), FIXED(1)), time, x->desc.rank);
  places = choose(t, ABOVE(lengths, places), MINUS(MINUS(lengths, LIKE(places, 1)), places), places);
  c->out[0] = emit(t, "GatherElements", x->desc.dtype, IN(x, expand_like(t, places, x)), ATTRS(INT("axis", time)));
}

static void triangle(call *c) {
  translator *t = c->t;
  value *x = c->in[0];
  require_rank(t, x, 2, GRAFT_MAX_RANK, "the input");
  const dim *dims = dims_of(t, x) + x->desc.rank - 2;
  dim shift = c->in[1] ? single_size(t, c->in[1], "k") : FIXED(int_attribute(c, "k", 0));
  shift.number = sdk_truncate(GRAFT_S32, (double)shift.number);
  value *columns = positions(t, 2, dims, 1), *diagonal = diagonal_of(t, dims[0], size_value(t, shift, GRAFT_S32));
  if (detail_of(c))
    c->out[0] = cast(t, compare(t, "equal", columns, diagonal), dtype_attribute(c, "dtype", x->desc.dtype));
  else if (int_attribute(c, "upper", 1))
    c->out[0] = choose(t, compare(t, "greater_equal", columns, diagonal), x, LIKE(x, 0));
  else
    c->out[0] = choose(t, compare(t, "greater_equal", diagonal, columns), x, LIKE(x, 0));
}

static void one_hot(call *c) {
  translator *t = c->t;
  graft_desc shape = c->in[0]->desc;
  int axis = axis_in(t, int_attribute(c, "axis", -1), shape.rank + 1);
  int64_t depth = integer_at(single(t, c->in[1], "depth"), 0);
  sdk_insert_axis(&shape, axis);
  value *indices = cast(t, reshape(t, c->in[0], shape.rank, shape.dims), GRAFT_S64), *values = SHAPED(t, c->in[2], 2);
  if (c->opset >= 11)
    indices = choose(t, ABOVE(LIKE(indices, 0), indices), PLUS(indices, integers(t, &depth, 0, 1)), indices);
  value *is_hot = compare(t, "equal", indices, along(t, counting(t, FIXED(depth), FIXED(1)), axis, shape.rank));
  c->out[0] = choose(t, is_hot, slice(t, values, 0, 1, 1, 1), slice(t, values, 0, 0, 1, 1));
}

static value *places_of_nonzero(translator *t, value *x) {
  const value *known = evaluate(t, x);
  int64_t dims[] = {sdk_max(x->desc.rank, 1), 0}, *places, found = 0;
  for (int64_t i = 0; i < known->count; i++)
    dims[1] += real_at(known, i) != 0;
  value *result = value_to_fill(t, GRAFT_S64, 2, dims, &places);
  for (int64_t i = 0; i < known->count; found += real_at(known, i++) != 0)
    for (int axis = 0; axis < x->desc.rank && real_at(known, i) != 0; axis++)
      places[axis * dims[1] + found] = i / x->desc.strides[axis] % x->desc.dims[axis];
  return result;
}

void convert_nonzero(call *c) {
  c->out[0] = places_of_nonzero(c->t, c->in[0]);
}

void convert_compress(call *c) {
  translator *t = c->t;
  value *places = without_axes(t, places_of_nonzero(t, SHAPED(t, c->in[1], c->in[1]->count)), 1);
  c->out[0] = gather(t, attribute(c, "axis") ? c->in[0] : SHAPED(t, c->in[0], c->in[0]->count), places,
                     int_attribute(c, "axis", 0));
}

#define REDUCTION_ATTRIBUTES "reduction=none|add|mul|min|max|mean"

const converter index_converters[] = {
    {"EyeLike", triangle, 1, .detail = "eye", .attributes = "dtype:i k:i", .gives = "dtype|0"},
    {"Gather", gather_slices, .least_inputs = 2, .attributes = "axis:i", .takes_ranges = true},
    {"GatherElements", gather_elements, .least_inputs = 2, .attributes = "axis:i", .takes_ranges = true},
    {"GatherND", gather_nd, .least_inputs = 2, .attributes = "batch_dims:i", .takes_ranges = true},
    {"OneHot", one_hot, .least_inputs = 3, .attributes = "axis:i", .deciding_inputs = PORT(1), .gives = "2"},
    {"ReverseSequence", reverse_sequence, .least_inputs = 2, .attributes = "batch_axis#0|1 time_axis#0|1"},
    {"Scatter", scatter_elements, .least_inputs = 3, .attributes = "axis:i", .takes_ranges = true},
    {"ScatterElements", scatter_elements, .least_inputs = 3, .attributes = REDUCTION_ATTRIBUTES " axis:i",
     .takes_ranges = true},
    {"ScatterND", scatter_nd, .least_inputs = 3, .attributes = REDUCTION_ATTRIBUTES, .takes_ranges = true},
    {"Trilu", triangle, .least_inputs = 1, .attributes = "upper:i", .takes_ranges = true, .deciding_inputs = PORT(1)},
    {0},
};
