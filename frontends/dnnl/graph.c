/* Graphs. As in oneDNN, an op is judged when it is added, the connections at finalization, and shapes at compilation.
 */
#include "frontends/dnnl/bridge.h"

#include <search.h>

struct dnnl_graph {
  uint32_t tag;
  int engine_kind, math_mode;
  bool math_applies_to_int;
  dnnl_op **ops;
  size_t op_count, op_capacity;
  void *by_id;                 /* a search tree of the ops */
  graft_graph *graph;          /* once finalized */
  dnnl_partition **partitions; /* of the latest filtering */
  size_t partition_count;
};

static int compare_ids(const void *a, const void *b) {
  size_t left = ((const dnnl_op *)a)->id, right = ((const dnnl_op *)b)->id;
  return (left > right) - (left < right);
}

dnnl_status dnnl_graph_graph_create_with_fpmath_mode(dnnl_graph **out_graph, int engine_kind, int mode) {
  REQUIRE(out_graph && (engine_kind == DNNL_CPU || engine_kind == DNNL_GPU) && (unsigned)mode <= GRAFT_MATH_TF32);
  dnnl_graph value = {.tag = IS_GRAPH, .engine_kind = engine_kind, .math_mode = mode};
  return to_dnnl_status(handle_create(out_graph, &value, sizeof value));
}

dnnl_status dnnl_graph_graph_create(dnnl_graph **out_graph, int engine_kind) {
  int mode;
  dnnl_get_default_fpmath_mode(&mode);
  return dnnl_graph_graph_create_with_fpmath_mode(out_graph, engine_kind, mode);
}

static void drop_partitions(dnnl_graph *graph) {
  while (graph->partition_count)
    partition_release(graph->partitions[--graph->partition_count]);
  free(graph->partitions);
  graph->partitions = NULL;
}

static void destroy_op(void *op) {
  dnnl_graph_op_destroy(op);
}

dnnl_status dnnl_graph_graph_destroy(dnnl_graph *graph) {
  if (!graph)
    return DNNL_SUCCESS;
  REQUIRE(IS(graph, IS_GRAPH));
  drop_partitions(graph);
  tdestroy(graph->by_id, destroy_op);
  free(graph->ops);
  graft_graph_destroy(graph->graph);
  handle_free(graph);
  return DNNL_SUCCESS;
}

static graft_status require_open(const dnnl_graph *graph) {
  return graph->graph ? graft_fail(GRAFT_INVALID_GRAPH, "the graph is finalized, and cannot change") : GRAFT_OK;
}

dnnl_status dnnl_graph_graph_set_fpmath_mode(dnnl_graph *graph, int mode, int apply_to_int) {
  REQUIRE(IS(graph, IS_GRAPH) && (unsigned)mode <= GRAFT_MATH_TF32);
  TRY(require_open(graph));
  graph->math_mode = mode;
  graph->math_applies_to_int = apply_to_int;
  return DNNL_SUCCESS;
}

dnnl_status dnnl_graph_graph_get_fpmath_mode(dnnl_graph *graph, int *out_mode, int *out_apply_to_int) {
  REQUIRE(IS(graph, IS_GRAPH));
  if (out_mode)
    *out_mode = graph->math_mode;
  if (out_apply_to_int)
    *out_apply_to_int = graph->math_applies_to_int;
  return DNNL_SUCCESS;
}

static graft_status keep_op(dnnl_graph *graph, const dnnl_op *op) {
  dnnl_op *copy;
  if (graph->op_count == graph->op_capacity) {
    dnnl_op **ops = realloc(graph->ops, (2 * graph->op_count + 8) * sizeof(dnnl_op *));
    if (!ops)
      return FAIL_MEMORY();
    graph->ops = ops;
    graph->op_capacity = 2 * graph->op_count + 8;
  }
  GRAFT_TRY(op_clone(op, &copy));
  if (!tsearch(copy, &graph->by_id, compare_ids)) {
    dnnl_graph_op_destroy(copy);
    return FAIL_MEMORY();
  }
  graph->ops[graph->op_count++] = copy;
  return GRAFT_OK;
}

dnnl_status dnnl_graph_add_op(dnnl_graph *graph, dnnl_op *op) {
  REQUIRE(IS(graph, IS_GRAPH) && IS(op, IS_OP));
  TRY(require_open(graph));
  if (tfind(op, &graph->by_id, compare_ids)) /* oneDNN keeps the first op of an id */
    return DNNL_SUCCESS;
  dnnl_status status = op_check(op);
  return status == DNNL_SUCCESS ? to_dnnl_status(keep_op(graph, op)) : status;
}

static graft_status add_all(const dnnl_graph *graph, bool has_shapes, graft_graph *made) {
  GRAFT_TRY(graft_graph_set_math_mode(made, (graft_math_mode)graph->math_mode, graph->math_applies_to_int));
  for (size_t i = 0; i < graph->op_count; i++) {
    graft_op *op;
    GRAFT_TRY(op_convert(graph->ops[i], has_shapes, &op));
    graft_status status = graft_graph_add_op(made, op);
    graft_op_destroy(op);
    GRAFT_TRY(status);
  }
  return GRAFT_OK;
}

