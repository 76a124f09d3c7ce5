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
  if (sdk_has(node, SDK_REDUCES) && node->input_count > 1)
    return host->fail(GRAFT_UNSUPPORTED, "it needs a reduction's axes as an attribute, not as an input");
  return GRAFT_OK;
}

static void lower_node(ir_graph *ir, const graft_node *node, const sdk_precision *precisions) {
  lowering op = {.ir = ir, .node = node, .shape = &ir->view->tensors[node->outputs[0]]};
  for (uint32_t i = 0; i < node->input_count; i++)
    op.in[i] = ir->values[node->inputs[i]];
  find_rule(node->kind)->lower(&op);
  for (uint32_t i = 0; i < node->output_count && ir->status == GRAFT_OK; i++) {
    ir_node *value =
        precisions[node->outputs[i]] == SDK_WIDE ? op.out[i] : ir_cast(ir, op.out[i], output_shape(&op, i)->dtype);
    ir->values[node->outputs[i]] = ir_reshape(ir, value, output_shape(&op, i));
    ir->producers[node->outputs[i]] = node;
  }
}

graft_status sdk_lower(ir_graph *ir) {
  const graft_view *view = ir->view;
  sdk_precision *precisions = sdk_arena_allocate(&ir->nodes, view->tensor_count, sizeof *precisions);
  if (!precisions || sdk_find_precisions(view, precisions) != GRAFT_OK)
    return ir->host->fail(GRAFT_OUT_OF_MEMORY, "out of memory");
  for (uint32_t i = 0; i < view->input_count; i++)
    if (!ir->values[view->inputs[i]])
      ir->values[view->inputs[i]] = ir_memory(ir, ir_buffer(ir, SDK_INPUT, i), &view->tensors[view->inputs[i]]);
  for (uint32_t i = 0; i < view->node_count && ir->status == GRAFT_OK; i++)
    lower_node(ir, view->nodes[i], precisions);
  return ir->status;
}

ir_node *sdk_lower_output(ir_graph *ir, uint32_t port, ir_node *value, const graft_desc *desc, bool is_free) {
  ir_node *node = ir_add(ir, IR_OUTPUT, desc, 1, &value);
  node->fusion.hint = sdk_ref_to(ir_buffer(ir, SDK_OUTPUT, port), desc);
  node->fusion.has_strides = !is_free;
  return node;
}
