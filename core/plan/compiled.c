/* A compiled partition: a plan, with its ports in the caller's order. */
#include "base/array.h"
#include "core/plan/run.h"

#include <inttypes.h>

struct graft_compiled {
  object base;
  plan *whole;
  size_t input_count, output_count; /* an input may be given more than once */
  uint32_t *tensors;                /* the plan's tensor for each of the caller's inputs, then outputs */
  uint32_t extent_count;
  int64_t *extent_limits;
  uint32_t *positions; /* as in a submission */
};

void graft_compiled_destroy(graft_compiled *compiled) {
  if (!object_release(compiled, TAG_COMPILED))
    return;
  plan_release(compiled->whole);
  free(compiled->tensors);
  free(compiled->positions);
  free(compiled->extent_limits);
  free(compiled);
}

static graft_status map_ports(graft_compiled *self, const plan_request *request) {
  const graft_graph *graph = self->whole->graph;
  size_t port_count = graph->view.input_count + graph->view.output_count;
  self->input_count = request->input_count;
  self->output_count = request->output_count;
  self->tensors = array_create(self->input_count + self->output_count, sizeof *self->tensors);
  self->positions = array_create(port_count, sizeof *self->positions);
  if (!self->tensors || !self->positions)
    return FAIL_MEMORY();
  memset(self->positions, 0xff, port_count * sizeof *self->positions);
  for (size_t i = 0; i < self->input_count + self->output_count; i++) {
    size_t at = i < self->input_count ? i : i - self->input_count;
    uint64_t id = i < self->input_count ? request->inputs[at].id : request->outputs[at].id;
    self->tensors[i] = (uint32_t)id_map_get(&graph->tensor_ids, id);
    uint32_t *position = &self->positions[self->whole->tensors[self->tensors[i]].port];
    if (*position == UINT32_MAX)
      *position = (uint32_t)at;
    else if (i >= self->input_count)
      return FAIL(GRAFT_INVALID_ARGUMENT, "output %" PRIu64 " is given twice", id);
  }
  for (size_t i = 0; i < port_count; i++)
    if (self->positions[i] == UINT32_MAX)
      return FAIL(GRAFT_INVALID_ARGUMENT, "output %" PRIu64 " is not given", graph->tensors[graph->ports[i]].id);
  return GRAFT_OK;
}

/* A run's extent may be no larger than any axis that has it. */
static graft_status find_extent_limits(graft_compiled *self, const graft_extents *extents) {
  const graft_view *view = &self->whole->graph->view;
  if (!(self->extent_limits = array_create(UINT8_MAX + 1, sizeof *self->extent_limits)))
    return FAIL_MEMORY();
  for (uint32_t t = 0; t < view->tensor_count; t++)
    for (int axis = 0; axis < GRAFT_MAX_RANK; axis++) {
      const uint8_t number = extents[t].of_axis[axis];
      const int64_t size = axis < view->tensors[t].rank ? view->tensors[t].dims[axis] : 0;
      if (number && (!size || (self->extent_limits[number] && self->extent_limits[number] != size)))
        return FAIL(GRAFT_INVALID_SHAPE, "extent %d is given to axis %d of tensor %" PRIu64 ", which %s", number, axis,
                    view->tensors[t].id, size ? "has another size than its others" : "is empty or missing");
      self->extent_limits[number] = size;
      self->extent_count = number > self->extent_count ? number : self->extent_count;
    }
  return GRAFT_OK;
}

static graft_status build(graft_compiled *self, plan_request *request, const graft_compile_options *options) {
  const graft_view *view = &request->graph->view;
  plan_port *ports = options->constants ? array_create(view->input_count + view->output_count, sizeof *ports) : NULL;
  if (options->constants && !ports)
    return FAIL_MEMORY();
  for (size_t i = 0; ports && i < request->input_count; i++) {
    const int32_t port = graph_find_port(request->graph, view->inputs, view->input_count, request->inputs[i].id);
    if (port >= 0)
      ports[port].values = options->constants[i];
  }
  request->ports = ports;
  request->extents = options->extents;
  const graft_status status = plan_create(request, &self->whole);
  free(ports);
  GRAFT_TRY(status);
  if (options->extents)
    GRAFT_TRY(find_extent_limits(self, options->extents));
  return map_ports(self, request);
}

