#include "program/results.h"

#include "core/support/desc.h"
#include "core/support/host_memory.h"

/* A buffer. Its list holds one reference, and the caller any other. */
struct graft_result {
  object base;
  graft_result *next;
  graft_engine *engine;
  void *memory;
  size_t bytes;
};

/* A loop that replaces its results still has the last ones during a run, so their buffers are worth waiting for. */
enum { MOST_AWAITED = 2 };

static bool is_kept(const graft_result *buffer) {
  return atomic_load_explicit(&buffer->base.references, memory_order_acquire) > 1;
}

static bool holds_input(const graft_result *buffer, binding *const *inputs, uint32_t count) {
  for (uint32_t i = 0; i < count; i++)
    if (inputs[i] && inputs[i]->bytes && (uintptr_t)inputs[i]->data - (uintptr_t)buffer->memory < buffer->bytes)
      return true;
  return false;
}

static void free_memory(graft_result *buffer) {
  if (buffer->engine->devices)
    host_allocator.deallocate(NULL, buffer->memory);
  else
    engine_free(buffer->engine, buffer->memory);
  buffer->memory = NULL;
  buffer->bytes = 0;
}

void graft_result_destroy(graft_result *result) {
  if (!object_release(result, TAG_RESULT))
    return;
  free_memory(result);
  graft_engine_destroy(result->engine);
  free(result);
}

static graft_status grow(graft_result *buffer, size_t bytes) {
  void *memory;
  bytes = size_with_headroom(buffer->bytes, bytes);
  free_memory(buffer);
  GRAFT_TRY(buffer->engine->devices ? host_allocator.allocate(NULL, bytes, GRAFT_MEMORY_PERSISTENT, &memory)
                                    : engine_allocate(buffer->engine, bytes, GRAFT_MEMORY_PERSISTENT, &memory));
  buffer->memory = memory;
  buffer->bytes = bytes;
  return GRAFT_OK;
}

/* Takes a free buffer out of the list, or gives NULL. Older buffers that are still kept are left to the caller. */
static graft_result *take_free(results *self, binding *const *inputs, uint32_t input_count) {
  int awaited = 0;
  for (graft_result **place = &self->buffers, *buffer; (buffer = *place);) {
    bool is_free = !is_kept(buffer);
    if (holds_input(buffer, inputs, input_count) || (!is_free && ++awaited <= MOST_AWAITED)) {
      place = &buffer->next;
      continue;
    }
    *place = buffer->next;
    if (is_free)
      return buffer;
    graft_result_destroy(buffer);
  }
  return NULL;
}

graft_status results_prepare(results *self, graft_engine *engine, const graft_desc *desc, binding *const *inputs,
                             uint32_t input_count) {
  size_t bytes;
  if (self->latest && graft_desc_same_layout(&self->latest->desc, desc) && !is_kept(self->latest_buffer) &&
      !holds_input(self->latest_buffer, inputs, input_count))
    return GRAFT_OK;
  binding_release(self->latest);
  self->latest = NULL;
  graft_result *buffer = take_free(self, inputs, input_count);
  if (!buffer && (buffer = object_create(sizeof *buffer, TAG_RESULT)))
    buffer->engine = object_retain(engine);
  if (!buffer)
    return FAIL_MEMORY();
  buffer->next = self->buffers;
  self->buffers = self->latest_buffer = buffer;
  GRAFT_TRY(desc_strided_bytes(desc, &bytes));
  if (buffer->bytes < bytes || !buffer->memory)
    GRAFT_TRY(grow(buffer, bytes ? bytes : 1));
  return binding_create(desc, "", *desc, buffer->memory, &self->latest);
}

void results_free(results *self) {
  binding_release(self->latest);
  for (graft_result *buffer = self->buffers, *next; buffer; buffer = next) {
    next = buffer->next;
    graft_result_destroy(buffer);
  }
}
