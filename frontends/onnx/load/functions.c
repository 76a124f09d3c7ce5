/* Replaces each call of one of the model's own functions by that function's nodes. The names in each copy end in the
 * number of its call. */
#include "frontends/onnx/load/model.h"

#include <stdio.h>

enum { DEEPEST_CALL = 64, MOST_COPIED_BYTES = 1 << 30 };

typedef struct inliner {
  model *owner;
  node_test *is_known;
  Onnx__Function **functions; /* sorted */
  size_t function_count, node_count, work;
  int depth;
} inliner;

/* The main graph has no function. */
typedef struct frame {
  const Onnx__Function *function;
  const Onnx__Node *call;
  const struct frame *caller;
  size_t number;
  int64_t opset;
} frame;

typedef struct node_list {
  Onnx__Node **nodes;
  size_t count, capacity;
} node_list;

int64_t standard_opset(Onnx__Opset *const *opsets, size_t count, int64_t otherwise) {
  for (size_t i = count; i-- > 0;)
    if (!*text_of(opsets[i]->domain) || strcmp(opsets[i]->domain, "ai.onnx") == 0)
      return opsets[i]->version;
  return otherwise;
}

static int compare_functions(const void *left, const void *right) {
  const Onnx__Function *a = *(Onnx__Function *const *)left, *b = *(Onnx__Function *const *)right;
  int order = strcmp(text_of(a->name), text_of(b->name));
  order = order ? order : strcmp(text_of(a->domain), text_of(b->domain));
  return order ? order : strcmp(text_of(a->overload), text_of(b->overload));
}

/* An op that graft or a backend has is faster than its function. */
static const Onnx__Function *function_of(const inliner *self, const Onnx__Node *node) {
  Onnx__Function wanted = {.name = node->type, .domain = node->domain, .overload = node->overload}, *key = &wanted;
  Onnx__Function **found =
      bsearch(&key, self->functions, self->function_count, sizeof(Onnx__Function *), compare_functions);
  return found && !self->is_known(node) ? *found : NULL;
}

/* A small file can ask for copies without end, so all work counts. */
static graft_status charge(inliner *self, size_t bytes) {
  self->work += bytes;
  if (self->work > MOST_COPIED_BYTES || self->node_count > MAX_NODES)
    return FAIL(GRAFT_UNSUPPORTED, "its functions expand to more than %d nodes or %d MiB, which is the limit",
                MAX_NODES, MOST_COPIED_BYTES >> 20);
  return GRAFT_OK;
}

/* `source` may be NULL for zeros. */
static graft_status duplicate(inliner *self, const void *source, size_t bytes, void *out_pointer) {
  GRAFT_TRY(charge(self, bytes));
  void *copy = sdk_arena_allocate(&self->owner->memory, bytes, 1);
  if (!copy)
    return FAIL_MEMORY();
  if (source)
    memcpy(copy, source, bytes);
  memcpy(out_pointer, &copy, sizeof copy);
  return GRAFT_OK;
}

#define DUPLICATE(self, pointer, count) duplicate(self, pointer, (count) * sizeof(__typeof__(*(pointer))), &(pointer))

static graft_status append(inliner *self, node_list *list, Onnx__Node *node) {
  if (list->count == list->capacity) {
    Onnx__Node **grown;
    list->capacity = 2 * list->capacity + 4;
    GRAFT_TRY(duplicate(self, NULL, list->capacity * sizeof(Onnx__Node *), &grown));
    list->nodes = list->count ? memcpy(grown, list->nodes, list->count * sizeof(Onnx__Node *)) : grown;
  }
  list->nodes[list->count++] = node;
  return GRAFT_OK;
}

/* The caller's names for its inputs are found through the frames. NOLINTBEGIN(misc-no-recursion) */
static graft_status rename_value(inliner *self, const frame *in, char **name) {
  if (!in->function || !*text_of(*name))
    return GRAFT_OK;
  for (size_t i = 0; i < in->function->n_inputs; i++) {
    GRAFT_TRY(charge(self, 1));
    if (strcmp(in->function->inputs[i], *name) == 0) {
      *name = i < in->call->n_inputs ? in->call->inputs[i] : "";
      return rename_value(self, in->caller, name);
    }
  }
  char *renamed;
  size_t bytes = strlen(*name) + sizeof "@1000000000";
  GRAFT_TRY(duplicate(self, NULL, bytes, &renamed));
  snprintf(renamed, bytes, "%s@%zu", *name, in->number);
  *name = renamed;
  return GRAFT_OK;
}

static graft_status rename_values(inliner *self, const frame *in, char ***names, size_t count) {
  GRAFT_TRY(DUPLICATE(self, *names, count));
  for (size_t i = 0; i < count; i++)
    GRAFT_TRY(rename_value(self, in, &(*names)[i]));
  return GRAFT_OK;
}

static Onnx__Attribute *find_attribute(inliner *self, Onnx__Attribute *const *list, size_t count, const char *name) {
  self->work += count;
  for (size_t i = 0; i < count; i++)
    if (strcmp(text_of(list[i]->name), name) == 0)
      return list[i];
  return NULL;
}

/* Follows references to the attribute that gives the value, and moves `in` to where that was written. NULL if none was
 * given, and there is no default. */
static Onnx__Attribute *resolve_attribute(inliner *self, const frame **in, Onnx__Attribute *given) {
  const frame *here = *in;
  if (!given || !given->reference || !here->function)
    return given;
  *in = here->caller;
  Onnx__Attribute *found = resolve_attribute(
      self, in, find_attribute(self, here->call->attributes, here->call->n_attributes, given->reference));
  if (found)
    return found;
  *in = here;
  return find_attribute(self, here->function->defaults, here->function->n_defaults, given->reference);
}

