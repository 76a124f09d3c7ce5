/* One thread's runs of a program. */
#include "base/array.h"
#include "core/plan/run.h"
#include "program/program.h"
#include "program/results.h"

struct graft_context {
  object base;
  graft_program *program;
  graft_stream *stream;
  variant *current;
  bool has_run; /* with the current variant */
  uint32_t input_count, port_count;
  /* These three have the program's inputs, then its outputs. */
  binding **own;    /* what was bound to this context */
  binding **active; /* what the current variant was chosen for: the context's, or else the program's */
  results *results; /* for outputs that are not bound */
  uint64_t *output_ids;
  graft_tensor **tensors; /* for the plan's ports */
  size_t tensor_capacity;
};

void graft_context_destroy(graft_context *context) {
  if (!object_release(context, TAG_CONTEXT))
    return;
  graft_stream_destroy(context->stream);
  for (uint32_t i = 0; context->own && i < 2 * context->port_count; i++)
    binding_release(context->own[i]);
  for (uint32_t i = 0; context->results && i < context->port_count; i++)
    results_free(&context->results[i]);
  variant_release(context->current);
  graft_program_destroy(context->program);
  free(context->own);
  free(context->results);
  free(context->output_ids);
  free(context->tensors);
  free(context);
}

graft_status graft_context_create(graft_program *program, graft_context **out_context) {
  REQUIRE_HANDLE(program, TAG_PROGRAM);
  REQUIRE(out_context);
  graft_context *context = object_create(sizeof *context, TAG_CONTEXT);
  if (!context)
    return FAIL_MEMORY();
  context->program = object_retain(program);
  context->input_count = program->input_count;
  context->port_count = program_port_count(program);
  context->own = array_create(context->port_count, 2 * sizeof(binding *));
  context->results = array_create(context->port_count, sizeof *context->results);
  context->output_ids = array_create(program->view.output_count, sizeof *context->output_ids);
  context->active = context->own ? context->own + context->port_count : NULL;
  for (uint32_t i = 0; context->output_ids && i < program->view.output_count; i++)
    context->output_ids[i] = program_port(program, context->input_count + i)->id;
  graft_status status = context->own && context->results && context->output_ids
                            ? graft_stream_create(program->engine, &context->stream)
                            : FAIL_MEMORY();
  if (status == GRAFT_OK)
    *out_context = context;
  else
    graft_context_destroy(context);
  return status;
}

static graft_status bind(graft_context *context, const char *name, bool is_output, graft_desc desc, const void *data) {
  uint32_t port;
  binding *fresh;
  GRAFT_TRY(program_find_port(context->program, name, is_output, &port));
  GRAFT_TRY(binding_create(program_port(context->program, port), name, desc, data, &fresh));
  if (is_output)
    fresh->desc.property = GRAFT_VARIABLE;
  binding_release(context->own[port]);
  context->own[port] = fresh;
  return GRAFT_OK;
}

graft_status graft_context_bind(graft_context *context, const char *name, graft_desc desc, const void *data) {
  REQUIRE_HANDLE(context, TAG_CONTEXT);
  REQUIRE(name);
  return bind(context, name, false, desc, data);
}

graft_status graft_context_bind_output(graft_context *context, const char *name, graft_desc desc, void *data) {
  REQUIRE_HANDLE(context, TAG_CONTEXT);
  REQUIRE(name);
  return bind(context, name, true, desc, data);
}

graft_status graft_context_unbind(graft_context *context, const char *name) {
  REQUIRE_HANDLE(context, TAG_CONTEXT);
  REQUIRE(name);
  uint32_t port;
  GRAFT_TRY(program_find_port(context->program, name, false, &port));
  binding_release(context->own[port]);
  context->own[port] = NULL;
  return GRAFT_OK;
}

/* Whether any binding is new. */
static bool refresh_bindings(graft_context *context) {
  bool has_changed = false;
  mutex_lock(&context->program->lock);
  for (uint32_t i = 0; i < context->port_count; i++) {
    binding *latest = context->own[i] || i >= context->input_count ? context->own[i] : context->program->bindings[i];
    if (latest == context->active[i])
      continue;
    binding_release(context->active[i]);
    context->active[i] = latest ? object_retain(latest) : NULL;
    has_changed = true;
  }
  mutex_unlock(&context->program->lock);
  return has_changed;
}

