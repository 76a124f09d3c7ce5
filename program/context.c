/* A context's bindings, and its choice of a variant. */
#include "program/context.h"

#include "base/array.h"
#include "core/device/stream.h"

/* Sizes that stay the same for so many runs get a variant without padding. */
enum { SETTLED_RUNS = 8 };

void graft_context_destroy(graft_context *context) {
  if (!object_release(context, TAG_CONTEXT))
    return;
  parts_free(context);
  if (!context->is_part)
    graft_stream_destroy(context->stream);
  for (uint32_t i = 0; context->own && i < 2 * context->port_count; i++)
    binding_release(context->own[i]);
  for (uint32_t i = 0; context->ports && i < context->port_count; i++) {
    results_free(&context->ports[i].results);
    results_free(&context->ports[i].padded);
    carry_drop(&context->ports[i].carried);
    datum_release(context->ports[i].sequence);
    binding_release(context->ports[i].placed);
  }
  for (int i = 0; i < MOST_SIZES; i++)
    binding_release(context->scalar_bindings[i]);
  binding_release(context->first_row_binding);
  variant_release(context->current);
  graft_program_destroy(context->program);
  free(context->own);
  free(context->ports);
  free(context->output_ids);
  free(context->tensors);
  free(context);
}

graft_status context_create(graft_program *program, graft_stream *stream, graft_context **out_context) {
  graft_context *context = object_create(sizeof *context, TAG_CONTEXT);
  if (!context)
    return FAIL_MEMORY();
  context->program = object_retain(program);
  context->input_count = program->input_count;
  context->port_count = program_port_count(program);
  context->own = array_create(context->port_count, 2 * sizeof(binding *));
  context->ports = array_create(context->port_count, sizeof *context->ports);
  context->output_ids = array_create(program->view.output_count, sizeof *context->output_ids);
  context->active = context->own ? context->own + context->port_count : NULL;
  for (uint32_t i = 0; context->output_ids && i < program->view.output_count; i++)
    context->output_ids[i] = program_port(program, context->input_count + i)->id;
  context->stream = stream;
  context->is_part = stream;
  graft_status status = context->own && context->ports && context->output_ids ? GRAFT_OK : FAIL_MEMORY();
  if (status == GRAFT_OK && !stream)
    status = graft_stream_create(program->engine, &context->stream);
  if (status == GRAFT_OK && program->source && program->source->interpret)
    status = parts_start(context);
  if (status == GRAFT_OK)
    *out_context = context;
  else
    graft_context_destroy(context);
  return status;
}

graft_status graft_context_create(graft_program *program, graft_context **out_context) {
  REQUIRE_HANDLE(program, TAG_PROGRAM);
  REQUIRE(out_context);
  return context_create(program, NULL, out_context);
}

void context_unbind_port(graft_context *context, uint32_t port) {
  binding_release(context->own[port]);
  datum_release(context->ports[port].sequence);
  context->own[port] = NULL;
  context->ports[port].sequence = NULL;
  carry_drop(&context->ports[port].carried);
}

static void replace_binding(graft_context *context, uint32_t port, binding *fresh) {
  if (port >= context->input_count)
    fresh->desc.property = GRAFT_VARIABLE;
  context_unbind_port(context, port);
  context->own[port] = fresh;
}

graft_status context_bind_port(graft_context *context, uint32_t port, graft_desc desc, const void *data) {
  binding *fresh;
  GRAFT_TRY(binding_create(program_port(context->program, port), context->program->names[port], desc, data, &fresh));
  replace_binding(context, port, fresh);
  return GRAFT_OK;
}

