/* Ops that move or resample elements: transposes, concatenation, pools, interpolation. */
#include "sdk/lower/rules.h"

static void transpose(lowering *op) {
  int order[GRAFT_MAX_RANK];
  graft_desc probe = sdk_probe(&op->in[0]->desc);
  sdk_transpose_order(op->node, probe.rank, order);
  sdk_permute(&probe, order);
  op->out[0] = ir_view(op->ir, op->in[0], probe);
}

static void concat(lowering *op) {
  op->out[0] = ir_add(op->ir, IR_CONCAT, op->shape, op->node->input_count, op->in);
  op->out[0]->frame = sdk_probe(op->shape);
  op->out[0]->indexing.axis = graft_node_axis(op->node, "axis", op->shape->rank);
}

static void expand(lowering *op) {
  op->out[0] = ir_broadcast(op->ir, op->in[0], op->shape);
}

static void slice(lowering *op) {
  op->out[0] = ir_add(op->ir, IR_SLICE, op->shape, 1, op->in);
  op->out[0]->indexing.origin = op->node;
}

static void gather(lowering *op) {
  ir_node *node = op->out[0] = ir_anchor(op->ir, IR_GATHER, op->shape, op->in[0], op->in[1]);
  node->desc.dtype = op->shape->dtype;
  node->indexing.axis = graft_node_axis(op->node, "axis", op->in[0]->desc.rank);
  node->indexing.origin = op->node;
}

static void along_lines(lowering *op) {
  ir_node *node = op->out[0] = ir_add(op->ir, IR_LINES, op->shape, op->node->input_count, op->in);
  node->frame = sdk_probe(op->shape);
  node->indexing.axis = graft_node_axis(op->node, "axis", op->in[0]->desc.rank);
  node->indexing.origin = op->node;
}

static ir_node *image_of(const lowering *op, uint32_t port) {
  return ir_view(op->ir, op->in[port], sdk_image(op->node, sdk_probe(&op->in[port]->desc)));
}

static void pooling(lowering *op) {
  ir_pooling_kind how = (ir_pooling_kind)rule_variant(op);
  bool is_gradient = sdk_has(op->node, SDK_IS_GRADIENT);
  ir_node *source = image_of(op, is_gradient && how != IR_AVERAGE);
  ir_node *node = op->out[0] = ir_anchor(op->ir, is_gradient ? IR_SPREAD : IR_POOLING, op->shape, source,
                                         is_gradient && how == IR_LARGEST ? image_of(op, 0) : NULL);
  node->frame = sdk_image(op->node, node->frame);
  node->pooling.kind = graft_node_int(op->node, "exclude_pad") ? IR_AVERAGE_INSIDE : how;
  node->pooling.resampling = sdk_resampling_of(op->node);
  node->pooling.window = sdk_window_of(op->node, op->shape->rank, is_gradient ? &node->frame : &source->desc,
                                       is_gradient ? &source->desc : &node->frame, NULL);
}

static void align_regions(lowering *op) {
  ir_node *args[] = {ir_cast(op->ir, image_of(op, 0), GRAFT_F32), ir_cast(op->ir, op->in[1], GRAFT_F32), op->in[2]};
  ir_node *node = op->out[0] = ir_add(op->ir, IR_ALIGN, op->shape, 3, args);
  node->desc.dtype = GRAFT_F32;
  node->frame = sdk_image(op->node, sdk_probe(op->shape));
  node->indexing.origin = op->node;
}

const lower_rule movement_rules[] = {
    {"AvgPool", pooling, IR_AVERAGE},
    {"AvgPoolBackward", pooling, IR_AVERAGE},
    {"Concat", concat, 0},
    {"Cumulate", along_lines, 0},
    {"GatherElements", along_lines, 0},
    {"ScatterElements", along_lines, 0},
    {"TopK", along_lines, 0},
    {"Expand", expand, 0},
    {"Gather", gather, 0},
    {"Slice", slice, 0},
    {"Interpolate", pooling, IR_RESAMPLE},
    {"InterpolateBackward", pooling, IR_RESAMPLE},
    {"MaxPool", pooling, IR_LARGEST},
    {"MaxPoolBackward", pooling, IR_LARGEST},
    {"RoiAlign", align_regions, 0},
    {"StaticTranspose", transpose, 0},
    {0},
};
