/* Compiling a program for the inputs that it meets, and keeping the latest results. */
#include "base/array.h"
#include "core/plan/placement.h"
#include "program/program.h"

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
  plan_release(self->whole);
  graft_partition_list_destroy(self->partitions, self->partition_count);
  free(self->descs);
  free(self->values);
  free(self->ports);
  free(self->constants);
  free(self);
}

static bool has_layout(const graft_desc *compiled, const binding *bound, bool is_input) {
  graft_desc dense;
  if (!bound && is_input)
    return compiled->dtype == GRAFT_DTYPE_UNDEFINED;
  if (!bound) {
    dense = *compiled;
    desc_make_dense(&dense);
  }
  return graft_desc_same_layout(compiled, bound ? &bound->desc : &dense);
}

bool variant_suits(const variant *self, binding *const *bindings, bool checks_layouts) {
  for (uint32_t i = 0; i < self->port_count; i++) {
    if (checks_layouts && !has_layout(&self->descs[i], bindings[i], i < self->input_count))
      return false;
    if (self->values[i] && bindings[i]->bytes &&
        (!bindings[i]->data || memcmp(self->values[i], bindings[i]->data, bindings[i]->bytes) != 0))
      return false;
  }
  return self->epoch == cache_epoch();
}

/* The program's port that a port of the graph stands for. Past the last, it is a constant's number. */
static uint32_t port_behind(const graft_program *program, const graft_graph *graph, uint32_t port) {
  return program->source ? (uint32_t)graph->tensors[graph->ports[port]].id : port;
}

static binding *constant_of(const source_graph *made, uint32_t number) {
  return made->constants ? made->constants[number] : NULL;
}

static graft_status compile(const graft_program *program, const source_graph *made, binding *const *bindings,
                            variant *self) {
  const graft_graph *graph = made->graph;
  graft_desc *descs = array_create(port_count_of(graph), sizeof *descs);
  uint32_t inputs = graph->view.input_count, count = 0;
  if (!descs)
    return FAIL_MEMORY();
  for (uint32_t i = 0; i < port_count_of(graph); i++) {
    uint32_t port = port_behind(program, graph, i);
    const binding *bound = port < self->port_count ? bindings[port] : constant_of(made, port);
    if (!bound)
      continue;
    descs[count] = bound->desc;
    descs[count++].id = graph->tensors[graph->ports[i]].id;
  }
  /* A source's graphs seldom recur once the program has dropped them, and a decoder would fill the cache with them. */
  plan_request request = {
      graph,  program->engine, self->partitions,        descs, descs + inputs, self->partition_count,
      inputs, count - inputs,  program->source != NULL, true};
  graft_status status = plan_create(&request, &self->whole);
  free(descs);
  return status;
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
    else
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

static graft_status ask_source(graft_program *program, binding *const *bindings, source_graph *made) {
  source_input *inputs = array_create(program->input_count, sizeof *inputs);
  made->needs_value = array_create(program->input_count, sizeof *made->needs_value);
  for (uint32_t i = 0; inputs && i < program->input_count; i++)
    if (bindings[i])
      inputs[i] = (source_input){true, bindings[i]->desc, bindings[i]->data};
  graft_status status =
      inputs && made->needs_value ? program->source->specialize(program->source, inputs, made) : FAIL_MEMORY();
  free(inputs);
  return status;
}

static graft_status find_graph(graft_program *program, binding *const *bindings, source_graph *made, variant *self) {
  if (program->source) {
    GRAFT_TRY(ask_source(program, bindings, made));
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

static graft_status build(graft_program *program, binding *const *bindings, source_graph *made, variant *self) {
  self->epoch = cache_epoch();
  self->input_count = program->input_count;
  self->port_count = program_port_count(program);
  GRAFT_TRY(find_graph(program, bindings, made, self));
  GRAFT_TRY(compile(program, made, bindings, self));
  GRAFT_TRY(map_ports(program, made, bindings, self));
  GRAFT_TRY(list_compiled(self));
  return check_fit(self->whole);
}

static graft_status create(graft_program *program, binding *const *bindings, variant **out_variant) {
  source_graph made = {0};
  variant *self = object_create(sizeof *self, TAG_VARIANT);
  graft_status status = self ? build(program, bindings, &made, self) : FAIL_MEMORY();
  for (size_t i = 0; i < made.constant_count; i++)
    binding_release(made.constants[i]);
  graft_graph_destroy(made.graph);
  free(made.constants);
  free(made.needs_value);
  if (status == GRAFT_OK)
    *out_variant = self;
  else
    variant_release(self);
  return status;
}

static graft_status find_or_create(graft_program *program, binding *const *bindings, variant **out_variant) {
  variant **kept = program->variants, *found;
  size_t at = 0;
  while (at < PROGRAM_VARIANTS && kept[at] && !variant_suits(kept[at], bindings, true))
    at++;
  if (at < PROGRAM_VARIANTS && kept[at]) {
    found = kept[at];
  } else {
    GRAFT_TRY(create(program, bindings, &found));
    at = PROGRAM_VARIANTS - 1;
    variant_release(kept[at]);
  }
  memmove(kept + 1, kept, at * sizeof(variant *));
  kept[0] = found;
  *out_variant = object_retain(found);
  return GRAFT_OK;
}

/* A fork cut another thread off, perhaps while it reordered the variants. They are given up. */
static void recover(graft_program *program) {
  memset(program->variants, 0, sizeof program->variants);
  if (program->source)
    program->source->recover(program->source);
}

graft_status variant_get(graft_program *program, binding *const *bindings, variant **out_variant) {
  if (mutex_lock(&program->compile_lock))
    recover(program);
  graft_status status = find_or_create(program, bindings, out_variant);
  mutex_unlock(&program->compile_lock);
  return status;
}

void variants_release(graft_program *program) {
  if (mutex_lock(&program->compile_lock))
    recover(program);
  for (size_t i = 0; i < PROGRAM_VARIANTS; i++)
    variant_release(program->variants[i]);
  mutex_unlock(&program->compile_lock);
}
