/* Quantization, static and dynamic. */
#include "sdk/lower/rules.h"

static ir_node *parameter_of(ir_graph *ir, const graft_node *node, uint32_t port, const char *attr) {
  if (port >= node->input_count)
    return ir_table(ir, graft_node_attr(node, attr), 1);
  ir_node *value = ir->values[node->inputs[port]];
  return value->desc.dtype == GRAFT_S32 ? ir_cast(ir, value, GRAFT_F32) : value;
}

ir_node *quantize_scales(ir_graph *ir, const graft_node *node) {
  return parameter_of(ir, node, 1, "scales");
}

ir_node *quantize_zero_points(ir_graph *ir, const graft_node *node) {
  return parameter_of(ir, node, 2, "zps");
}

ir_node *quantize_expand(ir_graph *ir, const graft_node *node, ir_node *parameter) {
  const graft_desc *data = &ir->view->tensors[node->inputs[0]];
  int64_t count = sdk_elements(&parameter->desc);
  if (ir_is_scalar(parameter))
    return parameter;
  if (!sdk_elements(data))
    return ir_scalar(ir, 1);
  sdk_axes axes = {.rank = data->rank};
  bool is_grouped = count > 1 && graft_node_is(node, "qtype", "per_group");
  for (int i = 0; i < data->rank; i++) {
    axes.dims[i] = data->dims[i];
    axes.from[i] = is_grouped ? i : -1;
    axes.block[i] = is_grouped ? graft_node_int_at(node, "group_shape", (size_t)i, 1) : 1;
  }
  if (count > 1 && !is_grouped) {
    int axis = graft_node_axis(node, "axis", data->rank), group_axis = axis == 1 ? 0 : data->rank - 1;
    int64_t groups = count / data->dims[axis]; /* more than one for the weights of a grouped ConvTranspose */
    parameter = ir_reshape(ir, parameter, &(graft_desc){.rank = 2, .dims = {groups, data->dims[axis]}});
    axes.from[axis] = 1;
    if (groups > 1) {
      axes.from[group_axis] = 0;
      axes.block[group_axis] = data->dims[group_axis] / groups;
    }
  }
  return ir_view_axes(ir, parameter, &axes);
}

static void convert(lowering *op) {
  ir_node *scales = quantize_expand(op->ir, op->node, quantize_scales(op->ir, op->node));
  ir_node *zero_points = quantize_expand(op->ir, op->node, quantize_zero_points(op->ir, op->node));
  if (!rule_variant(op)) {
    op->out[0] = TIMES(MINUS(op->in[0], zero_points), scales);
    return;
  }
  ir_node *steps = OVER(op->in[0], scales);
  op->out[0] = PLUS(graft_node_int(op->node, "rounds_first") ? APPLY(RINT, steps) : steps, zero_points);
}

const lower_rule quantize_rules[] = {
    {"Dequantize", convert, false},
    {"DynamicDequantize", convert, false},
    {"DynamicQuantize", convert, true},
    {"Quantize", convert, true},
    {0},
};
