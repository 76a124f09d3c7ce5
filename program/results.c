#include "program/results.h"

#include "core/support/desc.h"
#include "core/support/host_memory.h"

/* A loop that replaces its results still has the last ones during a run, so their buffers are worth waiting for. */
enum { MOST_AWAITED = 2 };

bool result_is_kept(const graft_result *buffer) {
  return atomic_load_explicit(&buffer->base.references, memory_order_acquire) > 1;
}

uint32_t result_readers(const graft_result *buffer, input_list inputs) {
  uint32_t count = 0;
  for (uint32_t i = 0; i < inputs.count; i++)
    count += inputs.at[i] && inputs.at[i]->bytes &&
             (uintptr_t)inputs.at[i]->data - (uintptr_t)buffer->memory < buffer->bytes;
  return count;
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
  graft_tensor_destroy(result->cache);
  graft_engine_destroy(result->engine);
  free(result);
}

/* As that of a long prompt's logits is for a token's. */
static bool is_oversized(const graft_result *buffer, size_t bytes) {
  enum { SMALL_BYTES = 32 << 20, MOST_EXCESS = 16 };
  return buffer->bytes > SMALL_BYTES && buffer->bytes / MOST_EXCESS > bytes;
}

static graft_status resize(graft_result *buffer, size_t bytes) {
  void *memory;
  if (bytes > buffer->bytes)
    bytes = size_with_headroom(buffer->bytes, bytes);
  free_memory(buffer);
  GRAFT_TRY(buffer->engine->devices ? host_allocator.allocate(NULL, bytes, GRAFT_MEMORY_PERSISTENT, &memory)
                                    : engine_allocate(buffer->engine, bytes, GRAFT_MEMORY_PERSISTENT, &memory));
  buffer->memory = memory;
  buffer->bytes = bytes;
  return GRAFT_OK;
}

/* Takes a free buffer out of the list, or gives NULL. Older buffers that are still kept are left to the caller. */
static graft_result *take_free(results *self, input_list inputs) {
  int awaited = 0;
  for (graft_result **place = &self->buffers, *buffer; (buffer = *place);) {
    bool is_free = !result_is_kept(buffer);
    if (result_readers(buffer, inputs) || (!is_free && ++awaited <= MOST_AWAITED)) {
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

graft_status results_take(results *self, graft_engine *engine, size_t bytes, input_list inputs) {
  binding_release(self->latest);
  self->latest = NULL;
  graft_result *buffer = self->latest_buffer = take_free(self, inputs);
  if (!buffer && (buffer = object_create(sizeof *buffer, TAG_RESULT)))
    buffer->engine = object_retain(engine);
  if (!buffer)
    return FAIL_MEMORY();
  buffer->next = self->buffers;
  self->buffers = self->latest_buffer = buffer;
  buffer->rows = buffer->copied_rows = 0;
  if (buffer->bytes >= bytes && buffer->memory && !is_oversized(buffer, bytes))
    return GRAFT_OK;
  graft_tensor_destroy(buffer->cache);
  buffer->cache = NULL;
  return resize(buffer, bytes ? bytes : 1);
}

graft_status results_prepare(results *self, graft_engine *engine, const graft_desc *desc, input_list inputs) {
  size_t bytes;
  if (self->latest && graft_desc_same_layout(&self->latest->desc, desc) && !result_is_kept(self->latest_buffer) &&
      !result_readers(self->latest_buffer, inputs))
    return GRAFT_OK;
  GRAFT_TRY(desc_strided_bytes(desc, &bytes));
  GRAFT_TRY(results_take(self, engine, bytes, inputs));
  graft_tensor_destroy(self->latest_buffer->cache);
  self->latest_buffer->cache = NULL;
  return binding_create(desc, "", *desc, self->latest_buffer->memory, &self->latest);
}

void results_trim(results *self, input_list inputs) {
  for (graft_result **place = &self->buffers, *buffer; (buffer = *place);) {
    if (buffer == self->latest_buffer || result_is_kept(buffer) || result_readers(buffer, inputs)) {
      place = &buffer->next;
      continue;
    }
    *place = buffer->next;
    graft_result_destroy(buffer);
  }
}

void results_free(results *self) {
  binding_release(self->latest);
  for (graft_result *buffer = self->buffers, *next; buffer; buffer = next) {
    next = buffer->next;
    graft_result_destroy(buffer);
  }
}
