/* The device as the core sees it: memory that the host cannot address, and queues that work while the caller goes on.
 */
#include "chip.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>

#define MEMORY_BYTES (UINT64_C(8) << 30)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* of all that is shared here */
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;

/* ---- Memory. A handle is a block, which lives while the core, a program or a job has it. ---- */

typedef struct block {
  char *cells;
  size_t bytes;
  int references;
  struct block *next_weight; /* these two are for baked weights, which programs share */
  uint8_t digest[16];
} block;

typedef struct device {
  size_t used_bytes;
  block *weights;
} device;

static char *address_of(graft_buffer buffer) {
  return buffer.memory ? ((block *)buffer.memory)->cells + buffer.offset : NULL;
}

static graft_status allocate(void *opened, size_t bytes, graft_memory_use use, void **out_memory) {
  (void)use;
  device *chip = opened;
  block *made = calloc(1, sizeof *made);
  pthread_mutex_lock(&lock);
  char *cells = made && bytes < MEMORY_BYTES - chip->used_bytes ? aligned_alloc(64, (bytes + 63) / 64 * 64) : NULL;
  chip->used_bytes += cells ? bytes : 0;
  pthread_mutex_unlock(&lock);
  if (!cells) {
    free(made);
    return host->fail(GRAFT_OUT_OF_MEMORY, "the accelerator has no room for %zu bytes", bytes);
  }
  *made = (block){.cells = cells, .bytes = bytes, .references = 1};
  *out_memory = made;
  return GRAFT_OK;
}

static void deallocate(void *opened, void *memory) {
  device *chip = opened;
  block *self = memory, **link = &chip->weights;
  pthread_mutex_lock(&lock);
  if (self && --self->references == 0) {
    while (*link && *link != self)
      link = &(*link)->next_weight;
    if (*link)
      *link = self->next_weight;
    chip->used_bytes -= self->bytes;
    free(self->cells);
    free(self);
  }
  pthread_mutex_unlock(&lock);
}

static graft_status write_memory(void *opened, graft_buffer target, const void *source, size_t bytes) {
  (void)opened;
  memcpy(address_of(target), source, bytes);
  return GRAFT_OK;
}

static graft_status read_memory(void *opened, graft_buffer source, void *target, size_t bytes) {
  (void)opened;
  memcpy(target, address_of(source), bytes);
  return GRAFT_OK;
}

/* ---- Programs ---- */

static graft_status upload(device *chip, const void *data, size_t bytes, block **out_block) {
  void *memory = NULL;
  GRAFT_TRY(bytes ? allocate(chip, bytes, GRAFT_MEMORY_PERSISTENT, &memory) : GRAFT_OK);
  *out_block = memory;
  return memory ? write_memory(chip, (graft_buffer){memory, 0}, data, bytes) : GRAFT_OK;
}

/* A model is compiled for several ranges of lengths, and its weights are there only once. */
static graft_status bake(device *chip, const graft_constant *constant, block **out_block) {
  pthread_mutex_lock(&lock);
  block *found = chip->weights;
  while (found && memcmp(found->digest, constant->digest, sizeof found->digest) != 0)
    found = found->next_weight;
  if (found)
    found->references++;
  pthread_mutex_unlock(&lock);
  if ((*out_block = found))
    return GRAFT_OK;
  GRAFT_TRY(upload(chip, constant->data, constant->bytes, out_block));
  pthread_mutex_lock(&lock);
  if ((found = *out_block)) {
    memcpy(found->digest, constant->digest, sizeof found->digest);
    found->next_weight = chip->weights;
    chip->weights = found;
  }
  pthread_mutex_unlock(&lock);
  return GRAFT_OK;
}

graft_status driver_load(loaded_program *self, const graft_compile_args *args) {
  /* NOLINTNEXTLINE(bugprone-sizeof-expression): the field is a pointer */
  const graft_constant *constants = GRAFT_HAS(graft_compile_args, args, constants) ? args->constants : NULL;
  const array *steps = &self->program.sections[STEPS], *tables = &self->program.sections[TABLES];
  if (!(self->weights = calloc(args->view->input_count + 1, sizeof(block *))))
    return host->fail(GRAFT_OUT_OF_MEMORY, "out of memory");
  self->input_count = args->view->input_count;
  for (uint32_t i = 0; constants && i < self->input_count; i++)
    if (constants[i].data)
      GRAFT_TRY(bake(self->chip, &constants[i], &self->weights[i]));
  for (size_t i = 0; i < steps->bytes / sizeof(chip_step); i++)
    for (int axis = 0; axis < GRAFT_MAX_RANK; axis++)
      self->extent_count = (uint32_t)sdk_max(self->extent_count, ((chip_step *)steps->items)[i].extents.of_axis[axis]);
  return upload(self->chip, tables->items, tables->bytes, &self->tables);
}

