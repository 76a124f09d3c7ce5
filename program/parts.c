/* The runs of a source that is interpreted. Each of its parts has a context of its own, on the one stream. */
#include "base/array.h"
#include "base/random.h"
#include "program/context.h"

#include <stdio.h>
#include <sys/random.h>

typedef struct interpretation {
  graft_context **contexts; /* for each part, once it has run */
  datum **data;             /* during a run, for each port */
  /* For graft_context_describe(). */
  graft_view view;
  graft_desc *descs;
  const graft_partition **partitions;
  size_t partition_capacity;
  char range[1024];
} interpretation;

graft_status parts_start(graft_context *context) {
  interpretation *self = context->parts = calloc(1, sizeof *self);
  if (!self || !(self->contexts = array_create(context->program->source->part_count, sizeof(graft_context *))) ||
      !(self->data = array_create(context->port_count, sizeof(datum *))) ||
      !(self->descs = array_create(context->port_count, sizeof *self->descs)))
    return FAIL_MEMORY();
  if (getentropy(&context->seed, sizeof context->seed) != 0)
    return FAIL(GRAFT_BACKEND_ERROR, "the system gives no entropy");
  return GRAFT_OK;
}

void parts_free(graft_context *context) {
  interpretation *self = context->parts;
  if (!self)
    return;
  for (uint32_t i = 0; self->contexts && i < context->program->source->part_count; i++)
    graft_context_destroy(self->contexts[i]);
  free(self->contexts);
  free(self->data);
  free(self->descs);
  free(self->partitions);
  free(self);
}

graft_status source_check_cancelled(graft_context *context) {
  return watch_check(&context->stream->watch);
}

bool source_skips_output(const graft_context *context, uint32_t output) {
  return binding_skips(context->active[context->input_count + output]);
}

graft_status graft_context_seed(graft_context *context, uint64_t seed) {
  REQUIRE_HANDLE(context, TAG_CONTEXT);
  context->has_seed = true;
  context->seed = seed;
  context->draws = 0;
  return GRAFT_OK;
}

uint64_t source_random_key(graft_context *context, const float *own_seed) {
  uint32_t own_bits = 0;
  if (own_seed)
    memcpy(&own_bits, own_seed, sizeof own_bits);
  return random_bits(random_bits(own_seed && !context->has_seed ? own_bits : context->seed, 0), context->draws++);
}

static graft_status bind_datum(graft_context *part, uint32_t port, const datum *given) {
  const binding *old = part->own[port];
  if (given && given->list)
    return FAIL(GRAFT_INVALID_TYPE, "\"%.200s\" is a sequence, and is read as a tensor", part->program->names[port]);
  if (!given)
    context_unbind_port(part, port);
  else if (!old || old->data != given->data || !graft_desc_same_layout(&old->desc, &given->desc))
    return context_bind_port(part, port, given->desc, given->data);
  return GRAFT_OK;
}

static graft_status keep_datum(const graft_context *part, uint32_t port, datum **out_datum) {
  graft_result *buffer = part->ports[port].results.latest_buffer;
  GRAFT_TRY(datum_borrow(&part->ports[port].shown, buffer->memory, out_datum));
  if ((*out_datum)->is_lent)
    (*out_datum)->result = object_retain(buffer);
  (*out_datum)->is_lent = false;
  return GRAFT_OK;
}

graft_status source_run_part(graft_context *context, uint32_t number, datum *const *inputs, const bool *skips,
                             datum **outputs) {
  graft_context **part = &context->parts->contexts[number];
  if (!*part)
    GRAFT_TRY(context_create(context->program->source->parts[number], context->stream, part));
  for (uint32_t i = 0; i < (*part)->input_count; i++)
    GRAFT_TRY(bind_datum(*part, i, inputs[i]));
  const uint32_t first = (*part)->input_count, count = (*part)->port_count - first;
  for (uint32_t i = 0; i < count; i++)
    GRAFT_TRY(output_set_skipped(*part, first + i, skips && skips[i]));
  GRAFT_TRY(graft_context_run(*part));
  for (uint32_t i = 0; i < count; i++)
    if (!skips || !skips[i])
      GRAFT_TRY(keep_datum(*part, first + i, &outputs[i]));
  return GRAFT_OK;
}

static graft_status take_input(graft_context *context, uint32_t port, datum **out_datum) {
  const binding *bound = context->active[port];
  *out_datum = datum_retain(context->ports[port].sequence);
  if (bound && bound->bytes && !bound->data)
    return FAIL(GRAFT_INVALID_ARGUMENT, "tensor %s is bound to NULL, and the model's shapes or steps depend on values",
                context->program->names[port]);
  GRAFT_TRY(binding_fetch(bound));
  return bound ? datum_borrow(&bound->desc, bound->data, out_datum) : GRAFT_OK;
}