/* `out_is_connected` tells whether the ops agree on their tensors, whatever the shapes that they would compute. */
static graft_status build(dnnl_graph *graph, bool has_shapes, bool *out_is_connected) {
  graft_graph *made;
  *out_is_connected = false;
  GRAFT_TRY(graft_graph_create(&made));
  graft_status status = add_all(graph, has_shapes, made);
  *out_is_connected = status == GRAFT_OK;
  if (status == GRAFT_OK)
    status = graft_graph_finalize(made);
  if (status == GRAFT_OK)
    graph->graph = made;
  else
    graft_graph_destroy(made);
  return status;
}

static graft_status check_layouts(const dnnl_op *op) {
  for (const dnnl_desc *a = op->inputs.items; a < op->inputs.items + op->inputs.count; a++)
    for (const dnnl_desc *b = op->inputs.items; b < a; b++)
      if (a->id == b->id && a->layout_type != b->layout_type)
        return graft_fail(GRAFT_INVALID_GRAPH, "op %zu has tensor %zu twice, with two layout types", op->id, a->id);
  return GRAFT_OK;
}

dnnl_status dnnl_graph_graph_finalize(dnnl_graph *graph) {
  REQUIRE(IS(graph, IS_GRAPH));
  bool is_connected;
  if (graph->graph)
    return DNNL_SUCCESS;
  for (size_t i = 0; i < graph->op_count; i++)
    TRY(check_layouts(graph->ops[i]));
  graft_status status = build(graph, true, &is_connected);
  if (status == GRAFT_INVALID_SHAPE && is_connected) /* callers may declare placeholders */
    status = build(graph, false, &is_connected);
  return status == GRAFT_OK || status == GRAFT_OUT_OF_MEMORY ? to_dnnl_status(status) : DNNL_INVALID_GRAPH;
}

dnnl_status dnnl_graph_graph_is_finalized(dnnl_graph *graph, uint8_t *out_is_finalized) {
  REQUIRE(IS(graph, IS_GRAPH) && out_is_finalized);
  *out_is_finalized = graph->graph != NULL;
  return DNNL_SUCCESS;
}

static graft_status add_partition(dnnl_graph *graph, graft_partition *made, const dnnl_op *const *ops, size_t count) {
  GRAFT_TRY(partition_wrap(made, ops, count, graph->engine_kind, &graph->partitions[graph->partition_count]));
  graph->partition_count++;
  return GRAFT_OK;
}

/* Takes the partitions out of the list. Each End op is an unsupported partition of its own. */
static graft_status wrap_all(dnnl_graph *graph, graft_partition **list, size_t count, const dnnl_op **members) {
  for (size_t i = 0; i < count; i++) {
    graft_partition_info info = {.size = sizeof info};
    graft_partition *made = list[i];
    GRAFT_TRY(graft_partition_describe(made, &info));
    for (uint32_t n = 0; n < info.view->node_count; n++)
      members[n] = *(dnnl_op **)tfind(&(dnnl_op){.id = info.view->nodes[n]->id}, &graph->by_id, compare_ids);
    list[i] = NULL;
    GRAFT_TRY(add_partition(graph, made, members, info.view->node_count));
  }
  for (size_t i = 0; i < graph->op_count; i++)
    if (op_is_end(graph->ops[i]))
      GRAFT_TRY(add_partition(graph, NULL, (const dnnl_op *const *)&graph->ops[i], 1));
  return GRAFT_OK;
}

dnnl_status dnnl_graph_graph_filter(dnnl_graph *graph, int policy) {
  REQUIRE(IS(graph, IS_GRAPH) && (policy == DNNL_POLICY_FUSION || policy == DNNL_POLICY_DEBUG));
  graft_engine *engine;
  graft_partition **list;
  size_t count;
  if (!graph->graph)
    return to_dnnl_status(graft_fail(GRAFT_INVALID_GRAPH, "the graph is not finalized"));
  TRY(shared_engine(graph->engine_kind, 0, NULL, &engine));
  TRY(graft_graph_partition(graph->graph, engine,
                            policy == DNNL_POLICY_DEBUG ? GRAFT_POLICY_DEBUG : GRAFT_POLICY_FUSION, &list, &count));
  drop_partitions(graph);
  graph->partitions = calloc(graph->op_count + 1, sizeof(dnnl_partition *));
  const dnnl_op **members = calloc(graph->op_count + 1, sizeof(dnnl_op *));
  graft_status status = graph->partitions && members ? wrap_all(graph, list, count, members) : FAIL_MEMORY();
  if (status != GRAFT_OK)
    drop_partitions(graph);
  free(members);
  graft_partition_list_destroy(list, count);
  return to_dnnl_status(status);
}

dnnl_status dnnl_graph_graph_get_partition_num(const dnnl_graph *graph, size_t *out_count) {
  REQUIRE(IS(graph, IS_GRAPH) && out_count);
  *out_count = graph->partition_count;
  return DNNL_SUCCESS;
}

dnnl_status dnnl_graph_graph_get_partitions(dnnl_graph *graph, size_t count, dnnl_partition **out_partitions) {
  REQUIRE(IS(graph, IS_GRAPH) && count == graph->partition_count && (out_partitions || !count));
  for (size_t i = 0; i < count; i++) {
    out_partitions[i] = graph->partitions[i];
    out_partitions[i]->references++;
  }
  return DNNL_SUCCESS;
}
