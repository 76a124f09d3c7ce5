/* Shapes of the ops that work element by element. */
#include "core/graph/ops/shapes.h"

graft_status shape_declared(const shape_args *args) {
  (void)args;
  return GRAFT_OK;
}

graft_status shape_same(const shape_args *args) {
  for (uint32_t i = 1; i < args->node->input_count; i++)
    GRAFT_TRY(shape_expect(&args->in[i], args->in, "the gradient"));
  shape_copy(args->out, args->in);
  return GRAFT_OK;
}

graft_status shape_along_axis(const shape_args *args) {
  int axis;
  GRAFT_TRY(shape_axis(graft_node_int(args->node, "axis"), args->in, "axis", &axis));
  return shape_same(args);
}

graft_status shape_broadcast(const shape_args *args) {
  bool is_strict = graft_node_is(args->node, "auto_broadcast", "none");
  shape_copy(args->out, args->in);
  for (uint32_t i = 1; i < args->node->input_count; i++) {
    const graft_desc *in = &args->in[i];
    if (is_strict)
      GRAFT_TRY(shape_expect(in, args->in, "with auto_broadcast none, an input"));
    if (!shape_broadcast_with(args->out, in))
      return FAIL_SHAPE("tensor %" PRIu64 " is %s, which does not broadcast with %s", in->id, SHAPE_OF(in),
                        SHAPE_OF(args->out));
  }
  return GRAFT_OK;
}

graft_status shape_bias_add(const shape_args *args) {
  int axis;
  GRAFT_TRY(shape_channel_axis(args->node, args->in, &axis));
  shape_copy(args->out, args->in);
  return shape_expect_vector(&args->in[1], args->in->dims[axis], "the bias");
}

graft_status shape_bias_add_backward(const shape_args *args) {
  int axis;
  GRAFT_TRY(shape_channel_axis(args->node, args->in, &axis));
  shape_set(args->out, 1, &args->in->dims[axis]);
  return GRAFT_OK;
}

graft_status shape_prelu(const shape_args *args) {
  const graft_desc *slope = &args->in[1];
  shape_copy(args->out, args->in);
  bool is_per_channel = graft_node_int_at(args->node, "per_channel_broadcast", 0, 1);
  if (slope->rank == 1 && slope->dims[0] != 1 && args->in->rank >= 2 && is_per_channel) {
    int axis;
    GRAFT_TRY(shape_channel_axis(args->node, args->in, &axis));
    return shape_expect_vector(slope, args->in->dims[axis], "the slope");
  }
  if (!shape_broadcast_with(args->out, slope) || !desc_same_shape(args->out, args->in))
    return FAIL_SHAPE("the slope %s does not broadcast to %s", SHAPE_OF(slope), SHAPE_OF(args->in));
  return GRAFT_OK;
}

graft_status shape_prelu_backward(const shape_args *args) {
  GRAFT_TRY(shape_prelu(args));
  shape_copy(&args->out[1], &args->in[1]);
  return shape_expect(&args->in[2], args->in, "the gradient");
}

graft_status shape_dropout(const shape_args *args) {
  for (uint32_t i = 1; i < args->node->input_count; i++)
    if (desc_elements(&args->in[i]) != 1)
      return FAIL_SHAPE("input %u is %s, and must have one element", i, SHAPE_OF(&args->in[i]));
  for (uint32_t i = 0; i < args->node->output_count; i++)
    shape_copy(&args->out[i], args->in);
  return GRAFT_OK;
}

/* Scales or zero points: one for all, or one for each channel. The weights of a grouped ConvTranspose may have that for
 * each group. */
static graft_status check_parameter_count(const shape_args *args, int64_t count, const char *role) {
  int axis;
  if (count == 1)
    return GRAFT_OK;
  if (graft_node_is(args->node, "qtype", "per_tensor"))
    return FAIL_SHAPE("has %" PRId64 " %s, and per_tensor needs 1", count, role);
  GRAFT_TRY(shape_axis(graft_node_int(args->node, "axis"), args->in, "axis", &axis));
  int64_t channels = args->in->dims[axis];
  int64_t groups = channels && count % channels == 0 && args->in->rank > 2 ? count / channels : 0;
  if (count != channels && (!groups || axis == 0 || axis == args->in->rank - 1 ||
                            args->in->dims[axis == 1 ? 0 : args->in->rank - 1] % groups))
    return FAIL_SHAPE("has %" PRId64 " %s for %" PRId64 " channels", count, role, channels);
  return GRAFT_OK;
}

graft_status shape_quantize(const shape_args *args) {
  size_t zero_points = graft_node_attr(args->node, "zps").count;
  shape_copy(args->out, args->in);
  GRAFT_TRY(check_parameter_count(args, (int64_t)graft_node_attr(args->node, "scales").count, "scales"));
  return zero_points ? check_parameter_count(args, (int64_t)zero_points, "zero points") : GRAFT_OK;
}

static graft_status check_groups(const shape_args *args, const graft_desc *parameter, const char *role) {
  graft_attr group = graft_node_attr(args->node, "group_shape");
  graft_desc expected = *args->in;
  if (group.count != (size_t)expected.rank)
    return FAIL_SHAPE("group_shape has %zu dimensions, and the input is %s", group.count, SHAPE_OF(args->in));
  for (int i = 0; i < expected.rank; i++) {
    int64_t size = ((const int64_t *)group.data)[i];
    if (expected.dims[i] % size)
      return FAIL_SHAPE("groups of %" PRId64 " do not divide axis %d of %s", size, i, SHAPE_OF(args->in));
    expected.dims[i] /= size;
  }
  return desc_elements(parameter) == 1 ? GRAFT_OK : shape_expect(parameter, &expected, role);
}

graft_status shape_dynamic_quantize(const shape_args *args) {
  shape_copy(args->out, args->in);
  for (uint32_t i = 1; i < args->node->input_count; i++) {
    const char *role = i == 1 ? "scales" : "zero points";
    if (graft_node_is(args->node, "qtype", "per_group"))
      GRAFT_TRY(check_groups(args, &args->in[i], role));
    else
      GRAFT_TRY(check_parameter_count(args, desc_elements(&args->in[i]), role));
  }
  return GRAFT_OK;
}
