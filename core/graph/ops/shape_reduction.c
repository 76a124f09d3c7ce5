/* Shapes of the ops that sum along axes: products, reductions and normalisations. */
#include "base/recurrence.h"
#include "core/graph/ops/shapes.h"

/* Splits an operand into its batch shape and a matrix. A vector is a row on the left, and a column on the right. */
static graft_desc split_operand(const graft_desc *operand, bool is_transposed, bool is_left, int64_t matrix[2]) {
  graft_desc batch = *operand;
  if (operand->rank == 1) {
    matrix[0] = is_left ? 1 : operand->dims[0];
    matrix[1] = is_left ? operand->dims[0] : 1;
    batch.rank = 0;
  } else {
    batch.rank -= 2;
    matrix[0] = operand->dims[batch.rank + is_transposed];
    matrix[1] = operand->dims[batch.rank + !is_transposed];
  }
  return batch;
}

graft_status shape_matmul(const shape_args *args) {
  const graft_desc *a = &args->in[0], *b = &args->in[1];
  if (a->rank < 1 || b->rank < 1)
    return FAIL_SHAPE("cannot multiply %s by %s: a scalar is no matrix", SHAPE_OF(a), SHAPE_OF(b));
  int64_t left[2], right[2];
  graft_desc shape = split_operand(a, graft_node_int(args->node, "transpose_a"), true, left);
  graft_desc other = split_operand(b, graft_node_int(args->node, "transpose_b"), false, right);
  if (left[1] != right[0])
    return FAIL_SHAPE("cannot multiply %s by %s: the inner sizes are %" PRId64 " and %" PRId64, SHAPE_OF(a),
                      SHAPE_OF(b), left[1], right[0]);
  if (!shape_broadcast_with(&shape, &other))
    return FAIL_SHAPE("cannot multiply %s by %s: the batch axes do not broadcast", SHAPE_OF(a), SHAPE_OF(b));
  if (a->rank > 1)
    shape.dims[shape.rank++] = left[0];
  if (b->rank > 1)
    shape.dims[shape.rank++] = right[1];
  shape_copy(args->out, &shape);
  if (args->node->input_count > 2 &&
      (!shape_broadcast_with(&shape, &args->in[2]) || !desc_same_shape(&shape, args->out)))
    return FAIL_SHAPE("the bias %s does not broadcast to %s", SHAPE_OF(&args->in[2]), SHAPE_OF(args->out));
  return GRAFT_OK;
}

graft_status shape_reduce(const shape_args *args) {
  graft_attr axes = graft_node_attr(args->node, "axes");
  if (args->node->input_count > 1) {
    if (axes.count)
      return FAIL(GRAFT_INVALID_OP, "has axes both as an attribute and as an input");
    return desc_shape_known(args->out) ? GRAFT_OK : FAIL_SHAPE("with axes as an input, the output needs a known shape");
  }
  unsigned reduced = 0;
  for (size_t i = 0; i < axes.count; i++) {
    int axis;
    GRAFT_TRY(shape_axis(((const int64_t *)axes.data)[i], args->in, "axis", &axis));
    reduced |= 1U << axis;
  }
  args->out->rank = 0;
  for (int i = 0; i < args->in->rank; i++)
    if (!(reduced & (1U << i)))
      args->out->dims[args->out->rank++] = args->in->dims[i];
    else if (graft_node_int(args->node, "keep_dims"))
      args->out->dims[args->out->rank++] = 1;
  return GRAFT_OK;
}

graft_status shape_softmax(const shape_args *args) {
  GRAFT_TRY(shape_along_axis(args));
  if (args->node->output_count > 1) {
    shape_copy(&args->out[1], args->in);
    args->out[1].dims[graft_node_axis(args->node, "axis", args->in->rank)] = 1;
  }
  return GRAFT_OK;
}

/* The inputs from `first` on, and all outputs but the first, have a value for each channel. */
static graft_status per_channel(const shape_args *args, uint32_t first, int *out_axis) {
  GRAFT_TRY(shape_channel_axis(args->node, args->in, out_axis));
  const int64_t *channels = &args->in->dims[*out_axis];
  for (uint32_t i = first; i < args->node->input_count; i++)
    GRAFT_TRY(shape_expect_vector(&args->in[i], *channels, "a per-channel input"));
  shape_copy(args->out, args->in);
  for (uint32_t i = 1; i < args->node->output_count; i++)
    shape_set(&args->out[i], 1, channels);
  return GRAFT_OK;
}

graft_status shape_batch_norm(const shape_args *args) {
  int axis;
  if (args->node->input_count == 4)
    return FAIL(GRAFT_INVALID_OP, "has gamma without beta");
  return per_channel(args, 1, &axis);
}

