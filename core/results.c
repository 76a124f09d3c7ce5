#include "core/results.h"

#include "core/desc.h"
#include "core/host_memory.h"

typedef struct result_buffer {
  struct result_buffer *next;
  void *memory;
  size_t bytes;
} result_buffer;

static bool holds_input(const void *memory, size_t bytes, binding *const *inputs, uint32_t count) {
  for (uint32_t i = 0; i < count; i++)
    if (inputs[i]->bytes && (uintptr_t)inputs[i]->data - (uintptr_t)memory < bytes)
      return true;
  return false;
}

static void free_memory(result_buffer *buffer, graft_engine *engine) {
  if (engine->devices)
    host_allocator.deallocate(NULL, buffer->memory);
  else
    engine_free(engine, buffer->memory);
  buffer->memory = NULL;
  buffer->bytes = 0;
}

/* A result that has grown once will grow again. */
static graft_status grow(result_buffer *buffer, graft_engine *engine, size_t bytes) {
  void *memory;
  if (buffer->bytes && bytes < 2 * buffer->bytes)
    bytes += bytes / 2;
  free_memory(buffer, engine);
  GRAFT_TRY(engine->devices ? host_allocator.allocate(NULL, bytes, GRAFT_MEMORY_PERSISTENT, &memory)
                            : engine_allocate(engine, bytes, GRAFT_MEMORY_PERSISTENT, &memory));
  buffer->memory = memory;
  buffer->bytes = bytes;
  return GRAFT_OK;
}

graft_status results_prepare(results *self, graft_engine *engine, const graft_desc *desc, binding *const *inputs,
                             uint32_t input_count) {
  if (self->latest && graft_desc_same_layout(&self->latest->desc, desc) &&
      !holds_input(self->latest->data, self->latest->bytes, inputs, input_count))
    return GRAFT_OK;
  binding_release(self->latest);
  self->latest = NULL;
  result_buffer **place = &self->buffers;
  while (*place && holds_input((*place)->memory, (*place)->bytes, inputs, input_count))
    place = &(*place)->next;
  if (!*place && !(*place = calloc(1, sizeof **place)))
    return FAIL_MEMORY();
  size_t bytes;
  GRAFT_TRY(desc_strided_bytes(desc, &bytes));
  if ((*place)->bytes < bytes || !(*place)->memory)
    GRAFT_TRY(grow(*place, engine, bytes ? bytes : 1));
  return binding_create(desc, "", *desc, (*place)->memory, &self->latest);
}

void results_free(results *self, graft_engine *engine) {
  binding_release(self->latest);
  for (result_buffer *buffer = self->buffers, *next; buffer; buffer = next) {
    next = buffer->next;
    free_memory(buffer, engine);
    free(buffer);
  }
}