static graft_status expand_nodes(inliner *self, const frame *in, Onnx__Node *const *nodes, size_t count,
                                 node_list *out);

static graft_status expand_graph(inliner *self, const frame *in, Onnx__Graph **place) {
  node_list nodes = {0};
  GRAFT_TRY(DUPLICATE(self, *place, 1));
  Onnx__Graph *graph = *place;
  GRAFT_TRY(DUPLICATE(self, graph->initializers, graph->n_initializers));
  GRAFT_TRY(DUPLICATE(self, graph->outputs, graph->n_outputs));
  for (size_t i = 0; i < graph->n_initializers; i++) {
    GRAFT_TRY(DUPLICATE(self, graph->initializers[i], 1));
    GRAFT_TRY(rename_value(self, in, &graph->initializers[i]->name));
  }
  for (size_t i = 0; i < graph->n_outputs; i++) {
    GRAFT_TRY(DUPLICATE(self, graph->outputs[i], 1));
    GRAFT_TRY(rename_value(self, in, &graph->outputs[i]->name));
  }
  GRAFT_TRY(DUPLICATE(self, graph->inputs, graph->n_inputs));
  for (size_t i = 0; i < graph->n_inputs; i++) {
    GRAFT_TRY(DUPLICATE(self, graph->inputs[i], 1));
    GRAFT_TRY(rename_value(self, in, &graph->inputs[i]->name));
  }
  GRAFT_TRY(expand_nodes(self, in, graph->nodes, graph->n_nodes, &nodes));
  graph->nodes = nodes.nodes;
  graph->n_nodes = nodes.count;
  return GRAFT_OK;
}

static graft_status copy_node(inliner *self, const frame *in, Onnx__Node *node, node_list *out) {
  size_t kept = 0;
  GRAFT_TRY(DUPLICATE(self, node, 1));
  GRAFT_TRY(rename_values(self, in, &node->inputs, node->n_inputs));
  GRAFT_TRY(rename_values(self, in, &node->outputs, node->n_outputs));
  GRAFT_TRY(DUPLICATE(self, node->attributes, node->n_attributes));
  for (size_t i = 0; i < node->n_attributes; i++) {
    const frame *origin = in;
    Onnx__Attribute *found = resolve_attribute(self, &origin, node->attributes[i]);
    if (!found)
      continue;
    GRAFT_TRY(DUPLICATE(self, found, 1));
    found->name = node->attributes[i]->name;
    node->attributes[kept++] = found;
    if (found->graph)
      GRAFT_TRY(expand_graph(self, origin, &found->graph));
  }
  node->n_attributes = kept;
  node->opset = in->opset;
  return append(self, out, node);
}

/* A function may give one value twice, or give back its input, so each result goes through an Identity. */
static graft_status pass_result(inliner *self, const frame *callee, size_t port, node_list *out) {
  Onnx__Node *node;
  char **names;
  GRAFT_TRY(duplicate(self, NULL, sizeof *node, &node));
  GRAFT_TRY(duplicate(self, (char *[]){callee->function->outputs[port], callee->call->outputs[port]}, 2 * sizeof *names,
                      &names));
  *node = (Onnx__Node){
      .type = "Identity", .n_inputs = 1, .inputs = names, .n_outputs = 1, .outputs = names + 1, .opset = LAST_OPSET};
  GRAFT_TRY(rename_value(self, callee, node->inputs));
  GRAFT_TRY(rename_value(self, callee->caller, node->outputs));
  return append(self, out, node);
}

static graft_status expand_call(inliner *self, frame callee, node_list *out) {
  const Onnx__Function *function = callee.function;
  if (callee.call->n_inputs > function->n_inputs || callee.call->n_outputs > function->n_outputs)
    return FAIL(GRAFT_INVALID_OP, "a call of the function \"%.200s\" has more inputs or outputs than that",
                text_of(function->name));
  GRAFT_TRY(charge(self, function->n_opsets));
  callee.opset = standard_opset(function->opsets, function->n_opsets, callee.caller->opset);
  GRAFT_TRY(expand_nodes(self, &callee, function->nodes, function->n_nodes, out));
  for (size_t i = 0; i < callee.call->n_outputs; i++)
    GRAFT_TRY(pass_result(self, &callee, i, out));
  return GRAFT_OK;
}

static graft_status expand_nodes(inliner *self, const frame *in, Onnx__Node *const *nodes, size_t count,
                                 node_list *out) {
  if (++self->depth > DEEPEST_CALL)
    return FAIL(GRAFT_UNSUPPORTED, "its functions call themselves, or nest more than %d deep, which is the limit",
                DEEPEST_CALL);
  for (size_t i = 0; i < count; i++) {
    const Onnx__Function *function = function_of(self, nodes[i]);
    self->node_count++;
    GRAFT_TRY(function ? expand_call(self, (frame){function, nodes[i], in, self->node_count, 0}, out)
                       : copy_node(self, in, nodes[i], out));
  }
  self->depth--;
  return GRAFT_OK;
}
/* NOLINTEND(misc-no-recursion) */

graft_status model_inline_functions(model *self, const Onnx__Model *proto, node_test *is_known,
                                    const Onnx__Graph **out_graph) {
  inliner work = {
      .owner = self, .is_known = is_known, .functions = proto->functions, .function_count = proto->n_functions};
  Onnx__Graph *graph = proto->graph;
  if (proto->n_functions) {
    qsort(work.functions, work.function_count, sizeof(Onnx__Function *), compare_functions);
    GRAFT_TRY(expand_graph(&work, &(frame){.opset = self->opset}, &graph));
  }
  *out_graph = graph;
  return GRAFT_OK;
}