/* The core may do this while jobs are still queued. */
void driver_unload(void *state) {
  loaded_program *self = state;
  pthread_mutex_lock(&lock);
  const bool is_last = --self->references == 0;
  pthread_mutex_unlock(&lock);
  if (!is_last)
    return;
  for (uint32_t i = 0; i < self->input_count; i++)
    deallocate(self->chip, self->weights[i]);
  deallocate(self->chip, self->tables);
  for (int i = 0; i < SECTION_COUNT; i++)
    free(self->program.sections[i].items);
  sdk_arena_free(&self->arena);
  free(self->weights);
  free(self);
}

/* ---- Queues. A job is also the event for its end, and lives while a queue, a job or the core refers to it. ---- */

typedef struct job {
  struct job *next, **waits;
  sdk_arena arena;
  loaded_program *code;
  block **blocks; /* these three have an entry for each buffer */
  char **addresses;
  int64_t *scalars, *extents;
  size_t buffer_count, wait_count;
  int references;
  bool has_ended;
} job;

typedef struct queue {
  pthread_t thread;
  job *first, *last;
  bool is_closing, has_fault;
  int64_t faulty_index;
} queue;

static graft_status event_wait(void *event) {
  pthread_mutex_lock(&lock);
  while (!((job *)event)->has_ended)
    pthread_cond_wait(&changed, &lock);
  pthread_mutex_unlock(&lock);
  return GRAFT_OK;
}

static void free_job(job *self) {
  sdk_arena_free(&self->arena);
  free(self);
}

static void event_destroy(void *event) {
  pthread_mutex_lock(&lock);
  const bool is_last = --((job *)event)->references == 0;
  pthread_mutex_unlock(&lock);
  if (is_last)
    free_job(event);
}

static bool run_job(const job *work, int64_t *out_index) {
  for (size_t i = 0; i < work->wait_count; i++) {
    event_wait(work->waits[i]);
    event_destroy(work->waits[i]);
  }
  const bool is_sound = chip_run(&work->code->program, work->addresses, work->extents, out_index);
  for (size_t i = 0; i < work->buffer_count; i++)
    deallocate(work->code->chip, work->blocks[i]);
  driver_unload(work->code);
  return is_sound;
}

static void *serve(void *stream) {
  queue *self = stream;
  int64_t index = 0;
  pthread_mutex_lock(&lock);
  while (self->first || !self->is_closing) {
    job *work = self->first;
    if (!work) {
      pthread_cond_wait(&changed, &lock);
      continue;
    }
    pthread_mutex_unlock(&lock);
    const bool is_sound = run_job(work, &index);
    pthread_mutex_lock(&lock);
    self->faulty_index = self->has_fault ? self->faulty_index : index;
    self->has_fault |= !is_sound;
    self->first = work->next;
    work->has_ended = true;
    if (--work->references == 0)
      free_job(work);
    pthread_cond_broadcast(&changed);
  }
  pthread_mutex_unlock(&lock);
  return NULL;
}

static graft_status stream_create(void *opened, void **out_stream) {
  (void)opened;
  queue *self = calloc(1, sizeof *self);
  if (!self || pthread_create(&self->thread, NULL, serve, self) != 0) {
    free(self);
    return host->fail(GRAFT_OUT_OF_MEMORY, "the accelerator cannot start a queue");
  }
  *out_stream = self;
  return GRAFT_OK;
}

