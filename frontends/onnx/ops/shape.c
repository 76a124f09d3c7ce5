/* Constants, shapes, and the ops that rearrange elements. */
#include "frontends/onnx/ops/ops.h"

static value *tensor_attribute(const call *c) {
  return c->node->tensor ? value_of_weight(c->t, c->node->tensor) : NULL;
}

static void constant(call *c) {
  const Onnx__Attribute *reals = attribute(c, "value_floats");
  list numbers = list_attribute(c, "value_ints");
  float *data;
  c->out[0] = numbers.is_given ? integers(c->t, numbers.at, 1, numbers.count) : tensor_attribute(c);
  if (attribute(c, "value_int"))
    c->out[0] = integers(c->t, &attribute(c, "value_int")->integer, 0, 1);
  if (attribute(c, "value_float"))
    c->out[0] = scalar(c->t, GRAFT_F32, real_attribute(c, "value_float", 0));
  if (reals)
    c->out[0] = value_to_fill(c->t, GRAFT_F32, 1, &(int64_t){(int64_t)reals->n_reals}, &data);
  for (size_t i = 0; reals && i < reals->n_reals; i++)
    data[i] = reals->reals[i];
  if (!c->out[0])
    refuse(c->t, GRAFT_INVALID_OP, "it has no value");
}

static void constant_of_shape(call *c) {
  size_list dims = sizes_of(c->t, c->in[0]);
  value *filler = tensor_attribute(c);
  c->out[0] =
      expand_to(c->t, filler ? reshape(c->t, filler, 0, NULL) : scalar(c->t, GRAFT_F32, 0), dims.count, dims.at);
}

static int64_t within(int64_t index, int64_t size, int64_t lowest, int64_t highest) {
  return sdk_min(sdk_max(index < 0 ? index + size : index, lowest), highest);
}

static void shape(call *c) {
  int64_t rank = c->in[0]->desc.rank, start = within(int_attribute(c, "start", 0), rank, 0, rank);
  int64_t end = within(int_attribute(c, "end", rank), rank, start, rank);
  c->out[0] = value_of_sizes(c->t, GRAFT_S64, 1, &(int64_t){end - start}, dims_of(c->t, c->in[0]) + start);
}

static void size(call *c) {
  c->out[0] = size_value(c->t, dim_product(c->t, dims_of(c->t, c->in[0]), 0, c->in[0]->desc.rank), GRAFT_S64);
}

static bool is_whole_number(const value *x) {
  return x->data && x->count == 1 && fabs(real_at(x, 0)) <= INT32_MAX / 2 && real_at(x, 0) == floor(real_at(x, 0));
}

/* NULL unless its ends vary with the lengths, and its step is 1. */
static value *range_of_sizes(const call *c) {
  translator *t = c->t;
  value *ends[2];
  for (int i = 0; i < 2; i++)
    ends[i] = is_whole_number(c->in[i]) ? c->in[i] : exact_sizes(t, c->in[i]);
  if (!ends[0] || !ends[1] || (ends[0]->data && ends[1]->data) || real_at(single(t, c->in[2], "delta"), 0) != 1)
    return NULL;
  const dim start = single_size(t, ends[0], "start");
  const dim count = dim_max(t, dim_minus(t, single_size(t, ends[1], "limit"), start), FIXED(0));
  if (llabs(start.number) > INT32_MAX / 2)
    return NULL;
  return cast(t, counting_from(t, size_value(t, start, GRAFT_S32), count), c->in[0]->desc.dtype);
}

static void range(call *c) {
  translator *t = c->t;
  if ((c->out[0] = range_of_sizes(c)))
    return;
  const value *start = single(t, c->in[0], "start"), *limit = single(t, c->in[1], "limit"),
              *delta = single(t, c->in[2], "delta");
  graft_dtype dtype = start->desc.dtype;
  bool is_whole = sdk_is_integer(dtype);
  long double span = is_whole ? (long double)integer_at(limit, 0) - (long double)integer_at(start, 0)
                              : real_at(limit, 0) - real_at(start, 0);
  long double steps = ceill(span / real_at(delta, 0));
  void *data;
  if (!(steps < 0x1p40L) || real_at(delta, 0) == 0)
    refuse(t, GRAFT_INVALID_SHAPE, "the range has no end, or is too long");
  value *result = c->out[0] = value_to_fill(t, dtype, 1, &(int64_t){steps > 0 ? (int64_t)steps : 0}, &data);
  for (int64_t i = 0; i < result->count; i++)
    if (is_whole)
      sdk_store_integer(dtype, data, i,
                        (int64_t)((uint64_t)integer_at(start, 0) + (uint64_t)i * (uint64_t)integer_at(delta, 0)));
    else
      sdk_store(dtype, data, i, real_at(start, 0) + (double)i * real_at(delta, 0));
}

