/* Packed copies hang on their tensor, so they go when it changes or ends, and an address is never taken for the
 * identity of data. */
#include "core/tensor.h"

typedef struct packed_copy {
  struct packed_copy *next;
  const backend *owner;
  void *memory;
  size_t bytes, format_bytes;
  char format[];
} packed_copy;

static const graft_allocator *allocator_of(const graft_tensor *tensor, const backend *owner) {
  return owner->offers.allocator.size ? &owner->offers.allocator : tensor->engine->allocator;
}

static void destroy_copy(const graft_tensor *tensor, packed_copy *copy) {
  if (copy->memory)
    allocator_of(tensor, copy->owner)->deallocate(tensor->engine->device, copy->memory);
  free(copy);
}

static graft_status fill_copy(graft_tensor *tensor, const pack_request *request, packed_copy *copy) {
  void *memory;
  GRAFT_TRY(engine_check_fit(tensor->engine, request->bytes, "a packed constant"));
  GRAFT_TRY(
      allocator_of(tensor, request->owner)
          ->allocate(tensor->engine->device, request->bytes ? request->bytes : 1, GRAFT_MEMORY_PERSISTENT, &memory));
  copy->memory = memory;
  return request->fill(request->context, request->run, (graft_buffer){memory, 0});
}

static graft_status find_or_pack(graft_tensor *tensor, const pack_request *request, void **out_memory) {
  packed_copy *copy = tensor->packed;
  while (copy && (copy->owner != request->owner || copy->bytes != request->bytes ||
                  copy->format_bytes != request->format_bytes ||
                  memcmp(copy->format, request->format, request->format_bytes) != 0))
    copy = copy->next;
  if (!copy) {
    copy = malloc(sizeof *copy + request->format_bytes);
    if (!copy)
      return FAIL_MEMORY();
    *copy = (packed_copy){tensor->packed, request->owner, NULL, request->bytes, request->format_bytes};
    memcpy(copy->format, request->format, request->format_bytes);
    graft_status status = fill_copy(tensor, request, copy);
    if (status != GRAFT_OK) {
      destroy_copy(tensor, copy);
      return status;
    }
    tensor->packed = copy;
  }
  *out_memory = copy->memory;
  return GRAFT_OK;
}

graft_status packed_get(graft_tensor *tensor, const pack_request *request, void **out_memory) {
  pthread_mutex_lock(&tensor->lock);
  graft_status status = find_or_pack(tensor, request, out_memory);
  pthread_mutex_unlock(&tensor->lock);
  return status;
}

void packed_drop_all(graft_tensor *tensor) {
  pthread_mutex_lock(&tensor->lock);
  while (tensor->packed) {
    packed_copy *copy = tensor->packed;
    tensor->packed = copy->next;
    destroy_copy(tensor, copy);
  }
  pthread_mutex_unlock(&tensor->lock);
}
