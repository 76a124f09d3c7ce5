/* Shape inference over a graph. */
#include "core/graph/graph.h"

#include <inttypes.h>

/* `in` and `declared` are the node's own copies of its ports. */
static graft_status infer(const op_body *body, const graft_node *node, const graft_desc *in, graft_desc *declared) {
  graft_desc out[SCHEMA_MAX_PORTS];
  const uint32_t output_count = node->output_count;
  for (uint32_t i = 0; i < node->input_count; i++) {
    GRAFT_TRY(desc_check(&in[i]));
    if (!desc_shape_known(&in[i]))
      return GRAFT_OK;
  }
  for (uint32_t i = 0; i < output_count; i++)
    out[i] = declared[i];
  GRAFT_TRY(body->schema->infer ? body->schema->infer(&(shape_args){node, in, out})
                                : custom_op_infer(body->schema, node, in, out));
  for (uint32_t i = 0; i < output_count; i++) {
    if (!desc_shapes_agree(&declared[i], &out[i]))
      return FAIL(GRAFT_INVALID_SHAPE, "tensor %" PRIu64 " is declared as %s, and the inputs give %s", declared[i].id,
                  graft_desc_format(&declared[i]).text, graft_desc_format(&out[i]).text);
    desc_merge_shape(&declared[i], &out[i]);
    GRAFT_TRY(desc_check(&declared[i]));
  }
  return GRAFT_OK;
}

graft_status graft_op_infer(const graft_op *op, graft_desc *out_outputs, size_t output_count) {
  GRAFT_TRY(graft_op_check(op));
  if (output_count != op->outputs.count || (output_count && !out_outputs))
    return FAIL(GRAFT_INVALID_ARGUMENT, "%s: the op needs room for %zu outputs", __func__, op->outputs.count);
  graft_node node = {.kind = op->body->schema->kind,
                     .input_count = (uint32_t)op->inputs.count,
                     .output_count = (uint32_t)output_count,
                     .attr_count = op->body->attr_count,
                     .attrs = op->body->attrs};
  for (size_t i = 0; i < output_count; i++)
    out_outputs[i] = op->outputs.descs[i];
  return op_blame(op->body, infer(op->body, &node, op->inputs.descs, out_outputs));
}

static graft_status infer_node(graft_graph *graph, const graph_node *entry) {
  const graft_node *node = &entry->node;
  graft_desc in[SCHEMA_MAX_PORTS], out[SCHEMA_MAX_PORTS];
  for (uint32_t i = 0; i < node->input_count; i++)
    in[i] = graph->tensors[node->inputs[i]];
  for (uint32_t i = 0; i < node->output_count; i++)
    out[i] = graph->tensors[node->outputs[i]];
  GRAFT_TRY(infer(entry->body, node, in, out));
  for (uint32_t i = 0; i < node->output_count; i++)
    graph->tensors[node->outputs[i]] = out[i];
  return GRAFT_OK;
}

graft_status graph_infer(graft_graph *graph) {
  for (uint32_t i = 0; i < graph->view.node_count; i++)
    GRAFT_TRY(op_blame(graph->nodes[i].body, infer_node(graph, &graph->nodes[i])));
  return GRAFT_OK;
}

int32_t graph_find_port(const graft_graph *graph, const uint32_t *ports, uint32_t count, uint64_t id) {
  int32_t tensor = id_map_get(&graph->tensor_ids, id);
  uint32_t low = 0, high = count; /* ports are in rising order */
  while (tensor >= 0 && low < high) {
    uint32_t middle = (low + high) / 2;
    if (ports[middle] == (uint32_t)tensor)
      return (int32_t)middle;
    if (ports[middle] < (uint32_t)tensor)
      low = middle + 1;
    else
      high = middle;
  }
  return -1;
}

