#include "frontends/onnx/translate/convert.h"

#include <stdarg.h>
#include <stdio.h>

void check(translator *t, graft_status status) {
  if (status == GRAFT_OK)
    return;
  if (t->node)
    graft_fail(status, "node \"%.200s\" (%s): %s", t->node->name, t->node->converter->type, graft_last_error());
  t->status = status;
  longjmp(t->failure, 1);
}

void refuse(translator *t, graft_status status, const char *format, ...) {
  char text[1024];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  graft_fail(status, "%s", text);
  check(t, status);
  __builtin_unreachable();
}

void *allocate(translator *t, size_t count, size_t item_bytes) {
  void *memory = sdk_arena_allocate(&t->memory, count, item_bytes);
  if (!memory)
    refuse(t, GRAFT_OUT_OF_MEMORY, "out of memory");
  return memory;
}

typedef struct memo {
  struct memo *next;
  memo_key key;
  value *result;
} memo;

static bool is_same_key(const memo_key *a, const memo_key *b) {
  return is(a->what, b->what) && a->values[0] == b->values[0] && a->values[1] == b->values[1] &&
         is_identical(a->sizes[0], b->sizes[0]) && is_identical(a->sizes[1], b->sizes[1]);
}

/* Only the latest are searched, as layers that share nothing would make this quadratic. */
value **remembered(translator *t, memo_key key) {
  enum { SEARCHED = 32 };
  memo *found = t->memos;
  for (int i = 0; found && i < SEARCHED; i++, found = found->next)
    if (is_same_key(&found->key, &key))
      return &found->result;
  found = allocate(t, 1, sizeof *found);
  *found = (memo){t->memos, key, NULL};
  return &(t->memos = found)->result;
}

static value *value_in(translator *t, int32_t slot) {
  if (slot == NO_SLOT)
    return NULL;
  if (!t->slots[slot])
    t->slots[slot] = value_of_weight(t, t->owner->fixed[slot]);
  const uintptr_t input = ((uintptr_t)t->slots[slot] - (uintptr_t)t->inputs_now) / sizeof(value);
  if (input < t->input_count)
    t->read_symbols |= symbols_of(&t->given[input]);
  return t->slots[slot];
}

static weight *lasting_weight(model *owner, const value *known) {
  weight *kept = known->base;
  if (kept && kept->desc.dtype == known->desc.dtype && sdk_same_shape(&kept->desc, &known->desc))
    return kept;
  if (!ALLOCATE(owner, kept, 1))
    return NULL;
  *kept = (weight){known->desc, known->data, known->base && known->base->is_in_file, NULL};
  return known->base || weight_copy(owner, kept, ((size_t)known->count * sdk_bits(known->desc.dtype) + 7) / 8) ? kept
                                                                                                               : NULL;
}

static weight *keep_in(translator *t, weight *_Atomic *place, const value *known) {
  model_lock(t->owner);
  if (!*place)
    *place = lasting_weight(t->owner, known);
  mutex_unlock(&t->owner->lock);
  if (!*place)
    refuse(t, GRAFT_OUT_OF_MEMORY, "out of memory");
  return *place;
}

/* Later translations then skip the node, and share the result's packed copies. */
static void keep(translator *t, int32_t slot, const value *known) {
  keep_in(t, &t->owner->fixed[slot], known);
  t->slots[slot] = NULL;
}

value *derived_once(const call *c, int number, value *x, unsigned sources) {
  weight *_Atomic *place = &((onnx_node *)c->node)->derived[number];
  for (size_t i = 0; sources >> i; i++)
    if (sources >> i & 1 && c->in[i] && !c->in[i]->is_fixed)
      return x;
  return value_of_weight(c->t, *place ? *place : keep_in(c->t, place, evaluate(c->t, x)));
}

/* Results that are the same for all inputs are computed once, unless they are large views, or much larger than what
 * they come from. */
