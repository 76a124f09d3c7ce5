#include "core/partition/claims.h"

#include "base/array.h"

static uint32_t since_of(const graft_graph *graph, const graph_node *op) {
  uint32_t since = op_body_since(op->body);
  for (uint32_t i = 0; i < op->node.input_count + op->node.output_count; i++) {
    uint32_t of_type = dtype_since(graph->tensors[op->ports[i]].dtype);
    since = of_type > since ? of_type : since;
  }
  return since;
}

graft_status claims_start(graft_search *search) {
  size_t count = search->graph->view.node_count;
  search->taken = array_create(count, sizeof *search->taken);
  search->unavailable = array_create(count, sizeof *search->unavailable);
  search->since = array_create(count, sizeof *search->since);
  search->group_of = array_create(count, sizeof *search->group_of);
  search->declines = array_create(count, sizeof(decline_note *));
  search->stamps = array_create(count, sizeof *search->stamps);
  search->stack = array_create(count, sizeof *search->stack);
  search->span_ends = array_create(count, sizeof *search->span_ends);
  search->groups = array_create(count, sizeof *search->groups);
  search->members = array_create(count, sizeof *search->members);
  bool has_all = search->taken && search->unavailable && search->since && search->group_of && search->declines &&
                 search->stamps && search->stack && search->span_ends && search->groups && search->members;
  for (size_t i = 0; has_all && i < count; i++)
    search->since[i] = since_of(search->graph, &search->graph->nodes[i]);
  return has_all ? GRAFT_OK : FAIL_MEMORY();
}

void claims_free(graft_search *search) {
  for (uint32_t i = 0; search->declines && i < search->graph->view.node_count; i++)
    for (decline_note *note = search->declines[i], *next; note; note = next) {
      next = note->next;
      free(note);
    }
  free(search->taken);
  free(search->unavailable);
  free(search->since);
  free(search->group_of);
  free(search->declines);
  free(search->stamps);
  free(search->stack);
  free(search->span_ends);
  free(search->groups);
  free(search->members);
}

graft_status claims_decline(graft_search *search, uint32_t node, const char *reason) {
  size_t bytes = strlen(reason) + 1;
  decline_note *latest = search->declines[node], *note = malloc(sizeof *note + bytes);
  if (!note)
    return FAIL_MEMORY();
  *note = (decline_note){latest, search->asked};
  memcpy(note->reason, reason, bytes);
  if (latest && latest->by == search->asked) {
    note->next = latest->next;
    free(latest);
  }
  search->declines[node] = note;
  return GRAFT_OK;
}

graft_status claims_turn_to(graft_search *search, backend *asked) {
  search->asked = asked;
  for (uint32_t node = 0; node < search->graph->view.node_count; node++) {
    bool is_newer = search->since[node] > asked->vtable.abi_minor;
    search->unavailable[node] = search->taken[node] || is_newer || (search->barred && search->barred[node]);
    if (search->taken[node] || !is_newer)
      continue;
    graft_fail(GRAFT_UNSUPPORTED, "it is built for ABI %d.%u, and this op, an attribute or a type needs %d.%u",
               GRAFT_ABI_MAJOR, asked->vtable.abi_minor, GRAFT_ABI_MAJOR, search->since[node]);
    GRAFT_TRY(claims_decline(search, node, graft_last_error()));
  }
  return GRAFT_OK;
}

void claims_each_reader(const graft_graph *graph, uint32_t node, void (*visit)(void *context, uint32_t reader),
                        void *context) {
  const graft_node *from = &graph->nodes[node].node;
  for (uint32_t port = 0; port < from->output_count; port++) {
    const graph_links *links = &graph->links[from->outputs[port]];
    for (uint32_t i = 0; i < links->use_count; i++)
      visit(context, graph->uses[links->first_use + i].node);
  }
}

/* A walk from a claim's nodes, which are stamped `inside`, through the rest of the graph, stamped `inside` + 1. */
typedef struct cycle_walk {
  graft_search *search;
  uint32_t inside;
  uint32_t horizon; /* no path comes back from beyond this node */
  size_t depth;
  bool has_left, has_returned;
} cycle_walk;

/* A partition runs as a whole, so reaching one of its ops reaches all. */
static void reach(void *context, uint32_t node) {
  cycle_walk *walk = context;
  graft_search *search = walk->search;
  if (node > walk->horizon)
    return;
  if (search->stamps[node] >= walk->inside) {
    walk->has_returned |= walk->has_left && search->stamps[node] == walk->inside;
    return;
  }
  const claim_group *group = search->taken[node] ? &search->groups[search->group_of[node]] : NULL;
  for (uint32_t i = 0; i < (group ? group->count : 1); i++) {
    uint32_t member = group ? search->members[group->first + i] : node;
    search->stamps[member] = walk->inside + 1;
    search->stack[walk->depth++] = member;
  }
}

static bool closes_cycle(graft_search *search, const uint32_t *nodes, size_t count, uint32_t inside) {
  cycle_walk walk = {.search = search, .inside = inside};
  for (size_t i = 0; i < count; i++)
    if (nodes[i] > walk.horizon)
      walk.horizon = nodes[i];
  while (search->span_ends[walk.horizon] > walk.horizon) /* edges lead forwards, and only a group leads back */
    walk.horizon = search->span_ends[walk.horizon];
  for (size_t i = 0; i < count; i++)
    claims_each_reader(search->graph, nodes[i], reach, &walk);
  walk.has_left = true;
  while (walk.depth && !walk.has_returned)
    claims_each_reader(search->graph, search->stack[--walk.depth], reach, &walk);
  return walk.has_returned;
}

graft_status claims_take(graft_search *search, const uint32_t *nodes, size_t count) {
  if (!search || !nodes || !count)
    return FAIL(GRAFT_INVALID_ARGUMENT, "a claim needs a search and at least one op");
  uint32_t inside = search->stamp + 1;
  search->stamp += 2;
  for (size_t i = 0; i < count; i++) {
    if (nodes[i] >= search->graph->view.node_count || search->stamps[nodes[i]] == inside)
      return FAIL(GRAFT_INVALID_ARGUMENT, "a claim has node %u, which is out of range or given twice", nodes[i]);
    if (search->unavailable[nodes[i]])
      return FAIL(GRAFT_UNSUPPORTED, "an op of the claim is taken, or newer than the backend");
    search->stamps[nodes[i]] = inside;
  }
  if (count > 1 && search->policy == GRAFT_POLICY_DEBUG)
    return FAIL(GRAFT_UNSUPPORTED, "the debug policy allows one op in a partition");
  if (count > 1 && closes_cycle(search, nodes, count, inside))
    return FAIL(GRAFT_UNSUPPORTED, "the claim would close a cycle between partitions");
  uint32_t *members = search->members + search->taken_count;
  for (size_t i = 0; i < count; i++) {
    members[i] = nodes[i];
    search->taken[nodes[i]] = search->unavailable[nodes[i]] = true;
    search->group_of[nodes[i]] = search->group_count;
  }
  qsort(members, count, sizeof *members, compare_indices);
  for (uint32_t node = members[0]; node < members[count - 1]; node++)
    if (search->span_ends[node] < members[count - 1])
      search->span_ends[node] = members[count - 1];
  search->groups[search->group_count++] =
      (claim_group){search->asked, search->pass, search->taken_count, (uint32_t)count};
  search->taken_count += (uint32_t)count;
  return GRAFT_OK;
}
