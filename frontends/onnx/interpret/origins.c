/* From what each value follows, and so what a translation can know. */
#include "frontends/onnx/interpret/interpret.h"

bool is_deciding(const onnx_node *node, size_t port) {
  return node->inputs[port] != NO_SLOT && !node->is_interpreted &&
         (node->passes_decision || (port < 32 && node->converter->deciding_inputs & PORT(port)));
}

static bool is_plain_tensor(const model *owner, int32_t slot) {
  return slot == NO_SLOT || (!owner->slots[slot].type.is_sequence && !owner->slots[slot].type.is_optional);
}

static bool has_deciding_output(const model *owner, const onnx_node *node) {
  for (size_t i = 0; i < node->proto->n_outputs; i++)
    if (node->outputs[i] != NO_SLOT && owner->slots[node->outputs[i]].decides)
      return true;
  return false;
}

static bool computes_sizes(const model *owner, const onnx_node *node) {
  for (size_t i = 0; i < node->need_count; i++) {
    const graft_dtype dtype = element_dtype(owner->slots[node->needs[i]].type.element);
    if ((dtype != GRAFT_S64 && dtype != GRAFT_S32) || !is_plain_tensor(owner, node->needs[i]))
      return false;
  }
  return node->converter->computes_sizes;
}

/* The file's nesting is limited. NOLINTBEGIN(misc-no-recursion) */
/* A part starts before the arithmetic on a size, so that it knows how the results are related, as the ends of a Slice.
 */
static void pass_decisions(model *owner, const onnx_graph *graph) {
  for (size_t n = graph ? graph->node_count : 0; n-- > 0;) {
    onnx_node *node = graph->nodes[n];
    pass_decisions(owner, node->graphs[0]);
    pass_decisions(owner, node->graphs[1]);
    node->passes_decision = has_deciding_output(owner, node) && computes_sizes(owner, node);
    for (size_t i = 0; i < node->proto->n_inputs && (node->passes_decision || !node->converter->interpret); i++)
      if (is_deciding(node, i))
        owner->slots[node->inputs[i]].decides = true;
  }
}

/* The branch that an input of the model chooses is part of the translation, so that a KV cache stays in place. */
static bool needs_interpreter(const model *owner, const onnx_node *node) {
  bool needs = !node->converter->convert;
  for (size_t i = 0; i < node->proto->n_inputs; i++) {
    const bool is_switch = node->graphs[0] && (uint32_t)node->inputs[i] < owner->whole.source.input_count;
    needs |=
        !is_plain_tensor(owner, node->inputs[i]) || (!node->passes_decision && is_deciding(node, i) &&
                                                     owner->slots[node->inputs[i]].origin == FROM_DATA && !is_switch);
  }
  for (size_t i = 0; i < node->proto->n_outputs; i++)
    needs |= !is_plain_tensor(owner, node->outputs[i]);
  return needs;
}

static origin origin_of_results(const model *owner, const onnx_node *node) {
  origin found = node->is_interpreted ? FROM_DATA : FROM_WEIGHTS;
  for (size_t i = 0; i < node->need_count && node->graphs[0]; i++)
    found = sdk_min(found, owner->slots[node->needs[i]].origin);
  for (size_t i = 0; i < node->proto->n_inputs; i++) {
    const origin given = node->inputs[i] == NO_SLOT ? FROM_WEIGHTS : owner->slots[node->inputs[i]].origin;
    found =
        sdk_min(found, is_deciding(node, i) || node->converter->reads_only_shape ? sdk_max(given, FROM_SIZES) : given);
  }
  return found;
}

/* Whether the graph could not be translated with the one around it. */
static bool find_origins(model *owner, const onnx_graph *graph) {
  bool stands_apart = false;
  for (size_t n = 0; graph && n < graph->node_count; n++) {
    onnx_node *node = graph->nodes[n];
    bool has_script = find_origins(owner, node->graphs[0]);
    has_script |= find_origins(owner, node->graphs[1]);
    node->is_interpreted = node->converter->interpret && (has_script || needs_interpreter(owner, node));
    stands_apart |= node->is_interpreted;
    for (size_t i = 0; i < node->proto->n_inputs; i++)
      stands_apart |= is_deciding(node, i) && owner->slots[node->inputs[i]].origin == FROM_DATA &&
                      (uint32_t)node->inputs[i] >= owner->whole.source.input_count;
    const origin found = origin_of_results(owner, node);
    for (size_t i = 0; i < node->proto->n_outputs; i++)
      if (node->outputs[i] != NO_SLOT)
        owner->slots[node->outputs[i]].origin = found;
  }
  return stands_apart;
}

/* What decides shapes through others does so too. */
static void spread_decisions(model *owner, const onnx_graph *graph) {
  for (size_t n = graph ? graph->node_count : 0; n-- > 0;) {
    const onnx_node *node = graph->nodes[n];
    const bool passes = has_deciding_output(owner, node) && origin_of_results(owner, node) != FROM_DATA &&
                        !node->converter->reads_only_shape;
    spread_decisions(owner, node->graphs[0]);
    spread_decisions(owner, node->graphs[1]);
    for (size_t i = 0; i < node->proto->n_inputs; i++)
      if (is_deciding(node, i) || (passes && node->inputs[i] != NO_SLOT))
        owner->slots[node->inputs[i]].decides = true;
  }
}
/* NOLINTEND(misc-no-recursion) */

void model_find_origins(model *self) {
  pass_decisions(self, &self->whole.graph);
  find_origins(self, &self->whole.graph);
  spread_decisions(self, &self->whole.graph);
}
