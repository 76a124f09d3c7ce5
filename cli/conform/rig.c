/* A compiled partition's tensors, each inside a larger one whose other bytes must not change. */
#include "base/number.h"
#include "base/shape.h"
#include "cli/conform/conform.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

enum { GUARD = 1024, PATTERN = 0xff }; /* as a float that is NaN, so reading it shows too */

static uint64_t port_id(const graft_view *view, uint32_t port) {
  return view->tensors[port < view->input_count ? view->inputs[port] : view->outputs[port - view->input_count]].id;
}

static bool is_graph_output(const trial *graph, uint32_t tensor) {
  for (uint32_t i = 0; i < graph->view->output_count; i++)
    if (graph->view->outputs[i] == tensor)
      return true;
  return false;
}

/* Each world's constants come at the same addresses, which are spoiled after the call. */
static void *lend_constant(const trial *graph, int world, uint32_t port, const graft_desc *desc) {
  enum { PLACES = 64 };
  static struct {
    void *data;
    size_t bytes;
  } places[PLACES];
  void *values = trial_values(graph, world, desc);
  if (port >= PLACES)
    return values;
  if (!places[port].data || places[port].bytes < bytes_of(desc))
    places[port].data = case_allocate(places[port].bytes = bytes_of(desc));
  memcpy(places[port].data, values, bytes_of(desc));
  free(values);
  return places[port].data;
}

graft_status rig_try_compile(trial *graph, size_t partition, int baked_world, graft_compiled **out_compiled) {
  const graft_view *view = trial_claimed(graph, partition);
  const uint32_t inputs = view->input_count, count = inputs + view->output_count;
  graft_desc *ports = case_allocate(count * sizeof *ports);
  void **constants = case_allocate(inputs * sizeof(void *));
  graft_extents *extents = graph->extents ? case_allocate(view->tensor_count * sizeof *extents) : NULL;
  for (uint32_t t = 0; extents && t < view->tensor_count; t++)
    extents[t] = graph->extents[trial_tensor(graph, view->tensors[t].id)];
  for (uint32_t i = 0; i < count; i++) {
    const uint32_t tensor = trial_tensor(graph, port_id(view, i));
    ports[i] = graph->descs[tensor];
    if (i >= inputs && !is_graph_output(graph, tensor))
      ports[i].layout = GRAFT_LAYOUT_ANY;
    if (i < inputs && baked_world != UNBAKED && ports[i].property == GRAFT_CONSTANT)
      constants[i] = lend_constant(graph, baked_world, i, &ports[i]);
  }
  const graft_compile_options options = {sizeof options, (const void *const *)constants, extents};
  const graft_status status = graft_partition_compile_with(graph->partitions[partition], graph->engine, ports, inputs,
                                                           ports + inputs, view->output_count, &options, out_compiled);
  for (uint32_t i = 0; i < count; i++)
    if (i < inputs && constants[i])
      memset(constants[i], PATTERN, bytes_of(&ports[i]));
    else if (i >= inputs && status == GRAFT_OK)
      graft_compiled_query(*out_compiled, ports[i].id, &graph->descs[trial_tensor(graph, ports[i].id)]);
  free(ports);
  free(constants);
  free(extents);
  return status;
}

graft_compiled *rig_compile(trial *graph, size_t partition, int baked_world) {
  graft_compiled *compiled = NULL;
  const graft_status status = rig_try_compile(graph, partition, baked_world, &compiled);
  if (status != GRAFT_OK && status != GRAFT_UNSUPPORTED)
    case_fail("it claims the ops, and then neither compiles nor declines them: %s", graft_last_error());
  return compiled;
}

static void *map_before_edge(size_t bytes) {
  const size_t page = (size_t)sysconf(_SC_PAGESIZE), room = (bytes + page - 1) / page * page;
  char *mapping = mmap(NULL, room + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED || mprotect(mapping + room, page, PROT_NONE) != 0)
    case_fail("the case is out of memory");
  return mapping + room - bytes;
}

/* On a device, a handle has no bytes before it. */
static guarded guard(graft_engine *engine, graft_desc desc, bool is_at_edge) {
  static graft_engine *host;
  graft_engine_info info = {.size = sizeof info};
  if (desc.property == GRAFT_HOST_SCALAR && !host)
    case_require(graft_engine_open("reference", &host), "opening the reference");
  engine = desc.property == GRAFT_HOST_SCALAR ? host : engine;
  graft_engine_describe(engine, &info);
  is_at_edge &= !info.backend && desc.layout != GRAFT_LAYOUT_OPAQUE;
  guarded self = {.desc = desc, .before = info.backend ? 0 : GUARD};
  self.bytes = self.before + bytes_of(&desc) + (is_at_edge ? 0 : GUARD);
  self.initial = memset(case_allocate(self.bytes), PATTERN, self.bytes);
  const graft_desc bytes = graft_desc_dense(desc.id, GRAFT_U8, 1, (int64_t[]){(int64_t)self.bytes});
  case_require(is_at_edge ? graft_tensor_wrap(engine, &bytes, map_before_edge(self.bytes), &self.whole)
                          : graft_tensor_create(engine, &bytes, &self.whole),
               "making a tensor");
  case_require(graft_tensor_write(self.whole, self.initial, self.bytes), "a copy");
  graft_tensor_data(self.whole, &self.data);
  self.data = graft_buffer_pointer((graft_buffer){self.data, self.before});
  case_require(graft_tensor_wrap(engine, &desc, self.data, &self.tensor), "making a tensor");
  return self;
}

