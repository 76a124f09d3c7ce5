/* Compiling a program for the inputs that it meets. */
#include "base/array.h"
#include "core/plan/placement.h"
#include "program/padding.h"

static uint32_t port_count_of(const graft_graph *graph) {
  return graph->view.input_count + graph->view.output_count;
}

void variant_release(variant *self) {
  if (!object_release(self, TAG_VARIANT))
    return;
  for (uint32_t i = 0; self->constants && i < port_count_of(self->whole->graph); i++)
    binding_release(self->constants[i]);
  for (uint32_t i = 0; self->values && i < self->port_count; i++)
    free(self->values[i]);
  for (uint32_t i = 0; self->baked && i < self->input_count; i++)
    binding_release(self->baked[i]);
  free(self->baked);
  plan_release(self->whole);
  graft_partition_list_destroy(self->partitions, self->partition_count);
  free(self->descs);
  free(self->values);
  free(self->ports);
  free(self->constants);
  source_range_destroy(self->range);
  free(self->writes_in_place);
  free(self);
}

/* The program's port that a port of the graph stands for. Past the last, it is a constant's number. */
static uint32_t port_behind(const graft_program *program, const graft_graph *graph, uint32_t port) {
  return program->source ? (uint32_t)graph->tensors[graph->ports[port]].id : port;
}

static binding *constant_of(const source_graph *made, uint32_t number) {
  return number < made->constant_count ? made->constants[number] : NULL;
}

/* On a device, a cache that grows has its rows outermost, so that one copy brings the new ones to the host. */
static graft_desc padded_layout(const graft_program *program, const source_range *range, uint32_t port,
                                graft_desc desc) {
  desc_make_dense(&desc);
  for (uint32_t i = 0; i < range->cache_count && program->engine->devices; i++) {
    const source_cache *cache = &range->caches[i];
    if (!cache->grows || (cache->input != port && cache->output != port))
      continue;
    for (int axis = 0; axis < cache->axis; axis++)
      desc.strides[axis] /= desc.dims[cache->axis];
    desc.strides[cache->axis] = desc_elements(&desc) / desc.dims[cache->axis];
  }
  return desc;
}

static bool may_bake(const binding *bound) {
  return bound && bound->desc.property == GRAFT_CONSTANT && !bound->is_of_tensor;
}

/* Gives the number of descriptions. */
static uint32_t describe_ports(const graft_program *program, const source_graph *made, binding *const *bindings,
                               const variant *self, graft_desc *descs, plan_port *ports) {
  const graft_graph *graph = made->graph;
  uint32_t count = 0;
  for (uint32_t i = 0; i < port_count_of(graph); i++) {
    const uint32_t port = port_behind(program, graph, i);
    const bool is_input = i < graph->view.input_count, is_callers = port < self->port_count;
    const binding *bound = is_callers ? bindings[port] : constant_of(made, port);
    const graft_desc *declared = &graph->tensors[graph->ports[i]];
    ports[i] = (plan_port){is_input && may_bake(bound) ? bound->data : NULL, !is_callers,
                           !is_input && !is_callers && !(self->range && self->range->first_row_id == port)};
    if (is_callers && port_is_padded(self, port))
      descs[count] = padded_layout(program, self->range, port, *declared);
    else if (bound || is_input)
      descs[count] = bound ? bound->desc : *declared;
    else
      continue;
    descs[count++].id = declared->id;
  }
  return count;
}