static graft_status deliver(graft_context *context, uint32_t port, datum *result) {
  const graft_program *program = context->program;
  port_state *state = &context->ports[port];
  const bool is_sequence = port_has(program, port, PORT_IS_SEQUENCE);
  if (result ? is_sequence != (result->list != NULL) ||
                   (!is_sequence && result->desc.dtype != program_port(program, port)->dtype)
             : !port_has(program, port, PORT_IS_OPTIONAL))
    return FAIL(GRAFT_INVALID_TYPE, "output %s is declared as %s, and the nodes give %s", program->names[port],
                program->forms[port],
                !result        ? "nothing"
                : result->list ? "a sequence"
                               : graft_desc_format(&result->desc).text);
  datum_release(state->sequence);
  state->sequence = is_sequence ? datum_retain(result) : NULL;
  state->is_absent = !result;
  if (is_sequence || !result)
    return GRAFT_OK;
  state->shown = result->desc;
  GRAFT_TRY(output_place(context, port));
  const binding *target = output_target(context, port);
  state->shown = target ? target->desc : result->desc;
  state->shown.id = program_port(program, port)->id;
  if (!desc_same_shape(&state->shown, &result->desc) || (target && target->bytes && !target->data))
    return FAIL(GRAFT_INVALID_SHAPE, "output %s is %s, and is bound to %s", program->names[port],
                graft_desc_format(&result->desc).text,
                target && target->data ? graft_desc_format(&state->shown).text : "NULL");
  if (!target)
    GRAFT_TRY(results_prepare(&state->results, program->engine, &state->shown, context_inputs(context)));
  target = target ? target : state->results.latest;
  if (target->data == result->data)
    return GRAFT_OK;
  GRAFT_TRY(binding_fetch(target));
  copy_elements(context->stream, &result->desc, result->data, result->desc.strides, target->data, state->shown.strides);
  return binding_send(target);
}

static graft_status interpret(graft_context *context, datum **data) {
  graph_source *source = context->program->source;
  bool has_changed;
  GRAFT_TRY(context_refresh(context, &has_changed));
  for (uint32_t port = 0; port < context->input_count; port++)
    GRAFT_TRY(take_input(context, port, &data[port]));
  GRAFT_TRY(source->interpret(source, context, data, data + context->input_count));
  for (uint32_t port = context->input_count; port < context->port_count; port++)
    if (!binding_skips(context->active[port]))
      GRAFT_TRY(deliver(context, port, data[port]));
  return GRAFT_OK;
}

graft_status parts_run(graft_context *context) {
  datum **data = context->parts->data;
  const graft_status status = interpret(context, data);
  context->has_run = status == GRAFT_OK;
  for (uint32_t port = 0; port < context->port_count; port++) {
    datum_release(data[port]);
    data[port] = NULL;
  }
  return status;
}

graft_status parts_describe(const graft_context *context, graft_context_info *out_info) {
  interpretation *self = context->parts;
  graft_context_info info = {sizeof info, &self->view, .output_ids = context->output_ids, .range = self->range};
  self->view = context->program->view;
  self->view.tensors = self->descs;
  self->range[0] = 0;
  for (uint32_t port = 0; port < context->port_count; port++)
    self->descs[port] = context->active[port] && !binding_skips(context->active[port]) ? context->active[port]->desc
                        : context->ports[port].shown.dtype                             ? context->ports[port].shown
                                                           : *program_port(context->program, port);
  for (uint32_t i = 0; i < context->program->source->part_count; i++) {
    const variant *current = self->contexts[i] ? self->contexts[i]->current : NULL;
    if (!current)
      continue;
    const size_t used = strlen(self->range), count = info.partition_count + current->partition_count;
    if (!array_reserve(&self->partitions, &self->partition_capacity, count, sizeof(graft_partition *)))
      return FAIL_MEMORY();
    for (size_t n = 0; n < current->partition_count; n++)
      self->partitions[info.partition_count++] = current->partitions[n];
    if (current->whole->scratch_bytes > info.scratch_bytes)
      info.scratch_bytes = current->whole->scratch_bytes;
    snprintf(self->range + used, sizeof self->range - used, "%s", current->range ? current->range->text : "");
  }
  info.partitions = self->partitions;
  return sized_export(out_info, &info, "graft_context_describe");
}
