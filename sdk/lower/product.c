/* MatMul and the convolutions. Where both operands are dequantized bytes, the product is taken of the integers, and
 * the scales move behind it. */
#include "sdk/lower/rules.h"

/* The op that dequantizes an input from bytes, perhaps before a cast. */
static const graft_node *dequantizer_of(const lowering *op, uint32_t port) {
  const graft_node *node = op->ir->producers[op->node->inputs[port]];
  if (node && sdk_is(node, "TypeCast"))
    node = op->ir->producers[node->inputs[0]];
  return sdk_dequantizes_bytes(op->ir->view, node) && !graft_node_is(node, "qtype", "per_group") ? node : NULL;
}

/* The largest magnitude of a byte less its zero point. */
static double reach_of(const lowering *op, const graft_node *node) {
  bool is_signed = op->ir->view->tensors[node->inputs[0]].dtype == GRAFT_S8;
  double low = is_signed ? -128 : 0, reach = is_signed ? 128 : 255;
  if (node->input_count > 2)
    return op->ir->view->tensors[node->inputs[2]].dtype == GRAFT_S32 ? INFINITY : 383;
  for (size_t i = 0; i < graft_node_attr(node, "zps").count; i++) {
    double zero = (double)graft_node_int_at(node, "zps", i, 0);
    reach = fmax(reach, fmax(zero - low, low + 255 - zero));
  }
  return reach;
}

typedef struct product {
  ir_node *operands[2];
  ir_node *scales; /* NULL, a single value, or one for each output channel */
} product;

/* `channel_axis` is the axis of input 1 along which its scales may vary, and `channels` how many there then are. */
static product split_scales(const lowering *op, int64_t depth, int channel_axis, int64_t channels) {
  const graft_node *sources[] = {dequantizer_of(op, 0), dequantizer_of(op, 1)};
  product plain = {{op->in[0], op->in[1]}, NULL}, whole;
  if (!sources[0] || !sources[1])
    return plain;
  double reaches[] = {reach_of(op, sources[0]), reach_of(op, sources[1])};
  ir_node *left = quantize_scales(op->ir, sources[0]), *right = quantize_scales(op->ir, sources[1]);
  int64_t count = sdk_elements(&right->desc);
  if (fmax(reaches[0], reaches[1]) > INT16_MAX || reaches[0] * reaches[1] * (double)depth > INT32_MAX ||
      sdk_elements(&left->desc) != 1 ||
      (count != 1 && (count != channels || graft_node_axis(sources[1], "axis", op->in[1]->desc.rank) != channel_axis)))
    return plain;
  for (int i = 0; i < 2; i++)
    whole.operands[i] = MINUS(op->ir->values[sources[i]->inputs[0]],
                              quantize_expand(op->ir, sources[i], quantize_zero_points(op->ir, sources[i])));
  if (ir_is_scalar(left) && sources[1]->input_count == 1) { /* all is known now */
    whole.scales = ir_table(op->ir, graft_node_attr(sources[1], "scales"), left->instruction.parameters[0]);
    return whole;
  }
  graft_desc single = {.rank = 0}, vector = {.rank = count > 1, .dims = {count}};
  left = ir_reshape(op->ir, left, &single);
  if (ir_is_scalar(right)) {
    whole.scales = TIMES(left, right);
    return whole;
  }
  right = ir_reshape(op->ir, right, &vector);
  whole.scales = TIMES(right, ir_is_scalar(left) ? left : ir_broadcast(op->ir, left, &vector));
  return whole;
}

static ir_node *rescale(const lowering *op, ir_node *result, ir_node *scales, int axis) {
  result->product.is_integer = scales != NULL;
  if (!scales)
    return result;
  if (scales->desc.rank)
    return TIMES(result, ir_broadcast_along(op->ir, scales, op->shape, axis));
  return TIMES(result, ir_is_scalar(scales) ? scales : ir_broadcast(op->ir, scales, op->shape));
}

static void matmul(lowering *op) {
  graft_desc a = sdk_probe(&op->in[0]->desc), b = sdk_probe(&op->in[1]->desc), frame = sdk_probe(op->shape);
  int column_axis = b.rank == 1 ? -1 : b.rank - 1 - (int)graft_node_int(op->node, "transpose_b");
  sdk_matrices(op->node, &a, &b, &frame);
  product parts = split_scales(op, a.dims[a.rank - 1], column_axis, b.dims[b.rank - 1]);
  ir_node *node = ir_anchor(op->ir, IR_MATMUL, op->shape, ir_view(op->ir, parts.operands[0], a),
                            ir_view(op->ir, parts.operands[1], b));
  node->frame = frame;
  node->product.may_quantize = graft_node_is(op->node, "accumulation_mode", "s32");
  op->out[0] = rescale(op, node, parts.scales, op->shape->rank - 1);
  if (op->in[2])
    op->out[0] = PLUS(op->out[0], ir_broadcast(op->ir, op->in[2], op->shape));
}

