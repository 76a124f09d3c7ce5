/* Constants, shapes, and the ops that rearrange elements. */
#include "frontends/onnx/ops/ops.h"

static value *tensor_attribute(const call *c) {
  const Onnx__Attribute *found = attribute(c, "value");
  weight *loaded = c->node->tensor;
  if (!found || !found->tensor)
    return NULL;
  if (!loaded) /* this reports why */
    check(c->t, weight_load(c->t->owner, found->tensor, &loaded));
  return value_of_weight(c->t, loaded);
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
  list dims = list_of(c->t, c->in[0]);
  value *filler = tensor_attribute(c);
  c->out[0] = expand(c->t, filler ? reshape(c->t, filler, 0, NULL) : scalar(c->t, GRAFT_F32, 0), dims.count, dims.at);
}

static int64_t within(int64_t index, int64_t size, int64_t lowest, int64_t highest) {
  return sdk_min(sdk_max(index < 0 ? index + size : index, lowest), highest);
}

static void shape(call *c) {
  int64_t rank = c->in[0]->desc.rank, start = within(int_attribute(c, "start", 0), rank, 0, rank);
  int64_t end = within(int_attribute(c, "end", rank), rank, start, rank);
  c->out[0] = integers(c->t, c->in[0]->desc.dims + start, 1, end - start);
}

static void size(call *c) {
  c->out[0] = integers(c->t, &c->in[0]->count, 0, 1);
}