void convert_identity(call *c) {
  c->out[0] = c->in[0];
}

/* The size that makes the others as many elements as x has. It is 1 among them. */
static dim open_size(translator *t, const value *x, const dim *dims, int64_t rank) {
  dim *old = dims_of(t, x),
      *others = memcpy(allocate(t, (size_t)rank, sizeof *dims), dims, (size_t)rank * sizeof *dims);
  if (rank <= GRAFT_MAX_RANK)
    cancel_factors(old, x->desc.rank, others, rank);
  dim count = dim_product(t, old, 0, x->desc.rank), known = dim_product(t, others, 0, rank), open = FIXED(0);
  if (actual(known) && !dim_divide(t, count, known, &open))
    open = FIXED(pinned(t, count) / pinned(t, known));
  return open;
}

static void reshape_by_list(call *c) {
  translator *t = c->t;
  size_list given = sizes_of(t, c->in[1]);
  dim *dims = allocate(t, (size_t)given.count, sizeof *dims), *open = NULL;
  for (int64_t i = 0; i < given.count; i++) {
    bool copies = dim_is(given.at[i], 0) && !int_attribute(c, "allowzero", 0);
    dims[i] = copies ? dim_of(c->in[0], axis_in(t, i, c->in[0]->desc.rank)) : given.at[i];
    if (dim_is(dims[i], -1) && !open)
      *(open = &dims[i]) = FIXED(1);
    else if (capacity_of(t, dims[i]) < 0)
      refuse(t, GRAFT_INVALID_SHAPE, "a result would have the size %" PRId64 " on axis %" PRId64 ", which is negative",
             dims[i].number, i);
  }
  if (open)
    *open = open_size(t, c->in[0], dims, given.count);
  c->out[0] = reshape_to(t, c->in[0], given.count, dims);
}

static void flatten(call *c) {
  translator *t = c->t;
  const dim *old = dims_of(t, c->in[0]);
  const int64_t given = int_attribute(c, "axis", 1), rank = c->in[0]->desc.rank;
  const int64_t axis = given == rank ? rank : axis_in(t, given, rank);
  c->out[0] = SIZED(t, c->in[0], dim_product(t, old, 0, axis), dim_product(t, old, axis, rank));
}

static void squeeze(call *c) {
  const graft_desc *old = &c->in[0]->desc;
  list given = list_argument(c, "axes", 1, 13);
  unsigned axes = axes_in(c->t, given, old->rank);
  for (int i = 0; i < old->rank && !given.count; i++)
    axes |= (unsigned)(old->dims[i] == 1) << i;
  c->out[0] = without_axes(c->t, c->in[0], axes);
}

static void unsqueeze(call *c) {
  list given = list_argument(c, "axes", 1, 13);
  int64_t rank = c->in[0]->desc.rank + given.count, dims[GRAFT_MAX_RANK];
  unsigned axes = axes_in(c->t, given, rank);
  for (int i = 0, taken = 0; i < rank; i++)
    dims[i] = axes & 1U << i ? 1 : c->in[0]->desc.dims[taken++];
  c->out[0] = reshape(c->t, c->in[0], rank, dims);
}

static void permute(call *c) {
  list order = list_attribute(c, "perm");
  c->out[0] =
      emit(c->t, "StaticTranspose", c->in[0]->desc.dtype, IN(c->in[0]), ATTRS(INTS("order", order.at, order.count)));
}

static void broadcast_to(call *c) {
  size_list dims = sizes_of(c->t, c->in[1]);
  c->out[0] = expand_to(c->t, c->in[0], dims.count, dims.at);
}

static value *repeated(translator *t, value *x, int axis, dim count) {
  const int rank = x->desc.rank;
  dim *dims = dims_of(t, x), size = dims[axis];
  dims[axis] = dim_times(t, size, count);
  if (dim_is(size, 1))
    return expand_to(t, x, rank, dims);
  dim parts[] = {dim_product(t, dims, 0, axis), FIXED(1), size, dim_product(t, dims, axis + 1, rank)};
  x = reshape_to(t, x, 4, parts);
  parts[1] = count;
  return reshape_to(t, expand_to(t, x, 4, parts), rank, dims);
}

