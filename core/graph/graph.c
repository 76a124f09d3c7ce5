/* Building a graph. */
#include "core/graph/graph.h"

#include "base/array.h"

#include <inttypes.h>

#define REQUIRE_OPEN(graph)                                                                                            \
  do {                                                                                                                 \
    REQUIRE_HANDLE(graph, TAG_GRAPH);                                                                                  \
    if ((graph)->is_finalized)                                                                                         \
      return FAIL(GRAFT_INVALID_GRAPH, "%s: the graph is finalized, and cannot change", __func__);                     \
  } while (0)

graft_status graft_graph_create(graft_graph **out_graph) {
  REQUIRE(out_graph);
  graft_graph *graph = object_create(sizeof *graph, TAG_GRAPH);
  if (!graph)
    return FAIL_MEMORY();
  graph->view.size = sizeof graph->view;
  *out_graph = graph;
  return GRAFT_OK;
}

/* NOLINTNEXTLINE(misc-no-recursion): an original is no clone */
void graft_graph_destroy(graft_graph *graph) {
  if (!object_release(graph, TAG_GRAPH))
    return;
  if (graph->original) {
    graft_graph_destroy(graph->original);
    free(graph->tensors);
    free(graph);
    return;
  }
  for (uint32_t i = 0; i < graph->view.node_count; i++)
    op_body_release(graph->nodes[i].body);
  sdk_arena_free(&graph->arena);
  id_map_free(&graph->tensor_ids);
  id_map_free(&graph->op_ids);
  id_map_free(&graph->marked_ids);
  free(graph->nodes);
  free(graph->tensors);
  free(graph->links);
  free(graph->uses);
  free(graph->node_list);
  free(graph->ports);
  free(graph);
}

const char *const math_mode_names[] = {"strict", "bf16", "f16", "any", "tf32", "int8", NULL};

const char *graft_math_mode_name(graft_math_mode mode) {
  return (unsigned)mode <= GRAFT_MATH_INT8 ? math_mode_names[mode] : NULL;
}

graft_status graft_graph_set_math_mode(graft_graph *graph, graft_math_mode mode, bool apply_to_int) {
  REQUIRE_OPEN(graph);
  if (!graft_math_mode_name(mode))
    return FAIL(GRAFT_INVALID_ARGUMENT, "%s: %d is no math mode", __func__, (int)mode);
  graph->view.math_mode = mode == GRAFT_MATH_INT8 ? GRAFT_MATH_ANY : mode;
  graph->view.full_math_mode = mode;
  graph->view.math_applies_to_int = apply_to_int;
  return GRAFT_OK;
}

graft_status graft_graph_mark_output(graft_graph *graph, uint64_t tensor_id) {
  REQUIRE_OPEN(graph);
  if (!id_map_reserve(&graph->marked_ids, 1))
    return FAIL_MEMORY();
  id_map_put(&graph->marked_ids, tensor_id, 0);
  return GRAFT_OK;
}

/* Each mention of a tensor may add to what is known of it. There is room for a new one. */
static uint32_t merge_tensor(graft_graph *graph, const graft_desc *desc) {
  int32_t index = id_map_get(&graph->tensor_ids, desc->id);
  if (index < 0) {
    index = (int32_t)graph->view.tensor_count++;
    graph->tensors[index] = *desc;
    graph->links[index] = (graph_links){.producer = -1};
    id_map_put(&graph->tensor_ids, desc->id, index);
  }
  graft_desc *known = &graph->tensors[index];
  desc_merge_shape(known, desc);
  if (known->property == GRAFT_VARIABLE)
    known->property = desc->property;
  bool has_layout = known->layout == GRAFT_LAYOUT_OPAQUE || desc_strides_known(known);
  if (!has_layout && (desc->layout == GRAFT_LAYOUT_OPAQUE || desc_strides_known(desc))) {
    known->layout = desc->layout;
    known->layout_id = desc->layout_id;
    memcpy(known->strides, desc->strides, sizeof known->strides);
  }
  return (uint32_t)index;
}

static bool reserve_tensors(graft_graph *graph, size_t extra) {
  size_t count = graph->view.tensor_count + extra;
  return array_reserve(&graph->tensors, &graph->tensor_capacity, count, sizeof *graph->tensors) &&
         array_reserve(&graph->links, &graph->link_capacity, count, sizeof *graph->links) &&
         id_map_reserve(&graph->tensor_ids, extra);
}