graft_status shape_batch_norm_backward(const shape_args *args) {
  int axis;
  GRAFT_TRY(shape_expect(&args->in[1], args->in, "the gradient"));
  return per_channel(args, 2, &axis);
}

static graft_status check_norm_ports(const graft_node *node) {
  if (node->input_count != (graft_node_int(node, "use_affine") ? 3 : 1) && node->input_count != 3)
    return FAIL(GRAFT_INVALID_OP, "has %u inputs, and use_affine needs both gamma and beta", node->input_count);
  if (node->output_count != (graft_node_int(node, "keep_stats") ? 3 : 1) && node->output_count != 3)
    return FAIL(GRAFT_INVALID_OP, "has %u outputs, and keep_stats needs both mean and variance", node->output_count);
  return GRAFT_OK;
}

/* Gamma or beta has the shape of the normalised axes, or is a vector of their size. */
static graft_status check_affine(const graft_desc *affine, const graft_desc *src, int axis) {
  graft_desc expected;
  shape_set(&expected, src->rank - axis, src->dims + axis);
  if (affine->rank == 1 && affine->dims[0] == desc_elements(&expected))
    return GRAFT_OK;
  return shape_expect(affine, &expected, "gamma or beta");
}

graft_status shape_layer_norm(const shape_args *args) {
  int axis;
  if (strcmp(args->node->kind, "LayerNorm") == 0)
    GRAFT_TRY(check_norm_ports(args->node));
  GRAFT_TRY(shape_axis(graft_node_int(args->node, "begin_norm_axis"), args->in, "begin_norm_axis", &axis));
  for (uint32_t i = 1; i < args->node->input_count; i++)
    GRAFT_TRY(check_affine(&args->in[i], args->in, axis));
  shape_copy(args->out, args->in);
  for (uint32_t i = 1; i < args->node->output_count; i++)
    shape_set(&args->out[i], axis, args->in->dims);
  return GRAFT_OK;
}

graft_status shape_layer_norm_backward(const shape_args *args) {
  int axis;
  graft_desc stats;
  GRAFT_TRY(shape_axis(graft_node_int(args->node, "begin_norm_axis"), args->in, "begin_norm_axis", &axis));
  GRAFT_TRY(shape_expect(&args->in[1], args->in, "the gradient"));
  shape_set(&stats, axis, args->in->dims);
  GRAFT_TRY(shape_expect(&args->in[2], &stats, "the mean"));
  GRAFT_TRY(shape_expect(&args->in[3], &stats, "the variance"));
  for (uint32_t i = 4; i < args->node->input_count; i++)
    GRAFT_TRY(check_affine(&args->in[i], args->in, axis));
  shape_copy(args->out, args->in);
  for (uint32_t i = 1; i < args->node->output_count; i++)
    if (args->node->input_count > 4)
      shape_copy(&args->out[i], &args->in[4]);
    else
      shape_set(&args->out[i], args->in->rank - axis, args->in->dims + axis);
  return GRAFT_OK;
}

graft_status shape_group_norm(const shape_args *args) {
  int axis;
  int64_t groups = graft_node_int_at(args->node, "groups", 0, 1);
  GRAFT_TRY(check_norm_ports(args->node));
  GRAFT_TRY(per_channel(args, 1, &axis));
  if (args->in->dims[axis] % groups)
    return FAIL_SHAPE("%" PRId64 " groups do not divide %" PRId64 " channels", groups, args->in->dims[axis]);
  for (uint32_t i = 1; i < args->node->output_count; i++)
    shape_set(&args->out[i], 2, (int64_t[]){args->in->dims[0], groups});
  return GRAFT_OK;
}

graft_status shape_recurrent(const shape_args *args) {
  static const char *const roles[] = {"the gates' inputs", "the weights", "the states", "the lengths",
                                      "the extra weights"};
  if (args->in->rank != 4)
    return FAIL_SHAPE("the gates' inputs are %s, and need 4 dimensions", SHAPE_OF(args->in));
  const sdk_recurrence n = sdk_recurrence_of(args->node, args->in);
  const graft_desc expected[] = {{.rank = 4, .dims = {n.length, n.batch, n.directions, n.gates * n.size}},
                                 {.rank = 3, .dims = {n.directions, n.gates * n.size, n.size}},
                                 {.rank = 4, .dims = {n.states, n.batch, n.directions, n.size}},
                                 {.rank = 1, .dims = {n.batch}},
                                 {.rank = 2, .dims = {n.directions, n.extras * n.size}}};
  for (uint32_t i = 0; i < args->node->input_count; i++)
    GRAFT_TRY(shape_expect(&args->in[i], &expected[i], roles[i]));
  shape_set(args->out, 4, (const int64_t[]){n.states + n.length, n.batch, n.directions, n.size});
  return GRAFT_OK;
}