static void range(call *c) {
  translator *t = c->t;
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

static void identity(call *c) {
  c->out[0] = c->in[0];
}

static void reshape_to(call *c) {
  list given = list_of(c->t, c->in[1]);
  const graft_desc *old = &c->in[0]->desc;
  int64_t *dims = allocate(c->t, (size_t)given.count, sizeof *dims), known = 1, *open = NULL;
  for (int64_t i = 0; i < given.count; i++) {
    bool copies = !given.at[i] && !int_attribute(c, "allowzero", 0);
    dims[i] = copies ? old->dims[axis_in(c->t, i, old->rank)] : given.at[i];
    if (dims[i] == -1 && !open)
      open = &dims[i];
    else
      known = sdk_times(known, sdk_max(dims[i], 0));
  }
  if (open)
    *open = known ? c->in[0]->count / known : 0;
  c->out[0] = reshape(c->t, c->in[0], given.count, dims);
}

static void flatten(call *c) {
  const graft_desc *old = &c->in[0]->desc;
  int64_t given = int_attribute(c, "axis", 1);
  int axis = given == old->rank ? old->rank : axis_in(c->t, given, old->rank);
  c->out[0] = SHAPED(c->t, c->in[0], sdk_count(old, 0, axis), sdk_count(old, axis, old->rank));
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

static void expand_to(call *c) {
  list dims = list_of(c->t, c->in[1]);
  c->out[0] = expand(c->t, c->in[0], dims.count, dims.at);
}

static void tile(call *c) {
  list repeats = list_of(c->t, c->in[1]);
  value *x = c->in[0];
  if (repeats.count != x->desc.rank)
    refuse(c->t, GRAFT_INVALID_SHAPE, "%s needs a repeat for each axis", graft_desc_format(&x->desc).text);
  for (int axis = 0; axis < repeats.count; axis++) {
    graft_desc result = x->desc;
    if (repeats.at[axis] == 1)
      continue;
    x = SHAPED(c->t, x, sdk_count(&result, 0, axis), 1, sdk_count(&result, axis, result.rank));
    x = expand(c->t, x, 2, (const int64_t[]){repeats.at[axis], 1});
    result.dims[axis] = sdk_times(result.dims[axis], repeats.at[axis]);
    x = reshape(c->t, x, result.rank, result.dims);
  }
  c->out[0] = x;
}

static void join(call *c) {
  c->out[0] = concat(c->t, c->in, c->input_count, int_attribute(c, "axis", 0));
}

static void split(call *c) {
  int axis = axis_in(c->t, int_attribute(c, "axis", 0), c->in[0]->desc.rank);
  list sizes = list_argument(c, "split", 1, 13);
  int64_t length = c->in[0]->desc.dims[axis], start = 0, count = (int64_t)c->output_count;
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

static void slice_by_bounds(call *c) {
  list starts = list_argument(c, "starts", 1, 10), ends = list_argument(c, "ends", 2, 10);
  list axes = list_argument(c, "axes", 3, 10), steps = list_of(c->t, c->in[4]);
  value *x = c->in[0];
  if (ends.count != starts.count || (axes.is_given && axes.count != starts.count) ||
      (steps.is_given && steps.count != starts.count))
    refuse(c->t, GRAFT_INVALID_SHAPE, "its starts, ends, axes and steps differ in length");
  for (int64_t i = 0; i < starts.count; i++) {
    int axis = axis_in(c->t, axes.is_given ? axes.at[i] : i, x->desc.rank);
    int64_t length = x->desc.dims[axis], step = steps.is_given ? sdk_max(steps.at[i], -INT64_MAX) : 1;
    int64_t start = within(starts.at[i], length, 0, length - (step < 0)),
            end = within(ends.at[i], length, -(step < 0), length - (step < 0));
    int64_t span = step < 0 ? start - end : end - start;
    if (!step)
      refuse(c->t, GRAFT_INVALID_SHAPE, "a step is 0");
    x = slice(c->t, x, axis, start, step, span > 0 ? (span - 1) / llabs(step) + 1 : 0);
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

static void branch(call *c) {
  const onnx_graph *taken = c->node->branches[real_at(single(c->t, c->in[0], "the condition"), 0) == 0];
  if (!c->node->branches[0] || !c->node->branches[1] || taken->output_count != c->output_count)
    refuse(c->t, GRAFT_INVALID_OP, "needs two branches with %zu outputs", c->output_count);
  memcpy(c->out, translate_graph(c->t, taken), c->output_count * sizeof(value *));
}

const converter shape_converters[] = {
    {"Concat", join, .least_inputs = 1, .attributes = "axis:i!"},
    {"Constant", constant, .least_inputs = 0,
     .attributes = "value:t value_float:f value_floats:F value_int:i value_ints:I"},
    {"ConstantOfShape", constant_of_shape, 1, .is_view = true, .attributes = "value:t"},
    {"DepthToSpace", depth_to_space, .least_inputs = 1, .attributes = "blocksize:i! mode=DCR|CRD"},
    {"Expand", expand_to, 2, .is_view = true},
    {"Flatten", flatten, .least_inputs = 1, .attributes = "axis:i"},
    {"Identity", identity, 1, .is_view = true},
    {"If", branch, .least_inputs = 1, .attributes = "then_branch:g! else_branch:g!"},
    {"Range", range, .least_inputs = 3, .attributes = "stash_type:i"},
    {"Reshape", reshape_to, .least_inputs = 2, .attributes = "allowzero:i"},
    {"Shape", shape, .least_inputs = 1, .attributes = "start:i end:i"},
    {"Size", size, .least_inputs = 1},
    {"Slice", slice_by_bounds, 1, .is_view = true, .attributes = "axes:I<10 starts:I!<10 ends:I!<10"},
    {"SpaceToDepth", depth_to_space, 1, .detail = "back", .attributes = "blocksize:i! mode=DCR|CRD"},
    {"Split", split, 1, .is_view = true, .attributes = "axis:i split:I<13 num_outputs:i"},
    {"Squeeze", squeeze, .least_inputs = 1, .attributes = "axes:I<13"},
    {"Tile", tile, .least_inputs = 2},
    {"Transpose", permute, 1, .is_view = true, .attributes = "perm:I"},
    {"Unsqueeze", unsqueeze, .least_inputs = 1, .attributes = "axes:I!<13"},
    {0},
};
