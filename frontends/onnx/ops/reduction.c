/* The ops that work along axes: reductions, orderings, running sums and the softmax family. */
#include "frontends/onnx/ops/ops.h"

static value *log_sum_exp(translator *t, value *x, unsigned axes) {
  value *largest = reduce(t, "ReduceMax", x, axes);
  value *shift = choose(t, ABOVE(LIKE(x, INFINITY), apply(t, "Abs", largest)), largest, LIKE(x, 0));
  return PLUS(apply(t, "Log", reduce(t, "ReduceSum", apply(t, "Exp", MINUS(x, shift)), axes)), shift);
}

static value *reduce_integers(translator *t, const char *type, value *x, unsigned axes) {
  if (is(type, "ReduceSumSquare") || is(type, "ReduceL1"))
    return reduce(t, "ReduceSum", is(type, "ReduceL1") ? absolute(t, x) : TIMES(x, x), axes);
  if (is(type, "ReduceMean"))
    return exact_mean(t, x, axes);
  if (is(type, "ReduceL2"))
    return precise_reduction(t, ROOT_OF_SQUARES, x, axes);
  if (is(type, "ReduceLogSum") || is(type, "ReduceLogSumExp"))
    return precise_reduction(t, is(type, "ReduceLogSum") ? LOG_SUM : LOG_SUM_EXP, x, axes);
  return reduce(t, type, x, axes);
}

static value *reduce_by_type(translator *t, const char *type, value *x, unsigned axes) {
  if (sdk_is_integer(x->desc.dtype))
    return reduce_integers(t, type, x, axes);
  if (is(type, "ReduceSumSquare"))
    return reduce(t, "ReduceSum", TIMES(x, x), axes);
  if (is(type, "ReduceLogSum"))
    return apply(t, "Log", reduce(t, "ReduceSum", x, axes));
  if (is(type, "ReduceLogSumExp"))
    return log_sum_exp(t, x, axes);
  if (!axes && (is(type, "ReduceL1") || is(type, "ReduceL2")))
    return absolute(t, x);
  return reduce(t, type, x, axes);
}

static void reduce_axes(call *c) {
  const char *type = c->node->converter->type;
  list given = list_argument(c, "axes", 1, is(type, "ReduceSum") ? 13 : 18);
  unsigned axes = axes_in(c->t, given, c->in[0]->desc.rank);
  if (!given.count && !int_attribute(c, "noop_with_empty_axes", 0))
    axes = (1U << c->in[0]->desc.rank) - 1;
  c->out[0] =
      without_axes(c->t, reduce_by_type(c->t, type, c->in[0], axes), int_attribute(c, "keepdims", 1) ? 0 : axes);
}

static value *top(translator *t, value *x, int axis, int64_t count, bool wants_largest) {
  return emit(t, "TopK", GRAFT_S64, IN(x), ATTRS(INT("axis", axis), INT("k", count), INT("largest", wants_largest)));
}

static value *reversed(translator *t, value *x, int axis) {
  return slice(t, x, axis, x->desc.dims[axis] - 1, -1, x->desc.dims[axis]);
}

static void place_of_extreme(call *c) {
  translator *t = c->t;
  value *x = c->in[0];
  int axis = axis_in(t, int_attribute(c, "axis", 0), x->desc.rank);
  bool wants_last = int_attribute(c, "select_last_index", 0);
  if (detail_of(c) && !wants_last) /* the first of equals wins */
    x = filled(t, x, axis, x->desc.dtype == GRAFT_BOOLEAN ? 0 : -INFINITY);
  value *place = top(t, wants_last ? reversed(t, x, axis) : x, axis, 1, detail_of(c) != NULL);
  if (wants_last)
    place = MINUS(integers(t, &(int64_t){x->desc.dims[axis] - 1}, 0, 1), place);
  c->out[0] = without_axes(t, place, int_attribute(c, "keepdims", 1) ? 0 : 1U << axis);
}

static void top_k(call *c) {
  int axis = axis_in(c->t, int_attribute(c, "axis", -1), c->in[0]->desc.rank);
  int64_t count = c->opset < 10 ? int_attribute(c, "k", -1) : integer_at(single(c->t, c->in[1], "K"), 0);
  c->out[1] = top(c->t, c->in[0], axis, count, int_attribute(c, "largest", 1));
  c->out[0] = emit(c->t, "GatherElements", c->in[0]->desc.dtype, IN(c->in[0], c->out[1]), ATTRS(INT("axis", axis)));
}