static graft_status compile(const graft_program *program, const source_graph *made, binding *const *bindings,
                            variant *self) {
  const graft_view *view = &made->graph->view;
  const bool has_padding = variant_has_padding(self);
  graft_desc *descs = array_create(port_count_of(made->graph), sizeof *descs);
  plan_port *ports = array_create(port_count_of(made->graph), sizeof *ports);
  graft_extents *extents = array_create(has_padding ? view->tensor_count : 0, sizeof *extents);
  graft_status status = descs && ports && extents ? GRAFT_OK : FAIL_MEMORY();
  for (uint32_t t = 0; extents && has_padding && t < view->tensor_count; t++)
    extents[t] = self->range->extents[view->tensors[t].id];
  if (status == GRAFT_OK) {
    const uint32_t count = describe_ports(program, made, bindings, self, descs, ports);
    /* A source's graphs seldom recur once the program has dropped them, and a decoder would fill the cache. */
    const plan_request request = {.graph = made->graph,
                                  .engine = program->engine,
                                  .partitions = self->partitions,
                                  .partition_count = self->partition_count,
                                  .inputs = descs,
                                  .input_count = view->input_count,
                                  .outputs = descs + view->input_count,
                                  .output_count = count - view->input_count,
                                  .is_uncached = program->source != NULL,
                                  .is_program = true,
                                  .extents = has_padding ? extents : NULL,
                                  .ports = ports};
    status = plan_create(&request, &self->whole);
  }
  free(descs);
  free(ports);
  free(extents);
  return status;
}

static graft_status note_baked(binding *const *bindings, variant *self) {
  if (!(self->whole->pass_flags & GRAFT_PASS_BAKES))
    return GRAFT_OK;
  if (!(self->baked = array_create(self->input_count, sizeof(binding *))))
    return FAIL_MEMORY();
  for (uint32_t i = 0; i < self->input_count; i++)
    self->baked[i] = may_bake(bindings[i]) ? object_retain(bindings[i]) : NULL;
  return GRAFT_OK;
}

static graft_status map_ports(const graft_program *program, const source_graph *made, binding *const *bindings,
                              variant *self) {
  const graft_graph *graph = self->whole->graph;
  self->descs = array_create(self->port_count, sizeof *self->descs);
  self->values = array_create(self->port_count, sizeof *self->values);
  self->ports = array_create(port_count_of(graph), sizeof *self->ports);
  self->constants = array_create(port_count_of(graph), sizeof(binding *));
  if (!self->descs || !self->values || !self->ports || !self->constants)
    return FAIL_MEMORY();
  for (uint32_t i = 0; i < program->input_count; i++) {
    if (!bindings[i])
      continue;
    self->descs[i] = bindings[i]->desc;
    if (!made->needs_value || !made->needs_value[i] || !bindings[i]->bytes)
      continue;
    self->values[i] = malloc(bindings[i]->bytes);
    if (!self->values[i])
      return FAIL_MEMORY();
    memcpy(self->values[i], bindings[i]->data, bindings[i]->bytes);
  }
  for (uint32_t i = 0; i < port_count_of(graph); i++) {
    uint32_t port = self->ports[i] = port_behind(program, graph, i);
    if (port < self->port_count)
      self->descs[port] = graph->tensors[graph->ports[i]];
    else if (constant_of(made, port))
      self->constants[i] = object_retain(constant_of(made, port));
  }
  return GRAFT_OK;
}

static graft_status check_fit(const plan *whole) {
  const graft_graph *graph = whole->graph;
  size_t total = bytes_add(whole->scratch_bytes, whole->constant_bytes), bytes;
  for (uint32_t i = 0; i < port_count_of(graph); i++) {
    GRAFT_TRY(desc_strided_bytes(&graph->tensors[graph->ports[i]], &bytes));
    total = bytes_add(total, bytes);
  }
  return engine_check_fit(whole->engine, total, "the graph");
}

static graft_status find_graph(graft_program *program, const source_request *request, source_graph *made,
                               variant *self) {
  if (program->source) {
    made->needs_value = array_create(program->input_count, sizeof *made->needs_value);
    GRAFT_TRY(made->needs_value ? program->source->specialize(program->source, request, made) : FAIL_MEMORY());
    self->range = made->range;
    made->range = NULL;
    return partitioner_offer(made->graph, program->engine, program->policy, true, &self->partitions,
                             &self->partition_count);
  }
  made->graph = object_retain(program->graph);
  self->partitions = array_create(program->partition_count, sizeof(graft_partition *));
  if (!self->partitions)
    return FAIL_MEMORY();
  for (; self->partition_count < program->partition_count; self->partition_count++)
    self->partitions[self->partition_count] = object_retain(program->partitions[self->partition_count]);
  return GRAFT_OK;
}

