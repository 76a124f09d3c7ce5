/* A backend for a simulated accelerator, built from backend.h and the SDK alone. It shows what a device of one's own
 * needs: memory that the host cannot address, an allocator, queues that work while the caller goes on, events, an
 * opaque layout, an op and an option. Its kernels are MatMul, Add, ReLU and com.example.Scale, in f32.
 *
 *   cc -shared accelerator.c $(pkg-config --cflags --libs graft-backend) -pthread -o accelerator.so
 *   GRAFT_BACKEND_PATH=$PWD GRAFT_BACKENDS=accelerator,cpu_avx graft explain model.onnx --engine gpu */
#include <graft/backend.h>
#include <sdk/geometry.h>

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static const graft_host *host;

/* ---- The hardware. An address is a page's number and an offset, and means nothing to the host. ---- */

enum { PAGE_BITS = 32, PAGE_COUNT = 4096, MEMORY_BYTES = 1 << 30, REVERSED = 1 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* of all the devices' state */
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static atomic_long latency; /* of each job, in microseconds */

typedef struct page {
  char *bytes;
  size_t size;
  int users; /* its handle, and each job that has it */
} page;

typedef struct device {
  page pages[PAGE_COUNT];
  size_t used_bytes;
} device;

static page *page_of(device *chip, const void *handle) {
  return &chip->pages[(uintptr_t)handle >> PAGE_BITS];
}

static void *decode(device *chip, graft_buffer address) {
  return address.memory ? page_of(chip, address.memory)->bytes + address.offset : NULL;
}

/* ---- The allocator ---- */

static graft_status allocate(void *opened, size_t bytes, graft_memory_use use, void **out_memory) {
  (void)use;
  device *chip = opened;
  uintptr_t number = 1;
  pthread_mutex_lock(&lock);
  while (number < PAGE_COUNT && chip->pages[number].users)
    number++;
  char *memory = number < PAGE_COUNT && bytes < MEMORY_BYTES - chip->used_bytes ? malloc(bytes) : NULL;
  if (memory) {
    chip->pages[number] = (page){memory, bytes, 1};
    chip->used_bytes += bytes;
    *out_memory = (void *)(number << PAGE_BITS); /* NOLINT(performance-no-int-to-ptr): it is no host address */
  }
  pthread_mutex_unlock(&lock);
  return memory ? GRAFT_OK : host->fail(GRAFT_OUT_OF_MEMORY, "the accelerator has no room for %zu bytes", bytes);
}

/* Queued jobs may still use the memory, so the last user frees it. */
static void deallocate(void *opened, void *memory) {
  device *chip = opened;
  page *used = page_of(chip, memory);
  pthread_mutex_lock(&lock);
  if (--used->users == 0) {
    chip->used_bytes -= used->size;
    free(used->bytes);
  }
  pthread_mutex_unlock(&lock);
}

static graft_status write_memory(void *opened, graft_buffer target, const void *source, size_t bytes) {
  memcpy(decode(opened, target), source, bytes);
  return GRAFT_OK;
}

static graft_status read_memory(void *opened, graft_buffer source, void *target, size_t bytes) {
  memcpy(target, decode(opened, source), bytes);
  return GRAFT_OK;
}

/* ---- The opaque layout: the elements in reverse order ---- */

static graft_status layout_bytes(void *state, const graft_desc *desc, size_t *out_bytes) {
  (void)state;
  *out_bytes = (size_t)sdk_elements(desc) * sizeof(float);
  return desc->layout_id == REVERSED && desc->dtype == GRAFT_F32
             ? GRAFT_OK
             : host->fail(GRAFT_INVALID_ARGUMENT, "it has no such layout");
}

/* The same in both directions. */
static graft_status convert(void *state, const graft_desc *from, const void *source, const graft_desc *to,
                            void *target) {
  (void)state;
  for (int64_t i = 0; i < sdk_elements(from); i++)
    ((float *)target)[sdk_elements(to) - 1 - i] = ((const float *)source)[i];
  return GRAFT_OK;
}

/* ---- Kernels. They see every tensor through strides, which are negative for the opaque layout. ---- */

typedef struct kernel {
  char kind;
  float factor;
  uint32_t input_count, ports[2];
  graft_desc descs[3]; /* the inputs, and at 2 the result */
  int64_t firsts[3];
} kernel;

static void compute(const kernel *code, float *const *data) {
  const graft_desc *a = &code->descs[0], *b = &code->descs[1], *result = &code->descs[2];
  const int rank = result->rank;
  for (int64_t i = 0, count = sdk_elements(result); i < count; i++) {
    float value = 0;
    if (code->kind == 'M') {
      int64_t row = i / result->dims[rank - 1], left = code->firsts[0] + sdk_offset(a, 0, rank - 1, row);
      int64_t right = code->firsts[1] + sdk_offset(b, 0, rank - 2, row / result->dims[rank - 2]) +
                      i % result->dims[rank - 1] * b->strides[rank - 1];
      for (int64_t k = 0; k < a->dims[rank - 1]; k++)
        value += data[0][left + k * a->strides[rank - 1]] * data[1][right + k * b->strides[rank - 2]];
    } else {
      value = data[0][code->firsts[0] + sdk_offset(a, 0, rank, i)] * code->factor;
      if (code->kind == 'A')
        value += data[1][code->firsts[1] + sdk_offset(b, 0, rank, i)];
    }
    data[2][code->firsts[2] + sdk_offset(result, 0, rank, i)] = code->kind == 'R' && value < 0 ? 0 : value;
  }
}

/* ---- Queues. A job is also the event for its end, and lives while a queue, a job or the core refers to it. ---- */

typedef struct job {
  struct job *next;
  kernel code; /* a copy, as the executable may be destroyed before the job runs */
  graft_buffer buffers[3];
  int references;
  bool has_ended;
  size_t wait_count;
  struct job *waits[];
} job;

typedef struct queue {
  device *chip;
  pthread_t thread;
  job *first;
  bool is_closing;
} queue;

static graft_status event_wait(void *event) {
  pthread_mutex_lock(&lock);
  while (!((job *)event)->has_ended)
    pthread_cond_wait(&changed, &lock);
  pthread_mutex_unlock(&lock);
  return GRAFT_OK;
}

static void event_destroy(void *event) {
  pthread_mutex_lock(&lock);
  bool is_last = --((job *)event)->references == 0;
  pthread_mutex_unlock(&lock);
  if (is_last)
    free(event);
}

static void run_job(device *chip, const job *work) {
  float *data[3];
  for (size_t i = 0; i < work->wait_count; i++) {
    event_wait(work->waits[i]);
    event_destroy(work->waits[i]);
  }
  if (latency)
    nanosleep(&(struct timespec){.tv_nsec = latency * 1000}, NULL);
  for (int i = 0; i < 3; i++)
    data[i] = decode(chip, work->buffers[i]);
  compute(&work->code, data);
  for (int i = 0; i < 3; i++)
    if (work->buffers[i].memory)
      deallocate(chip, work->buffers[i].memory);
}

static void *serve(void *stream) {
  queue *self = stream;
  pthread_mutex_lock(&lock);
  while (self->first || !self->is_closing) {
    job *work = self->first;
    if (!work) {
      pthread_cond_wait(&changed, &lock);
      continue;
    }
    pthread_mutex_unlock(&lock);
    run_job(self->chip, work);
    pthread_mutex_lock(&lock);
    self->first = work->next;
    work->has_ended = true;
    if (--work->references == 0)
      free(work);
    pthread_cond_broadcast(&changed);
  }
  pthread_mutex_unlock(&lock);
  return NULL;
}

static graft_status stream_create(void *opened, void **out_stream) {
  queue *self = calloc(1, sizeof *self);
  if (self)
    self->chip = opened;
  if (!self || pthread_create(&self->thread, NULL, serve, self) != 0) {
    free(self);
    return host->fail(GRAFT_OUT_OF_MEMORY, "the accelerator cannot start a queue");
  }
  *out_stream = self;
  return GRAFT_OK;
}

static graft_status stream_wait(void *stream) {
  pthread_mutex_lock(&lock);
  while (((queue *)stream)->first)
    pthread_cond_wait(&changed, &lock);
  pthread_mutex_unlock(&lock);
  return GRAFT_OK;
}

static void stream_destroy(void *stream) {
  queue *self = stream;
  pthread_mutex_lock(&lock);
  self->is_closing = true;
  pthread_cond_broadcast(&changed);
  pthread_mutex_unlock(&lock);
  pthread_join(self->thread, NULL);
  free(self);
}

/* It queues the work and returns, so it keeps all that the work needs. */
static graft_status execute(const void *state, const graft_run *run) {
  queue *stream = run->stream;
  job *work = calloc(1, sizeof *work + run->wait_count * sizeof(job *)), **end = &stream->first;
  if (!work)
    return host->fail(GRAFT_OUT_OF_MEMORY, "out of memory");
  work->code = *(const kernel *)state;
  work->references = 1 + (run->out_event != NULL);
  for (uint32_t i = 0; i < work->code.input_count; i++)
    work->buffers[i] = run->inputs[work->code.ports[i]];
  work->buffers[2] = run->outputs[0];
  if (run->out_event)
    *run->out_event = work;
  pthread_mutex_lock(&lock);
  for (; work->wait_count < run->wait_count; work->wait_count++)
    (work->waits[work->wait_count] = run->waits[work->wait_count])->references++;
  for (int i = 0; i < 3; i++)
    page_of(stream->chip, work->buffers[i].memory)->users += work->buffers[i].memory != NULL;
  while (*end)
    end = &(*end)->next;
  *end = work;
  pthread_cond_broadcast(&changed);
  pthread_mutex_unlock(&lock);
  return GRAFT_OK;
}

/* ---- Claims and compilation ---- */

static void see_through_strides(kernel *code, int at, graft_desc desc) {
  if (desc.layout == GRAFT_LAYOUT_OPAQUE) {
    sdk_make_dense(&desc);
    code->firsts[at] = sdk_elements(&desc) - 1;
    for (int i = 0; i < desc.rank; i++)
      desc.strides[i] = -desc.strides[i];
  }
  code->descs[at] = desc;
}

static graft_status compile(void *state, const graft_compile_args *args, graft_executable *out_executable) {
  (void)state;
  const graft_view *view = args->view;
  const graft_node *node = view->nodes[0];
  graft_output *output = args->outputs[0];
  kernel made = {.kind = node->kind[0], .input_count = node->input_count};
  made.factor = strchr(node->kind, '.') ? graft_node_float(node, "factor") : 1;
  if (output->freedom == GRAFT_CHOOSE_ANY) {
    output->desc.layout = GRAFT_LAYOUT_OPAQUE;
    output->desc.layout_id = REVERSED;
  }
  see_through_strides(&made, 2, output->desc);
  for (uint32_t i = 0; i < node->input_count; i++) {
    if (view->tensors[node->inputs[i]].property == GRAFT_HOST_SCALAR)
      return host->fail(GRAFT_UNSUPPORTED, "it takes no host scalar");
    made.ports[i] = view->inputs[0] != node->inputs[i];
    see_through_strides(&made, (int)i, view->tensors[node->inputs[i]]);
    if (made.kind != 'M')
      sdk_broadcast(&made.descs[i], &output->desc);
  }
  if (made.kind == 'M')
    sdk_matrices(node, &made.descs[0], &made.descs[1], &made.descs[2]);
  if (!(out_executable->state = malloc(sizeof made)))
    return host->fail(GRAFT_OUT_OF_MEMORY, "out of memory");
  memcpy(out_executable->state, &made, sizeof made);
  out_executable->execute = execute;
  out_executable->destroy = free;
  return GRAFT_OK;
}

static graft_status accept(void *state, void *opened, const graft_view *match) {
  (void)state;
  (void)opened;
  for (uint32_t i = 0; i < match->tensor_count; i++)
    if (match->tensors[i].dtype != GRAFT_F32)
      return host->fail(GRAFT_UNSUPPORTED, "it has only f32");
  return match->nodes[0]->input_count <= 2 ? GRAFT_OK : host->fail(GRAFT_UNSUPPORTED, "its MatMul has no bias");
}

/* ---- The entry ---- */

static graft_status infer_scale(const graft_node *node, const graft_desc *inputs, graft_desc *outputs) {
  (void)node;
  outputs->rank = inputs->rank;
  memcpy(outputs->dims, inputs->dims, sizeof outputs->dims);
  return GRAFT_OK;
}

static graft_status set_latency(void *user, const char *value) {
  (void)user;
  char *end;
  long microseconds = strtol(value, &end, 10);
  if (end == value || *end || microseconds < 0 || microseconds > 999999)
    return host->fail(GRAFT_INVALID_ARGUMENT, "it must be a number from 0 to 999999");
  latency = microseconds;
  return GRAFT_OK;
}

static graft_status describe(void *state, uint32_t index, graft_device_info *out_info) {
  (void)state;
  snprintf(out_info->name, sizeof out_info->name, "simulated accelerator %u", index);
  out_info->memory_bytes = MEMORY_BYTES;
  out_info->is_software = true;
  return GRAFT_OK;
}

static graft_status open_device(void *state, uint32_t index, void **out_device) {
  (void)state;
  (void)index;
  return (*out_device = calloc(1, sizeof(device))) ? GRAFT_OK : host->fail(GRAFT_OUT_OF_MEMORY, "out of memory");
}

static graft_status init(const graft_host *table, graft_registrar *registrar, void **out_state) {
  static const graft_pattern_node ops = {.kinds = "MatMul|Add|ReLU|com.example.Scale"};
  static const graft_attr_schema factor = {.name = "factor", .type = GRAFT_ATTR_FLOAT, .float_default = 1};
  const graft_op_schema scale = {.size = sizeof scale,
                                 .kind = "com.example.Scale",
                                 .input_count = 1,
                                 .output_count = 1,
                                 .attr_count = 1,
                                 .attrs = &factor,
                                 .infer = infer_scale};
  const graft_option option = {.size = sizeof option,
                               .name = "latency",
                               .purpose = "microseconds before each job starts",
                               .initial = "50",
                               .set = set_latency};
  const graft_pass pass = {.size = sizeof pass,
                           .name = "single_op",
                           .pattern = &ops,
                           .pattern_length = 1,
                           .accept = accept,
                           .compile = compile};
  const graft_allocator allocator = {.size = sizeof allocator, .allocate = allocate, .deallocate = deallocate};
  const graft_layouts layouts = {.size = sizeof layouts, .bytes = layout_bytes, .convert = convert};
  const graft_devices devices = {.size = sizeof devices,
                                 .count = 1,
                                 .describe = describe,
                                 .open = open_device,
                                 .close = free,
                                 .write = write_memory,
                                 .read = read_memory,
                                 .stream_create = stream_create,
                                 .stream_wait = stream_wait,
                                 .stream_destroy = stream_destroy,
                                 .event_wait = event_wait,
                                 .event_destroy = event_destroy};
  host = table;
  *out_state = NULL;
  GRAFT_TRY(host->register_op(registrar, &scale));
  GRAFT_TRY(host->register_option(registrar, &option));
  GRAFT_TRY(host->register_allocator(registrar, &allocator));
  GRAFT_TRY(host->register_layouts(registrar, &layouts));
  GRAFT_TRY(host->register_devices(registrar, &devices));
  return host->register_pass(registrar, &pass);
}

const graft_backend *graft_backend_query(uint32_t abi_major, uint32_t abi_minor) {
  static const graft_backend backend = {.size = sizeof backend,
                                        .abi_major = GRAFT_ABI_MAJOR,
                                        .abi_minor = GRAFT_ABI_MINOR,
                                        .name = "accelerator",
                                        .priority = GRAFT_PRIORITY_VENDOR,
                                        .engine_kinds = GRAFT_ENGINE_GPU,
                                        .init = init};
  (void)abi_minor;
  return abi_major == GRAFT_ABI_MAJOR ? &backend : NULL;
}
