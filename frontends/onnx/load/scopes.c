/* Resolves names to slots, and puts the nodes that the outputs need in order. */
#include "base/array.h"
#include "frontends/onnx/load/model.h"

enum { UNSEEN, OPEN, DONE };

typedef struct definition {
  const char *name;
  int32_t slot, producer;          /* that is a node's number, or -1 */
  const Onnx__Tensor *initializer; /* until something reads it */
} definition;

typedef struct scope {
  model *owner;
  const Onnx__Graph *proto;
  struct scope *outer;
  onnx_node *outer_node; /* whose graph this is */
  onnx_graph *graph;
  definition *table;
  size_t mask;
  int32_t first_slot, end_slot;
  onnx_node *nodes;
  int32_t *producers; /* for each of its slots */
} scope;

static definition *find_place(const scope *self, const char *name) {
  uint64_t hash = 0;
  for (const char *c = name; *c; c++)
    hash = (hash ^ (uint8_t)*c) * UINT64_C(0x100000001b3);
  size_t at = (size_t)(hash ^ hash >> 29);
  while (self->table[at & self->mask].name && strcmp(self->table[at & self->mask].name, name) != 0)
    at++;
  return &self->table[at & self->mask];
}

static graft_status define(scope *self, const char *name, int32_t producer, int32_t *out_slot) {
  model *owner = self->owner;
  definition *place = find_place(self, name);
  if (place->name)
    return FAIL(GRAFT_INVALID_GRAPH, "the name \"%.200s\" is defined twice", name);
  if (!array_reserve(&owner->fixed, &owner->fixed_capacity, owner->slot_count + 1, sizeof(weight *)) ||
      !array_reserve(&owner->slots, &owner->slot_capacity, owner->slot_count + 1, sizeof *owner->slots))
    return FAIL_MEMORY();
  owner->slots[owner->slot_count] =
      (onnx_slot){name, self->graph, .producer = producer < 0 ? NULL : &self->nodes[producer]};
  owner->fixed[owner->slot_count] = NULL;
  *out_slot = (int32_t)owner->slot_count++;
  *place = (definition){name, *out_slot, producer, NULL};
  self->producers[*out_slot - self->first_slot] = producer;
  return GRAFT_OK;
}

/* A list's room is the power of two above its length. */
static graft_status add_need(model *owner, onnx_node *node, int32_t slot) {
  if ((node->need_count & (node->need_count - 1)) == 0) {
    int32_t *grown;
    if (!ALLOCATE(owner, grown, node->need_count ? 2 * node->need_count : 1))
      return FAIL_MEMORY();
    node->needs = node->need_count ? memcpy(grown, node->needs, node->need_count * sizeof *grown) : grown;
  }
  node->needs[node->need_count++] = slot;
  return GRAFT_OK;
}

static graft_status load_initializer(model *owner, const Onnx__Tensor *tensor, int32_t slot) {
  weight *loaded;
  GRAFT_TRY(weight_load(owner, tensor, &loaded));
  owner->fixed[slot] = loaded;
  return GRAFT_OK;
}

/* The reader needs the slot, and so does each node that has the reader's graph, out to where the name is defined. */
static graft_status add_needs(const scope *self, onnx_node *reader, const scope *defining, int32_t slot) {
  for (; self != defining->outer; reader = self->outer_node, self = self->outer)
    if (reader)
      GRAFT_TRY(add_need(self->owner, reader, slot));
  return GRAFT_OK;
}

/* `reader` is NULL for a graph's output. */
static graft_status look_up(const scope *inner, onnx_node *reader, const char *name, int32_t *out_slot) {
  const char *reader_name = reader ? reader->name : NULL;
  for (const scope *self = inner; self; self = self->outer) {
    definition *found = find_place(self, name);
    if (!found->name)
      continue;
    *out_slot = found->slot;
    if (found->initializer)
      GRAFT_TRY(load_initializer(self->owner, found->initializer, found->slot));
    found->initializer = NULL;
    if (!reader_name && self->owner->slots[found->slot].origin == FROM_WEIGHTS && !self->owner->fixed[found->slot])
      return FAIL(GRAFT_UNSUPPORTED, "output \"%.200s\": the type %s is not supported", name,
                  element_name(self->owner->slots[found->slot].type.element));
    return add_needs(inner, reader, self, found->slot);
  }
  if (reader_name)
    return FAIL(GRAFT_INVALID_GRAPH, "node \"%.200s\" reads \"%.200s\", which nothing defines", reader_name, name);
  return FAIL(GRAFT_INVALID_GRAPH, "nothing defines the output \"%.200s\"", name);
}