graft_status graph_append(graft_graph *graph, op_body *body, const graft_desc *const *descs, uint32_t input_count,
                          uint32_t output_count) {
  uint32_t port_count = input_count + output_count, index = graph->view.node_count;
  uint32_t *ports = sdk_arena_allocate(&graph->arena, port_count, sizeof *ports);
  if (!ports || !array_reserve(&graph->nodes, &graph->node_capacity, (size_t)index + 1, sizeof *graph->nodes) ||
      !reserve_tensors(graph, port_count))
    return FAIL_MEMORY();
  for (uint32_t i = 0; i < port_count; i++) {
    ports[i] = merge_tensor(graph, descs[i]);
    if (i >= input_count)
      graph->links[ports[i]].producer = (int32_t)index;
  }
  graft_node node = {sizeof node,      body->id, body->schema->kind,  body->name, input_count, output_count,
                     body->attr_count, ports,    ports + input_count, body->attrs};
  graph->nodes[index] = (graph_node){node, object_retain(body), ports};
  graph->view.node_count++;
  return GRAFT_OK;
}

static graft_status check_mention(const graft_desc *desc, const graft_desc *earlier) {
  if (desc->dtype == earlier->dtype && desc_shapes_agree(desc, earlier))
    return GRAFT_OK;
  graft_status status = desc->dtype == earlier->dtype ? GRAFT_INVALID_SHAPE : GRAFT_INVALID_TYPE;
  return FAIL(status, "tensor %" PRIu64 " is %s here, and %s elsewhere", desc->id, graft_desc_format(desc).text,
              graft_desc_format(earlier).text);
}

static graft_status check_port(const graft_graph *graph, const graft_desc *const *descs, size_t port, bool is_output,
                               size_t input_count) {
  const graft_desc *desc = descs[port];
  for (size_t i = 0; i < port; i++) {
    if (descs[i]->id != desc->id)
      continue;
    if (is_output)
      return FAIL(GRAFT_INVALID_GRAPH, "tensor %" PRIu64 " is %s", desc->id,
                  i < input_count ? "both its input and its output, which is a cycle" : "two of its outputs");
    GRAFT_TRY(check_mention(desc, descs[i]));
  }
  int32_t index = id_map_get(&graph->tensor_ids, desc->id);
  if (index < 0)
    return GRAFT_OK;
  if (is_output && graph->links[index].producer >= 0)
    return FAIL(GRAFT_INVALID_GRAPH, "tensor %" PRIu64 " has two producers; the other is op %" PRIu64, desc->id,
                graph->nodes[graph->links[index].producer].node.id);
  return check_mention(desc, &graph->tensors[index]);
}

static graft_status add_checked_op(graft_graph *graph, const graft_op *op) {
  const graft_desc *descs[2 * SCHEMA_MAX_PORTS] = {0};
  uint32_t inputs = (uint32_t)op->inputs.count, outputs = (uint32_t)op->outputs.count;
  if (id_map_get(&graph->op_ids, op->body->id) >= 0)
    return FAIL(GRAFT_INVALID_GRAPH, "the graph already has an op of this id");
  for (uint32_t i = 0; i < inputs + outputs; i++) {
    descs[i] = i < inputs ? &op->inputs.descs[i] : &op->outputs.descs[i - inputs];
    GRAFT_TRY(check_port(graph, descs, i, i >= inputs, inputs));
  }
  if (!id_map_reserve(&graph->op_ids, 1))
    return FAIL_MEMORY();
  if (strcmp(op->body->schema->kind, "End") == 0) {
    GRAFT_TRY(graft_graph_mark_output(graph, op->inputs.descs[0].id));
  } else {
    GRAFT_TRY(graph_append(graph, op->body, descs, inputs, outputs));
  }
  id_map_put(&graph->op_ids, op->body->id, 0);
  return GRAFT_OK;
}

graft_status graft_graph_add_op(graft_graph *graph, const graft_op *op) {
  REQUIRE_OPEN(graph);
  GRAFT_TRY(graft_op_check(op));
  return op_blame(op->body, add_checked_op(graph, op));
}

graft_status graft_graph_finalize(graft_graph *graph) {
  REQUIRE_HANDLE(graph, TAG_GRAPH);
  if (graph->is_finalized)
    return GRAFT_OK;
  GRAFT_TRY(graph_sort(graph));
  GRAFT_TRY(graph_infer(graph));
  return graph_index(graph);
}

graft_status graft_graph_view(const graft_graph *graph, const graft_view **out_view) {
  REQUIRE_FINALIZED(graph);
  REQUIRE(out_view);
  *out_view = &graph->view;
  return GRAFT_OK;
}
