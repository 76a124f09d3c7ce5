/* The normalisations. A variance always comes from a second pass, as E[x²] - E[x]² loses every digit when the mean is
 * large. */
#include "sdk/lower/rules.h"

static bool is_affine(const lowering *op) {
  return graft_node_int_at(op->node, "use_affine", 0, 1);
}

static ir_node *spread(const lowering *op, ir_node *value) {
  return ir_broadcast(op->ir, value, op->shape);
}

static ir_node *per_channel(const lowering *op, ir_node *value) {
  int axis = sdk_channel_axis(op->node, op->shape->rank);
  graft_desc vector = {.rank = 1, .dims = {op->shape->dims[axis]}};
  return ir_broadcast_along(op->ir, ir_reshape(op->ir, value, &vector), op->shape, axis);
}

static ir_node *inverse_deviation(const lowering *op, ir_node *variance) {
  return OVER(NUMBER(1), APPLY(SQRT, PLUS(variance, NUMBER(ATTRIBUTE("epsilon")))));
}

static ir_node *squared_distance(const lowering *op, ir_node *x, ir_node *mean) {
  ir_node *distance = MINUS(x, mean);
  return TIMES(distance, distance);
}

/* The mean of what a first mean leaves over corrects its rounding, so equal values get exactly their own. */
static ir_node *exact_mean(const lowering *op, unsigned axes) {
  ir_node *rough = ir_mean(op->ir, op->in[0], axes);
  return PLUS(ir_mean(op->ir, MINUS(op->in[0], spread(op, rough)), axes), rough);
}

static ir_node *normalise_channels(const lowering *op, ir_node *mean, ir_node *variance, ir_node *gamma,
                                   ir_node *beta) {
  ir_node *scale = inverse_deviation(op, variance), *centred = MINUS(op->in[0], per_channel(op, mean));
  if (!gamma)
    return TIMES(centred, per_channel(op, scale));
  return AFFINE(centred, per_channel(op, TIMES(scale, gamma)), per_channel(op, beta));
}

static void batch_norm(lowering *op) {
  op->out[0] = normalise_channels(op, op->in[3], op->in[4], op->in[1], op->in[2]);
}

static void batch_norm_training(lowering *op) {
  unsigned axes = ~(1U << sdk_channel_axis(op->node, op->shape->rank));
  ir_node *mean = exact_mean(op, axes);
  ir_node *variance = ir_mean(op->ir, squared_distance(op, op->in[0], spread(op, mean)), axes);
  op->out[3] = ir_reshape(op->ir, mean, output_shape(op, 3));
  op->out[4] = ir_reshape(op->ir, variance, output_shape(op, 4));
  op->out[0] = normalise_channels(op, op->out[3], op->out[4], op->in[3], op->in[4]);
  for (int i = 1; i <= 2; i++)
    op->out[i] =
        AFFINE(op->in[i], NUMBER(ATTRIBUTE("momentum")), TIMES(op->out[i + 2], NUMBER(1 - ATTRIBUTE("momentum"))));
}

/* `mean` and `scale` have the input's shape. Each call makes new nodes, which fuse into their one reader. */
static ir_node *normalised(const lowering *op, ir_node *mean, ir_node *scale) {
  return TIMES(MINUS(op->in[0], mean), scale);
}

static ir_node *weighted_gradient(const lowering *op, ir_node *gamma) {
  return gamma ? TIMES(op->in[1], gamma) : op->in[1];
}

/* Statistics run along `axes`, and gamma along the others (for a layer) or the same ones (for a batch). */
static void norm_gradient(lowering *op, ir_node *mean, ir_node *scale, ir_node *gamma, unsigned axes,
                          unsigned gamma_axes) {
  ir_node *plain = ir_mean(op->ir, weighted_gradient(op, gamma), axes);
  ir_node *weighted = ir_mean(op->ir, TIMES(weighted_gradient(op, gamma), normalised(op, mean, scale)), axes);
  op->out[0] = TIMES(
      MINUS(weighted_gradient(op, gamma), AFFINE(normalised(op, mean, scale), spread(op, weighted), spread(op, plain))),
      scale);
  op->out[1] = ir_reduce(op->ir, IR_SUM, TIMES(op->in[1], normalised(op, mean, scale)), gamma_axes);
  op->out[2] = ir_reduce(op->ir, IR_SUM, op->in[1], gamma_axes);
}

static void batch_norm_gradient(lowering *op) {
  unsigned axes = ~(1U << sdk_channel_axis(op->node, op->shape->rank));
  norm_gradient(op, per_channel(op, op->in[2]), per_channel(op, inverse_deviation(op, op->in[3])),
                op->in[4] ? per_channel(op, op->in[4]) : NULL, axes, axes);
}

/* A value for each position before `axis` (if `is_leading`), or for each from there on, in the input's shape. */
static ir_node *per_part(const lowering *op, ir_node *value, int axis, bool is_leading) {
  graft_desc shape = *op->shape;
  for (int i = 0; i < shape.rank; i++)
    if ((i < axis) != is_leading)
      shape.dims[i] = 1;
  return spread(op, ir_reshape(op->ir, value, &shape));
}