static graft_status stream_wait(void *stream) {
  queue *self = stream;
  pthread_mutex_lock(&lock);
  while (self->first)
    pthread_cond_wait(&changed, &lock);
  const bool has_fault = self->has_fault;
  self->has_fault = false;
  pthread_mutex_unlock(&lock);
  return has_fault ? host->fail(GRAFT_INVALID_ARGUMENT, "index %" PRId64 " is out of range", self->faulty_index)
                   : GRAFT_OK;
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

static graft_buffer find_buffer(const loaded_program *code, const chip_buffer *buffer, const graft_run *run) {
  if (buffer->kind == SDK_INPUT)
    return code->weights[buffer->port] ? (graft_buffer){code->weights[buffer->port], 0} : run->inputs[buffer->port];
  if (buffer->kind == SDK_TABLE)
    return (graft_buffer){code->tables, buffer->offset};
  return buffer->kind == SDK_OUTPUT ? run->outputs[buffer->port]
                                    : (graft_buffer){run->scratch.memory, run->scratch.offset + buffer->offset};
}

/* The run ends with the call, so the job gets copies of its arrays and its host scalars. */
static bool fill_job(job *work, const graft_run *run) {
  const array *buffers = &work->code->program.sections[BUFFERS];
  work->buffer_count = buffers->bytes / sizeof(chip_buffer);
  if (!(work->blocks = sdk_arena_allocate(&work->arena, work->buffer_count, sizeof(block *))) ||
      !(work->addresses = sdk_arena_allocate(&work->arena, work->buffer_count, sizeof(char *))) ||
      !(work->scalars = sdk_arena_allocate(&work->arena, work->buffer_count, sizeof(int64_t))) ||
      !(work->extents = sdk_arena_allocate(&work->arena, work->code->extent_count, sizeof(int64_t))) ||
      !(work->waits = sdk_arena_allocate(&work->arena, run->wait_count, sizeof(job *))))
    return false;
  for (uint32_t i = 0; i < work->code->extent_count; i++)
    work->extents[i] = run->extents[i];
  for (size_t i = 0; i < work->buffer_count; i++) {
    const chip_buffer *buffer = (const chip_buffer *)buffers->items + i;
    const graft_buffer place = find_buffer(work->code, buffer, run);
    work->blocks[i] = buffer->scalar_bytes ? NULL : place.memory;
    work->addresses[i] = buffer->scalar_bytes
                             ? memcpy(&work->scalars[i], graft_buffer_pointer(place), buffer->scalar_bytes)
                             : address_of(place);
  }
  return true;
}

graft_status driver_execute(const void *state, const graft_run *run) {
  queue *stream = run->stream;
  job *work = calloc(1, sizeof *work);
  if (!work)
    return host->fail(GRAFT_OUT_OF_MEMORY, "out of memory");
  *work = (job){.code = (loaded_program *)state, .references = 1 + (run->out_event != NULL)};
  if (!fill_job(work, run)) {
    free_job(work);
    return host->fail(GRAFT_OUT_OF_MEMORY, "out of memory");
  }
  if (run->out_event)
    *run->out_event = work;
  pthread_mutex_lock(&lock);
  work->code->references++;
  for (; work->wait_count < run->wait_count; work->wait_count++)
    (work->waits[work->wait_count] = run->waits[work->wait_count])->references++;
  for (size_t i = 0; i < work->buffer_count; i++)
    if (work->blocks[i])
      work->blocks[i]->references++;
  *(stream->first ? &stream->last->next : &stream->first) = work;
  stream->last = work;
  pthread_cond_broadcast(&changed);
  pthread_mutex_unlock(&lock);
  return GRAFT_OK;
}

/* ---- Devices ---- */

static graft_status describe(void *state, uint32_t index, graft_device_info *out_info) {
  (void)state;
  (void)index;
  snprintf(out_info->name, sizeof out_info->name, "my_backend simulator");
  out_info->memory_bytes = MEMORY_BYTES;
  out_info->is_software = true;
  if (GRAFT_HAS(graft_device_info, out_info, revision))
    snprintf(out_info->revision, sizeof out_info->revision, "firmware 1");
  return GRAFT_OK;
}

static graft_status open_device(void *state, uint32_t index, void **out_device) {
  (void)state;
  (void)index;
  return (*out_device = calloc(1, sizeof(device))) ? GRAFT_OK : host->fail(GRAFT_OUT_OF_MEMORY, "out of memory");
}

const graft_allocator driver_allocator = {
    .size = sizeof driver_allocator, .allocate = allocate, .deallocate = deallocate};
const graft_devices driver_devices = {.size = sizeof driver_devices,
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