static void cumulate(call *c) {
  translator *t = c->t;
  value *x = c->in[0];
  int axis = axis_in(t, integer_at(single(t, c->in[1], "the axis"), 0), x->desc.rank);
  bool is_reversed = int_attribute(c, "reverse", 0);
  if (is_reversed)
    x = reversed(t, x, axis);
  if (int_attribute(c, "exclusive", 0) && x->desc.dims[axis])
    x = pad(t, slice(t, x, axis, 0, 1, x->desc.dims[axis] - 1), axis, 1, 0, LIKE(x, !is(detail_of(c), "add")));
  x = emit(t, "Cumulate", x->desc.dtype, IN(x), ATTRS(INT("axis", axis), TEXT("operation", detail_of(c))));
  c->out[0] = is_reversed ? reversed(t, x, axis) : x;
}

static value *hardmax(translator *t, value *x, int axis) {
  value *place = cast(t, top(t, x, axis, sdk_min(x->desc.dims[axis], 1), true), GRAFT_S32);
  return cast(t, compare(t, "equal", positions(t, x->desc.rank, dims_of(t, x), axis), place), x->desc.dtype);
}

/* Before opset 13, all axes from `axis` on count as one. */
void convert_softmax(call *c) {
  translator *t = c->t;
  graft_desc shape = c->in[0]->desc, flat = shape;
  int axis = axis_in(t, int_attribute(c, "axis", c->opset < 13 && !attribute(c, "opset") ? 1 : -1), shape.rank);
  if (c->opset < 13) {
    flat.dims[axis] = sdk_count(&shape, axis, shape.rank);
    flat.rank = axis + 1;
  }
  value *x = reshape(t, c->in[0], flat.rank, flat.dims);
  const char *type = c->node->converter->type;
  x = is(type, "Hardmax")
          ? hardmax(t, x, axis)
          : emit(t, is(type, "LogSoftmax") ? type : "SoftMax", shape.dtype, IN(x), ATTRS(INT("axis", axis)));
  c->out[0] = reshape(t, x, shape.rank, shape.dims);
}

#define REDUCTION(type, until, ...)                                                                                    \
  {                                                                                                                    \
    type, reduce_axes, 1, .attributes = "axes:I<" until " keepdims:i noop_with_empty_axes:i",                          \
                          .deciding_inputs = PORT(1), .takes_ranges = true, __VA_ARGS__                                \
  }

const converter reduction_converters[] = {
    {"ArgMax", place_of_extreme, 1, .detail = "largest", .attributes = "axis:i keepdims:i select_last_index:i",
     .takes_ranges = true, .gives = "int64"},
    {"ArgMin", place_of_extreme, .least_inputs = 1, .attributes = "axis:i keepdims:i select_last_index:i",
     .takes_ranges = true, .gives = "int64"},
    {"CumProd", cumulate, 2, .detail = "multiply", .attributes = "exclusive:i reverse:i", .takes_ranges = true,
     .deciding_inputs = PORT(1)},
    {"CumSum", cumulate, 2, .detail = "add", .attributes = "exclusive:i reverse:i", .takes_ranges = true,
     .deciding_inputs = PORT(1)},
    {"Hardmax", convert_softmax, .least_inputs = 1, .attributes = "axis:i"},
    {"LogSoftmax", convert_softmax, 1, .attributes = "axis:i", .takes_ranges = true},
    REDUCTION("ReduceL1", "18", .computes_wide = false),
    REDUCTION("ReduceL2", "18", .computes_wide = false),
    REDUCTION("ReduceLogSum", "18", .computes_wide = true),
    REDUCTION("ReduceLogSumExp", "18", .computes_wide = true),
    REDUCTION("ReduceMax", "18", .computes_wide = false),
    REDUCTION("ReduceMean", "18", .computes_wide = false),
    REDUCTION("ReduceMin", "18", .computes_wide = false),
    REDUCTION("ReduceProd", "18", .computes_wide = false),
    REDUCTION("ReduceSum", "13", .computes_wide = false),
    REDUCTION("ReduceSumSquare", "18", .computes_wide = true),
    {"Softmax", convert_softmax, 1, .attributes = "axis:i", .takes_ranges = true},
    {"TopK", top_k, .least_inputs = 1, .attributes = "axis:i k:i!<10 largest:i sorted:i", .takes_ranges = true,
     .deciding_inputs = PORT(1), .gives = "0 int64"},
    {0},
};
