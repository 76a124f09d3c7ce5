/* Matches a pattern backwards from its last node, longest first, and backtracks until the backend accepts a match.
 * The recursion is as deep as the pattern is large. */
#include "core/partition/claims.h"

/* NOLINTBEGIN(misc-no-recursion) */

enum { NO_TENSOR = -1, STEP_LIMIT = 100000 };

/* Pattern node `node` has to give `tensor`, which `producer` writes. Goals form a list on the call stack. */
typedef struct goal {
  const struct goal *next;
  uint32_t node;
  int32_t tensor, producer;
} goal;

typedef struct match {
  graft_search *search;
  const graft_pattern_node *pattern;
  uint32_t ops[GRAFT_PATTERN_MAX_OPS];
  bool is_shared[GRAFT_PATTERN_MAX_OPS];
  uint32_t op_count, op_limit;
  int32_t results[GRAFT_PATTERN_MAX_NODES]; /* the tensor that each node gives, once it is decided */
  uint32_t steps;
  graft_status status; /* a failure that ends the search */
} match;

static bool solve(match *self, const goal *goals);

static bool kind_fits(const char *kinds, const char *kind) {
  size_t length = strlen(kind);
  for (const char *at = kinds; at && (at = strstr(at, kind)); at++)
    if ((at == kinds || at[-1] == '|') && (!at[length] || at[length] == '|'))
      return true;
  return !kinds;
}

static bool holds(const match *self, uint32_t op) {
  for (uint32_t i = 0; i < self->op_count; i++)
    if (self->ops[i] == op)
      return true;
  return false;
}

/* Only the last op's result, and those marked as shared, may be needed outside. */
static bool hides_no_result(const match *self) {
  const graft_graph *graph = self->search->graph;
  for (uint32_t i = 1; i < self->op_count; i++) {
    const graph_links *links = &graph->links[graph->nodes[self->ops[i]].node.outputs[0]];
    bool is_needed = links->is_output && links->use_count;
    for (uint32_t use = 0; use < links->use_count; use++)
      is_needed |= !holds(self, graph->uses[links->first_use + use].node);
    if (is_needed && !self->is_shared[i])
      return false;
  }
  return true;
}

static graft_status offer(const graft_search *search, const graft_view *view) {
  error_clear();
  return search->pass->accept(search->asked->state,
                              search->asked == search->engine->owner ? search->engine->device : NULL, view);
}

/* Most matches are one op, whose view needs no graph behind it. */
static graft_status offer_op(const graft_search *search, const graph_node *op) {
  graft_desc tensors[2 * SCHEMA_MAX_PORTS];
  uint32_t ports[2 * SCHEMA_MAX_PORTS] = {0}, numbers[2 * SCHEMA_MAX_PORTS];
  graft_node node = op->node;
  const graft_node *list = &node;
  graft_view view = search->graph->view;
  view.tensor_count = 0;
  for (uint32_t i = 0; i < node.input_count + node.output_count; i++) {
    uint32_t first = 0;
    while (op->ports[first] != op->ports[i])
      first++;
    ports[i] = first < i ? ports[first] : view.tensor_count++;
    numbers[ports[i]] = ports[i];
    tensors[ports[i]] = search->graph->tensors[op->ports[i]];
    tensors[ports[i]].layout_id %= GRAFT_LAYOUT_ID_LIMIT;
  }
  node.inputs = ports;
  node.outputs = ports + node.input_count;
  view.node_count = 1;
  view.nodes = &list;
  view.tensors = tensors;
  view.output_count = node.output_count;
  view.input_count = view.tensor_count - node.output_count;
  view.inputs = numbers;
  view.outputs = node.outputs;
  return offer(search, &view);
}

static graft_status ask_backend(graft_search *search, const uint32_t *ops, uint32_t count) {
  graft_graph *part, *candidate = NULL;
  if (!search->pass->accept)
    return GRAFT_OK;
  if (count == 1)
    return offer_op(search, &search->graph->nodes[ops[0]]);
  GRAFT_TRY(graph_extract(search->graph, ops, count, &part));
  graft_status status = graph_clone(part, &candidate);
  for (uint32_t t = 0; candidate && t < candidate->view.tensor_count; t++)
    candidate->tensors[t].layout_id %= GRAFT_LAYOUT_ID_LIMIT;
  if (candidate)
    status = offer(search, &candidate->view);
  graft_graph_destroy(candidate);
  graft_graph_destroy(part);
  return status;
}