rig rig_open(trial *graph, size_t partition, const graft_compiled *compiled, bool is_at_edge) {
  rig self = {graph, trial_claimed(graph, partition), compiled, .world = -1};
  const uint32_t count = self.view->input_count + self.view->output_count;
  graft_compiled_info info = {.size = sizeof info};
  graft_compiled_describe(compiled, &info);
  case_require(graft_stream_create(graph->engine, &self.stream), "making a stream");
  self.ports = case_allocate(count * sizeof *self.ports);
  self.tensors = case_allocate(count * sizeof(graft_tensor *));
  for (uint32_t i = 0; i < count; i++) {
    graft_desc desc;
    case_require(graft_compiled_query(compiled, port_id(self.view, i), &desc), "asking for a port");
    self.ports[i] = guard(graph->engine, desc, is_at_edge);
    self.tensors[i] = self.ports[i].tensor;
  }
  self.scratch =
      guard(graph->engine, graft_desc_dense(0, GRAFT_U8, 1, (int64_t[]){(int64_t)info.scratch_bytes}), false);
  return self;
}

static void fill_input(const rig *self, guarded *input, int world) {
  const graft_desc form = host_form(&input->desc);
  const size_t bytes = bytes_of(&form);
  void *data = trial_values(self->graph, world, &form), *back = case_allocate(bytes);
  case_require(graft_tensor_write(input->tensor, data, bytes) || graft_tensor_read(input->tensor, back, bytes),
               "a copy");
  if (memcmp(data, back, bytes) != 0)
    case_fail("a round trip through its %s changes tensor %" PRIu64,
              input->desc.layout == GRAFT_LAYOUT_OPAQUE ? "opaque layout" : "memory", form.id);
  case_require(graft_tensor_read(input->whole, input->initial, input->bytes), "a copy");
  free(data);
  free(back);
}

void rig_fill(rig *self, int world) {
  const uint32_t inputs = self->view->input_count, count = inputs + self->view->output_count;
  for (uint32_t i = 0; i < inputs; i++)
    if (world != self->world || self->ports[i].desc.property == GRAFT_HOST_SCALAR)
      fill_input(self, &self->ports[i], world);
  for (uint32_t i = inputs; i <= count && self->world >= 0; i++) {
    const guarded *written = i < count ? &self->ports[i] : &self->scratch;
    case_require(graft_tensor_write(written->whole, written->initial, written->bytes), "a copy");
  }
  self->world = world;
}

graft_status rig_submit(const rig *self, graft_execute_options options) {
  const uint32_t inputs = self->view->input_count;
  options.size = sizeof options;
  options.scratch = self->scratch.data;
  options.scratch_bytes = bytes_of(&self->scratch.desc);
  options.extents = &self->graph->lengths[self->world];
  return graft_execute_with(self->compiled, self->stream, self->tensors, inputs, self->tensors + inputs,
                            self->view->output_count, &options);
}

static void check_bytes(const guarded *tensor, bool is_written, const char *role) {
  const graft_desc *desc = &tensor->desc;
  const size_t size = sdk_bits(desc->dtype) / 8;
  const bool is_whole =
      desc->layout == GRAFT_LAYOUT_OPAQUE || !size || (size_t)sdk_elements(desc) * size == bytes_of(desc);
  unsigned char *found = case_allocate(tensor->bytes);
  case_require(graft_tensor_read(tensor->whole, found, tensor->bytes), "a copy");
  if (is_written && is_whole)
    memset(found + tensor->before, PATTERN, bytes_of(desc));
  for (int64_t i = 0; is_written && !is_whole && i < sdk_elements(desc); i++)
    memset(found + tensor->before + (size_t)sdk_offset(desc, 0, desc->rank, i) * size, PATTERN, size);
  for (size_t at = 0; at < tensor->bytes; at++)
    if (found[at] != tensor->initial[at])
      case_fail("it writes %s %s, at byte %td of %zu", is_written ? "outside" : "to", role,
                (ptrdiff_t)at - (ptrdiff_t)tensor->before, bytes_of(desc));
  free(found);
}

/* An output that was given an input's tensor is read from there, and that input has changed. */
void rig_verify(const rig *self) {
  const uint32_t inputs = self->view->input_count, count = inputs + self->view->output_count;
  check_bytes(&self->scratch, true, "its scratch memory");
  for (uint32_t i = 0; i < count; i++) {
    bool is_overwritten = false;
    for (uint32_t output = inputs; output < count && i < inputs; output++)
      is_overwritten |= self->tensors[output] == self->tensors[i];
    if (!is_overwritten)
      check_bytes(&self->ports[i], i >= inputs, i < inputs ? "an input" : "an output's elements");
  }
  for (uint32_t i = inputs; i < count; i++) {
    const graft_desc form = host_form(&self->ports[i].desc);
    void *found = case_allocate(bytes_of(&form));
    case_require(graft_tensor_read(self->tensors[i], found, bytes_of(&form)), "a copy");
    trial_compare(self->graph, self->world, &form, found);
    free(found);
  }
}

/* Host scalars are spoiled as soon as the run is submitted. */
void rig_run(rig *self, int world) {
  rig_fill(self, world);
  case_require(rig_submit(self, (graft_execute_options){0}), "a run");
  for (guarded *input = self->ports; input < self->ports + self->view->input_count; input++)
    if (input->desc.property == GRAFT_HOST_SCALAR)
      memcpy(input->data, memset(input->initial + GUARD, PATTERN, bytes_of(&input->desc)), bytes_of(&input->desc));
  case_require(graft_stream_wait(self->stream), "a run");
  rig_verify(self);
}