static void settle_fixed(translator *t, const call *made, int32_t slot, value *result) {
  enum { SMALL = 1 << 12, MODEST = 1 << 20 };
  int64_t source_count = 0;
  for (size_t i = 0; i < made->input_count; i++)
    source_count = sdk_max(source_count, made->in[i] ? made->in[i]->count : 0);
  bool is_view = made->node->converter->is_view && result->count > SMALL;
  result->is_fixed = true;
  if (t->owner->fixed[slot]) /* the node is translated again for another of its outputs */
    t->slots[slot] = NULL;
  else if (result->data || (!is_view && result->count <= sdk_max(MODEST, 4 * source_count)))
    keep(t, slot, evaluate(t, result));
}

static bool is_settled(const translator *t, const onnx_node *node) {
  for (size_t i = 0; i < node->proto->n_outputs; i++)
    if (node->outputs[i] != NO_SLOT && !t->owner->fixed[node->outputs[i]])
      return false;
  for (size_t i = 0; t->overrides_default && i < node->need_count; i++)
    if (t->slots[node->needs[i]] && !t->slots[node->needs[i]]->is_fixed)
      return false;
  return true;
}

static void convert(call *self) {
  const converter *chosen = self->node->converter;
  unsigned symbols = 0;
  if (self->node->offered)
    self->node->offered->convert(self);
  if (self->stays_in_graph)
    return;
  for (size_t i = 0; !chosen->takes_ranges && i < self->input_count; i++)
    symbols |= self->in[i] ? symbols_of(self->in[i]) : 0;
  if (symbols)
    pin(self->t, symbols);
  graft_dtype dtype = chosen->computes_wide && self->in[0] ? self->in[0]->desc.dtype : GRAFT_DTYPE_UNDEFINED;
  for (size_t i = 0; chosen->computes_wide && i < self->input_count; i++)
    self->in[i] = widened(self->t, self->in[i]);
  chosen->convert(self);
  for (size_t i = 0; chosen->computes_wide && i < self->output_count; i++)
    if (self->out[i])
      self->out[i] = cast(self->t, self->out[i], dtype);
}

/* The file's nesting is limited. NOLINTBEGIN(misc-no-recursion) */
static void translate_node(translator *t, const onnx_node *node) {
  enum { SPARE = 18 }; /* so that a converter may look at optional ports */
  call self = {.t = t,
               .node = node,
               .opset = node->opset,
               .input_count = node->proto->n_inputs,
               .output_count = node->proto->n_outputs};
  bool is_fixed = !node->graphs[0];
  t->node = node;
  self.in = allocate(t, self.input_count + self.output_count + 2 * (size_t)SPARE, sizeof(value *));
  self.out = self.in + self.input_count + SPARE;
  for (size_t i = 0; i < self.input_count; i++) {
    self.in[i] = value_in(t, node->inputs[i]);
    is_fixed &= !self.in[i] || self.in[i]->is_fixed;
  }
  convert(&self);
  t->node = node;
  for (size_t i = 0; i < self.output_count; i++) {
    if (node->outputs[i] == NO_SLOT)
      continue;
    if (!self.out[i])
      refuse(t, GRAFT_UNSUPPORTED, "its output number %zu is not supported", i + 1);
    t->slots[node->outputs[i]] = self.out[i];
    if (is_fixed && !self.stays_in_graph) {
      settle_fixed(t, &self, node->outputs[i], self.out[i]);
    } else if (self.out[i]->is_fixed) { /* it was chosen by something that varies */
      t->slots[node->outputs[i]] = memcpy(allocate(t, 1, sizeof(value)), self.out[i], sizeof(value));
      t->slots[node->outputs[i]]->is_fixed = false;
    }
  }
}

/* A run's weights push the nodes out of every cache. Each stage follows the pointers that the one before has fetched.
 */
