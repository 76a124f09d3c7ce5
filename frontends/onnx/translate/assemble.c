/* From emitted ops to a graph: the model's, or a small one that is run at once for a value that the translation needs.
 */
#include "frontends/onnx/translate/dims.h"

static uint64_t place_of(const operation *op) {
  return op->masked ? 2 * op->masked->number : 2 * op->number + 1;
}

static int compare_places(const void *first, const void *second) {
  const operation *a = *(operation *const *)first, *b = *(operation *const *)second;
  return (place_of(a) == place_of(b) ? a->number < b->number : place_of(a) < place_of(b)) ? -1 : 1;
}

/* The order spares the library a sorted copy of the graph. */
operation **needed_ops(translator *t, operation *const *outputs, size_t *count) {
  size_t capacity = *count + MOST_INPUTS;
  operation **found = memcpy(allocate(t, capacity, sizeof(operation *)), outputs, *count * sizeof(operation *));
  t->stamp++;
  for (size_t at = 0; at < *count; at++) {
    if (*count + found[at]->input_count > capacity)
      found = memcpy(allocate(t, capacity *= 2, sizeof(operation *)), found, *count * sizeof(operation *));
    for (uint32_t i = 0; i < found[at]->input_count; i++) {
      const value *input = found[at]->inputs[i];
      if (input->data || !input->producer || input->producer->stamp == t->stamp)
        continue;
      input->producer->stamp = t->stamp;
      found[(*count)++] = input->producer;
    }
  }
  qsort(found, *count, sizeof(operation *), compare_places);
  return found;
}

static graft_status find_constant(model *owner, const value *known, source_constant **out_constant) {
  weight *base = known->base;
  weight_constant *found = base->constants;
  while (found && !graft_desc_same_layout(&found->desc, &known->desc))
    found = found->next;
  if (!found) {
    if (!ALLOCATE(owner, found, 1))
      return FAIL_MEMORY();
    *found = (weight_constant){base->constants, owner->constants, known->desc, NULL};
    GRAFT_TRY(source_constant_create(known->desc, known->data, base->is_in_file ? SOURCE_IN_FILE : SOURCE_LENT,
                                     &found->constant));
    atomic_signal_fence(memory_order_release); /* the child of a fork may find it */
    owner->constants = base->constants = found;
  }
  *out_constant = source_constant_retain(found->constant);
  return GRAFT_OK;
}

static graft_status share_weight(model *owner, const value *known, source_constant **out_constant) {
  model_lock(owner);
  graft_status status = find_constant(owner, known, out_constant);
  mutex_unlock(&owner->lock);
  return status;
}

static graft_status build(const translator *t, operation *const *ops, size_t count, source_graph *out) {
  GRAFT_TRY(graft_graph_create(&out->graph));
  GRAFT_TRY(graft_graph_set_math_mode(out->graph, t->request->math_mode, false));
  out->constants = calloc(t->next_id + 1, sizeof(source_constant *));
  if (!out->constants)
    return FAIL_MEMORY();
  out->constant_count = t->next_id;
  for (size_t n = 0; n < count; n++) {
    GRAFT_TRY(operation_add_to(ops[n], out->graph));
    for (uint32_t i = 0; i < ops[n]->input_count; i++) {
      const value *input = ops[n]->inputs[i];
      source_constant **place = &out->constants[input->desc.id];
      if (input->data && !*place && !is_input(t, input))
        GRAFT_TRY(input->base ? share_weight(t->owner, input, place)
                              : source_constant_create(input->desc, input->data, SOURCE_COPIED, place));
    }
  }
  return graft_graph_finalize(out->graph);
}

static void note_extents(translator *t, const value *x, unsigned whole_axes, graft_extents *extents) {
  for (int i = 0; x->axes && i < x->desc.rank; i++)
    if (x->axes[i] && !(whole_axes >> i & 1))
      extents[x->desc.id].of_axis[i] = extent_number(t, x->axes[i]);
}

static void *copy_of(const void *items, size_t count, size_t item_bytes) {
  void *copy = calloc(count + 1, item_bytes);
  return copy ? memcpy(copy, items, count * item_bytes) : NULL;
}

static graft_status export_range(translator *t, operation *const *ops, size_t count, source_graph *out) {
  graft_extents *extents = allocate(t, t->next_id, sizeof *extents);
  for (uint32_t i = 0; i < t->input_count; i++)
    note_extents(t, &t->given[i], 0, extents);
  for (size_t i = 0; i < count; i++)
    note_extents(t, ops[i]->result, ops[i]->whole_axes, extents);
  symbols_export(t, &t->range);
  source_range *range = out->range = copy_of(&t->range, 1, sizeof *range);
  if (!range)
    return FAIL_MEMORY();
  range->extents = copy_of(extents, t->next_id, sizeof *extents);
  range->caches = copy_of(range->caches, range->cache_count, sizeof *range->caches);
  range->element_extents = copy_of(t->element_extents, t->region->source.input_count, sizeof *extents);
  return range->extents && range->caches && range->element_extents ? GRAFT_OK : FAIL_MEMORY();
}