/* The one signal that a convolution reads may end before its capacity. A plain product then needs no mask, as its taps
 * can end there too. Gives the extent, or 0 if the signal has to be read whole. */
static uint8_t unmask_signal(lowering *op, int axis, bool is_plain) {
  const ir_graph *ir = op->ir;
  const graft_node *mask = ir->producers[op->node->inputs[0]];
  if (!ir->extents || !is_plain || op->shape->rank != 3 || op->shape->dims[0] != 1 ||
      !ir->extents[op->node->outputs[0]].of_axis[axis])
    return 0;
  const uint8_t own = ir->extents[op->node->inputs[0]].of_axis[axis];
  if (own || !mask || !sdk_is(mask, "Select") || !ir->extents[mask->inputs[1]].of_axis[axis])
    return own;
  op->in[0] = ir_cast(op->ir, ir->values[mask->inputs[1]], ir->view->tensors[mask->inputs[1]].dtype);
  return ir->extents[mask->inputs[1]].of_axis[axis];
}

static void convolve(lowering *op) {
  ir_conv direction = (ir_conv)rule_variant(op);
  int channel_axis = sdk_channel_axis(op->node, op->shape->rank), result_axis = direction == IR_TO_SMALL ? 0 : 4;
  graft_desc image = sdk_image(op->node, sdk_probe(&op->in[0]->desc)),
             filter = sdk_filter(op->node, sdk_probe(&op->in[1]->desc));
  int64_t groups = graft_node_int_at(op->node, "groups", 0, 1),
          depth = sdk_times(sdk_count(&filter, 1, 4), image.dims[4] / groups);
  const uint8_t extent = unmask_signal(op, channel_axis == 1 ? 2 : 1, groups == 1);
  product parts = split_scales(op, depth, (int)filter.strides[result_axis] - 1, op->shape->dims[channel_axis]);
  ir_node *node = ir_anchor(op->ir, IR_CONV, op->shape, ir_view(op->ir, parts.operands[0], image),
                            ir_view(op->ir, parts.operands[1], filter));
  node->frame = sdk_image(op->node, node->frame);
  node->product.direction = direction;
  node->product.groups = groups;
  node->product.image_extent = extent;
  node->product.window = sdk_window_of(op->node, op->shape->rank, direction == IR_TO_SMALL ? &image : &node->frame,
                                       direction == IR_TO_SMALL ? &node->frame : &image, &filter);
  op->out[0] = rescale(op, node, parts.scales, channel_axis);
  if (op->in[2] && !sdk_is(op->node, "ConvolutionBackwardData"))
    op->out[0] = PLUS(op->out[0], ir_broadcast_along(op->ir, op->in[2], op->shape, channel_axis));
}

static void correlate(lowering *op) {
  int large_port = rule_variant(op);
  graft_desc large = sdk_image(op->node, sdk_probe(&op->in[large_port]->desc));
  graft_desc small = sdk_image(op->node, sdk_probe(&op->in[!large_port]->desc));
  ir_node *node = op->out[0] = ir_anchor(op->ir, IR_CONV, op->shape, ir_view(op->ir, op->in[large_port], large),
                                         ir_view(op->ir, op->in[!large_port], small));
  node->frame = sdk_filter(op->node, node->frame);
  node->product.direction = IR_TO_FILTER;
  node->product.groups = graft_node_int_at(op->node, "groups", 0, 1);
  node->product.window = sdk_window_of(op->node, op->shape->rank, &large, &small, &node->frame);
}

/* The weights keep their type, and the lengths are integers. */
static void recurrent(lowering *op) {
  for (uint32_t i = 0; i < op->node->input_count; i += 2)
    op->in[i] = ir_cast(op->ir, op->in[i], GRAFT_F32);
  ir_node *node = op->out[0] = ir_add(op->ir, IR_RECURRENT, op->shape, op->node->input_count, op->in);
  node->desc.dtype = GRAFT_F32;
  node->frame = sdk_probe(op->shape);
  node->indexing.origin = op->node;
}

const lower_rule product_rules[] = {
    {"Recurrent", recurrent, 0},
    {"ConvTranspose", convolve, IR_TO_LARGE},
    {"ConvTransposeBackwardData", convolve, IR_TO_SMALL},
    {"ConvTransposeBackwardWeights", correlate, 1},
    {"Convolution", convolve, IR_TO_SMALL},
    {"ConvolutionBackwardData", convolve, IR_TO_LARGE},
    {"ConvolutionBackwardWeights", correlate, 0},
    {"MatMul", matmul, 0},
    {0},
};