static void fetch_nodes(const translator *t, onnx_node *const *next, size_t count) {
  enum { FAR = 12, MIDDLE = 8, NEAR = 4, LINE = 64, PROTO_BYTES = 12 * LINE };
  if (count <= FAR)
    return;
  __builtin_prefetch(next[FAR]);
  __builtin_prefetch(next[MIDDLE]->inputs);
  for (uintptr_t at = 0; at < PROTO_BYTES; at += LINE) /* its name and its attributes follow it in the arena */
    __builtin_prefetch((const void *)((uintptr_t)next[MIDDLE]->proto + at)); /* NOLINT(performance-no-int-to-ptr) */
  for (size_t i = 0; i < next[NEAR]->proto->n_inputs; i++) {
    const weight *fixed = next[NEAR]->inputs[i] == NO_SLOT ? NULL : t->owner->fixed[next[NEAR]->inputs[i]];
    if (fixed) {
      __builtin_prefetch(fixed);
      __builtin_prefetch(&fixed->data);
    }
  }
}

value **translate_graph(translator *t, const onnx_graph *graph) {
  value **outputs = allocate(t, graph->output_count, sizeof(value *));
  for (size_t i = 0; i < graph->node_count; i++) {
    fetch_nodes(t, graph->nodes + i, graph->node_count - i);
    if (!is_settled(t, graph->nodes[i]))
      translate_node(t, graph->nodes[i]);
  }
  t->node = NULL;
  for (size_t i = 0; i < graph->output_count; i++)
    outputs[i] = value_in(t, graph->outputs[i]);
  return outputs;
}
/* NOLINTEND(misc-no-recursion) */

static dim input_size(translator *t, uint32_t input, int number, int64_t size) {
  const int found = symbol_at(t, input, number);
  return found < 0 ? FIXED(size) : dim_of_terms(t, &t->symbols->symbols[found].meaning);
}

static value *input_value(translator *t, uint32_t input) {
  const graft_desc *desc = &t->inputs[input].desc;
  dim dims[GRAFT_MAX_RANK];
  for (int axis = 0; axis < desc->rank; axis++)
    dims[axis] = input_size(t, input, axis, desc->dims[axis]);
  t->next_id = input;
  return value_of_dims(t, desc->dtype, desc->rank, dims);
}

/* A few integers that decide shapes are known from the start, and may vary as lengths do. */
static value *input_as_sizes(translator *t, uint32_t input) {
  const source_input *given = &t->inputs[input];
  const graft_desc *desc = &given->desc;
  dim sizes[MOST_INPUT_SIZES - FIRST_ELEMENT];
  if (!(t->region->source.flags[input] & PORT_DECIDES_SHAPES) || t->given[input].axes ||
      !source_has_elements(desc, given->data))
    return NULL;
  for (int i = 0; i < t->given[input].count; i++) {
    const int64_t size = sdk_load_integer(desc->dtype, given->data, desc->rank ? i * desc->strides[0] : 0);
    sizes[i] = input_size(t, input, FIRST_ELEMENT + i, size);
    t->element_extents[input].of_axis[i] = sizes[i].formula ? extent_number(t, sizes[i].formula) : 0;
  }
  value *result = value_of_sizes(t, desc->dtype, desc->rank, desc->dims, sizes);
  t->needs_value[input] = true;
  t->read_symbols |= symbols_of(result);
  return result;
}

static void take_inputs(translator *t) {
  const graph_source *source = &t->region->source;
  t->inputs_now = allocate(t, source->input_count, 2 * sizeof(value));
  t->given = t->inputs_now + source->input_count;
  t->element_extents = allocate(t, source->input_count, sizeof *t->element_extents);
  for (uint32_t i = 0; i < source->input_count; i++)
    if (t->inputs[i].is_bound) {
      t->input_count = i + 1;
      t->given[i] = t->inputs_now[i] = *input_value(t, i);
    }
  t->overrides_default = t->input_count > source->input_count - source->optional_count;
  t->next_id = source->input_count + source->output_count;
  for (uint32_t i = 0; i < t->input_count; i++) {
    value *sizes = t->inputs[i].is_bound ? input_as_sizes(t, i) : NULL;
    t->slots[t->region->graph.inputs[i]] = sizes || !t->inputs[i].is_bound ? sizes : &t->inputs_now[i];
  }
}

