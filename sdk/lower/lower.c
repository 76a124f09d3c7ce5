#include "base/precision.h"
#include "sdk/lower/rules.h"

static const lower_rule *find_rule(const char *kind) {
  static const lower_rule *const tables[] = {product_rules,   pointwise_rules, quantize_rules, movement_rules,
                                             reduction_rules, norm_rules,      gradient_rules, integer_rules};
  for (size_t i = 0; i < sizeof tables / sizeof(lower_rule *); i++)
    for (const lower_rule *rule = tables[i]; rule->kind; rule++)
      if (rule->kind[0] == kind[0] && strcmp(rule->kind, kind) == 0)
        return rule;
  return NULL;
}

int rule_variant(const lowering *op) {
  return find_rule(op->node->kind)->variant;
}

ir_node *rule_operand(const lowering *op, uint32_t port, const graft_desc *to) {
  graft_desc probe = sdk_probe(&op->in[port]->desc);
  sdk_broadcast_operand(op->node, port, &probe, to);
  return ir_view(op->ir, op->in[port], probe);
}

graft_status sdk_can_lower(const graft_host *host, const graft_view *view, const graft_node *node) {
  if (!find_rule(node->kind))
    return host->fail(GRAFT_UNSUPPORTED, "it has no kernel for %s", node->kind);
  graft_dtype dtype = view->tensors[node->outputs[0]].dtype;
  if (sdk_bits(dtype) == 4)
    return host->fail(GRAFT_UNSUPPORTED, "it does not write tensors of %s", host->dtype_name(dtype));
  for (uint32_t i = 0; i < node->input_count + node->output_count; i++) {
    dtype = view->tensors[i < node->input_count ? node->inputs[i] : node->outputs[i - node->input_count]].dtype;
    if (dtype >= GRAFT_F64)
      return host->fail(GRAFT_UNSUPPORTED, "it has no kernels for %s", host->dtype_name(dtype));
  }
  if (sdk_has(node, SDK_REDUCES) && node->input_count > 1)
    return host->fail(GRAFT_UNSUPPORTED, "it needs a reduction's axes as an attribute, not as an input");
  return GRAFT_OK;
}

/* The extent that a Select takes from its second input, or 0. */
static uint8_t masked_extent(const ir_graph *ir, const graft_node *node) {
  const int rank = ir->view->tensors[node->outputs[0]].rank;
  for (int i = 0; sdk_is(node, "Select") && ir->view->tensors[node->inputs[1]].rank == rank && i < rank; i++)
    if (ir->extents[node->inputs[1]].of_axis[i] && !ir->extents[node->outputs[0]].of_axis[i])
      return ir->extents[node->inputs[1]].of_axis[i];
  return 0;
}

/* Only the op's own nodes get them, which are those after `before`: an older one has other readers. */
static void note_extents(ir_graph *ir, const graft_node *node, const ir_node *before) {
  const uint32_t is_needed = ++ir->stamp;
  ir->values[node->outputs[0]]->visit.stamp = is_needed;
  for (ir_node *each = ir->last; each != before; each = each->previous) {
    if (each->visit.stamp != is_needed)
      continue;
    each->extents = ir->extents[node->outputs[0]];
    if (each->kind == IR_MAP && each->instruction.opcode == SDK_SELECT)
      each->instruction.parameters[0] = masked_extent(ir, node);
    for (uint32_t i = 0; each->kind == IR_MAP && i < each->arg_count; i++)
      if (sdk_same_shape(&each->args[i]->desc, &each->desc))
        each->args[i]->visit.stamp = is_needed;
  }
}

static void lower_node(ir_graph *ir, const graft_node *node, const sdk_precision *precisions) {
  lowering op = {.ir = ir, .node = node, .shape = &ir->view->tensors[node->outputs[0]]};
  const ir_node *before = ir->last;
  for (uint32_t i = 0; i < node->input_count; i++)
    op.in[i] = ir->values[node->inputs[i]];
  find_rule(node->kind)->lower(&op);
  for (uint32_t i = 0; i < node->output_count && ir->status == GRAFT_OK; i++) {
    ir_node *value =
        precisions[node->outputs[i]] == SDK_WIDE ? op.out[i] : ir_cast(ir, op.out[i], output_shape(&op, i)->dtype);
    ir->values[node->outputs[i]] = ir_reshape(ir, value, output_shape(&op, i));
    ir->producers[node->outputs[i]] = node;
  }
  if (ir->extents && node->output_count == 1 && ir->status == GRAFT_OK)
    note_extents(ir, node, before);
}

graft_status sdk_lower(ir_graph *ir) {
  const graft_view *view = ir->view;
  sdk_precision *precisions = sdk_arena_allocate(&ir->nodes, view->tensor_count, sizeof *precisions);
  if (!precisions || sdk_find_precisions(view, precisions) != GRAFT_OK)
    return ir->host->fail(GRAFT_OUT_OF_MEMORY, "out of memory");
  for (uint32_t i = 0; i < view->input_count; i++)
    if (!ir->values[view->inputs[i]])
      ir->values[view->inputs[i]] = ir_memory(ir, ir_buffer(ir, SDK_INPUT, i), &view->tensors[view->inputs[i]]);
  for (ir->op = 1; ir->op <= view->node_count && ir->status == GRAFT_OK; ir->op++)
    lower_node(ir, view->nodes[ir->op - 1], precisions);
  ir->op = 0;
  return ir->status;
}

static bool is_slice(const ir_node *value) {
  while (value->kind == IR_VIEW || value->kind == IR_RESHAPE)
    value = value->args[0];
  return value->kind == IR_SLICE;
}

ir_node *sdk_lower_output(ir_graph *ir, uint32_t port, ir_node *value, const graft_desc *desc, bool is_free) {
  ir_node *node = ir_add(ir, IR_OUTPUT, desc, 1, &value);
  node->fusion.hint = sdk_ref_to(ir_buffer(ir, SDK_OUTPUT, port), desc);
  node->fusion.has_strides = !is_free;
  node->op = value->op;
  if (ir->status == GRAFT_OK && is_slice(value)) /* or what it is cut from would be kept to the end */
    ir_move_last_after(ir, value);
  return node;
}
