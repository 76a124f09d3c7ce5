/* Outputs that become inputs of the next run. */
#include "program/context.h"

#include <inttypes.h>

void carry_drop(carry *self) {
  binding_release(self->value);
  self->value = NULL;
}

graft_status graft_context_carry(graft_context *context, const char *output, const char *input) {
  REQUIRE_HANDLE(context, TAG_CONTEXT);
  REQUIRE(output);
  REQUIRE(input);
  uint32_t from, to;
  GRAFT_TRY(program_find_tensor(context->program, output, true, &from));
  GRAFT_TRY(program_find_tensor(context->program, input, false, &to));
  const graft_desc *source = program_port(context->program, from), *target = program_port(context->program, to);
  if (source->dtype != target->dtype)
    return FAIL(GRAFT_INVALID_TYPE, "output %s is %s, and cannot become input %s, which is %s", output,
                graft_dtype_name(source->dtype), input, graft_dtype_name(target->dtype));
  if (port_has(context->program, from, PORT_IS_OPTIONAL))
    return FAIL(GRAFT_INVALID_TYPE, "output %s is an optional, and cannot be carried", output);
  if (target->property != GRAFT_VARIABLE)
    return FAIL(GRAFT_INVALID_ARGUMENT, "input %s is a constant or a host scalar, and cannot take an output", input);
  context->ports[to].carried.output = from;
  return GRAFT_OK;
}

graft_status graft_context_reset(graft_context *context) {
  REQUIRE_HANDLE(context, TAG_CONTEXT);
  for (uint32_t i = 0; i < context->input_count; i++)
    carry_drop(&context->ports[i].carried);
  return GRAFT_OK;
}

/* All or none: the new values take their places only once each has been made. */
static graft_status replace_values(graft_context *context, binding **values, graft_status status) {
  for (uint32_t i = 0; values && i < context->input_count; i++) {
    binding **place = &context->ports[i].carried.value, *old = *place;
    if (values[i] && status == GRAFT_OK)
      *place = values[i];
    binding_release(values[i] && status == GRAFT_OK ? old : values[i]);
  }
  free(values);
  return status;
}

static graft_status shorten(const graft_context *context, uint32_t input, int64_t length, binding **out_value) {
  const carry *self = &context->ports[input].carried;
  if (!self->value || self->grown_axis < 0)
    return GRAFT_OK;
  graft_desc desc = self->value->desc;
  if (length < 0 || length > desc.dims[self->grown_axis])
    return FAIL(GRAFT_INVALID_ARGUMENT, "input %s has the length %" PRId64 ", and cannot be cut to %" PRId64,
                context->program->names[input], desc.dims[self->grown_axis], length);
  desc.dims[self->grown_axis] = length;
  return binding_create(&desc, "", desc, self->value->data, out_value);
}

graft_status graft_context_truncate(graft_context *context, int64_t length) {
  REQUIRE_HANDLE(context, TAG_CONTEXT);
  binding **values = calloc(context->input_count + 1, sizeof(binding *));
  graft_status status = values ? GRAFT_OK : FAIL_MEMORY();
  for (uint32_t i = 0; i < context->input_count && status == GRAFT_OK; i++)
    status = shorten(context, i, length, &values[i]);
  return replace_values(context, values, status);
}

static int grown_axis(const binding *before, const graft_desc *after) {
  for (int i = 0; before && i < after->rank && before->desc.rank == after->rank; i++)
    if (after->dims[i] > before->desc.dims[i])
      return i;
  return -1;
}

static graft_status next_value(graft_context *context, uint32_t input, binding **out_value) {
  port_state *self = &context->ports[input];
  const uint32_t output = self->carried.output;
  const port_state *source = &context->ports[output];
  graft_result *buffer = source->results.latest_buffer;
  if (output_target(context, output))
    return FAIL(GRAFT_INVALID_ARGUMENT, "output %s is carried, and so cannot be bound",
                context->program->names[output]);
  if (!self->is_cache || self->cache_output != output)
    GRAFT_TRY(cache_fetch(buffer));
  self->carried.grown_axis = grown_axis(context->active[input], &source->shown);
  return binding_create(program_port(context->program, input), context->program->names[input], source->shown,
                        buffer->memory, out_value);
}

graft_status carry_outputs(graft_context *context) {
  binding **values = NULL;
  graft_status status = GRAFT_OK;
  for (uint32_t i = 0; i < context->input_count && status == GRAFT_OK; i++) {
    if (!context->ports[i].carried.output || binding_skips(context->active[context->ports[i].carried.output]))
      continue;
    values = values ? values : calloc(context->input_count, sizeof(binding *));
    status = values ? next_value(context, i, &values[i]) : FAIL_MEMORY();
  }
  return replace_values(context, values, status);
}

graft_status carry_fetch(graft_context *context) {
  for (uint32_t i = 0; i < context->input_count && context->program->engine->devices; i++) {
    const carry *self = &context->ports[i].carried;
    for (uint32_t port = context->input_count; self->value && port < context->port_count; port++)
      for (graft_result *buffer = context->ports[port].results.buffers; buffer; buffer = buffer->next)
        if (buffer->memory == self->value->data)
          GRAFT_TRY(cache_fetch(buffer));
  }
  return GRAFT_OK;
}