graft_status graft_partition_compile(const graft_partition *partition, graft_engine *engine, const graft_desc *inputs,
                                     size_t input_count, const graft_desc *outputs, size_t output_count,
                                     graft_compiled **out_compiled) {
  return graft_partition_compile_with(partition, engine, inputs, input_count, outputs, output_count, NULL,
                                      out_compiled);
}

graft_status graft_partition_compile_with(const graft_partition *partition, graft_engine *engine,
                                          const graft_desc *inputs, size_t input_count, const graft_desc *outputs,
                                          size_t output_count, const graft_compile_options *options,
                                          graft_compiled **out_compiled) {
  graft_compile_options more = {0};
  if (options)
    GRAFT_TRY(sized_take(&more, sizeof more, options, "the compilation's options"));
  REQUIRE_HANDLE(partition, TAG_PARTITION);
  REQUIRE_HANDLE(engine, TAG_ENGINE);
  REQUIRE(out_compiled);
  if (input_count)
    REQUIRE(inputs);
  if (output_count)
    REQUIRE(outputs);
  graft_partition *list[] = {(graft_partition *)partition};
  GRAFT_TRY(partition_require_support(list, 1));
  if (!engine_admits(engine, partition->owner) && !(engine->owner && partition->owner->offers.devices.size))
    return FAIL(GRAFT_INVALID_ARGUMENT, "the partition belongs to backend %s, which does not serve this engine",
                partition->owner->name);
  graft_compiled *self = object_create(sizeof *self, TAG_COMPILED);
  plan_request request = {partition->graph, engine, list,        inputs,
                          outputs,          1,      input_count, .output_count = output_count};
  const graft_status status = self ? build(self, &request, &more) : FAIL_MEMORY();
  if (status == GRAFT_OK)
    *out_compiled = self;
  else
    graft_compiled_destroy(self);
  return status;
}

graft_status graft_compiled_query(const graft_compiled *compiled, uint64_t tensor_id, graft_desc *out_desc) {
  REQUIRE_HANDLE(compiled, TAG_COMPILED);
  REQUIRE(out_desc);
  int32_t index = id_map_get(&compiled->whole->graph->tensor_ids, tensor_id);
  if (index < 0 || compiled->whole->tensors[index].port < 0)
    return FAIL(GRAFT_NOT_FOUND, "tensor %" PRIu64 " is no port of the compiled partition", tensor_id);
  *out_desc = compiled->whole->graph->tensors[index];
  return GRAFT_OK;
}

graft_status graft_compiled_describe(const graft_compiled *compiled, graft_compiled_info *out_info) {
  REQUIRE_HANDLE(compiled, TAG_COMPILED);
  const plan *whole = compiled->whole;
  graft_compiled_info info = {sizeof info, whole->scratch_bytes, whole->constant_bytes, 0, NULL};
  if (whole->stage_count == 1) { /* with more, a later stage might still read the input */
    info.inplace_count = whole->stages[0].executable.inplace_count;
    info.inplace = whole->stages[0].executable.inplace;
  }
  return sized_export(out_info, &info, __func__);
}

static graft_status check_tensor(const graft_compiled *self, const graft_tensor *tensor, const graft_desc *port,
                                 const char *side) {
  if (!object_is(tensor, TAG_TENSOR))
    return FAIL(GRAFT_INVALID_ARGUMENT, "%s %" PRIu64 " is given %s", side, port->id, tensor ? "no tensor" : "NULL");
  if (!graft_desc_same_layout(&tensor->desc, port)) {
    graft_status status = tensor->desc.dtype != port->dtype ? GRAFT_INVALID_TYPE : GRAFT_INVALID_SHAPE;
    return FAIL(status, "%s %" PRIu64 " was compiled as %s, and is given %s", side, port->id,
                desc_format_layout(port).text, desc_format_layout(&tensor->desc).text);
  }
  bool needs_host = !self->whole->engine->devices || port->property == GRAFT_HOST_SCALAR;
  if (needs_host != tensor_is_on_host(tensor) || (!needs_host && tensor->engine != self->whole->engine))
    return FAIL(GRAFT_INVALID_ARGUMENT,
                "%s %" PRIu64 " is in the memory of another engine: one of %s, and not this one of %s", side, port->id,
                tensor_is_on_host(tensor) ? "the host" : tensor->engine->owner->name,
                needs_host ? "the host" : self->whole->engine->owner->name);
  if (!tensor->data && tensor->bytes)
    return FAIL(GRAFT_INVALID_ARGUMENT, "%s %" PRIu64 " has NULL for its data", side, port->id);
  return GRAFT_OK;
}