static void tile(call *c) {
  size_list repeats = sizes_of(c->t, c->in[1]);
  value *x = c->in[0];
  if (repeats.count != x->desc.rank)
    refuse(c->t, GRAFT_INVALID_SHAPE, "%s needs a repeat for each axis", graft_desc_format(&x->desc).text);
  for (int axis = 0; axis < repeats.count; axis++)
    x = dim_is(repeats.at[axis], 1) ? x : repeated(c->t, x, axis, repeats.at[axis]);
  c->out[0] = x;
}

static void join(call *c) {
  c->out[0] = concat(c->t, c->in, c->input_count, int_attribute(c, "axis", 0));
}

static void split(call *c) {
  int axis = axis_in(c->t, int_attribute(c, "axis", 0), c->in[0]->desc.rank);
  list sizes = list_argument(c, "split", 1, 13);
  int64_t length = pinned(c->t, dim_of(c->in[0], axis)), start = 0, count = (int64_t)c->output_count;
  if (int_attribute(c, "num_outputs", count) != count)
    refuse(c->t, GRAFT_INVALID_OP, "it has %" PRId64 " outputs, and num_outputs says otherwise", count);
  if (sizes.count && sizes.count != count)
    refuse(c->t, GRAFT_INVALID_SHAPE, "it has %" PRId64 " sizes for %" PRId64 " outputs", sizes.count, count);
  for (int64_t i = 0; i < count; i++) {
    int64_t part = sizes.count ? sizes.at[i] : sdk_min(sdk_ceil_div(length, count), length - start);
    if (part < 0 || part > length - start || (i + 1 == count && start + part != length))
      refuse(c->t, GRAFT_INVALID_SHAPE, "the sizes do not add up to the %" PRId64 " of axis %d", length, axis);
    c->out[i] = slice(c->t, c->in[0], axis, start, 1, part);
    start += part;
  }
}

static dim place_within(translator *t, dim index, dim length) {
  if (is_at_least(t, index, FIXED(0)))
    return dim_min(t, index, length);
  return is_at_least(t, index, dim_minus(t, FIXED(0), length)) ? dim_plus(t, index, length) : FIXED(0);
}

static value *slice_in_steps(translator *t, value *x, int axis, int64_t from, int64_t to, int64_t step) {
  const int64_t length = pinned(t, dim_of(x, axis)), start = within(from, length, 0, length - (step < 0));
  const int64_t end = within(to, length, -(step < 0), length - (step < 0)), span = step < 0 ? start - end : end - start;
  if (!step)
    refuse(t, GRAFT_INVALID_SHAPE, "a step is 0");
  return slice(t, x, axis, start, step, span > 0 ? (span - 1) / llabs(step) + 1 : 0);
}

static void slice_by_bounds(call *c) {
  translator *t = c->t;
  size_list starts = size_argument(c, "starts", 1, 10), ends = size_argument(c, "ends", 2, 10);
  list axes = list_argument(c, "axes", 3, 10), steps = list_of(t, c->in[4]);
  value *x = c->in[0];
  if (ends.count != starts.count || (axes.is_given && axes.count != starts.count) ||
      (steps.is_given && steps.count != starts.count))
    refuse(t, GRAFT_INVALID_SHAPE, "its starts, ends, axes and steps differ in length");
  for (int64_t i = 0; i < starts.count; i++) {
    int axis = axis_in(t, axes.is_given ? axes.at[i] : i, x->desc.rank);
    if (steps.is_given && steps.at[i] != 1) {
      x = slice_in_steps(t, x, axis, pinned(t, starts.at[i]), pinned(t, ends.at[i]), sdk_max(steps.at[i], -INT64_MAX));
      continue;
    }
    const dim end = place_within(t, ends.at[i], dim_of(x, axis)),
              start = place_within(t, starts.at[i], dim_of(x, axis));
    x = slice_from(t, x, axis, start, dim_max(t, dim_minus(t, end, start), FIXED(0)));
  }
  c->out[0] = x;
}