/* The input's shape, with the axes from `axis` on as one. */
static graft_desc as_rows(const lowering *op, int axis) {
  graft_desc rows = *op->shape;
  rows.rank = axis + 1;
  rows.dims[axis] = sdk_count(op->shape, axis, op->shape->rank);
  return rows;
}

static ir_node *gradient_anchor(const lowering *op, int axis, ir_node *scale, ir_node *gamma) {
  graft_desc rows = as_rows(op, axis), row = {.rank = 1, .dims = {rows.dims[axis]}},
             column = {.rank = 1, .dims = {sdk_count(&rows, 0, axis)}};
  ir_node *args[] = {ir_reshape(op->ir, op->in[0], &rows), ir_reshape(op->ir, op->in[1], &rows),
                     ir_reshape(op->ir, op->in[2], &column), ir_reshape(op->ir, scale, &column),
                     gamma ? ir_reshape(op->ir, gamma, &row) : ir_broadcast(op->ir, NUMBER(1), &row)};
  ir_node *node = ir_add(op->ir, IR_NORM_GRADIENT, &rows, 5, args);
  node->desc.dtype = GRAFT_F32;
  node->frame = sdk_probe(&rows);
  return node;
}

static void layer_norm_gradient(lowering *op) {
  int axis = graft_node_axis(op->node, "begin_norm_axis", op->shape->rank);
  ir_node *scale = inverse_deviation(op, op->in[3]), *gamma = is_affine(op) ? op->in[4] : NULL;
  norm_gradient(op, per_part(op, op->in[2], axis, true), per_part(op, scale, axis, true),
                gamma ? per_part(op, gamma, axis, false) : NULL, ~0U << axis, ~(~0U << axis));
  if (op->ir->has_norm_gradient)
    op->out[0] = gradient_anchor(op, axis, scale, gamma);
}

static void layer_norm(lowering *op) {
  int axis = graft_node_axis(op->node, "begin_norm_axis", op->shape->rank);
  graft_desc rows = as_rows(op, axis), row = {.rank = 1, .dims = {rows.dims[axis]}};
  ir_node *node = ir_anchor(op->ir, IR_NORM, &rows, ir_reshape(op->ir, op->in[0], &rows), NULL), *affine[2] = {0};
  node->rows.is_centred = rule_variant(op);
  node->rows.epsilon = ATTRIBUTE("epsilon");
  for (int i = 0; i < 2 && op->in[i + 1] && is_affine(op); i++)
    affine[i] = ir_broadcast(op->ir, ir_reshape(op->ir, op->in[i + 1], &row), &rows);
  if (affine[0])
    node = affine[1] ? AFFINE(node, affine[0], affine[1]) : TIMES(node, affine[0]);
  op->out[0] = node;
  if (op->node->output_count > 1) {
    op->out[1] = exact_mean(op, ~0U << axis);
    op->out[2] = ir_mean(op->ir, squared_distance(op, op->in[0], spread(op, op->out[1])), ~0U << axis);
  }
}

/* Over the positions of each channel, and then over the channels of each group: [batch, groups]. */
static ir_node *group_mean(const lowering *op, ir_node *x) {
  int axis = sdk_channel_axis(op->node, op->shape->rank);
  int64_t groups = graft_node_int_at(op->node, "groups", 0, 1);
  graft_desc split = {.rank = 3, .dims = {op->shape->dims[0], groups, op->shape->dims[axis] / groups}};
  ir_node *mean = ir_mean(op->ir, ir_reshape(op->ir, ir_mean(op->ir, x, ~(1U | 1U << axis)), &split), 1U << 2);
  split.rank = 2;
  return ir_reshape(op->ir, mean, &split);
}

/* From [batch, groups] to the input's shape, by way of a value for each channel. */
static ir_node *per_group(const lowering *op, ir_node *value) {
  int axis = sdk_channel_axis(op->node, op->shape->rank);
  graft_desc split = {.rank = 3, .dims = {value->desc.dims[0], value->desc.dims[1]}, .strides = {1, 2, 0}},
             channels = *op->shape;
  split.dims[2] = op->shape->dims[axis] / split.dims[1];
  for (int i = 1; i < channels.rank; i++)
    channels.dims[i] = i == axis ? channels.dims[i] : 1;
  return spread(op, ir_reshape(op->ir, ir_view(op->ir, value, split), &channels));
}

static void group_norm(lowering *op) {
  ir_node *rough = group_mean(op, op->in[0]);
  op->out[1] = PLUS(group_mean(op, MINUS(op->in[0], per_group(op, rough))), rough);
  ir_node *mean = per_group(op, op->out[1]);
  op->out[2] = group_mean(op, squared_distance(op, op->in[0], mean));
  op->out[0] = normalised(op, mean, per_group(op, inverse_deviation(op, op->out[2])));
  if (op->in[1] && is_affine(op))
    op->out[0] = AFFINE(op->out[0], per_channel(op, op->in[1]), per_channel(op, op->in[2]));
}

const lower_rule norm_rules[] = {
    {"BatchNormForwardTraining", batch_norm_training, 0},
    {"BatchNormInference", batch_norm, 0},
    {"BatchNormTrainingBackward", batch_norm_gradient, 0},
    {"GroupNorm", group_norm, 0},
    {"LayerNorm", layer_norm, true},
    {"LayerNormBackward", layer_norm_gradient, 0},
    {"RMSNorm", layer_norm, false},
    {0},
};