/* True ends the search: the match is claimed, or there is a failure. */
static bool finish(match *self) {
  uint32_t ops[GRAFT_PATTERN_MAX_OPS], count = self->op_count;
  if (!count || !hides_no_result(self))
    return false;
  for (uint32_t i = 0; i < count; i++) {
    uint32_t at = i;
    for (; at && ops[at - 1] > self->ops[i]; at--)
      ops[at] = ops[at - 1];
    ops[at] = self->ops[i];
  }
  graft_status status = ask_backend(self->search, ops, count);
  if (status == GRAFT_OK)
    status = claims_take(self->search, ops, count);
  if (status != GRAFT_UNSUPPORTED) {
    self->status = status;
    return true;
  }
  for (uint32_t i = 0; i < count && self->status == GRAFT_OK; i++)
    self->status = claims_decline(self->search, ops[i], error_reason());
  return self->status != GRAFT_OK;
}

static goal goal_at_port(const match *self, const graft_node *op, uint32_t port, uint32_t node, const goal *next) {
  uint32_t tensor = op->inputs[port];
  const graft_graph *graph = self->search->graph;
  int32_t producer = graph->links[tensor].producer;
  if (producer >= 0 && graph->nodes[producer].node.outputs[0] != tensor)
    producer = -1; /* patterns follow first results only */
  return (goal){next, node, (int32_t)tensor, producer};
}

static bool feed_ports(match *self, const graft_node *op, uint32_t node, bool is_swapped, const goal *rest) {
  goal goals[GRAFT_PATTERN_PORTS];
  for (uint32_t port = 0; port < GRAFT_PATTERN_PORTS; port++) {
    uint32_t feeder = self->pattern[node].inputs[port], actual = is_swapped && port < 2 ? 1 - port : port;
    if (feeder && actual >= op->input_count && !(self->pattern[feeder - 1].flags & GRAFT_OPTIONAL))
      return false;
    if (feeder && actual < op->input_count) {
      goals[port] = goal_at_port(self, op, actual, feeder - 1, rest);
      rest = &goals[port];
    }
  }
  return solve(self, rest);
}

/* Matches the goal's producer as link number `length` of its node's chain. */
static bool match_op(match *self, const goal *wanted, uint32_t length) {
  const graft_pattern_node *node = &self->pattern[wanted->node];
  if (wanted->producer < 0 || self->op_count == self->op_limit || self->search->unavailable[wanted->producer] ||
      holds(self, (uint32_t)wanted->producer))
    return false;
  const graft_node *op = &self->search->graph->nodes[wanted->producer].node;
  if (!kind_fits(node->kinds, op->kind))
    return false;
  self->is_shared[self->op_count] = node->flags & GRAFT_SHARED;
  self->ops[self->op_count++] = (uint32_t)wanted->producer;
  uint32_t orders = (node->flags & GRAFT_COMMUTATIVE) && op->input_count >= 2 ? 2 : 1;
  for (uint32_t port = 0; port < orders && length < node->repeat && op->input_count; port++) {
    goal link = goal_at_port(self, op, port, wanted->node, wanted->next);
    if (match_op(self, &link, length + 1))
      return true;
  }
  for (uint32_t order = 0; order < orders; order++)
    if (feed_ports(self, op, wanted->node, order == 1, wanted->next))
      return true;
  self->op_count--;
  return false;
}

static bool solve(match *self, const goal *goals) {
  if (++self->steps > STEP_LIMIT)
    return false;
  if (!goals)
    return finish(self);
  const graft_pattern_node *node = &self->pattern[goals->node];
  int32_t *result = &self->results[goals->node];
  if (*result != NO_TENSOR)
    return *result == goals->tensor && solve(self, goals->next);
  *result = goals->tensor;
  if (match_op(self, goals, 1))
    return true;
  goal passed_on = {goals->next, node->inputs[0] - 1U, goals->tensor, goals->producer};
  if ((node->flags & GRAFT_OPTIONAL) && solve(self, node->inputs[0] ? &passed_on : goals->next))
    return true;
  *result = NO_TENSOR;
  return false;
}

/* NOLINTEND(misc-no-recursion) */

graft_status match_pattern(graft_search *search) {
  const graft_pass *pass = search->pass;
  for (uint32_t root = search->graph->view.node_count; root-- > 0;) {
    if (search->unavailable[root])
      continue;
    match self = {.search = search, .pattern = pass->pattern};
    self.op_limit = search->policy == GRAFT_POLICY_DEBUG ? 1 : GRAFT_PATTERN_MAX_OPS;
    for (size_t i = 0; i < pass->pattern_length; i++)
      self.results[i] = NO_TENSOR;
    const graft_node *op = &search->graph->nodes[root].node;
    goal last = {NULL, (uint32_t)pass->pattern_length - 1, op->output_count ? (int32_t)op->outputs[0] : INT32_MAX,
                 (int32_t)root};
    solve(&self, &last);
    GRAFT_TRY(self.status);
  }
  return GRAFT_OK;
}