static graft_status define_node(scope *self, size_t number) {
  const Onnx__Node *proto = self->proto->nodes[number];
  onnx_node *node = &self->nodes[number];
  node->proto = proto;
  node->opset = proto->opset ? proto->opset : self->owner->opset;
  node->name = *text_of(proto->name) || !proto->n_outputs ? text_of(proto->name) : proto->outputs[0];
  if (!ALLOCATE(self->owner, node->inputs, proto->n_inputs) || !ALLOCATE(self->owner, node->outputs, proto->n_outputs))
    return FAIL_MEMORY();
  for (size_t i = 0; i < proto->n_outputs; i++) {
    node->outputs[i] = NO_SLOT;
    if (*proto->outputs[i])
      GRAFT_TRY(define(self, proto->outputs[i], (int32_t)number, &node->outputs[i]));
  }
  return GRAFT_OK;
}

/* Gives how many are required. Optional ones follow those in the main graph: the ones with an initializer, which is
 * their default, and ONNX's optionals. To tell them apart, the initializers' names are entered ahead of their time. */
static size_t order_inputs(scope *self, const Onnx__Port **ports, size_t *out_count) {
  const Onnx__Graph *proto = self->proto;
  size_t required = 0;
  for (size_t i = 0; i < proto->n_initializers; i++)
    *find_place(self, text_of(proto->initializers[i]->name)) =
        (definition){.name = text_of(proto->initializers[i]->name), .initializer = proto->initializers[i]};
  for (size_t i = 0; i < proto->n_inputs; i++)
    if (!find_place(self, text_of(proto->inputs[i]->name))->name &&
        (self->outer || !declared_type(proto->inputs[i]->type).is_optional))
      ports[required++] = proto->inputs[i];
  *out_count = required;
  for (size_t i = 0; i < proto->n_inputs && !self->outer; i++) {
    definition *place = find_place(self, text_of(proto->inputs[i]->name));
    if (place->name ? place->initializer && port_is_supported(proto->inputs[i])
                    : declared_type(proto->inputs[i]->type).is_optional)
      ports[(*out_count)++] = proto->inputs[i];
    place->initializer = NULL;
  }
  memset(self->table, 0, (self->mask + 1) * sizeof *self->table);
  return required;
}

static graft_status define_inputs(scope *self) {
  model *owner = self->owner;
  onnx_graph *graph = self->graph;
  const Onnx__Port **ports;
  if (!ALLOCATE(owner, ports, self->proto->n_inputs) || !ALLOCATE(owner, graph->inputs, self->proto->n_inputs))
    return FAIL_MEMORY();
  const size_t required = order_inputs(self, ports, &graph->input_count);
  for (size_t i = 0; i < graph->input_count; i++) {
    GRAFT_TRY(define(self, text_of(ports[i]->name), -1, &graph->inputs[i]));
    owner->slots[graph->inputs[i]].type = declared_type(ports[i]->type);
  }
  if (self->outer)
    return GRAFT_OK;
  owner->inputs = ports;
  owner->whole.source.input_count = (uint32_t)graph->input_count;
  owner->whole.source.optional_count = (uint32_t)(graph->input_count - required);
  return GRAFT_OK;
}

static graft_status define_initializer(scope *self, const Onnx__Tensor *tensor) {
  definition *place = find_place(self, text_of(tensor->name));
  bool is_default = place->name && !place->initializer; /* so far, only inputs have been defined */
  int32_t slot;
  if (!is_default)
    GRAFT_TRY(define(self, text_of(tensor->name), -1, &slot));
  place->initializer = tensor;
  self->owner->slots[place->slot].type = (onnx_type){.element = tensor->type};
  self->owner->slots[place->slot].origin = FROM_WEIGHTS;
  return GRAFT_OK;
}

static graft_status define_all(scope *self) {
  const Onnx__Graph *proto = self->proto;
  size_t count = proto->n_inputs + proto->n_initializers;
  if (proto->n_sparse_initializers)
    return FAIL(GRAFT_UNSUPPORTED, "sparse initializers are not supported");
  for (size_t i = 0; i < proto->n_nodes; i++)
    count += proto->nodes[i]->n_outputs;
  while (self->mask < 2 * count)
    self->mask = 2 * self->mask + 1;
  self->first_slot = (int32_t)self->owner->slot_count;
  self->table = array_create(self->mask + 1, sizeof *self->table);
  self->producers = array_create(count, sizeof *self->producers);
  if (!self->table || !self->producers || !ALLOCATE(self->owner, self->nodes, proto->n_nodes))
    return FAIL_MEMORY();
  GRAFT_TRY(define_inputs(self));
  for (size_t i = 0; i < proto->n_initializers; i++)
    GRAFT_TRY(define_initializer(self, proto->initializers[i]));
  for (size_t i = 0; i < proto->n_nodes; i++)
    GRAFT_TRY(define_node(self, i));
  self->end_slot = (int32_t)self->owner->slot_count;
  return GRAFT_OK;
}

