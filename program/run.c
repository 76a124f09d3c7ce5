/* A context's run: finds a tensor for each of the plan's ports, and brings the results to where the caller gets them.
 */
#include "core/plan/run.h"
#include "base/array.h"
#include "program/context.h"

static graft_status check_data(const graft_context *context, uint32_t port) {
  const binding *bound = output_target(context, port);
  if (bound && !bound->data && bound->bytes)
    return FAIL(GRAFT_INVALID_ARGUMENT, "tensor %s is bound to NULL", context->program->names[port]);
  return GRAFT_OK;
}

static graft_status prepare_caches(graft_context *context) {
  const source_range *range = context->current->range;
  for (uint32_t i = 0; range && i < range->cache_count; i++) {
    const source_cache *cache = &range->caches[i];
    const cache_job job = {context->current, i, &context->ports[cache->output].results, context_inputs(context),
                           context->stream};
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
  return !output_target(context, port);
}

static bool is_updated_in_place(const variant *current, uint32_t input, uint32_t output) {
  for (uint32_t i = 0; current->range && i < current->range->cache_count; i++)
    if (current->range->caches[i].input == input && current->range->caches[i].output == output)
      return current->writes_in_place[i] && graft_desc_same_layout(&current->descs[input], &current->descs[output]);
  return false;
}

/* Whether an output was placed where the plan reads an input. */
static bool would_overwrite(const graft_context *context, uint32_t port) {
  const variant *current = context->current;
  const binding *placed = context->ports[port].placed;
  for (uint32_t i = 0; placed && i < context->input_count; i++)
    if (context->active[i] && context->active[i]->data == placed->data && !port_is_padded(current, i) &&
        id_map_get(&current->whole->graph->tensor_ids, program_port(context->program, i)->id) >= 0 &&
        !is_updated_in_place(current, i, port))
      return true;
  return false;
}

static bool is_copied(const graft_context *context, uint32_t port) {
  if (!port_is_padded(context->current, port))
    return would_overwrite(context, port);
  return port < context->input_count || !is_written_directly(context, port);
}

/* Where the plan reads or writes a port that is no cache. */
static graft_status find_place(graft_context *context, uint32_t port, binding **out_place) {
  port_state *state = &context->ports[port];
  graft_engine *engine = context->program->engine;
  const graft_desc *compiled = &context->current->descs[port];
  const binding *bound = *out_place = output_target(context, port);
  GRAFT_TRY(check_data(context, port));
  state->is_copied = is_copied(context, port);
  if (!bound) {
    GRAFT_TRY(
        results_prepare(&state->results, engine, state->is_copied ? &state->shown : compiled, context_inputs(context)));
    *out_place = state->results.latest;
  }
  if (!state->is_copied)
    return GRAFT_OK;
  GRAFT_TRY(results_prepare(&state->padded, engine, compiled, (input_list){0}));
  GRAFT_TRY(binding_fetch(bound));
  *out_place = state->padded.latest;
  if (bound && port < context->input_count)
    copy_elements(context->stream, &bound->desc, bound->data, bound->desc.strides, (*out_place)->data,
                  compiled->strides);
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
  const plan_place needed = current->whole->tensors[graph->ports[number]].place;
  graft_engine *engine = context->program->engine;
  binding *place = current->constants[number];
  *out_tensor = NULL;
  if (needed == PLACE_NOWHERE)
    return GRAFT_OK;
  if (port < context->port_count && context->ports[port].is_cache) {
    *out_tensor = (is_input ? context->ports[port].cache : context->ports[port].results.latest_buffer)->cache;
    return GRAFT_OK;
  }
  if (!place)
    GRAFT_TRY(port < context->port_count ? find_place(context, port, &place)
                                         : find_scalar(context, &graph->tensors[graph->ports[number]], &place));
  return binding_tensor(place, needed == PLACE_ON_HOST ? engine->host : engine, is_input, out_tensor);
}

static graft_status deliver_cache(graft_context *context, uint32_t port) {
  const port_state *state = &context->ports[port];
  GRAFT_TRY(check_data(context, port));
  GRAFT_TRY(cache_fetch(state->results.latest_buffer));
  copy_elements(context->stream, &state->shown, state->results.latest_buffer->memory, state->shown.strides,
                state->placed->data, state->placed->desc.strides);
  return GRAFT_OK;
}

static graft_status deliver(graft_context *context, uint32_t port, const graft_tensor *written) {
  const port_state *state = port < context->port_count ? &context->ports[port] : NULL;
  if (!state)
    return graft_tensor_read(written, &context->first_row, sizeof context->first_row);
  if (state->is_cache)
    return GRAFT_OK;
  const binding *target = output_target(context, port) ? output_target(context, port) : state->results.latest;
  const binding *place = state->is_copied ? state->padded.latest : target;
  if (context->program->engine->devices && !place->is_resident)
    GRAFT_TRY(graft_tensor_read(written, place->data, place->bytes));
  if (place == target)
    return GRAFT_OK;
  copy_elements(context->stream, &state->shown, place->data, place->desc.strides, target->data, state->shown.strides);
  return binding_send(target);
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
    if (context->tensors[i])
      GRAFT_TRY(deliver(context, context->current->ports[i], context->tensors[i]));
  return GRAFT_OK;
}

static graft_status run_current(graft_context *context) {
  graft_status status = submit(context);
  finish_caches(context, status == GRAFT_OK);
  for (uint32_t port = context->input_count; port < context->port_count && status == GRAFT_OK; port++)
    if (context->ports[port].is_cache && context->ports[port].placed)
      status = deliver_cache(context, port);
  context->has_run = status == GRAFT_OK;
  context->repeats++;
  return status;
}

/* A padded run reports a bad index by its capacities, so the exact shapes get to word that. */
static graft_status run_whole(graft_context *context) {
  GRAFT_TRY(graft_context_prepare(context));
  for (uint32_t port = context->input_count; port < context->port_count; port++)
    GRAFT_TRY(output_place(context, port));
  const graft_status status = run_current(context);
  if (status != GRAFT_INVALID_ARGUMENT || !variant_has_padding(context->current))
    return status;
  GRAFT_TRY(context_choose(context, true));
  return run_current(context);
}

graft_status graft_context_run_with(graft_context *context, const graft_run_options *options) {
  REQUIRE_HANDLE(context, TAG_CONTEXT);
  graft_run_options taken = {0};
  if (options)
    GRAFT_TRY(sized_take(&taken, sizeof taken, options, "the run's options"));
  if (!(taken.timeout_seconds >= 0))
    return FAIL(GRAFT_INVALID_ARGUMENT, "the timeout is %g s, and must not be negative", taken.timeout_seconds);
  if (!context->is_part)
    watch_start(&context->stream->watch, &taken);
  context->options = &taken;
  const graft_status status = context->parts ? parts_run(context) : run_whole(context);
  context->options = NULL;
  return status == GRAFT_OK ? carry_outputs(context) : status;
}

graft_status graft_context_run(graft_context *context) {
  return graft_context_run_with(context, NULL);
}

graft_status graft_context_cancel(graft_context *context) {
  REQUIRE_HANDLE(context, TAG_CONTEXT);
  context->stream->watch.is_cancelled = true;
  return GRAFT_OK;
}