graft_status graft_context_prepare(graft_context *context) {
  REQUIRE_HANDLE(context, TAG_CONTEXT);
  bool has_changed = refresh_bindings(context), is_bound = true;
  for (uint32_t i = 0; i < context->program->view.input_count && is_bound; i++)
    if (!context->active[i]) {
      graft_fail(GRAFT_INVALID_ARGUMENT, "input %s is not bound", context->program->names[i]);
      is_bound = false;
    }
  if (is_bound && context->current && variant_suits(context->current, context->active, has_changed))
    return GRAFT_OK;
  variant_release(context->current);
  context->current = NULL;
  context->has_run = false;
  return is_bound ? variant_get(context->program, context->active, &context->current) : GRAFT_INVALID_ARGUMENT;
}

static binding *binding_at(const graft_context *context, uint32_t port) {
  return context->active[port] ? context->active[port] : context->results[port].latest;
}

static graft_status gather_tensors(graft_context *context) {
  const variant *current = context->current;
  const graft_view *view = &current->whole->graph->view;
  graft_engine *engine = context->program->engine;
  if (!array_reserve(&context->tensors, &context->tensor_capacity, view->input_count + view->output_count + 1,
                     sizeof(graft_tensor *)))
    return FAIL_MEMORY();
  for (uint32_t i = 0; i < view->input_count + view->output_count; i++) {
    uint32_t port = current->ports[i];
    if (!current->constants[i] && !context->active[port])
      GRAFT_TRY(results_prepare(&context->results[port], engine, &current->descs[port], context->active,
                                context->input_count));
    binding *bound = current->constants[i] ? current->constants[i] : binding_at(context, port);
    if (!bound->data && bound->bytes)
      return FAIL(GRAFT_INVALID_ARGUMENT, "tensor %s is bound to NULL", context->program->names[port]);
    GRAFT_TRY(binding_tensor(bound, engine, i < view->input_count, &context->tensors[i]));
  }
  return GRAFT_OK;
}

graft_status graft_context_run(graft_context *context) {
  GRAFT_TRY(graft_context_prepare(context));
  context->has_run = false;
  GRAFT_TRY(gather_tensors(context));
  const plan *whole = context->current->whole;
  const graft_view *view = &whole->graph->view;
  submission work = {.inputs = context->tensors, .outputs = context->tensors + view->input_count};
  GRAFT_TRY(plan_submit(whole, context->stream, &work));
  GRAFT_TRY(graft_stream_wait(context->stream));
  for (uint32_t i = view->input_count; whole->engine->devices && i < view->input_count + view->output_count; i++) {
    const binding *target = binding_at(context, context->current->ports[i]);
    GRAFT_TRY(graft_tensor_read(context->tensors[i], target->data, target->bytes));
  }
  context->has_run = true;
  return GRAFT_OK;
}

graft_status graft_context_output(const graft_context *context, const char *name, graft_desc *out_desc,
                                  const void **out_data) {
  REQUIRE_HANDLE(context, TAG_CONTEXT);
  REQUIRE(name);
  uint32_t port;
  GRAFT_TRY(program_find_port(context->program, name, true, &port));
  if (!context->current || (out_data && !context->active[port] && (!context->has_run || !binding_at(context, port))))
    return FAIL(GRAFT_INVALID_ARGUMENT, "output %s has no value: the context has not run", name);
  if (out_desc)
    *out_desc = context->current->descs[port];
  if (out_data)
    *out_data = binding_at(context, port)->data;
  return GRAFT_OK;
}

graft_status graft_context_keep_output(graft_context *context, const char *name, graft_result **out_result) {
  REQUIRE(out_result);
  const void *data;
  uint32_t port;
  GRAFT_TRY(graft_context_output(context, name, NULL, &data));
  GRAFT_TRY(program_find_port(context->program, name, true, &port));
  if (context->active[port])
    return FAIL(GRAFT_INVALID_ARGUMENT, "output %s is bound to the caller's own memory", name);
  *out_result = object_retain(context->results[port].latest_buffer);
  return GRAFT_OK;
}

graft_status graft_context_describe(const graft_context *context, graft_context_info *out_info) {
  REQUIRE_HANDLE(context, TAG_CONTEXT);
  const variant *current = context->current;
  if (!current)
    return FAIL(GRAFT_INVALID_ARGUMENT, "%s: the context is not prepared", __func__);
  graft_context_info info = {sizeof info,
                             &current->whole->graph->view,
                             current->partition_count,
                             (const graft_partition *const *)current->partitions,
                             current->whole->scratch_bytes,
                             context->output_ids};
  return sized_export(out_info, &info, __func__);
}

graft_status graft_context_observe(graft_context *context, graft_timing_fn *callback, void *user) {
  REQUIRE_HANDLE(context, TAG_CONTEXT);
  return graft_stream_observe(context->stream, callback, user);
}
