#include "frontends/dnnl/bridge.h"

struct dnnl_graph {
  uint32_t tag;
  graft_graph *graph;
  int engine_kind;
  partition_set *set; /* of the latest filtering */
};

void partition_set_release(partition_set *set) {
  if (!set || --set->references)
    return;
  graft_partition_list_destroy(set->list, set->count);
  free(set);
}

dnnl_status dnnl_graph_graph_create(dnnl_graph **out_graph, int engine_kind) {
  REQUIRE(out_graph && (engine_kind == DNNL_CPU || engine_kind == DNNL_GPU));
  dnnl_graph value = {.tag = IS_GRAPH, .engine_kind = engine_kind};
  TRY(graft_graph_create(&value.graph));
  dnnl_status status = handle_create(out_graph, &value, sizeof value);
  if (status != DNNL_SUCCESS)
    graft_graph_destroy(value.graph);
  return status;
}

dnnl_status dnnl_graph_graph_destroy(dnnl_graph *graph) {
  if (!graph)
    return DNNL_SUCCESS;
  REQUIRE(IS(graph, IS_GRAPH));
  partition_set_release(graph->set);
  graft_graph_destroy(graph->graph);
  handle_free(graph);
  return DNNL_SUCCESS;
}

dnnl_status dnnl_graph_graph_set_fpmath_mode(dnnl_graph *graph, int mode, int apply_to_int) {
  REQUIRE(IS(graph, IS_GRAPH));
  return to_dnnl_status(
      graft_graph_set_math_mode(graph->graph, (graft_math_mode)mode, apply_to_int)); /* same numbers */
}

dnnl_status dnnl_graph_add_op(dnnl_graph *graph, dnnl_op *op) {
  REQUIRE(IS(graph, IS_GRAPH) && IS(op, IS_OP));
  return to_dnnl_status(graft_graph_add_op(graph->graph, op->op));
}

dnnl_status dnnl_graph_graph_finalize(dnnl_graph *graph) {
  REQUIRE(IS(graph, IS_GRAPH));
  return to_dnnl_status(graft_graph_finalize(graph->graph));
}

dnnl_status dnnl_graph_graph_filter(dnnl_graph *graph, int policy) {
  REQUIRE(IS(graph, IS_GRAPH) && (policy == DNNL_POLICY_FUSION || policy == DNNL_POLICY_DEBUG));
  graft_engine *engine;
  partition_set value = {.references = 1}, *set;
  TRY(shared_engine(graph->engine_kind, 0, &engine));
  TRY(graft_graph_partition(graph->graph, engine,
                            policy == DNNL_POLICY_DEBUG ? GRAFT_POLICY_DEBUG : GRAFT_POLICY_FUSION, &value.list,
                            &value.count));
  if (handle_create(&set, &value, sizeof value) != DNNL_SUCCESS) {
    graft_partition_list_destroy(value.list, value.count);
    return DNNL_OUT_OF_MEMORY;
  }
  partition_set_release(graph->set);
  graph->set = set;
  return DNNL_SUCCESS;
}

dnnl_status dnnl_graph_graph_get_partition_num(const dnnl_graph *graph, size_t *out_count) {
  REQUIRE(IS(graph, IS_GRAPH) && out_count);
  *out_count = graph->set ? graph->set->count : 0;
  return DNNL_SUCCESS;
}

dnnl_status dnnl_graph_graph_get_partitions(dnnl_graph *graph, size_t count, dnnl_partition **out_partitions) {
  REQUIRE(IS(graph, IS_GRAPH) && graph->set && count == graph->set->count && (out_partitions || !count));
  for (size_t i = 0; i < count; i++) {
    dnnl_partition value = {IS_PARTITION, graph->set, graph->set->list[i], {.size = sizeof value.info}};
    graft_partition_describe(value.partition, &value.info);
    if (handle_create(&out_partitions[i], &value, sizeof value) != DNNL_SUCCESS) {
      while (i)
        dnnl_graph_partition_destroy(out_partitions[--i]);
      return DNNL_OUT_OF_MEMORY;
    }
    graph->set->references++;
  }
  return DNNL_SUCCESS;
}
