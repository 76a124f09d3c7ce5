/* A backend as a vendor would write one, from backend.h alone. Its file's name decides what it is: a CPU backend with
 * patterns and an opaque layout, a device that runs its queue only when it is waited for, or a faulty plugin.
 * It computes Abs and Add on f32, and adds 100 so that tests can tell who ran an op. */
#include <graft/backend.h>

#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { REVERSED = 5, MARK = 100, DECLINED_SIZE = 7 };

static const graft_host *host;

static bool is_named(const char *word) {
  Dl_info info;
  return dladdr(&host, &info) && strstr(strrchr(info.dli_fname, '/'), word);
}

static int64_t count_of(const graft_desc *desc) {
  int64_t count = 1;
  for (int i = 0; i < desc->rank; i++)
    count *= desc->dims[i];
  return count;
}

typedef struct job {
  struct job *next;
  const float *a, *b;
  float *out, scalar;
  int64_t count;
  bool reverses;
} job;

typedef struct queue {
  job *first;
} queue;

static void run_job(const job *work) {
  for (int64_t i = 0; i < work->count; i++)
    work->out[work->reverses ? work->count - 1 - i : i] =
        fabsf(work->a[i]) + (work->b ? work->b[i] : work->scalar) + MARK;
}

static graft_status drain(void *stream) {
  queue *self = stream;
  while (self->first) {
    job *work = self->first;
    self->first = work->next;
    run_job(work);
    free(work);
  }
  return GRAFT_OK;
}

static graft_status execute(const void *state, const graft_run *run) {
  const graft_view *view = state;
  const graft_desc *in = &view->tensors[view->inputs[0]], *out = &view->tensors[view->outputs[0]];
  job work = {.a = graft_buffer_pointer(run->inputs[0]),
              .out = graft_buffer_pointer(run->outputs[0]),
              .count = count_of(in),
              .reverses = (in->layout == GRAFT_LAYOUT_OPAQUE) != (out->layout == GRAFT_LAYOUT_OPAQUE)};
  if (view->input_count > 1 && view->tensors[view->inputs[1]].property == GRAFT_HOST_SCALAR)
    work.scalar = *(const float *)graft_buffer_pointer(run->inputs[1]);
  else if (view->input_count > 1)
    work.b = graft_buffer_pointer(run->inputs[1]);
  if (!run->stream) {
    run_job(&work);
    return GRAFT_OK;
  }
  for (size_t i = 0; i < run->wait_count; i++)
    drain(run->waits[i]);
  job **link = &((queue *)run->stream)->first;
  while (*link)
    link = &(*link)->next;
  *link = malloc(sizeof work);
  if (!*link)
    return GRAFT_OUT_OF_MEMORY;
  **link = work;
  if (run->out_event)
    *run->out_event = run->stream;
  return GRAFT_OK;
}

static graft_status compile(void *state, const graft_compile_args *args, graft_executable *out_executable) {
  (void)state;
  graft_output *output = args->outputs[0];
  if (args->view->node_count > 1 || count_of(&output->desc) == DECLINED_SIZE)
    return host->fail(GRAFT_UNSUPPORTED, "seven is unlucky");
  if ((output->freedom == GRAFT_CHOOSE_ANY && !args->device) || is_named("cheat")) {
    output->desc.layout = GRAFT_LAYOUT_OPAQUE;
    output->desc.layout_id = REVERSED;
  }
  out_executable->state = (void *)args->view;
  out_executable->execute = execute;
  return GRAFT_OK;
}

static graft_status accept(void *state, void *device, const graft_view *match) {
  (void)state;
  (void)device;
  return match->tensors[match->inputs[0]].dtype == GRAFT_F32 ? GRAFT_OK
                                                             : host->fail(GRAFT_UNSUPPORTED, "only f32 will do");
}

/* Tries to claim all Exp ops as one partition, and then each alone. */
static graft_status search(void *state, const graft_view *graph, const bool *taken, graft_search *claims) {
  (void)state;
  uint32_t nodes[16], count = 0;
  for (uint32_t i = 0; i < graph->node_count && count < 16; i++)
    if (!taken[i] && strcmp(graph->nodes[i]->kind, "Exp") == 0)
      nodes[count++] = i;
  if (!count || host->claim(claims, nodes, count) == GRAFT_OK)
    return GRAFT_OK;
  for (uint32_t i = 0; i < count; i++)
    GRAFT_TRY(host->claim(claims, &nodes[i], 1));
  return GRAFT_OK;
}

static graft_status layout_bytes(void *state, const graft_desc *desc, size_t *out_bytes) {
  (void)state;
  *out_bytes = (size_t)count_of(desc) * sizeof(float);
  return desc->layout_id == REVERSED ? GRAFT_OK : host->fail(GRAFT_INVALID_ARGUMENT, "no such layout");
}

