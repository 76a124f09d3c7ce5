/* The ops that run graphs: If, Loop, Scan and SequenceMap. */
#include "base/array.h"
#include "frontends/onnx/interpret/interpret.h"

static graft_status run_if(host_call *c) {
  double condition = 0;
  GRAFT_TRY(read_real(c->in[0], "the condition", &condition));
  return run_graph(c->run, c->node->graphs[condition == 0], NULL, c->out);
}

/* The rounds of a body. Of its outputs, some go back to its inputs, and those after them are collected. */
typedef struct rounds {
  const onnx_graph *body;
  datum **inputs, **outputs, **collected;
  size_t first_carried, carried_count, collected_count; /* the first is among the inputs */
} rounds;

static graft_status start_rounds(rounds *self, const host_call *c, size_t first_carried, size_t carried_count) {
  const onnx_graph *body = c->node->graphs[0];
  *self = (rounds){body, array_create(body->input_count + 2 * body->output_count, sizeof(datum *)),
                   .first_carried = first_carried, .carried_count = carried_count};
  if (!self->inputs)
    return FAIL_MEMORY();
  self->outputs = self->inputs + body->input_count;
  self->collected = self->outputs + body->output_count;
  self->collected_count = body->output_count - carried_count;
  for (size_t i = first_carried; i < first_carried + carried_count; i++)
    self->inputs[i] = datum_retain(c->in[i]);
  for (size_t i = 0; i < self->collected_count; i++)
    GRAFT_TRY(datum_create_sequence(&self->collected[i]));
  return GRAFT_OK;
}

/* A copy, so that the part that made it can use its buffer again. */
static graft_status collect(datum **sequence, const datum *result) {
  datum *lent = NULL;
  GRAFT_TRY(require_tensor(result, "a result of its body"));
  GRAFT_TRY(datum_borrow(&result->desc, result->data, &lent));
  const graft_status status = datum_append(sequence, lent);
  datum_release(lent);
  return status;
}

static graft_status run_round(rounds *self, const host_call *c) {
  GRAFT_TRY(run_graph(c->run, self->body, self->inputs, self->outputs));
  for (size_t i = 0; i < self->carried_count; i++) {
    self->inputs[self->first_carried + i] = self->outputs[i];
    self->outputs[i] = NULL;
  }
  for (size_t i = 0; i < self->collected_count; i++) {
    datum **result = &self->outputs[self->carried_count + i];
    GRAFT_TRY(collect(&self->collected[i], *result));
    datum_release(*result);
    *result = NULL;
  }
  return GRAFT_OK;
}

static graft_status end_rounds(rounds *self, graft_status status) {
  for (size_t i = 0; self->inputs && i < self->body->input_count + 2 * self->body->output_count; i++)
    datum_release(self->inputs[i]);
  free(self->inputs);
  return status;
}

static int64_t listed(const host_call *c, const char *name, size_t number) {
  const Onnx__Attribute *found = node_attribute(c->node, name);
  return found && number < found->n_integers ? found->integers[number] : 0;
}

/* Without a round, a result has the shape that the body declares, with 0 for what that leaves open. */
static graft_status stack_nothing(const host_call *c, size_t port, size_t body_port, int64_t given_axis) {
  const Onnx__Shape *declared = declared_shape(node_attribute(c->node, "body")->graph->outputs[body_port]->type);
  graft_desc shape = {.rank = declared && declared->n_dims < GRAFT_MAX_RANK ? (int32_t)declared->n_dims : 0};
  int axis;
  for (int i = 0; i < shape.rank; i++)
    shape.dims[i] = sdk_max(declared->dims[i]->size, 0);
  GRAFT_TRY(find_axis(declared ? given_axis : 0, shape.rank + 1, &axis));
  sdk_insert_axis(&shape, axis);
  shape.dims[axis] = 0;
  return datum_create(result_dtype(c, port), shape.rank, shape.dims, &c->out[port]);
}

/* The node's outputs start with the carried value of number `first`. */
static graft_status give_results(const rounds *self, const host_call *c, size_t first) {
  const size_t state_count = self->carried_count - first;
  for (size_t i = 0; i < c->output_count; i++) {
    const size_t number = i - state_count;
    if (i < state_count)
      c->out[i] = datum_retain(self->inputs[self->first_carried + first + i]);
    else if (!self->collected[number]->count)
      GRAFT_TRY(stack_nothing(c, i, first + i, listed(c, "scan_output_axes", number)));
    else
      GRAFT_TRY(join(self->collected[number], listed(c, "scan_output_axes", number), true,
                     listed(c, "scan_output_directions", number), &c->out[i]));
  }
  return GRAFT_OK;
}

/* As in ONNX Runtime, the body's condition counts also where the node has none to start with. */
static graft_status loop(rounds *self, host_call *c) {
  int64_t limit = INT64_MAX;
  GRAFT_TRY(start_rounds(self, c, 1, c->node->graphs[0]->input_count - 1));
  GRAFT_TRY(read_integer(c->in[0], "the number of rounds", &limit));
  if (!c->in[1])
    GRAFT_TRY(make_scalar(GRAFT_BOOLEAN, true, &self->inputs[1]));
  for (int64_t round = 0; round < limit; round++) {
    double condition = 0;
    GRAFT_TRY(read_real(self->inputs[1], "the condition", &condition));
    if (condition == 0)
      break;
    GRAFT_TRY(make_scalar(GRAFT_S64, round, &self->inputs[0]));
    GRAFT_TRY(run_round(self, c));
  }
  return give_results(self, c, 1);
}