static void depth_to_space(call *c) {
  static const int64_t depth_first[] = {0, 3, 4, 1, 5, 2}, channels_first[] = {0, 1, 4, 2, 5, 3},
                       depth_back[] = {0, 3, 5, 1, 2, 4}, channels_back[] = {0, 1, 3, 5, 2, 4};
  const bool is_depth_first = is(text_attribute(c, "mode", "DCR"), "DCR");
  translator *t = c->t;
  int64_t block = int_attribute(c, "blocksize", 0), *old = c->in[0]->desc.dims, area = sdk_times(block, block);
  require_rank(t, c->in[0], 4, 4, "the input");
  if (block < 1)
    refuse(t, GRAFT_INVALID_OP, "blocksize must be positive");
  if (detail_of(c)) {
    value *x = transpose(t, SHAPED(t, c->in[0], old[0], old[1], old[2] / block, block, old[3] / block, block),
                         is_depth_first ? depth_back : channels_back);
    c->out[0] = SHAPED(t, x, old[0], sdk_times(old[1], area), old[2] / block, old[3] / block);
    return;
  }
  value *x =
      is_depth_first
          ? transpose(t, SHAPED(t, c->in[0], old[0], block, block, old[1] / area, old[2], old[3]), depth_first)
          : transpose(t, SHAPED(t, c->in[0], old[0], old[1] / area, block, block, old[2], old[3]), channels_first);
  c->out[0] = SHAPED(t, x, old[0], old[1] / area, sdk_times(old[2], block), sdk_times(old[3], block));
}

void convert_if(call *c) {
  const onnx_graph *taken = c->node->graphs[real_at(single(c->t, c->in[0], "the condition"), 0) == 0];
  memcpy(c->out, translate_graph(c->t, taken), c->output_count * sizeof(value *));
}

const converter shape_converters[] = {
    {"Concat", join, .least_inputs = 1, .attributes = "axis:i!", .takes_ranges = true, .computes_sizes = true},
    {"Constant", constant, .least_inputs = 0,
     .attributes = "value:t value_float:f value_floats:F value_int:i value_ints:I",
     .gives = "value|value_float|value_floats|int64"},
    {"ConstantOfShape", constant_of_shape, 1, .is_view = true, .attributes = "value:t", .takes_ranges = true,
     .deciding_inputs = PORT(0), .gives = "value|float"},
    {"DepthToSpace", depth_to_space, .least_inputs = 1, .attributes = "blocksize:i! mode=DCR|CRD"},
    {"Expand", broadcast_to, 2, .is_view = true, .takes_ranges = true, .deciding_inputs = PORT(1)},
    {"Flatten", flatten, .least_inputs = 1, .attributes = "axis:i", .takes_ranges = true},
    {"Range", range, .least_inputs = 3, .attributes = "stash_type:i", .takes_ranges = true,
     .deciding_inputs = PORT(0) | PORT(1) | PORT(2)},
    {"Reshape", reshape_by_list, .least_inputs = 2, .attributes = "allowzero:i", .takes_ranges = true,
     .deciding_inputs = PORT(1), .computes_sizes = true},
    {"Shape", shape, .least_inputs = 1, .attributes = "start:i end:i", .takes_ranges = true, .gives = "int64",
     .reads_only_shape = true},
    {"Size", size, .least_inputs = 1, .takes_ranges = true, .gives = "int64", .reads_only_shape = true},
    {"Slice", slice_by_bounds, 1, .is_view = true, .attributes = "axes:I<10 starts:I!<10 ends:I!<10",
     .takes_ranges = true, .deciding_inputs = PORT(1) | PORT(2) | PORT(3) | PORT(4)},
    {"SpaceToDepth", depth_to_space, 1, .detail = "back", .attributes = "blocksize:i! mode=DCR|CRD"},
    {"Split", split, 1, .is_view = true, .attributes = "axis:i split:I<13 num_outputs:i", .takes_ranges = true,
     .deciding_inputs = PORT(1)},
    {"Squeeze", squeeze, .least_inputs = 1, .attributes = "axes:I<13", .takes_ranges = true, .deciding_inputs = PORT(1),
     .computes_sizes = true},
    {"Tile", tile, .least_inputs = 2, .takes_ranges = true, .deciding_inputs = PORT(1)},
    {"Transpose", permute, 1, .is_view = true, .attributes = "perm:I", .takes_ranges = true},
    {"Unsqueeze", unsqueeze, .least_inputs = 1, .attributes = "axes:I!<13", .takes_ranges = true,
     .deciding_inputs = PORT(1), .computes_sizes = true},
    {0},
};
