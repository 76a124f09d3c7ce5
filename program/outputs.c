/* Which outputs a context computes, where they go, and how the caller gets them. */
#include "base/array.h"
#include "program/context.h"

graft_status output_set_skipped(graft_context *context, uint32_t port, bool is_skipped) {
  if (binding_skips(context->own[port]) == is_skipped)
    return GRAFT_OK;
  context_unbind_port(context, port);
  return is_skipped ? binding_create_skip(&context->own[port]) : GRAFT_OK;
}

graft_status graft_context_select_outputs(graft_context *context, const char *const *names, size_t count) {
  REQUIRE_HANDLE(context, TAG_CONTEXT);
  bool *is_named = array_create(context->port_count, sizeof *is_named);
  graft_status status = is_named ? GRAFT_OK : FAIL_MEMORY();
  for (uint32_t i = 0, port; i < count && status == GRAFT_OK; i++) {
    status = names && names[i] ? program_find_port(context->program, names[i], true, &port)
                               : FAIL(GRAFT_INVALID_ARGUMENT, "%s: a name is NULL", __func__);
    if (status == GRAFT_OK)
      is_named[port] = true;
  }
  for (uint32_t port = context->input_count; port < context->port_count && status == GRAFT_OK; port++)
    status = output_set_skipped(context, port, count && !is_named[port] && context->program->source);
  free(is_named);
  return status;
}

graft_status output_place(graft_context *context, uint32_t port) {
  const graft_run_options *options = context->options;
  port_state *state = &context->ports[port];
  binding_release(state->placed);
  state->placed = NULL;
  if (!options || !options->place_output || context->active[port])
    return GRAFT_OK;
  graft_desc dense = state->shown;
  void *data = NULL;
  desc_make_dense(&dense);
  GRAFT_TRY(options->place_output(options->user, port - context->input_count, &dense, &data));
  return binding_create(&dense, context->program->names[port], dense, data, &state->placed);
}

static graft_status show_output(const graft_context *context, uint32_t port, graft_desc *out_desc,
                                const void **out_data) {
  const binding *bound = output_target(context, port);
  graft_result *buffer = context->ports[port].results.latest_buffer;
  const char *name = context->program->names[port];
  if (binding_skips(bound))
    return FAIL(GRAFT_NOT_FOUND, "output %s is not selected", name);
  if (port_has(context->program, port, PORT_IS_SEQUENCE))
    return FAIL(GRAFT_INVALID_TYPE, "output %s is a sequence, and no tensor", name);
  if (context->has_run && context->ports[port].is_absent)
    return FAIL(GRAFT_NOT_FOUND, "output %s is an optional without a value", name);
  if (!(context->current || context->has_run) || (out_data && !bound && (!context->has_run || !buffer)))
    return FAIL(GRAFT_INVALID_ARGUMENT, "output %s has no value: the context has not run", name);
  if (out_desc)
    *out_desc = context->ports[port].placed && bound ? bound->desc : context->ports[port].shown;
  if (out_data)
    *out_data = bound ? bound->data : buffer->memory;
  return !out_data ? GRAFT_OK : bound ? binding_fetch(bound) : cache_fetch(buffer);
}

graft_status graft_context_output(const graft_context *context, const char *name, graft_desc *out_desc,
                                  const void **out_data) {
  REQUIRE_HANDLE(context, TAG_CONTEXT);
  REQUIRE(name);
  uint32_t port;
  GRAFT_TRY(program_find_port(context->program, name, true, &port));
  return show_output(context, port, out_desc, out_data);
}

graft_status graft_context_outputs(const graft_context *context, graft_desc *out_descs, const void **out_data) {
  REQUIRE_HANDLE(context, TAG_CONTEXT);
  for (uint32_t i = 0, port = context->input_count; port < context->port_count; i++, port++) {
    if (out_descs)
      out_descs[i] = (graft_desc){0};
    if (out_data)
      out_data[i] = NULL;
    if (!binding_skips(context->active[port]))
      GRAFT_TRY(show_output(context, port, out_descs ? &out_descs[i] : NULL, out_data ? &out_data[i] : NULL));
  }
  return GRAFT_OK;
}

graft_status graft_context_keep_output(graft_context *context, const char *name, graft_result **out_result) {
  REQUIRE(out_result);
  const void *data;
  uint32_t port;
  GRAFT_TRY(graft_context_output(context, name, NULL, &data));
  GRAFT_TRY(program_find_port(context->program, name, true, &port));
  if (output_target(context, port))
    return FAIL(GRAFT_INVALID_ARGUMENT, "output %s is bound to the caller's own memory", name);
  *out_result = object_retain(context->ports[port].results.latest_buffer);
  return GRAFT_OK;
}
