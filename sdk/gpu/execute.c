/* Running an executable: finds its buffers, and hands the driver its launches. */
#include "sdk/gpu/builder.h"

#include <stdlib.h>

enum { FAULT_WORDS = 6 };

typedef struct execution {
  const gpu_executable *code;
  gpu_stream *stream;
  gpu_batch batch;
  gpu_range *buffers;
  gpu_scalar *scalars;
  const gpu_launch **launches;
  const gpu_launch *packer; /* while a constant is fetched */
} execution;

static graft_status clear_faults(gpu_stream *stream) {
  static const uint32_t zeros[FAULT_WORDS];
  return stream->device->driver->write(stream->device, gpu_range_of((graft_buffer){stream->faults, 0}, sizeof zeros),
                                       zeros);
}

static graft_status prepare_faults(gpu_stream *stream) {
  void *memory;
  if (stream->faults)
    return GRAFT_OK;
  GRAFT_TRY(gpu_allocate(stream->device, FAULT_WORDS * sizeof(uint32_t), GRAFT_MEMORY_PERSISTENT, &memory));
  stream->faults = memory;
  graft_status status = clear_faults(stream);
  if (status != GRAFT_OK) {
    gpu_deallocate(stream->device, memory);
    stream->faults = NULL;
  }
  return status;
}

graft_status gpu_stream_wait(void *stream) {
  gpu_stream *self = stream;
  uint32_t words[FAULT_WORDS];
  GRAFT_TRY(self->device->driver->wait(self));
  if (!self->may_have_fault)
    return GRAFT_OK;
  self->may_have_fault = false;
  GRAFT_TRY(
      self->device->driver->read(self->device, gpu_range_of((graft_buffer){self->faults, 0}, sizeof words), words));
  if (!words[0])
    return GRAFT_OK;
  GRAFT_TRY(clear_faults(self));
  return GPU_FAIL(GRAFT_INVALID_ARGUMENT, "op %" PRIu64 ": index %" PRId64 " is out of range for an axis of %u",
                  (uint64_t)words[5] << 32 | words[4], (int64_t)((uint64_t)words[3] << 32 | words[2]), words[1]);
}

void gpu_stream_destroy(void *stream) {
  gpu_stream *self = stream;
  if (self->faults)
    gpu_deallocate(self->device, self->faults);
  free(self->workspace);
  self->device->driver->stream_destroy(self);
}

static graft_status find_buffer(execution *now, const graft_run *run, size_t number) {
  const gpu_buffer *buffer = &now->code->buffers[number];
  graft_buffer place = {run->scratch.memory, run->scratch.offset + buffer->offset};
  if (buffer->kind == SDK_TABLE)
    place = (graft_buffer){now->code->memory, buffer->offset};
  else if (buffer->kind != SDK_TEMPORARY && !buffer->is_scalar)
    place = (buffer->kind == SDK_INPUT ? run->inputs : run->outputs)[buffer->port];
  /* An empty tensor may have no memory, and a kernel still needs something bound. */
  gpu_range *range = &now->buffers[number];
  *range = buffer->bytes ? gpu_range_of(place, buffer->bytes) : gpu_range_of((graft_buffer){now->code->memory, 0}, 4);
  if (range->offset % buffer->element_bytes)
    return GPU_FAIL(GRAFT_INVALID_ARGUMENT, "a tensor is not aligned to its %zu-byte elements", buffer->element_bytes);
  if (buffer->is_scalar) {
    gpu_scalar *scalar = &now->scalars[now->batch.scalar_count++];
    *scalar = (gpu_scalar){gpu_range_of(place, sizeof scalar->bits), 0};
    memcpy(&scalar->bits, graft_buffer_pointer(run->inputs[buffer->port]), buffer->bytes);
  }
  return GRAFT_OK;
}

static graft_status start(execution *now, const gpu_executable *code, const graft_run *run) {
  gpu_stream *stream = run->stream;
  size_t bytes =
      code->buffer_count * (sizeof(gpu_range) + sizeof(gpu_scalar)) + code->launch_count * sizeof(gpu_launch *);
  if (bytes >= stream->workspace_bytes) {
    void *grown = realloc(stream->workspace, bytes + 1);
    if (!grown)
      return GPU_FAIL_MEMORY();
    stream->workspace = grown;
    stream->workspace_bytes = bytes + 1;
  }
  *now = (execution){.code = code, .stream = stream, .buffers = stream->workspace};
  now->scalars = (gpu_scalar *)(now->buffers + code->buffer_count);
  now->launches = (const gpu_launch **)(now->scalars + code->buffer_count);
  now->batch = (gpu_batch){.executable = code->serial,
                           .launches = now->launches,
                           .buffers = now->buffers,
                           .scalars = now->scalars,
                           .buffer_count = code->buffer_count,
                           .parameters = gpu_range_of((graft_buffer){code->memory, 0}, 0),
                           .waits = run->waits,
                           .wait_count = run->wait_count};
  if (code->may_fault) {
    GRAFT_TRY(prepare_faults(stream));
    now->batch.faults = gpu_range_of((graft_buffer){stream->faults, 0}, FAULT_WORDS * sizeof(uint32_t));
    stream->may_have_fault = true;
  }
  for (size_t i = 0; i < code->buffer_count; i++)
    GRAFT_TRY(find_buffer(now, run, i));
  return GRAFT_OK;
}