/* Gives NULL for an output that is skipped. Nodes that only such ones need are not even translated. */
static value **translate_wanted(translator *t) {
  const onnx_graph *whole = &t->region->graph;
  const bool *skips = t->request->skips;
  if (!memchr(skips, true, whole->output_count))
    return translate_graph(t, whole);
  bool *is_needed = allocate(t, t->owner->slot_count, sizeof *is_needed);
  onnx_graph part = {.nodes =
                         (onnx_node **)allocate(t, whole->node_count + 1, sizeof(onnx_node *)) + whole->node_count};
  for (size_t i = 0; i < whole->output_count; i++)
    is_needed[whole->outputs[i]] |= !skips[i];
  for (size_t n = whole->node_count; n-- > 0;)
    if (node_spread_need(whole->nodes[n], is_needed)) {
      *--part.nodes = whole->nodes[n];
      part.node_count++;
    }
  translate_graph(t, &part);
  value **results = allocate(t, whole->output_count, sizeof(value *));
  for (size_t i = 0; i < whole->output_count; i++)
    results[i] = skips[i] ? NULL : value_in(t, whole->outputs[i]);
  return results;
}

static void translate_region(translator *t, source_graph *out) {
  const graph_source *source = &t->region->source;
  size_t count = 0;
  t->slots = allocate(t, t->owner->slot_count, sizeof(value *));
  take_inputs(t);
  value **results = translate_wanted(t), *first_row = list_caches(t, results);
  operation **outputs = allocate(t, source->output_count + 1, sizeof(operation *));
  for (uint32_t i = 0; i < source->output_count; i++) {
    uint32_t port = source->input_count + i;
    if (!results[i])
      continue;
    if (results[i]->desc.dtype != source->ports[port].dtype)
      refuse(t, GRAFT_INVALID_TYPE, "output %s is declared as %s, and the nodes give %s", source->names[port],
             source->forms[port], graft_desc_format(&results[i]->desc).text);
    outputs[count++] = emit_output(t, results[i], port);
  }
  if (first_row)
    outputs[count++] = emit_output(t, first_row, t->range.first_row_id = t->next_id++);
  size_t needed_count = count;
  operation **needed = needed_ops(t, outputs, &needed_count);
  pick_early(t, needed, needed_count);
  assemble(t, outputs, count, out);
}

static void translate_or_fail(translator *t, source_graph *out) {
  if (!setjmp(t->failure))
    translate_region(t, out);
}

/* Each attempt but the last settles something about a symbol. What fails with sizes that vary is tried without them:
 * the fault may be at their capacity, and if not, the message will have the caller's own sizes. */
graft_status region_specialize(graph_source *source, const source_request *request, source_graph *out) {
  const region *self = (region *)source;
  symbol_table symbols;
  graft_status status;
  for (uint32_t i = 0; i < source->input_count; i++)
    if (request->inputs[i].is_bound)
      GRAFT_TRY(port_check_shape(source, i, &request->inputs[i].desc));
  symbols_find(&symbols, self, request);
  do {
    translator t = {.owner = self->owner,
                    .region = self,
                    .request = request,
                    .inputs = request->inputs,
                    .needs_value = out->needs_value,
                    .symbols = &symbols};
    source_graph_clear(out);
    symbols_start_attempt(&symbols);
    translate_or_fail(&t, out);
    sdk_arena_free(&t.memory);
    if ((status = t.status) != GRAFT_OK)
      symbols_pin(&symbols, symbols_free(&symbols), t.node);
  } while (symbols.has_changed);
  return status;
}