static graft_status find_given_port(graft_graph *graph, const graft_desc *given, bool is_output, graft_desc **out) {
  const graft_view *view = &graph->view;
  const uint32_t *ports = is_output ? view->outputs : view->inputs;
  int32_t port = graph_find_port(graph, ports, is_output ? view->output_count : view->input_count, given->id);
  if (port < 0)
    return FAIL(GRAFT_INVALID_ARGUMENT, "tensor %" PRIu64 " is no %s here", given->id, is_output ? "output" : "input");
  *out = &graph->tensors[ports[port]];
  GRAFT_TRY(desc_check(given));
  if (given->dtype != (*out)->dtype)
    return FAIL(GRAFT_INVALID_TYPE, "tensor %" PRIu64 " is given as %s, and the graph has it as %s", given->id,
                graft_dtype_name(given->dtype), graft_dtype_name((*out)->dtype));
  return GRAFT_OK;
}

/* An input that has not been set is marked by an undefined layout. */
static graft_status set_inputs(graft_graph *graph, const graft_desc *inputs, size_t count, bool *out_is_reshaped) {
  const graft_view *view = &graph->view;
  for (uint32_t i = 0; i < view->input_count; i++)
    graph->tensors[view->inputs[i]].layout = GRAFT_LAYOUT_UNDEFINED;
  for (size_t i = 0; i < count; i++) {
    graft_desc given = inputs[i], *tensor;
    GRAFT_TRY(find_given_port(graph, &given, false, &tensor));
    GRAFT_TRY(desc_complete(&given));
    if (tensor->layout != GRAFT_LAYOUT_UNDEFINED && !graft_desc_same_layout(tensor, &given))
      return FAIL(GRAFT_INVALID_ARGUMENT, "input %" PRIu64 " is given twice, in different forms", given.id);
    *out_is_reshaped |= !desc_shapes_agree(tensor, &given);
    *tensor = given;
  }
  for (uint32_t i = 0; i < view->input_count; i++)
    if (graph->tensors[view->inputs[i]].layout == GRAFT_LAYOUT_UNDEFINED)
      return FAIL(GRAFT_INVALID_ARGUMENT, "input %" PRIu64 " is not given", graph->tensors[view->inputs[i]].id);
  return GRAFT_OK;
}

static graft_status specialize(graft_graph *graph, const graft_desc *inputs, size_t input_count,
                               const graft_desc *outputs, size_t output_count) {
  bool is_reshaped = false;
  GRAFT_TRY(set_inputs(graph, inputs, input_count, &is_reshaped));
  for (uint32_t t = 0; t < graph->view.tensor_count; t++) {
    if (graph->links[t].producer < 0)
      continue;
    graph->tensors[t].layout = GRAFT_LAYOUT_UNDEFINED;
    graph->tensors[t].property = GRAFT_VARIABLE;
    if (is_reshaped)
      desc_forget_shape(&graph->tensors[t]);
  }
  for (size_t i = 0; i < output_count; i++) {
    graft_desc *tensor;
    GRAFT_TRY(find_given_port(graph, &outputs[i], true, &tensor));
    if (!desc_shapes_agree(tensor, &outputs[i]))
      desc_forget_shape(tensor); /* inference tells which of the two is right */
    desc_merge_shape(tensor, &outputs[i]);
  }
  GRAFT_TRY(graph_infer(graph));
  for (uint32_t t = 0; t < graph->view.tensor_count; t++) {
    if (!desc_shape_known(&graph->tensors[t]))
      return FAIL(GRAFT_INVALID_SHAPE, "the shape of tensor %" PRIu64 " cannot be inferred", graph->tensors[t].id);
    if (graph->links[t].producer >= 0)
      desc_make_dense(&graph->tensors[t]);
  }
  return GRAFT_OK;
}

graft_status graph_specialize(const graft_graph *graph, const graft_desc *inputs, size_t input_count,
                              const graft_desc *outputs, size_t output_count, graft_graph **out_graph) {
  graft_graph *copy;
  GRAFT_TRY(graph_clone(graph, &copy));
  graft_status status = specialize(copy, inputs, input_count, outputs, output_count);
  if (status == GRAFT_OK)
    *out_graph = copy;
  else
    graft_graph_destroy(copy);
  return status;
}
