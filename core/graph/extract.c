/* Copying some or all of a graph. */
#include "base/array.h"
#include "core/graph/graph.h"

static bool is_needed_outside(const graft_graph *graph, uint32_t tensor, const uint32_t *nodes, size_t count) {
  const graph_links *links = &graph->links[tensor];
  for (uint32_t i = 0; i < links->use_count; i++)
    if (!bsearch(&graph->uses[links->first_use + i].node, nodes, count, sizeof *nodes, compare_indices))
      return true;
  return links->is_output;
}

static graft_status copy_nodes(const graft_graph *graph, const uint32_t *nodes, size_t count, graft_graph *copy) {
  copy->view.math_mode = graph->view.math_mode;
  copy->view.full_math_mode = graph->view.full_math_mode;
  copy->view.math_applies_to_int = graph->view.math_applies_to_int;
  for (size_t i = 0; i < count; i++) {
    const graph_node *node = &graph->nodes[nodes[i]];
    const graft_desc *descs[2 * SCHEMA_MAX_PORTS];
    for (uint32_t port = 0; port < node->node.input_count + node->node.output_count; port++) {
      descs[port] = &graph->tensors[node->ports[port]];
      if (port >= node->node.input_count && is_needed_outside(graph, node->ports[port], nodes, count))
        GRAFT_TRY(graft_graph_mark_output(copy, descs[port]->id));
    }
    GRAFT_TRY(graph_append(copy, node->body, descs, node->node.input_count, node->node.output_count));
  }
  return graph_index(copy);
}

/* Whether the tensors are numbered as a copy of all nodes would number them. */
static bool is_numbered_in_order(const graft_graph *graph) {
  uint32_t next = 0;
  for (uint32_t i = 0; i < graph->view.node_count; i++) {
    const graph_node *node = &graph->nodes[i];
    for (uint32_t port = 0; port < node->node.input_count + node->node.output_count; port++) {
      if (node->ports[port] > next)
        return false;
      next += node->ports[port] == next;
    }
  }
  return true;
}

graft_status graph_extract(const graft_graph *graph, const uint32_t *nodes, size_t count, graft_graph **out_graph) {
  graft_graph *copy;
  if (count == graph->view.node_count && is_numbered_in_order(graph)) {
    *out_graph = object_retain(graph);
    return GRAFT_OK;
  }
  GRAFT_TRY(graft_graph_create(&copy));
  graft_status status = copy_nodes(graph, nodes, count, copy);
  if (status == GRAFT_OK)
    *out_graph = copy;
  else
    graft_graph_destroy(copy);
  return status;
}

graft_status graph_clone(const graft_graph *graph, graft_graph **out_graph) {
  graft_graph *copy = object_create(sizeof *copy, TAG_GRAPH);
  size_t bytes = graph->view.tensor_count * sizeof *graph->tensors;
  graft_desc *tensors = malloc(bytes + 1);
  if (!copy || !tensors) {
    free(copy);
    free(tensors);
    return FAIL_MEMORY();
  }
  memcpy(&copy->base + 1, &graph->base + 1, sizeof *copy - sizeof copy->base);
  copy->original = object_retain(graph->original ? graph->original : graph);
  copy->view.tensors = copy->tensors = bytes ? memcpy(tensors, graph->tensors, bytes) : tensors;
  *out_graph = copy;
  return GRAFT_OK;
}