static graft_status run_loop(host_call *c) {
  rounds self;
  return end_rounds(&self, loop(&self, c));
}

static graft_status find_scan_axis(const host_call *c, size_t first, size_t port, int *out_axis) {
  GRAFT_TRY(require_tensor(c->in[port], "an input"));
  return find_axis(listed(c, "scan_input_axes", port - first), c->in[port]->desc.rank, out_axis);
}

static graft_status scan(rounds *self, host_call *c) {
  const size_t first = c->input_count - (size_t)node_integer(c->node, "num_scan_inputs", 0);
  int64_t length = 0;
  int axis;
  GRAFT_TRY(start_rounds(self, c, 0, first));
  for (size_t i = first; i < c->input_count; i++) {
    GRAFT_TRY(find_scan_axis(c, first, i, &axis));
    if (i > first && c->in[i]->desc.dims[axis] != length)
      return FAIL(GRAFT_INVALID_SHAPE, "its inputs have the lengths %" PRId64 " and %" PRId64, length,
                  c->in[i]->desc.dims[axis]);
    length = c->in[i]->desc.dims[axis];
  }
  for (int64_t round = 0; round < length; round++) {
    for (size_t i = first; i < c->input_count; i++) {
      GRAFT_TRY(find_scan_axis(c, first, i, &axis));
      GRAFT_TRY(cut(c->in[i], axis, listed(c, "scan_input_directions", i - first) ? length - 1 - round : round, 1,
                    false, &self->inputs[i]));
    }
    GRAFT_TRY(run_round(self, c));
  }
  return give_results(self, c, 0);
}

static graft_status run_scan(host_call *c) {
  rounds self;
  return end_rounds(&self, scan(&self, c));
}

static graft_status map(rounds *self, host_call *c) {
  GRAFT_TRY(start_rounds(self, c, 0, 0));
  for (size_t i = 0; i < c->input_count; i++)
    if (!c->in[i] || (c->in[i]->list ? c->in[i]->count != c->in[0]->count : !i))
      return FAIL(GRAFT_INVALID_SHAPE, "its first input must be a sequence, and any other as long as that");
  for (size_t round = 0; round < c->in[0]->count; round++) {
    for (size_t i = 0; i < c->input_count; i++)
      self->inputs[i] = datum_retain(c->in[i]->list ? datum_item(c->in[i], round) : c->in[i]);
    GRAFT_TRY(run_round(self, c));
  }
  for (size_t i = 0; i < c->output_count; i++)
    c->out[i] = datum_retain(self->collected[i]);
  return GRAFT_OK;
}

static graft_status run_map(host_call *c) {
  rounds self;
  return end_rounds(&self, map(&self, c));
}

static graft_status check_branches(const model *owner, const onnx_node *node) {
  (void)owner;
  for (int i = 0; i < 2; i++)
    if (!node->graphs[i] || node->graphs[i]->input_count || node->graphs[i]->output_count != node->proto->n_outputs)
      return FAIL(GRAFT_INVALID_OP, "needs two branches with no inputs and %zu outputs", node->proto->n_outputs);
  return GRAFT_OK;
}

static graft_status check_body(const model *owner, const onnx_node *node) {
  (void)owner;
  const onnx_graph *body = node->graphs[0];
  const bool is_loop = is(node->converter->type, "Loop"), is_scan = is(node->converter->type, "Scan");
  const int64_t inputs = sdk_max((int64_t)node->proto->n_inputs, is_loop ? 2 : !is_scan);
  const int64_t scanned = is_scan ? node_integer(node, "num_scan_inputs", 0) : is_loop ? 1 : inputs;
  if (is_scan && node->opset < 9)
    return FAIL(GRAFT_UNSUPPORTED, "its form of opset 8, with a batch, is not supported");
  if (!body || !node_attribute(node, "body")->graph || scanned < 1 || scanned > inputs ||
      (int64_t)body->input_count != inputs || (int64_t)body->output_count < inputs - scanned ||
      body->output_count < node->proto->n_outputs + is_loop)
    return FAIL(GRAFT_INVALID_OP, "its body does not suit its %zu inputs and %zu outputs", node->proto->n_inputs,
                node->proto->n_outputs);
  return GRAFT_OK;
}

const converter control_converters[] = {
    {"If", convert_if, .least_inputs = 1, .attributes = "then_branch:g! else_branch:g!", .deciding_inputs = PORT(0),
     .check = check_branches, .interpret = run_if, .takes_ranges = true},
    {"Loop", .attributes = "body:g!", .check = check_body, .interpret = run_loop},
    {"Scan", .check = check_body, .interpret = run_scan,
     .attributes = "body:g! num_scan_inputs:i! directions:I<9 scan_input_axes:I scan_input_directions:I "
                   "scan_output_axes:I scan_output_directions:I"},
    {"SequenceMap", .least_inputs = 1, .attributes = "body:g!", .check = check_body, .interpret = run_map},
    {0},
};
