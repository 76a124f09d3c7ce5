/* A context's run: finds a tensor for each of the plan's ports, and brings the results to where the caller gets them.
 */
#include "core/plan/run.h"
#include "base/array.h"
#include "program/context.h"

static graft_status check_data(const graft_context *context, uint32_t port) {
  const binding *bound = context->active[port];
  if (bound && !bound->data && bound->bytes)
    return FAIL(GRAFT_INVALID_ARGUMENT, "tensor %s is bound to NULL", context->program->names[port]);
  return GRAFT_OK;
}

static graft_status prepare_caches(graft_context *context) {
  const source_range *range = context->current->range;
  for (uint32_t i = 0; range && i < range->cache_count; i++) {
    const source_cache *cache = &range->caches[i];
    const cache_job job = {context->current, i, &context->ports[cache->output].results, context_inputs(context)};
    if (!context->ports[cache->input].is_cache)
      continue;
    GRAFT_TRY(check_data(context, cache->input));
    GRAFT_TRY(cache_prepare(&job, &context->ports[cache->input].cache));
  }
  return GRAFT_OK;
}

static void finish_caches(graft_context *context, bool has_run) {
  const source_range *range = context->current->range;
  for (uint32_t i = 0; range && i < range->cache_count; i++) {
    const source_cache *cache = &range->caches[i];
    port_state *input = &context->ports[cache->input], *output = &context->ports[cache->output];
    int64_t first_row = context->active[cache->input]->desc.dims[cache->axis];
    if (range->first_row_id && context->first_row < (float)first_row)
      first_row = (int64_t)context->first_row;
    if (has_run && input->is_cache)
      cache_finish(output->results.latest_buffer, first_row, output->shown.dims[cache->axis]);
    graft_result_destroy(input->cache);
    input->cache = NULL;
  }
}

/* Whether an output can be written at its capacity where the caller gets it: the part in use is its dense front. */
static bool is_written_directly(const graft_context *context, uint32_t port) {
  const graft_desc *shown = &context->ports[port].shown, *compiled = &context->current->descs[port];
  for (int i = 0; i < shown->rank; i++)
    if (shown->dims[i] > 1 && shown->strides[i] != compiled->strides[i])
      return false;
  return !context->active[port];
}

static bool is_copied(const graft_context *context, uint32_t port) {
  return port_is_padded(context->current, port) && (port < context->input_count || !is_written_directly(context, port));
}

/* Where the plan reads or writes a port that is no cache. */
static graft_status find_place(graft_context *context, uint32_t port, binding **out_place) {
  port_state *state = &context->ports[port];
  graft_engine *engine = context->program->engine;
  const graft_desc *compiled = &context->current->descs[port];
  const binding *bound = *out_place = context->active[port];
  GRAFT_TRY(check_data(context, port));
  if (!bound) {
    GRAFT_TRY(results_prepare(&state->results, engine, is_copied(context, port) ? &state->shown : compiled,
                              context_inputs(context)));
    *out_place = state->results.latest;
  }
  if (!is_copied(context, port))
    return GRAFT_OK;
  GRAFT_TRY(results_prepare(&state->padded, engine, compiled, (input_list){0}));
  *out_place = state->padded.latest;
  if (bound && port < context->input_count)
    copy_elements(&bound->desc, bound->data, bound->desc.strides, (*out_place)->data, compiled->strides);
  return GRAFT_OK;
}

/* A scalar of the range, or the first row that the caches change. */
static graft_status find_scalar(graft_context *context, const graft_desc *desc, binding **out_place) {
  const source_range *range = context->current->range;
  uint32_t number = 0;
  while (number < range->size_count && range->scalar_ids[number] != desc->id)
    number++;
  const bool is_size = number < range->size_count;
  binding **place = is_size ? &context->scalar_bindings[number] : &context->first_row_binding;
  if (is_size)
    context->scalars[number] = (int32_t)context->sizes[number];
  if (!*place)
    GRAFT_TRY(
        binding_create(desc, "", *desc, is_size ? (void *)&context->scalars[number] : &context->first_row, place));
  *out_place = *place;
  return GRAFT_OK;
}

static graft_status find_tensor(graft_context *context, uint32_t number, graft_tensor **out_tensor) {
  const variant *current = context->current;
  const graft_graph *graph = current->whole->graph;
  const uint32_t port = current->ports[number];
  const bool is_input = number < graph->view.input_count;
  binding *place = current->constants[number];
  if (port < context->port_count && context->ports[port].is_cache) {
    *out_tensor = (is_input ? context->ports[port].cache : context->ports[port].results.latest_buffer)->cache;
    return GRAFT_OK;
  }
  if (!place)
    GRAFT_TRY(port < context->port_count ? find_place(context, port, &place)
                                         : find_scalar(context, &graph->tensors[graph->ports[number]], &place));
  return binding_tensor(place, context->program->engine, is_input, out_tensor);
}

static graft_status deliver(graft_context *context, uint32_t port, const graft_tensor *written) {
  const port_state *state = port < context->port_count ? &context->ports[port] : NULL;
  if (!state)
    return graft_tensor_read(written, &context->first_row, sizeof context->first_row);
  if (state->is_cache)
    return GRAFT_OK;
  const binding *target = context->active[port] ? context->active[port] : state->results.latest;
  const binding *place = is_copied(context, port) ? state->padded.latest : target;
  if (context->program->engine->devices)
    GRAFT_TRY(graft_tensor_read(written, place->data, place->bytes));
  if (place != target)
    copy_elements(&state->shown, place->data, place->desc.strides, target->data, state->shown.strides);
  return GRAFT_OK;
}

static graft_status submit(graft_context *context) {
  const plan *whole = context->current->whole;
  const graft_view *view = &whole->graph->view;
  const uint32_t count = view->input_count + view->output_count;
  if (!array_reserve(&context->tensors, &context->tensor_capacity, count + 1, sizeof(graft_tensor *)))
    return FAIL_MEMORY();
  GRAFT_TRY(engine_check_process(whole->engine));
  GRAFT_TRY(prepare_caches(context));
  for (uint32_t i = 0; i < count; i++)
    GRAFT_TRY(find_tensor(context, i, &context->tensors[i]));
  submission work = {
      .inputs = context->tensors, .outputs = context->tensors + view->input_count, .extents = context->sizes};
  GRAFT_TRY(plan_submit(whole, context->stream, &work));
  GRAFT_TRY(graft_stream_wait(context->stream));
  for (uint32_t i = view->input_count; i < count; i++)
    GRAFT_TRY(deliver(context, context->current->ports[i], context->tensors[i]));
  return GRAFT_OK;
}

static graft_status run_current(graft_context *context) {
  graft_status status = submit(context);
  finish_caches(context, status == GRAFT_OK);
  context->has_run = status == GRAFT_OK;
  context->repeats++;
  return status;
}

/* A padded run reports a bad index by its capacities, so the exact shapes get to word that. */
graft_status graft_context_run(graft_context *context) {
  REQUIRE_HANDLE(context, TAG_CONTEXT);
  if (context->parts) {
    GRAFT_TRY(parts_run(context));
    return carry_outputs(context);
  }
  GRAFT_TRY(graft_context_prepare(context));
  graft_status status = run_current(context);
  if (status == GRAFT_INVALID_ARGUMENT && variant_has_padding(context->current)) {
    GRAFT_TRY(context_choose(context, true));
    status = run_current(context);
  }
  return status == GRAFT_OK ? carry_outputs(context) : status;
}
