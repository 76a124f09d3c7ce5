/* Copying some or all of a graph. */
#include "core/array.h"
#include "core/graph.h"

static bool is_needed_outside(const graft_graph *graph, uint32_t tensor, const uint32_t *nodes, size_t count) {
  const graph_links *links = &graph->links[tensor];
  for (uint32_t i = 0; i < links->use_count; i++)
    if (!bsearch(&graph->uses[links->first_use + i].node, nodes, count, sizeof *nodes, compare_indices))
      return true;
  return links->is_output;
}

static graft_status copy_nodes(const graft_graph *graph, const uint32_t *nodes, size_t count, graft_graph *copy) {
  copy->view.math_mode = graph->view.math_mode;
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

graft_status graph_extract(const graft_graph *graph, const uint32_t *nodes, size_t count, graft_graph **out_graph) {
  graft_graph *copy;
  GRAFT_TRY(graft_graph_create(&copy));
  graft_status status = copy_nodes(graph, nodes, count, copy);
  if (status == GRAFT_OK)
    *out_graph = copy;
  else
    graft_graph_destroy(copy);
  return status;
}

/* Numbering the tensors first keeps the ports in their order. */
static graft_status copy_whole(const graft_graph *graph, uint32_t *all, graft_graph *copy) {
  GRAFT_TRY(graph_add_tensors(copy, graph->tensors, graph->view.tensor_count));
  for (uint32_t i = 0; i < graph->view.node_count; i++)
    all[i] = i;
  return copy_nodes(graph, all, graph->view.node_count, copy);
}

graft_status graph_clone(const graft_graph *graph, graft_graph **out_graph) {
  graft_graph *copy;
  GRAFT_TRY(graft_graph_create(&copy));
  uint32_t *all = array_create(graph->view.node_count, sizeof *all);
  graft_status status = all ? copy_whole(graph, all, copy) : FAIL_MEMORY();
  free(all);
  if (status == GRAFT_OK)
    *out_graph = copy;
  else
    graft_graph_destroy(copy);
  return status;
}