static int32_t producer_of(const scope *self, int32_t slot) {
  return slot >= self->first_slot && slot < self->end_slot ? self->producers[slot - self->first_slot] : -1;
}

typedef struct visit {
  int32_t node;
  size_t next_need;
} visit;

/* Depth first, with a stack of its own. */
static graft_status visit_from(const scope *self, int32_t root, uint8_t *states, visit *stack, onnx_graph *out) {
  size_t depth = 0;
  if (root >= 0 && states[root] == UNSEEN)
    stack[depth++] = (visit){root, 0};
  while (depth) {
    visit *top = &stack[depth - 1];
    onnx_node *node = &self->nodes[top->node];
    states[top->node] = top->next_need == node->need_count ? DONE : OPEN;
    if (states[top->node] == DONE) {
      out->nodes[out->node_count++] = node;
      depth--;
      continue;
    }
    int32_t producer = producer_of(self, node->needs[top->next_need++]);
    if (producer >= 0 && states[producer] == OPEN)
      return FAIL(GRAFT_INVALID_GRAPH, "node \"%.200s\" is in a cycle", node->name);
    if (producer >= 0 && states[producer] == UNSEEN)
      stack[depth++] = (visit){producer, 0};
  }
  return GRAFT_OK;
}

static graft_status sort(const scope *self, onnx_graph *out) {
  uint8_t *states = array_create(self->proto->n_nodes, sizeof *states);
  visit *stack = array_create(self->proto->n_nodes, sizeof *stack);
  graft_status status =
      states && stack && ALLOCATE(self->owner, out->nodes, self->proto->n_nodes) ? GRAFT_OK : FAIL_MEMORY();
  for (size_t i = 0; i < out->output_count && status == GRAFT_OK; i++)
    status = visit_from(self, producer_of(self, out->outputs[i]), states, stack, out);
  free(states);
  free(stack);
  return status;
}

/* The file's nesting is limited. NOLINTBEGIN(misc-no-recursion) */
static graft_status resolve(scope self);

static graft_status connect_node(scope *self, onnx_node *node) {
  for (size_t i = 0; i < node->proto->n_inputs; i++) {
    node->inputs[i] = NO_SLOT;
    if (*node->proto->inputs[i])
      GRAFT_TRY(look_up(self, node, node->proto->inputs[i], &node->inputs[i]));
  }
  for (size_t i = 0; i < node->proto->n_attributes; i++) {
    const Onnx__Attribute *attribute = node->proto->attributes[i];
    const bool is_else = is(text_of(attribute->name), "else_branch");
    if (!attribute->graph)
      continue;
    if (!ALLOCATE(self->owner, node->graphs[is_else], 1))
      return FAIL_MEMORY();
    GRAFT_TRY(resolve((scope){self->owner, attribute->graph, self, node, .graph = node->graphs[is_else]}));
  }
  return GRAFT_OK;
}

static graft_status connect_all(scope *self, onnx_graph *out) {
  GRAFT_TRY(define_all(self));
  for (size_t i = 0; i < self->proto->n_nodes; i++)
    GRAFT_TRY(connect_node(self, &self->nodes[i]));
  if (!ALLOCATE(self->owner, out->outputs, self->proto->n_outputs))
    return FAIL_MEMORY();
  for (; out->output_count < self->proto->n_outputs; out->output_count++)
    GRAFT_TRY(
        look_up(self, NULL, text_of(self->proto->outputs[out->output_count]->name), &out->outputs[out->output_count]));
  return sort(self, out);
}

static graft_status resolve(scope self) {
  graft_status status = connect_all(&self, self.graph);
  free(self.table);
  free(self.producers);
  return status;
}
/* NOLINTEND(misc-no-recursion) */

graft_status model_resolve(model *self, const Onnx__Graph *graph) {
  if (!graph->n_outputs)
    return FAIL(GRAFT_INVALID_GRAPH, "the model has no output");
  return resolve((scope){.owner = self, .proto = graph, .graph = &self->whole.graph});
}
