/* Each group gets a round. Along an edge the round never falls, and it rises unless the two groups may merge. So
 * merging the adjacent groups of one round closes no cycle, and rounds give an order in which partitions can run. */
#include "base/array.h"
#include "core/partition/claims.h"

typedef struct slot {
  uint32_t waiting; /* edges from groups that are not yet in `order` */
  uint32_t round, leader, size;
} slot;

typedef struct merger {
  graft_search *search;
  slot *slots;
  uint32_t *order;
  uint32_t ordered, from, latest;
  void (*on_edge)(struct merger *self, uint32_t to);
} merger;

static bool may_merge(const merger *self, uint32_t from, uint32_t to) {
  const claim_group *a = &self->search->groups[from], *b = &self->search->groups[to];
  return self->search->policy == GRAFT_POLICY_FUSION && a->owner == b->owner && a->pass->compile == b->pass->compile &&
         (a->pass->flags & b->pass->flags & GRAFT_PASS_MERGE);
}

static void visit_reader(void *context, uint32_t reader) {
  merger *self = context;
  if (self->search->group_of[reader] != self->from)
    self->on_edge(self, self->search->group_of[reader]);
}

static void each_edge(merger *self, uint32_t from, void (*on_edge)(merger *self, uint32_t to)) {
  const claim_group *group = &self->search->groups[from];
  self->from = from;
  self->on_edge = on_edge;
  for (uint32_t i = 0; i < group->count; i++)
    claims_each_reader(self->search->graph, self->search->members[group->first + i], visit_reader, self);
}

static void count_edge(merger *self, uint32_t to) {
  self->slots[to].waiting++;
}

static void push_round(merger *self, uint32_t to) {
  uint32_t earliest = self->slots[self->from].round + !may_merge(self, self->from, to);
  if (self->slots[to].round < earliest)
    self->slots[to].round = earliest;
  if (--self->slots[to].waiting == 0)
    self->order[self->ordered++] = to;
}

static void pull_round(merger *self, uint32_t to) {
  uint32_t latest = self->slots[to].round - !may_merge(self, self->from, to);
  if (latest < self->latest)
    self->latest = latest;
}

static uint32_t leader_of(slot *slots, uint32_t group) {
  while (slots[group].leader != group)
    group = slots[group].leader = slots[slots[group].leader].leader;
  return group;
}

static void join(merger *self, uint32_t to) {
  if (self->slots[self->from].round == self->slots[to].round)
    self->slots[leader_of(self->slots, self->from)].leader = leader_of(self->slots, to);
}

/* As late as possible, so that an op on weights alone joins the partition that uses it. */
static void assign_rounds(merger *self) {
  uint32_t count = self->search->group_count;
  for (uint32_t g = 0; g < count; g++) {
    self->slots[g].leader = g;
    each_edge(self, g, count_edge);
  }
  for (uint32_t g = 0; g < count; g++)
    if (!self->slots[g].waiting)
      self->order[self->ordered++] = g;
  for (uint32_t i = 0; i < self->ordered; i++)
    each_edge(self, self->order[i], push_round);
  for (uint32_t i = count; i-- > 0;) {
    self->latest = UINT32_MAX;
    each_edge(self, self->order[i], pull_round);
    if (self->latest != UINT32_MAX)
      self->slots[self->order[i]].round = self->latest;
  }
  for (uint32_t g = 0; g < count; g++)
    each_edge(self, g, join);
}

typedef struct ranked_node {
  uint32_t round, earliest_node, node, leader;
} ranked_node;

static int compare_ranks(const void *left, const void *right) {
  const ranked_node *a = left, *b = right;
  if (a->round != b->round)
    return a->round < b->round ? -1 : 1;
  if (a->earliest_node != b->earliest_node)
    return a->earliest_node < b->earliest_node ? -1 : 1;
  return a->node < b->node ? -1 : 1;
}

static void regroup(merger *self, ranked_node *ranked, claim_group *merged) {
  graft_search *search = self->search;
  uint32_t node_count = search->graph->view.node_count, count = 0;
  for (uint32_t node = 0; node < node_count; node++) {
    uint32_t leader = leader_of(self->slots, search->group_of[node]);
    if (!self->slots[leader].size++)
      self->order[leader] = node;
    ranked[node] = (ranked_node){self->slots[leader].round, self->order[leader], node, leader};
  }
  qsort(ranked, node_count, sizeof *ranked, compare_ranks);
  for (uint32_t i = 0; i < node_count; i++) {
    const claim_group *leader = &search->groups[ranked[i].leader];
    if (ranked[i].node == ranked[i].earliest_node)
      merged[count++] = (claim_group){leader->owner, leader->pass, i, self->slots[ranked[i].leader].size};
    search->members[i] = ranked[i].node;
    search->group_of[ranked[i].node] = count - 1;
  }
  memcpy(search->groups, merged, count * sizeof *merged);
  search->group_count = count;
}

graft_status claims_merge(graft_search *search) {
  merger self = {.search = search};
  self.slots = array_create(search->group_count, sizeof *self.slots);
  self.order = array_create(search->group_count, sizeof *self.order);
  ranked_node *ranked = array_create(search->graph->view.node_count, sizeof *ranked);
  claim_group *merged = array_create(search->group_count, sizeof *merged);
  bool has_all = self.slots && self.order && ranked && merged;
  if (has_all) {
    assign_rounds(&self);
    regroup(&self, ranked, merged);
  }
  free(self.slots);
  free(self.order);
  free(ranked);
  free(merged);
  return has_all ? GRAFT_OK : FAIL_MEMORY();
}
