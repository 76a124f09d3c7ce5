/* Offers a graph to the backends in turn. */
#include "core/array.h"
#include "core/partition.h"
#include "core/trace.h"

#include <inttypes.h>
#include <stdio.h>

static graft_status note_leftovers(graft_search *search) {
  char reason[128];
  for (uint32_t node = 0; node < search->graph->view.node_count; node++) {
    if (search->taken[node] || (search->declines[node] && search->declines[node]->by == search->asked))
      continue;
    snprintf(reason, sizeof reason, "no pattern matches this %s", search->graph->nodes[node].node.kind);
    GRAFT_TRY(claims_decline(search, node, reason));
  }
  return GRAFT_OK;
}

/* A backend that may not run ops here can still take what is left as unsupported. */
static graft_status ask(graft_search *search, backend *asked, bool may_run) {
  search->asked = asked;
  for (size_t i = 0; i < asked->offers.pass_count && search->taken_count < search->graph->view.node_count; i++) {
    const graft_pass *pass = search->pass = &asked->offers.passes[i];
    if (!may_run && !(pass->flags & GRAFT_PASS_UNSUPPORTED))
      continue;
    error_clear();
    graft_status status =
        pass->pattern ? match_pattern(search) : pass->search(asked->state, &search->graph->view, search->taken, search);
    if (status != GRAFT_OK && status != GRAFT_UNSUPPORTED)
      return FAIL(status, "backend %s, pass %s: %s", asked->name, pass->name, error_reason());
  }
  return may_run ? note_leftovers(search) : GRAFT_OK;
}

static graft_status ask_all(graft_search *search, const partition_request *request) {
  backend *const *list;
  size_t count;
  backend *only = request->only ? (backend *)request->only : request->engine->only;
  GRAFT_TRY(registry_selected(&list, &count));
  if (only && only != request->after)
    GRAFT_TRY(ask(search, only, engine_admits(request->engine, only)));
  bool has_turn = only || !request->after;
  for (size_t i = 0; i < count && search->taken_count < search->graph->view.node_count; i++) {
    bool may_run = !only && engine_admits(request->engine, list[i]), is_ready = false;
    bool takes_rest = list[i]->vtable.priority <= GRAFT_PRIORITY_UNSUPPORTED &&
                      (list[i]->vtable.engine_kinds & request->engine->kind);
    if (has_turn && (may_run || takes_rest))
      GRAFT_TRY(registry_try(list[i], &is_ready));
    if (is_ready)
      GRAFT_TRY(ask(search, list[i], may_run));
    has_turn |= list[i] == request->after;
  }
  return GRAFT_OK;
}

static graft_status refuse_leftovers(const graft_search *search) {
  if (search->taken_count == search->graph->view.node_count)
    return GRAFT_OK;
  graft_fail(GRAFT_UNSUPPORTED, "no selected backend takes these ops:");
  for (uint32_t i = 0; i < search->graph->view.node_count; i++) {
    const graft_node *node = &search->graph->nodes[i].node;
    if (!search->taken[i])
      graft_fail(GRAFT_UNSUPPORTED, "%s %s %" PRIu64, graft_last_error(), node->kind, node->id);
  }
  return GRAFT_UNSUPPORTED;
}

static graft_status collect(const graft_search *search, graft_partition ***out_list, size_t *out_count) {
  graft_partition **list = array_create(search->group_count, sizeof(graft_partition *));
  graft_status status = list ? GRAFT_OK : FAIL_MEMORY();
  for (uint32_t i = 0; i < search->group_count && status == GRAFT_OK; i++)
    status = partition_from_group(search, i, &list[i]);
  if (status != GRAFT_OK) {
    graft_partition_list_destroy(list, search->group_count);
    return status;
  }
  *out_list = list;
  *out_count = search->group_count;
  return GRAFT_OK;
}

static graft_status claim_all(graft_search *search, const partition_request *request) {
  GRAFT_TRY(claims_start(search));
  GRAFT_TRY(ask_all(search, request));
  GRAFT_TRY(refuse_leftovers(search));
  return claims_merge(search);
}

graft_status partitioner_run(const partition_request *request, graft_partition ***out_list, size_t *out_count) {
  graft_search search = {.graph = request->graph, .engine = request->engine, .policy = request->policy};
  graft_status status = claim_all(&search, request);
  if (status == GRAFT_OK)
    status = collect(&search, out_list, out_count);
  claims_free(&search);
  return status;
}

graft_status graft_graph_partition(const graft_graph *graph, graft_engine *engine, graft_policy policy,
                                   graft_partition ***out_list, size_t *out_count) {
  REQUIRE_FINALIZED(graph);
  REQUIRE_HANDLE(engine, TAG_ENGINE);
  REQUIRE(out_list);
  REQUIRE(out_count);
  if (policy != GRAFT_POLICY_FUSION && policy != GRAFT_POLICY_DEBUG)
    return FAIL(GRAFT_INVALID_ARGUMENT, "%s: %d is no policy", __func__, (int)policy);
  GRAFT_TRY(dump_view(GRAFT_DUMP_GRAPHS, &graph->view));
  return partitioner_run(&(partition_request){graph, engine, policy, NULL, NULL}, out_list, out_count);
}

static graft_status partition_lone_op(graft_graph *graph, const graft_op *op, graft_engine *engine,
                                      graft_partition **out_partition) {
  backend *owner;
  graft_partition **list;
  size_t count;
  GRAFT_TRY(graft_graph_add_op(graph, op));
  GRAFT_TRY(graft_graph_finalize(graph));
  if (!graph->view.node_count)
    return op_blame(op->body, FAIL(GRAFT_INVALID_OP, "computes nothing, so it cannot be a partition"));
  GRAFT_TRY(partition_layout_owner(graph, &owner));
  GRAFT_TRY(partitioner_run(&(partition_request){graph, engine, GRAFT_POLICY_DEBUG, NULL, owner}, &list, &count));
  for (size_t i = 0; i < count; i++) { /* one op makes one partition */
    list[i]->is_lone_op = true;
    *out_partition = list[i];
  }
  free(list);
  return GRAFT_OK;
}

graft_status graft_partition_create(const graft_op *op, graft_engine *engine, graft_partition **out_partition) {
  REQUIRE_HANDLE(op, TAG_OP);
  REQUIRE_HANDLE(engine, TAG_ENGINE);
  REQUIRE(out_partition);
  graft_graph *graph;
  GRAFT_TRY(graft_graph_create(&graph));
  graft_status status = partition_lone_op(graph, op, engine, out_partition);
  graft_graph_destroy(graph);
  return status;
}