static graft_status submit(gpu_stream *stream, const gpu_batch *batch) {
  pthread_mutex_lock(&stream->device->lock);
  graft_status status = stream->device->driver->submit(stream, batch);
  pthread_mutex_unlock(&stream->device->lock);
  return status;
}

/* The launch itself, or its twin if a tensor is not aligned for it. */
static graft_status choose_launch(const execution *now, const gpu_launch *launch, const gpu_launch **out_launch) {
  bool is_aligned = true, is_new;
  for (uint32_t slot = 0; slot < launch->slot_count; slot++) {
    const gpu_range *range = &now->buffers[launch->slots[slot]];
    is_aligned &= !(launch->aligned_slots >> slot & 1) || (range->block->skew + range->offset) % VECTOR_BYTES == 0;
  }
  *out_launch = is_aligned ? launch : launch->twin;
  if (is_aligned || __atomic_load_n(&launch->twin->kernel, __ATOMIC_ACQUIRE))
    return GRAFT_OK;
  void *kernel, *none = NULL;
  GRAFT_TRY(gpu_kernel(now->code->device, launch->twin->variant, &kernel, &is_new));
  if (!kernel)
    return GPU_FAIL(GRAFT_UNSUPPORTED, "the device runs %s only on tensors aligned to %d bytes", launch->name,
                    VECTOR_BYTES);
  __atomic_compare_exchange_n(&launch->twin->kernel, &none, kernel, false, __ATOMIC_RELEASE, __ATOMIC_ACQUIRE);
  return GRAFT_OK;
}

/* The copy is not complete on return, but all later work on the device waits for it. So a first run returns at once
 * too. */
static graft_status fill_constant(void *context, const graft_run *run, graft_buffer target) {
  (void)run;
  execution *now = context;
  gpu_range *range = &now->buffers[now->packer->slots[0]];
  gpu_batch batch = now->batch;
  *range = gpu_range_of(target, range->bytes);
  GRAFT_TRY(choose_launch(now, now->packer, &now->packer));
  batch.executable = batch.scalar_count = 0;
  batch.launches = &now->packer;
  batch.launch_count = 1;
  batch.is_for_all_streams = true;
  return submit(now->stream, &batch);
}

static graft_status list_launches(execution *now, const graft_run *run, bool keeps_constants) {
  for (const gpu_launch *launch = now->code->first; launch; launch = launch->next) {
    gpu_range *target = &now->buffers[launch->slots[0]];
    graft_buffer packed = {NULL, 0};
    if (launch->is_plain_copy && target->block == now->buffers[launch->slots[1]].block &&
        target->offset == now->buffers[launch->slots[1]].offset)
      continue;
    now->packer = launch;
    if (launch->packing && keeps_constants)
      GRAFT_TRY(gpu_host->constant(run, (uint32_t)launch->packing->port, &launch->packing->offset,
                                   sizeof *launch->packing - sizeof launch->packing->port, target->bytes, fill_constant,
                                   now, &packed));
    if (packed.memory)
      *target = gpu_range_of(packed, target->bytes);
    else
      GRAFT_TRY(choose_launch(now, launch, &now->launches[now->batch.launch_count++]));
  }
  return GRAFT_OK;
}

static graft_status run_one_by_one(execution *now, gpu_timing_fn *report, void *user) {
  gpu_batch single = now->batch;
  single.executable = 0;
  single.launch_count = 1;
  for (size_t i = 0; i < now->batch.launch_count; i++, single.launches++) {
    GRAFT_TRY(submit(now->stream, &single));
    GRAFT_TRY(now->stream->device->driver->wait(now->stream));
    report(user, *single.launches);
  }
  now->batch.executable = now->batch.launch_count = 0;
  return GRAFT_OK;
}

static void report_to_host(void *run, const gpu_launch *launch) {
  if (launch->op && GRAFT_HAS(graft_host, gpu_host, kernel_stores))
    gpu_host->kernel_stores(run, launch->op - 1);
  gpu_host->kernel_done(run, launch->name);
}

/* A desktop's watchdog ends a submission that keeps the device for a second or two. */
static graft_status submit_in_parts(const execution *now, void **out_event) {
  gpu_batch part = now->batch;
  const gpu_launch *const *end = part.launches + part.launch_count;
  do {
    int64_t work = 0;
    for (part.launch_count = 0; part.launches + part.launch_count < end; part.launch_count++)
      if ((work += part.launches[part.launch_count]->work) > now->code->work && part.launch_count)
        break;
    part.out_event = part.launches + part.launch_count == end ? out_event : NULL;
    GRAFT_TRY(submit(now->stream, &part));
    part.scalar_count = part.wait_count = 0;
    part.part++;
  } while ((part.launches += part.launch_count) < end);
  return GRAFT_OK;
}

graft_status gpu_execute(const void *state, const graft_run *run) {
  execution now;
  GRAFT_TRY(start(&now, state, run));
  GRAFT_TRY(list_launches(&now, run, true));
  if (run->is_timed)
    GRAFT_TRY(run_one_by_one(&now, report_to_host, (void *)run));
  return submit_in_parts(&now, run->out_event);
}

graft_status gpu_execute_slowly(const gpu_executable *code, const graft_run *run, gpu_timing_fn *report, void *user) {
  execution now;
  GRAFT_TRY(start(&now, code, run));
  GRAFT_TRY(list_launches(&now, run, false));
  return run_one_by_one(&now, report, user);
}
