/* Packed copies belong to a version of a tensor's data, so they go when it changes or ends, and an address is never
 * taken for the identity of data. */
#include "core/device/tensor.h"

#include <sys/mman.h>
#include <unistd.h>

typedef struct data_version {
  cache_owner owner;
  graft_engine *engine;
} data_version;

typedef struct packed_copy {
  const backend *packer;
  void *memory;
} packed_copy;

static void destroy_version(cache_owner *owner) {
  graft_engine_destroy(((data_version *)owner)->engine);
  free(owner);
}

graft_status packed_version(graft_tensor *tensor, cache_owner **out_version) {
  mutex_lock(&tensor->lock);
  data_version *fresh = tensor->version ? NULL : malloc(sizeof *fresh);
  if (fresh) {
    cache_owner_init(&fresh->owner, destroy_version);
    fresh->engine = object_retain(tensor->engine);
    tensor->version = &fresh->owner;
  }
  *out_version = tensor->version ? cache_owner_retain(tensor->version) : NULL;
  mutex_unlock(&tensor->lock);
  return *out_version ? GRAFT_OK : FAIL_MEMORY();
}

void packed_drop_all(graft_tensor *tensor) {
  mutex_lock(&tensor->lock);
  cache_owner *old = tensor->version;
  tensor->version = NULL;
  mutex_unlock(&tensor->lock);
  cache_owner_close(old);
}

/* The caller's allocator comes before a backend's own. */
static const graft_allocator *own_allocator(const graft_engine *engine, const backend *packer) {
  return packer->offers.allocator.size && !engine->user_allocator.size ? &packer->offers.allocator : NULL;
}

static void destroy_copy(cache_owner *owner, void *value) {
  graft_engine *engine = ((data_version *)owner)->engine;
  packed_copy *copy = value;
  const graft_allocator *own = own_allocator(engine, copy->packer);
  if (own && copy->memory && !engine_is_left_behind(engine))
    own->deallocate(engine->device, copy->memory);
  else
    engine_free(engine, copy->memory);
  free(copy);
}

/* The pages of a file come back if they are read again, and mostly they are not. */
static void drop_file_pages(const graft_tensor *tensor) {
  const size_t page = (size_t)sysconf(_SC_PAGESIZE), skipped = -(uintptr_t)tensor->data % page;
  if (tensor->is_in_file && tensor->bytes > skipped)
    madvise((char *)tensor->data + skipped, (tensor->bytes - skipped) / page * page, MADV_DONTNEED);
}

static graft_status fill_copy(const pack_request *request, packed_copy *copy) {
  graft_engine *engine = request->tensor->engine;
  const graft_allocator *own = own_allocator(engine, request->packer);
  size_t bytes = request->bytes ? request->bytes : 1;
  void *memory;
  GRAFT_TRY(engine_check_fit(engine, bytes, "a packed constant"));
  GRAFT_TRY(own ? own->allocate(engine->device, bytes, GRAFT_MEMORY_PERSISTENT, &memory)
                : engine_allocate(engine, bytes, GRAFT_MEMORY_PERSISTENT, &memory));
  copy->memory = memory;
  GRAFT_TRY(request->fill(request->context, request->run, (graft_buffer){memory, 0}));
  drop_file_pages(request->tensor);
  return GRAFT_OK;
}

static graft_status make_copy(void *context, void **out_value) {
  const pack_request *request = context;
  packed_copy *copy = malloc(sizeof *copy);
  if (!copy)
    return FAIL_MEMORY();
  *copy = (packed_copy){request->packer, NULL};
  graft_status status = fill_copy(request, copy);
  if (status == GRAFT_OK)
    *out_value = copy;
  else
    destroy_copy(request->version, copy);
  return status;
}

graft_status packed_get(const pack_request *request, cache_entry **out_entry, void **out_memory) {
  const size_t head[] = {request->packer->number, request->bytes};
  cache_request wanted = {.which =
                              request->tensor->engine->devices ? GRAFT_CACHE_GPU_CONSTANTS : GRAFT_CACHE_CPU_CONSTANTS,
                          .owner = request->version,
                          .key = head,
                          .key_bytes = sizeof head,
                          .more_key = request->format,
                          .more_key_bytes = request->format_bytes,
                          .weight = request->bytes ? request->bytes : 1,
                          .make = make_copy,
                          .destroy = destroy_copy,
                          .context = (void *)request};
  bool is_hit;
  *out_entry = NULL;
  *out_memory = NULL;
  if (!cache_admits(wanted.which, wanted.weight))
    return GRAFT_OK;
  GRAFT_TRY(cache_get(&wanted, out_entry, &is_hit));
  *out_memory = ((packed_copy *)cache_value(*out_entry))->memory;
  return GRAFT_OK;
}
