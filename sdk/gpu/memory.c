/* A device's allocator. Freed memory is used again once the submissions that were under way have ended. */
#include "sdk/gpu/builder.h"

#include <stdlib.h>

gpu_range gpu_range_of(graft_buffer buffer, size_t bytes) {
  const gpu_memory *memory = buffer.memory;
  return (gpu_range){memory->block, memory->offset + buffer.offset, bytes};
}

static bool is_free(const gpu_memory *span, uint64_t finished) {
  return !span->is_used && span->busy_until <= finished;
}

static void join_free_spans(gpu_block *block, uint64_t finished) {
  for (gpu_memory *span = block->spans; span; span = span->next)
    while (is_free(span, finished) && span->next && is_free(span->next, finished)) {
      gpu_memory *joined = span->next;
      span->bytes += joined->bytes;
      span->next = joined->next;
      free(joined);
    }
}

static void free_block(gpu_device *device, gpu_block *block) {
  device->driver->release(device, block->native);
  free(block->spans);
  free(block);
}

/* Frees the idle blocks below this size. */
static void trim(gpu_device *device, size_t below) {
  uint64_t finished = device->driver->finished(device);
  for (gpu_block **link = &device->blocks, *block; (block = *link);) {
    join_free_spans(block, finished);
    if (block->spans->next || !is_free(block->spans, finished) || block->bytes >= below) {
      link = &block->next;
      continue;
    }
    *link = block->next;
    free_block(device, block);
  }
}

void gpu_trim(void *device) {
  gpu_device *self = device;
  pthread_mutex_lock(&self->lock);
  trim(self, SIZE_MAX);
  pthread_mutex_unlock(&self->lock);
}

/* The smallest that fits. Where blocks are not shared, one of more than twice the size is left for a better use. */
static gpu_memory *find_span(gpu_device *device, size_t bytes) {
  uint64_t finished = device->driver->finished(device);
  gpu_memory *best = NULL;
  for (gpu_block *block = device->blocks; block; block = block->next) {
    join_free_spans(block, finished);
    for (gpu_memory *span = block->spans; span; span = span->next)
      if (is_free(span, finished) && span->bytes >= bytes && (!best || span->bytes < best->bytes))
        best = span;
  }
  return best && (device->limits.block_bytes || best->bytes / 2 <= bytes) ? best : NULL;
}

static graft_status wrap_block(gpu_device *device, void *native, size_t offset, size_t bytes, gpu_memory **out_span) {
  gpu_block *block = malloc(sizeof *block);
  gpu_memory *span = malloc(sizeof *span);
  if (!block || !span) {
    free(block);
    free(span);
    device->driver->release(device, native);
    return GPU_FAIL_MEMORY();
  }
  *block = (gpu_block){.native = native, .serial = ++device->serial, .bytes = offset + bytes, .spans = span};
  *span = (gpu_memory){.block = block, .offset = offset, .bytes = bytes, .is_used = true};
  *out_span = span;
  return GRAFT_OK;
}

/* Sizes that grow from run to run would leave the smaller blocks idle for ever, so those go. */
static graft_status add_block(gpu_device *device, size_t bytes, gpu_memory **out_span) {
  size_t block_bytes = (size_t)sdk_max((int64_t)bytes, device->limits.block_bytes);
  void *native;
  trim(device, block_bytes);
  if (device->driver->allocate(device, block_bytes, &native) != GRAFT_OK) {
    trim(device, SIZE_MAX);
    GRAFT_TRY(device->driver->allocate(device, block_bytes = bytes, &native));
  }
  GRAFT_TRY(wrap_block(device, native, 0, block_bytes, out_span));
  gpu_block *block = (*out_span)->block;
  block->is_pooled = !device->limits.pools_itself;
  if (block->is_pooled) {
    block->next = device->blocks;
    device->blocks = block;
  }
  return GRAFT_OK;
}

static graft_status allocate(gpu_device *device, size_t bytes, void **out_memory) {
  if (device->limits.block_bytes)
    bytes = (size_t)sdk_round_up((int64_t)bytes, GPU_ALIGNMENT);
  gpu_memory *span = find_span(device, bytes);
  if (!span)
    GRAFT_TRY(add_block(device, bytes, &span));
  gpu_memory *rest = device->limits.block_bytes && span->bytes > bytes ? malloc(sizeof *rest) : NULL;
  if (rest) {
    *rest = (gpu_memory){
        .next = span->next, .block = span->block, .offset = span->offset + bytes, .bytes = span->bytes - bytes};
    span->next = rest;
    span->bytes = bytes;
  }
  span->is_used = true;
  *out_memory = span;
  return GRAFT_OK;
}

graft_status gpu_allocate(void *device, size_t bytes, graft_memory_use use, void **out_memory) {
  (void)use;
  gpu_device *self = device;
  pthread_mutex_lock(&self->lock);
  graft_status status = allocate(self, bytes, out_memory);
  pthread_mutex_unlock(&self->lock);
  return status;
}

void gpu_deallocate(void *device, void *memory) {
  gpu_device *self = device;
  gpu_memory *span = memory;
  pthread_mutex_lock(&self->lock);
  span->is_used = false;
  span->busy_until = self->submitted;
  if (!span->block->is_pooled)
    free_block(self, span->block);
  pthread_mutex_unlock(&self->lock);
}

graft_status gpu_borrow(gpu_device *device, void *native, size_t offset, size_t bytes, void **out_memory) {
  gpu_memory *span = NULL;
  pthread_mutex_lock(&device->lock);
  graft_status status = wrap_block(device, native, offset, bytes, &span);
  pthread_mutex_unlock(&device->lock);
  *out_memory = span;
  return status;
}