/* Masks come last, so that what recognises patterns of ops meets none. */
void assemble(translator *t, operation *const *outputs, size_t output_count, source_graph *out) {
  size_t count = output_count;
  operation **ops = needed_ops(t, outputs, &count);
  if (symbols_free(t->symbols)) {
    for (size_t i = 0; i < count; i++) {
      t->masked = ops[i];
      mask_padding(t, ops[i]);
    }
    t->masked = NULL;
    count = output_count;
    ops = needed_ops(t, outputs, &count);
  }
  if (t->symbols->count || t->range.cache_count)
    check(t, export_range(t, ops, count, out));
  check(t, build(t, ops, count, out));
}

/* A source of one graph, with the model's inputs and one output. */
typedef struct sub_model {
  graph_source source;
  const translator *t;
  operation **ops;
  size_t op_count;
} sub_model;

static graft_status give_graph(graph_source *source, const source_request *request, source_graph *out) {
  (void)request;
  const sub_model *self = (const sub_model *)source;
  return build(self->t, self->ops, self->op_count, out);
}

static void leave_alone(graph_source *source) {
  (void)source;
}

static graft_status run_context(const sub_model *self, graft_context *context, const value *result) {
  const graph_source *source = &self->source;
  for (uint32_t i = 0; i < source->input_count; i++)
    if (self->t->inputs[i].is_bound)
      GRAFT_TRY(graft_context_bind(context, source->names[i], self->t->inputs[i].desc, self->t->inputs[i].data));
  GRAFT_TRY(graft_context_bind_output(context, source->names[source->input_count], result->desc, (void *)result->data));
  return graft_context_run(context);
}

graft_status open_host(model *owner) {
  model_lock(owner);
  owner->owns_host |= !owner->host;
  graft_status status = owner->host ? GRAFT_OK : graft_engine_create(GRAFT_ENGINE_CPU, 0, &owner->host);
  mutex_unlock(&owner->lock);
  return status;
}

static graft_status run(sub_model *self, const value *result) {
  model *owner = self->t->owner;
  graft_program *program;
  graft_context *context = NULL;
  GRAFT_TRY(open_host(owner));
  GRAFT_TRY(program_from_source(&self->source, owner->host, GRAFT_POLICY_FUSION, &program));
  graft_status status = graft_context_create(program, &context);
  if (status == GRAFT_OK)
    status = run_context(self, context, result);
  graft_context_destroy(context);
  graft_program_destroy(program);
  return status;
}

static void note_inputs(translator *t, const operation *op) {
  for (uint32_t i = 0; i < op->input_count; i++) {
    uint64_t id = op->inputs[i]->desc.id;
    if (!is_input(t, op->inputs[i]))
      continue;
    if (!t->inputs[id].data && sdk_elements(&t->inputs[id].desc))
      refuse(t, GRAFT_INVALID_ARGUMENT, "it needs the values of input %s, which is bound to NULL",
             t->region->source.names[id]);
    t->needs_value[id] = true;
  }
}

static void pin_symbols(translator *t, operation *const *ops, size_t count) {
  unsigned symbols = 0;
  for (size_t n = 0; n < count; n++)
    for (uint32_t i = 0; i < ops[n]->input_count; i++)
      symbols |= symbols_of(ops[n]->inputs[i]);
  if (symbols)
    pin(t, symbols);
}

value *evaluate(translator *t, value *wanted) {
  const graph_source *whole = &t->region->source;
  void *data;
  if (symbols_of(wanted))
    pin(t, symbols_of(wanted));
  if (wanted->data || wanted->known)
    return wanted->data ? wanted : wanted->known;
  value *result = value_to_fill(t, wanted->desc.dtype, wanted->desc.rank, wanted->desc.dims, &data);
  operation *output = emit_output(t, wanted, t->input_count);
  graft_desc *ports = allocate(t, t->input_count + 1, sizeof *ports);
  memcpy(ports, whole->ports, (t->input_count + 1) * sizeof *ports);
  ports[t->input_count].dtype = wanted->desc.dtype;
  sub_model sub = {.source = *whole, .t = t, .op_count = 1};
  sub.source.optional_count -= whole->input_count - t->input_count;
  sub.source.input_count = t->input_count;
  sub.source.output_count = 1;
  sub.source.ports = ports;
  sub.source.specialize = give_graph;
  sub.source.destroy = leave_alone;
  sub.ops = needed_ops(t, &output, &sub.op_count);
  pin_symbols(t, sub.ops, sub.op_count);
  for (size_t i = 0; i < sub.op_count; i++)
    note_inputs(t, sub.ops[i]);
  check(t, run(&sub, result));
  return wanted->known = result;
}
