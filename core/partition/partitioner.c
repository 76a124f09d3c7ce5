/* Offers a graph to the backends in turn. */
#include "base/array.h"
#include "core/graph/json/dump.h"
#include "core/partition/partition.h"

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
  GRAFT_TRY(claims_turn_to(search, asked));
  for (size_t i = 0; i < asked->offers.pass_count && search->taken_count < search->graph->view.node_count; i++) {
    const graft_pass *pass = search->pass = &asked->offers.passes[i];
    if (!may_run && !(pass->flags & GRAFT_PASS_UNSUPPORTED))
      continue;
    error_clear();
    graft_status status = pass->pattern ? match_pattern(search)
                                        : pass->search(asked->state, &search->graph->view, search->unavailable, search);
    if (status != GRAFT_OK && status != GRAFT_UNSUPPORTED)
      return FAIL(status, "backend %s, pass %s: %s", asked->name, pass->name, error_reason());
  }
  return may_run ? note_leftovers(search) : GRAFT_OK;
}

/* Asks the selected backends that serve this engine, or if it is NULL those that take the rest as unsupported. */
static graft_status ask_selected(graft_search *search, const graft_engine *engine, const backend *after) {
  backend *const *list;
  size_t count;
  GRAFT_TRY(registry_selected(&list, &count));
  for (size_t i = 0; i < count && search->taken_count < search->graph->view.node_count; i++) {
    const graft_backend *vtable = &list[i]->vtable;
    bool is_last = vtable->priority <= GRAFT_PRIORITY_UNSUPPORTED, is_ready = false;
    bool is_asked =
        engine ? engine_admits(engine, list[i]) && !is_last : is_last && (vtable->engine_kinds & search->engine->kind);
    if (is_asked && !after)
      GRAFT_TRY(registry_try(list[i], &is_ready));
    if (is_ready)
      GRAFT_TRY(ask(search, list[i], engine != NULL));
    after = list[i] == after ? NULL : after;
  }
  return GRAFT_OK;
}

static graft_status ask_all(graft_search *search, const partition_request *request) {
  const graft_engine *engine = request->engine;
  const backend *after = request->after;
  backend *only = request->only ? (backend *)request->only : engine->only ? engine->only : engine->owner;
  bool is_after_host = after && (after->vtable.engine_kinds & GRAFT_ENGINE_CPU);
  search->asked = (backend *)after;
  search->barred = request->declined;
  if (request->declined)
    GRAFT_TRY(ask(search, (backend *)after, true));
  search->barred = NULL;
  for (uint32_t node = 0; request->reason && node < search->graph->view.node_count; node++)
    if (!request->declined || request->declined[node])
      GRAFT_TRY(claims_decline(search, node, request->reason));
  if (only && !after)
    GRAFT_TRY(ask(search, only, engine_admits(engine, only)));
  if (!only || (request->falls_back && engine->host && !request->only))
    GRAFT_TRY(ask_selected(search, only ? engine->host : engine, is_after_host ? after : NULL));
  return ask_selected(search, NULL, NULL);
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

graft_status partitioner_offer(const graft_graph *graph, graft_engine *engine, graft_policy policy, bool falls_back,
                               graft_partition ***out_list, size_t *out_count) {
  GRAFT_TRY(dump_view(GRAFT_DUMP_GRAPHS, &graph->view));
  partition_request request = {.graph = graph, .engine = engine, .policy = policy, .falls_back = falls_back};
  return partitioner_run(&request, out_list, out_count);
}

graft_status graft_graph_partition(const graft_graph *graph, graft_engine *engine, graft_policy policy,
                                   graft_partition ***out_list, size_t *out_count) {
  REQUIRE_FINALIZED(graph);
  REQUIRE_HANDLE(engine, TAG_ENGINE);
  REQUIRE(out_list);
  REQUIRE(out_count);
  if (policy != GRAFT_POLICY_FUSION && policy != GRAFT_POLICY_DEBUG)
    return FAIL(GRAFT_INVALID_ARGUMENT, "%s: %d is no policy", __func__, (int)policy);
  return partitioner_offer(graph, engine, policy, false, out_list, out_count);
}

graft_status graft_partition_displaces(const graft_partition *partition, graft_displacement *out_info) {
  REQUIRE_HANDLE(partition, TAG_PARTITION);
  graft_displacement info = {.size = sizeof info};
  partition_request request = {
      .graph = partition->whole, .engine = partition->engine, .policy = partition->policy, .after = partition->owner};
  graft_partition **list = NULL;
  size_t count = 0;
  graft_status status = partitioner_run(&request, &list, &count);
  if (status != GRAFT_OK && status != GRAFT_UNSUPPORTED)
    return status;
  for (size_t i = 0; i < count; i++) {
    const graft_view *view = &list[i]->graph->view;
    if (list[i]->owner->vtable.priority < GRAFT_PRIORITY_PORTABLE ||
        view->node_count <= partition->graph->view.node_count)
      continue;
    for (uint32_t n = 0; n < view->node_count; n++)
      if (view->nodes[n]->id == partition->graph->nodes->node.id)
        info = (graft_displacement){sizeof info, list[i]->owner->name, list[i]->pass->name, view->node_count};
  }
  graft_partition_list_destroy(list, count);
  return sized_export(out_info, &info, __func__);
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
  GRAFT_TRY(partitioner_run(&(partition_request){graph, engine, GRAFT_POLICY_DEBUG, .only = owner}, &list, &count));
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
