/* Putting a graph's nodes in order, and indexing its edges. */
#include "base/array.h"
#include "core/graph/graph.h"

#include <inttypes.h>

enum { UNSEEN, OPEN, DONE };

typedef struct visit {
  uint32_t node, next_port;
} visit;

/* Depth first, so that an order that is already valid stays. The stack is explicit, as chains can be long. */
static graft_status order_nodes(const graft_graph *graph, uint8_t *state, visit *stack, graph_node *sorted) {
  for (uint32_t root = 0; root < graph->view.node_count; root++) {
    size_t depth = 0;
    if (state[root] == UNSEEN)
      stack[depth++] = (visit){root, 0};
    while (depth) {
      visit *top = &stack[depth - 1];
      const graph_node *node = &graph->nodes[top->node];
      state[top->node] = OPEN;
      if (top->next_port == node->node.input_count) {
        state[top->node] = DONE;
        *sorted++ = *node;
        depth--;
        continue;
      }
      uint32_t tensor = node->ports[top->next_port++];
      int32_t producer = graph->links[tensor].producer;
      if (producer >= 0 && state[producer] == OPEN)
        return op_blame(node->body, FAIL(GRAFT_INVALID_GRAPH, "is in a cycle through its input, tensor %" PRIu64,
                                         graph->tensors[tensor].id));
      if (producer >= 0 && state[producer] == UNSEEN)
        stack[depth++] = (visit){(uint32_t)producer, 0};
    }
  }
  return GRAFT_OK;
}

graft_status graph_sort(graft_graph *graph) {
  uint32_t count = graph->view.node_count;
  uint8_t *state = array_create(count, sizeof *state);
  visit *stack = array_create(count, sizeof *stack);
  graph_node *sorted = array_create(count, sizeof *sorted);
  graft_status status = state && stack && sorted ? order_nodes(graph, state, stack, sorted) : FAIL_MEMORY();
  for (uint32_t i = 0; status == GRAFT_OK && i < count; i++) {
    graph->nodes[i] = sorted[i];
    for (uint32_t port = 0; port < sorted[i].node.output_count; port++)
      graph->links[sorted[i].node.outputs[port]].producer = (int32_t)i;
  }
  free(state);
  free(stack);
  free(sorted);
  return status;
}

static void index_uses(graft_graph *graph) {
  uint32_t total = 0;
  for (uint32_t i = 0; i < graph->view.node_count; i++)
    for (uint32_t port = 0; port < graph->nodes[i].node.input_count; port++)
      graph->links[graph->nodes[i].ports[port]].use_count++;
  for (uint32_t t = 0; t < graph->view.tensor_count; t++) {
    graph->links[t].first_use = total;
    total += graph->links[t].use_count;
    graph->links[t].use_count = 0;
  }
  for (uint32_t i = 0; i < graph->view.node_count; i++)
    for (uint32_t port = 0; port < graph->nodes[i].node.input_count; port++) {
      graph_links *links = &graph->links[graph->nodes[i].ports[port]];
      graph->uses[links->first_use + links->use_count++] = (graph_use){i, port};
    }
}

static void index_ports(graft_graph *graph) {
  graft_view *view = &graph->view;
  uint32_t count = 0;
  for (uint32_t t = 0; t < view->tensor_count; t++)
    if (graph->links[t].producer < 0)
      graph->ports[count++] = t;
  view->input_count = count;
  for (uint32_t t = 0; t < view->tensor_count; t++) {
    graph_links *links = &graph->links[t];
    bool is_marked = id_map_get(&graph->marked_ids, graph->tensors[t].id) >= 0;
    links->is_output = links->producer >= 0 && (is_marked || !links->use_count);
    if (links->is_output)
      graph->ports[count++] = t;
  }
  view->output_count = count - view->input_count;
  view->inputs = graph->ports;
  view->outputs = graph->ports + view->input_count;
}

graft_status graph_index(graft_graph *graph) {
  size_t use_count = 0;
  for (uint32_t i = 0; i < graph->view.node_count; i++)
    use_count += graph->nodes[i].node.input_count;
  graph_use *uses = array_create(use_count, sizeof *uses);
  const graft_node **node_list = array_create(graph->view.node_count, sizeof(graft_node *));
  uint32_t *ports = array_create(graph->view.tensor_count, sizeof *ports);
  if (!uses || !node_list || !ports || use_count > INT32_MAX) {
    free(uses);
    free(node_list);
    free(ports);
    return FAIL_MEMORY();
  }
  graph->uses = uses;
  graph->ports = ports;
  graph->view.nodes = graph->node_list = node_list;
  graph->view.tensors = graph->tensors;
  for (uint32_t i = 0; i < graph->view.node_count; i++)
    node_list[i] = &graph->nodes[i].node;
  index_uses(graph);
  index_ports(graph);
  graph->is_finalized = true;
  return GRAFT_OK;
}