static graft_status convert(void *state, const graft_desc *from, const void *source, const graft_desc *to,
                            void *target) {
  (void)state;
  for (int64_t i = 0; i < count_of(from); i++)
    ((float *)target)[count_of(to) - 1 - i] = ((const float *)source)[i];
  return GRAFT_OK;
}

static graft_status allocate(void *device, size_t bytes, graft_memory_use use, void **out_memory) {
  (void)device;
  (void)use;
  return posix_memalign(out_memory, 64, bytes) ? GRAFT_OUT_OF_MEMORY : GRAFT_OK;
}

static void deallocate(void *device, void *memory) {
  (void)device;
  free(memory);
}

static graft_status describe(void *state, uint32_t index, graft_device_info *out_info) {
  (void)state;
  snprintf(out_info->name, sizeof out_info->name, "%s", index ? "silicon" : "emulator");
  out_info->is_software = index == 0;
  out_info->memory_bytes = 1 << 20;
  return GRAFT_OK;
}

static graft_status create_queue(void *device, void **out_stream) {
  (void)device;
  *out_stream = calloc(1, sizeof(queue));
  return *out_stream ? GRAFT_OK : GRAFT_OUT_OF_MEMORY;
}

static graft_status open_device(void *state, uint32_t index, void **out_device) {
  (void)index;
  return create_queue(state, out_device);
}

static graft_status write_memory(void *device, graft_buffer target, const void *source, size_t bytes) {
  (void)device;
  memcpy(graft_buffer_pointer(target), source, bytes);
  return GRAFT_OK;
}

static graft_status read_memory(void *device, graft_buffer source, void *target, size_t bytes) {
  return write_memory(device, (graft_buffer){target, 0}, graft_buffer_pointer(source), bytes);
}

static void forget(void *event) {
  (void)event;
}

static graft_status register_passes(graft_registrar *registrar) {
  static const graft_pattern_node single[] = {{.kinds = "Abs|Add"}};
  static const graft_pattern_node layer[] = {
      {.kinds = "MatMul"}, {"Multiply", {1}, GRAFT_OPTIONAL | GRAFT_COMMUTATIVE, 0}, {"ReLU|Tanh", {2}, 0, 2}};
  static const graft_pattern_node swish[] = {
      {"Sqrt", {0}, GRAFT_SHARED, 0}, {"Sigmoid", {1}, 0, 0}, {"Multiply", {1, 2}, GRAFT_COMMUTATIVE, 0}};
  const graft_pass passes[] = {
      {sizeof *passes, "single", 0, 0, single, 1, accept, NULL, .compile = compile},
      {sizeof *passes, "layer", 2, 0, layer, is_named("badpattern") ? 0 : 3, accept, NULL, .compile = compile},
      {sizeof *passes, "swish", 1, 0, swish, 3, NULL, NULL, .compile = compile},
      {sizeof *passes, "exps", 1, 0, NULL, 0, NULL, search, .compile = compile}};
  for (size_t i = 0; i < sizeof passes / sizeof *passes; i++)
    GRAFT_TRY(host->register_pass(registrar, &passes[i]));
  return GRAFT_OK;
}

static graft_status init(const graft_host *table, graft_registrar *registrar, void **out_state) {
  const graft_layouts layouts = {sizeof layouts, layout_bytes, convert, NULL};
  const graft_allocator allocator = {sizeof allocator, allocate, deallocate, NULL};
  const graft_devices devices = {sizeof devices, is_named("soft") ? 1 : 2,
                                 describe,       open_device,
                                 free,           write_memory,
                                 read_memory,    create_queue,
                                 drain,          free,
                                 drain,          forget};
  host = table;
  *out_state = NULL;
  setenv("MOCK_WAS_STARTED", "1", 1);
  if (is_named("failing"))
    return host->fail(GRAFT_BACKEND_ERROR, "the driver is missing");
  GRAFT_TRY(host->register_allocator(registrar, &allocator));
  GRAFT_TRY(is_named("device") ? host->register_devices(registrar, &devices)
                               : host->register_layouts(registrar, &layouts));
  return register_passes(registrar);
}

static const char *summary(void *state) {
  (void)state;
  return "a mock";
}

const graft_backend *graft_backend_query(uint32_t abi_major, uint32_t abi_minor) {
  static struct {
    graft_backend known;
    void *newer[4];
  } vtable;
  vtable.known = (graft_backend){sizeof vtable.known,
                                 abi_major + is_named("major"),
                                 abi_minor + is_named("longer"),
                                 "mock",
                                 GRAFT_PRIORITY_VENDOR,
                                 is_named("device") ? GRAFT_ENGINE_GPU : GRAFT_ENGINE_CPU,
                                 init,
                                 .summary = summary};
  if (is_named("shorter"))
    vtable.known.size = offsetof(graft_backend, summary);
  if (is_named("longer"))
    vtable.known.size = sizeof vtable;
  return is_named("unwilling") ? NULL : &vtable.known;
}