static graft_status check_tensors(const graft_compiled *self, graft_tensor *const *tensors, size_t count,
                                  bool are_outputs) {
  const char *side = are_outputs ? "output" : "input";
  size_t expected = are_outputs ? self->output_count : self->input_count;
  const uint32_t *ports = self->tensors + (are_outputs ? self->input_count : 0);
  if (count != expected || (count && !tensors))
    return FAIL(GRAFT_INVALID_ARGUMENT, "the partition was compiled with %zu %ss, and is given %zu", expected, side,
                tensors ? count : 0);
  for (size_t i = 0; i < count; i++)
    GRAFT_TRY(check_tensor(self, tensors[i], &self->whole->graph->tensors[ports[i]], side));
  return GRAFT_OK;
}

static graft_status check_options(const graft_compiled *self, const graft_execute_options *options) {
  const plan *whole = self->whole;
  for (uint32_t number = 1; number <= self->extent_count; number++) {
    REQUIRE(options->extents);
    const int64_t limit = self->extent_limits[number], extent = options->extents[number - 1];
    if (limit && (extent < 1 || extent > limit))
      return FAIL(GRAFT_INVALID_SHAPE, "extent %u is %" PRId64 ", and must be from 1 to %" PRId64, number, extent,
                  limit);
  }
  for (size_t i = 0; i < options->wait_count; i++) {
    REQUIRE(options->waits);
    REQUIRE_HANDLE(options->waits[i], TAG_EVENT);
  }
  if (options->scratch && options->scratch_bytes < whole->scratch_bytes)
    return FAIL(GRAFT_INVALID_ARGUMENT, "the partition needs %zu bytes of scratch memory, and is given %zu",
                whole->scratch_bytes, options->scratch_bytes);
  if (!whole->engine->devices && (uintptr_t)options->scratch % 64)
    return FAIL(GRAFT_INVALID_ARGUMENT, "the scratch memory is not aligned to 64 bytes");
  return GRAFT_OK;
}

graft_status graft_execute_with(const graft_compiled *compiled, graft_stream *stream, graft_tensor *const *inputs,
                                size_t input_count, graft_tensor *const *outputs, size_t output_count,
                                const graft_execute_options *options) {
  REQUIRE_HANDLE(compiled, TAG_COMPILED);
  REQUIRE_HANDLE(stream, TAG_STREAM);
  if (stream->engine != compiled->whole->engine)
    return FAIL(GRAFT_INVALID_ARGUMENT, "the stream belongs to another engine than the compiled partition");
  GRAFT_TRY(check_tensors(compiled, inputs, input_count, false));
  GRAFT_TRY(check_tensors(compiled, outputs, output_count, true));
  graft_execute_options more = {0};
  if (options)
    GRAFT_TRY(sized_take(&more, sizeof more, options, "the execution's options"));
  GRAFT_TRY(check_options(compiled, &more));
  for (size_t i = 0; i < output_count; i++)
    if (outputs[i]->desc.property == GRAFT_CONSTANT)
      packed_drop_all(outputs[i]);
  submission work = {inputs,          outputs, compiled->positions, more.waits,
                     more.wait_count, NULL,    more.scratch,        more.extents};
  if (more.out_event)
    GRAFT_TRY(event_create(stream->engine, &work.done));
  graft_status status = plan_submit(compiled->whole, stream, &work);
  if (status != GRAFT_OK)
    graft_event_destroy(work.done);
  else if (more.out_event)
    *more.out_event = work.done;
  return status;
}

graft_status graft_execute(const graft_compiled *compiled, graft_stream *stream, graft_tensor *const *inputs,
                           size_t input_count, graft_tensor *const *outputs, size_t output_count) {
  return graft_execute_with(compiled, stream, inputs, input_count, outputs, output_count, NULL);
}
