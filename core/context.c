/* One thread's runs of a program. */
#include "core/arena.h"
#include "core/array.h"
#include "core/host_memory.h"
#include "core/program.h"

/* Each array has the inputs, then the outputs. */
struct graft_context {
  object base;
  graft_program *program;
  graft_stream *stream;
  plan *current;
  uint32_t input_count, port_count;
  binding **own;     /* what was bound to this context */
  binding **active;  /* what the current plan was chosen for: the context's, or else the program's */
  binding **results; /* for outputs that are not bound; the context owns their memory */
  graft_tensor **tensors;
};

static void drop_result(graft_context *context, uint32_t port) {
  if (!context->results[port])
    return;
  void *data = context->results[port]->data;
  binding_release(context->results[port]);
  host_allocator.deallocate(NULL, data);
  context->results[port] = NULL;
}

void graft_context_destroy(graft_context *context) {
  if (!object_release(context, TAG_CONTEXT))
    return;
  graft_stream_destroy(context->stream);
  for (uint32_t i = 0; context->own && i < context->port_count; i++) {
    binding_release(context->own[i]);
    binding_release(context->active[i]);
    drop_result(context, i);
  }
  plan_release(context->current);
  graft_program_destroy(context->program);
  free(context->own);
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
  context->input_count = program->graph->view.input_count;
  context->port_count = context->input_count + program->graph->view.output_count;
  context->tensors = array_create(context->port_count, sizeof(graft_tensor *));
  context->own = array_create(context->port_count, 3 * sizeof(binding *));
  if (context->own) {
    context->active = context->own + context->port_count;
    context->results = context->active + context->port_count;
  }
  graft_status status =
      context->own && context->tensors ? graft_stream_create(program->engine, &context->stream) : FAIL_MEMORY();
  if (status == GRAFT_OK)
    *out_context = context;
  else
    graft_context_destroy(context);
  return status;
}

static graft_status bind(graft_context *context, const char *name, bool is_output, graft_desc desc, const void *data) {
  const graft_graph *graph = context->program->graph;
  uint32_t port;
  binding *fresh;
  GRAFT_TRY(program_find_port(context->program, name, is_output, &port));
  GRAFT_TRY(binding_create(&graph->tensors[graph->ports[port]], name, desc, data, &fresh));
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

/* Whether any binding is new. */
static bool refresh_bindings(graft_context *context) {
  bool has_changed = false;
  pthread_mutex_lock(&context->program->lock);
  for (uint32_t i = 0; i < context->port_count; i++) {
    binding *latest = context->own[i] || i >= context->input_count ? context->own[i] : context->program->bindings[i];
    if (latest == context->active[i])
      continue;
    binding_release(context->active[i]);
    context->active[i] = latest ? object_retain(latest) : NULL;
    has_changed = true;
  }
  pthread_mutex_unlock(&context->program->lock);
  return has_changed;
}

static graft_status check_fit(const plan *candidate) {
  const graft_graph *graph = candidate->graph;
  size_t total = bytes_add(candidate->scratch_bytes, candidate->constant_bytes), bytes;
  for (uint32_t i = 0; i < graph->view.input_count + graph->view.output_count; i++) {
    GRAFT_TRY(desc_strided_bytes(&graph->tensors[graph->ports[i]], &bytes));
    total = bytes_add(total, bytes);
  }
  return engine_check_fit(candidate->engine, total, "the graph");
}

graft_status graft_context_prepare(graft_context *context) {
  REQUIRE_HANDLE(context, TAG_CONTEXT);
  bool has_changed = refresh_bindings(context);
  for (uint32_t i = 0; i < context->input_count; i++)
    if (!context->active[i])
      return FAIL(GRAFT_INVALID_ARGUMENT, "input %s is not bound", context->program->names[i]);
  if (context->current && (!has_changed || program_plan_suits(context->current, context->active)))
    return GRAFT_OK;
  plan *chosen;
  plan_release(context->current);
  context->current = NULL;
  GRAFT_TRY(program_plan(context->program, context->active, &chosen));
  graft_status status = check_fit(chosen);
  if (status == GRAFT_OK)
    context->current = chosen;
  else
    plan_release(chosen);
  return status;
}

static const graft_desc *compiled_port(const graft_context *context, uint32_t port) {
  return &context->current->graph->tensors[context->current->graph->ports[port]];
}

static bool has_result(const graft_context *context, uint32_t port) {
  return context->results[port] && graft_desc_same_layout(&context->results[port]->desc, compiled_port(context, port));
}

static graft_status make_result(graft_context *context, uint32_t port) {
  const graft_desc *desc = compiled_port(context, port);
  if (has_result(context, port))
    return GRAFT_OK;
  drop_result(context, port);
  GRAFT_TRY(binding_create(desc, context->program->names[port], *desc, NULL, &context->results[port]));
  binding *result = context->results[port];
  graft_status status = host_allocator.allocate(NULL, result->bytes + 1, GRAFT_MEMORY_PERSISTENT, &result->data);
  if (status != GRAFT_OK)
    drop_result(context, port);
  return status;
}

static binding *binding_at(const graft_context *context, uint32_t port) {
  return context->active[port] ? context->active[port] : context->results[port];
}

graft_status graft_context_run(graft_context *context) {
  GRAFT_TRY(graft_context_prepare(context));
  graft_engine *engine = context->program->engine;
  for (uint32_t i = 0; i < context->port_count; i++) {
    if (!context->active[i])
      GRAFT_TRY(make_result(context, i));
    binding *bound = binding_at(context, i);
    if (!bound->data && bound->bytes)
      return FAIL(GRAFT_INVALID_ARGUMENT, "tensor %s is bound to NULL", context->program->names[i]);
    GRAFT_TRY(binding_tensor(bound, engine, i < context->input_count, &context->tensors[i]));
  }
  submission work = {.inputs = context->tensors, .outputs = context->tensors + context->input_count};
  GRAFT_TRY(plan_run(context->current, context->stream, &work));
  GRAFT_TRY(graft_stream_wait(context->stream));
  for (uint32_t i = context->input_count; engine->devices && i < context->port_count; i++)
    GRAFT_TRY(graft_tensor_read(context->tensors[i], binding_at(context, i)->data, binding_at(context, i)->bytes));
  return GRAFT_OK;
}

graft_status graft_context_output(const graft_context *context, const char *name, graft_desc *out_desc,
                                  const void **out_data) {
  REQUIRE_HANDLE(context, TAG_CONTEXT);
  REQUIRE(name);
  uint32_t port;
  GRAFT_TRY(program_find_port(context->program, name, true, &port));
  if (!context->current || (out_data && !context->active[port] && !has_result(context, port)))
    return FAIL(GRAFT_INVALID_ARGUMENT, "output %s has no value: the context has not run", name);
  if (out_desc)
    *out_desc = *compiled_port(context, port);
  if (out_data)
    *out_data = binding_at(context, port)->data;
  return GRAFT_OK;
}

graft_status graft_context_observe(graft_context *context, graft_timing_fn *callback, void *user) {
  REQUIRE_HANDLE(context, TAG_CONTEXT);
  return graft_stream_observe(context->stream, callback, user);
}