static graft_status bind(graft_context *context, const char *name, bool is_output, graft_desc desc, const void *data) {
  uint32_t port;
  GRAFT_TRY(program_find_tensor(context->program, name, is_output, &port));
  return context_bind_port(context, port, desc, data);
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

static graft_status bind_tensor(graft_context *context, const char *name, bool is_output, graft_tensor *tensor) {
  REQUIRE_HANDLE(context, TAG_CONTEXT);
  REQUIRE_HANDLE(tensor, TAG_TENSOR);
  REQUIRE(name);
  uint32_t port;
  binding *fresh;
  GRAFT_TRY(program_find_tensor(context->program, name, is_output, &port));
  if (tensor->engine != context->program->engine)
    return FAIL(GRAFT_INVALID_ARGUMENT, "the tensor for %s is of another engine than the program", name);
  GRAFT_TRY(binding_of_tensor(program_port(context->program, port), name, tensor, &fresh));
  replace_binding(context, port, fresh);
  return GRAFT_OK;
}

graft_status graft_context_bind_tensor(graft_context *context, const char *name, graft_tensor *tensor) {
  return bind_tensor(context, name, false, tensor);
}

graft_status graft_context_bind_output_tensor(graft_context *context, const char *name, graft_tensor *tensor) {
  return bind_tensor(context, name, true, tensor);
}

graft_status graft_context_unbind(graft_context *context, const char *name) {
  REQUIRE_HANDLE(context, TAG_CONTEXT);
  REQUIRE(name);
  uint32_t port;
  GRAFT_TRY(program_find_port(context->program, name, false, &port));
  context_unbind_port(context, port);
  return GRAFT_OK;
}

graft_status graft_context_allow_gaps(graft_context *context) {
  REQUIRE_HANDLE(context, TAG_CONTEXT);
  context->allows_gaps = true;
  return GRAFT_OK;
}

/* Whether any binding is new. */
static bool refresh_bindings(graft_context *context) {
  bool has_changed = false;
  mutex_lock(&context->program->lock);
  for (uint32_t i = 0; i < context->port_count; i++) {
    binding *latest = context->own[i] || i >= context->input_count ? context->own[i] : context->program->bindings[i];
    latest = context->ports[i].carried.value ? context->ports[i].carried.value : latest;
    if (latest == context->active[i])
      continue;
    binding_release(context->active[i]);
    context->active[i] = latest ? object_retain(latest) : NULL;
    has_changed = true;
  }
  mutex_unlock(&context->program->lock);
  return has_changed;
}

/* A cache with gaps needs the caller's leave. One that is placed grows here, and is then copied there. */
static bool stays_in_context(const graft_context *context, const source_cache *cache) {
  const graft_desc *descs = context->current->descs;
  const bool may_stay = context->options && context->options->place_output
                            ? cache->grows
                            : context->allows_gaps || context->ports[cache->input].carried.output == cache->output;
  return may_stay && !context->active[cache->output] && !context->active[cache->input]->is_resident &&
         graft_desc_same_layout(&descs[cache->input], &descs[cache->output]);
}

static void describe_outputs(graft_context *context) {
  const source_range *range = context->current->range;
  for (uint32_t i = 0; i < context->port_count; i++)
    context->ports[i].is_cache = false;
  for (uint32_t i = 0; range && i < range->cache_count; i++) {
    const source_cache *cache = &range->caches[i];
    context->ports[cache->input].is_cache = context->ports[cache->output].is_cache = stays_in_context(context, cache);
    context->ports[cache->input].cache_output = cache->output;
  }
  for (uint32_t i = context->input_count; i < context->port_count; i++) {
    graft_desc desc = port_in_use(context->current, i, context->sizes);
    if (port_is_padded(context->current, i) && context->active[i])
      memcpy(desc.strides, context->active[i]->desc.strides, sizeof desc.strides);
    else if (port_is_padded(context->current, i) && !context->ports[i].is_cache)
      desc_make_dense(&desc);
    context->has_run &= memcmp(&desc, &context->ports[i].shown, sizeof desc) == 0;
    context->ports[i].shown = desc;
  }
}

graft_status context_choose(graft_context *context, bool is_exact) {
  variant_release(context->current);
  context->current = NULL;
  context->has_run = false;
  context->repeats = 0;
  GRAFT_TRY(carry_fetch(context));
  for (uint32_t i = 0; i < context->input_count; i++)
    GRAFT_TRY(binding_fetch(context->active[i]));
  GRAFT_TRY(store_get(context->program, context->active, is_exact, &context->current));
  if (variant_has_padding(context->current))
    variant_suits(context->current, context->active, context->sizes);
  describe_outputs(context);
  return GRAFT_OK;
}

static bool keeps_variant(graft_context *context, bool has_new_bindings) {
  const variant *current = context->current;
  int64_t sizes[MOST_SIZES];
  if (!current || !has_new_bindings)
    return current && variant_still_suits(current, context->active, context->sizes);
  if (!variant_suits(current, context->active, sizes))
    return false;
  const size_t bytes = variant_has_padding(current) ? current->range->size_count * sizeof *sizes : 0;
  if (memcmp(sizes, context->sizes, bytes) != 0)
    context->repeats = 0;
  memcpy(context->sizes, sizes, bytes);
  return true;
}

static bool has_settled(const graft_context *context) {
  return context->repeats == SETTLED_RUNS && variant_has_padding(context->current) &&
         !context->current->range->cache_count && store_settles_shapes(context->program);
}

graft_status context_refresh(graft_context *context, bool *out_has_changed) {
  *out_has_changed = refresh_bindings(context);
  for (uint32_t i = 0; i < context->program->view.input_count; i++)
    if (!context->active[i] && !context->ports[i].sequence) {
      variant_release(context->current);
      context->current = NULL;
      return FAIL(GRAFT_INVALID_ARGUMENT, "input %s is not bound", context->program->names[i]);
    }
  return GRAFT_OK;
}

graft_status graft_context_prepare(graft_context *context) {
  REQUIRE_HANDLE(context, TAG_CONTEXT);
  bool has_new_bindings;
  if (context->parts) {
    const uint64_t draws = context->draws;
    watch_start(&context->stream->watch, &(graft_run_options){0});
    const graft_status status = parts_run(context);
    context->draws = draws;
    return status;
  }
  GRAFT_TRY(context_refresh(context, &has_new_bindings));
  for (uint32_t i = 0; context->current && context->program->engine->devices && i < context->input_count; i++)
    if (context->current->values[i])
      GRAFT_TRY(binding_fetch(context->active[i]));
  if (!keeps_variant(context, has_new_bindings))
    return context_choose(context, false);
  if (has_settled(context))
    return context_choose(context, true);
  if (context->current->range)
    describe_outputs(context);
  return GRAFT_OK;
}

graft_status graft_context_describe(const graft_context *context, graft_context_info *out_info) {
  REQUIRE_HANDLE(context, TAG_CONTEXT);
  const variant *current = context->current;
  if (context->parts && context->has_run)
    return parts_describe(context, out_info);
  if (!current)
    return FAIL(GRAFT_INVALID_ARGUMENT, "%s: the context is not prepared", __func__);
  graft_context_info info = {sizeof info,
                             &current->whole->graph->view,
                             current->partition_count,
                             (const graft_partition *const *)current->partitions,
                             current->whole->scratch_bytes,
                             context->output_ids,
                             current->range ? current->range->text : ""};
  return sized_export(out_info, &info, __func__);
}

graft_status graft_context_observe(graft_context *context, graft_timing_fn *callback, void *user) {
  REQUIRE_HANDLE(context, TAG_CONTEXT);
  return graft_stream_observe(context->stream, callback, user);
}