static graft_status list_compiled(variant *self) {
  graft_partition **list = array_create(self->whole->stage_count, sizeof(graft_partition *));
  if (!list)
    return FAIL_MEMORY();
  graft_partition_list_destroy(self->partitions, self->partition_count);
  self->partitions = list;
  self->partition_count = self->whole->stage_count;
  for (size_t i = 0; i < self->partition_count; i++)
    list[i] = object_retain(self->whole->stages[i].partition);
  return GRAFT_OK;
}

/* One stage has to be the cache's only reader, and to offer the pair. */
static bool may_share(const plan *whole, const source_cache *cache) {
  size_t readers = 0, offers = 0;
  for (const plan_stage *stage = whole->stages; stage < whole->stages + whole->stage_count; stage++) {
    readers += id_map_get(&stage->graph->tensor_ids, cache->input) >= 0;
    for (size_t i = 0; i < stage->executable.inplace_count; i++)
      offers += stage->executable.inplace[i].input_id == cache->input &&
                stage->executable.inplace[i].output_id == cache->output;
  }
  return readers == 1 && offers == 1;
}

static graft_status find_shared_caches(variant *self) {
  const uint32_t count = self->range ? self->range->cache_count : 0;
  self->writes_in_place = array_create(count, sizeof *self->writes_in_place);
  for (uint32_t i = 0; self->writes_in_place && i < count; i++)
    self->writes_in_place[i] = may_share(self->whole, &self->range->caches[i]);
  return self->writes_in_place ? GRAFT_OK : FAIL_MEMORY();
}

/* Backends do not say what their executables take, so an op counts for what the core and cpu_avx need for one. */
static size_t estimate_bytes(const variant *self) {
  enum { OP_BYTES = 3 << 10 };
  const graft_graph *graph = self->whole->graph;
  size_t total = sizeof *self + (size_t)graph->view.node_count * OP_BYTES;
  for (uint32_t i = 0; i < port_count_of(graph); i++)
    total += self->constants[i] && self->constants[i]->owns_data ? self->constants[i]->bytes : 0;
  for (uint32_t i = 0; i < self->input_count; i++) {
    size_t bytes = 0;
    total += self->values[i] && desc_strided_bytes(&self->descs[i], &bytes) == GRAFT_OK ? bytes : 0;
  }
  return total;
}

static graft_status build(graft_program *program, binding *const *bindings, const source_request *request,
                          source_graph *made, variant *self) {
  self->epoch = cache_epoch();
  self->input_count = program->input_count;
  self->port_count = program_port_count(program);
  GRAFT_TRY(find_graph(program, request, made, self));
  GRAFT_TRY(compile(program, made, bindings, self));
  GRAFT_TRY(map_ports(program, made, bindings, self));
  GRAFT_TRY(note_baked(bindings, self));
  GRAFT_TRY(list_compiled(self));
  GRAFT_TRY(find_shared_caches(self));
  self->bytes = estimate_bytes(self);
  return check_fit(self->whole);
}

graft_status variant_create(graft_program *program, binding *const *bindings, const source_request *request,
                            variant **out_variant) {
  source_graph made = {0};
  variant *self = object_create(sizeof *self, TAG_VARIANT);
  graft_status status = self ? build(program, bindings, request, &made, self) : FAIL_MEMORY();
  source_graph_clear(&made);
  free(made.needs_value);
  if (status == GRAFT_OK)
    *out_variant = self;
  else
    variant_release(self);
  return status;
}
