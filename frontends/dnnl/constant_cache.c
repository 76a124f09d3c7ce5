/* The constant tensor cache: a constant graft tensor for each compiled partition and address, on which the packed
 * copies hang. It is off until the caller gives it a capacity. */
#include "frontends/dnnl/bridge.h"

#include <pthread.h>

enum { BUCKETS = 1024 };

typedef struct entry {
  struct entry *next;
  const void *owner, *data;
  graft_desc desc;
  graft_tensor *tensor;
  size_t bytes;
  bool is_on_gpu;
} entry;

static pthread_rwlock_t run_lock = PTHREAD_RWLOCK_INITIALIZER; /* written to remove entries that a run may use */
static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static entry *buckets[BUCKETS];
static size_t capacity_mebibytes[2], used_bytes[2]; /* for the CPU and for GPUs */

void constant_cache_enter(void) {
  pthread_rwlock_rdlock(&run_lock);
}

void constant_cache_leave(void) {
  pthread_rwlock_unlock(&run_lock);
}

/* A packed copy is about as large as its source, which is what counts against the capacity. */
static entry *insert(entry **bucket, entry wanted, graft_engine *engine) {
  graft_engine_info info = {.size = sizeof info};
  graft_engine_describe(engine, &info);
  graft_desc_bytes(&wanted.desc, &wanted.bytes);
  wanted.is_on_gpu = info.kind == GRAFT_ENGINE_GPU;
  if ((used_bytes[wanted.is_on_gpu] + wanted.bytes) >> 20 >= capacity_mebibytes[wanted.is_on_gpu])
    return NULL;
  entry *added = malloc(sizeof *added);
  wanted.desc.property = GRAFT_CONSTANT;
  if (!added || graft_tensor_wrap(engine, &wanted.desc, (void *)wanted.data, &wanted.tensor) != GRAFT_OK) {
    free(added);
    return NULL;
  }
  used_bytes[wanted.is_on_gpu] += wanted.bytes;
  wanted.next = *bucket;
  *added = wanted;
  return *bucket = added;
}

graft_tensor *constant_cache_get(const void *owner, graft_engine *engine, graft_tensor *tensor) {
  entry wanted = {.owner = owner};
  void *data;
  graft_tensor_data(tensor, &data);
  graft_tensor_describe(tensor, &wanted.desc);
  wanted.data = data;
  entry **bucket = &buckets[(((uintptr_t)data ^ (uintptr_t)owner) * UINT64_C(0x9e3779b97f4a7c15) >> 40) % BUCKETS];
  pthread_mutex_lock(&table_lock);
  entry *found = *bucket;
  while (found && (found->owner != owner || found->data != data || !graft_desc_same_layout(&found->desc, &wanted.desc)))
    found = found->next;
  if (!found && wanted.desc.property != GRAFT_HOST_SCALAR)
    found = insert(bucket, wanted, engine);
  pthread_mutex_unlock(&table_lock);
  return found ? found->tensor : tensor;
}

/* Removes the entries of an owner or, without one, of an engine kind. */
static void remove_entries(const void *owner, bool is_on_gpu) {
  for (size_t i = 0; i < BUCKETS; i++)
    for (entry **link = &buckets[i], *at; (at = *link);) {
      if (owner ? at->owner != owner : at->is_on_gpu != is_on_gpu) {
        link = &at->next;
        continue;
      }
      *link = at->next;
      used_bytes[at->is_on_gpu] -= at->bytes;
      graft_tensor_destroy(at->tensor);
      free(at);
    }
}

void constant_cache_forget(const void *owner) {
  pthread_mutex_lock(&table_lock);
  remove_entries(owner, false);
  pthread_mutex_unlock(&table_lock);
}

dnnl_status dnnl_graph_set_constant_tensor_cache_capacity(int engine_kind, size_t mebibytes) {
  REQUIRE(engine_kind == DNNL_CPU || engine_kind == DNNL_GPU);
  pthread_rwlock_wrlock(&run_lock);
  pthread_mutex_lock(&table_lock);
  remove_entries(NULL, engine_kind == DNNL_GPU);
  capacity_mebibytes[engine_kind == DNNL_GPU] = mebibytes;
  pthread_mutex_unlock(&table_lock);
  pthread_rwlock_unlock(&run_lock);
  return DNNL_SUCCESS;
}

dnnl_status dnnl_graph_get_constant_tensor_cache_capacity(int engine_kind, size_t *out_mebibytes) {
  REQUIRE((engine_kind == DNNL_CPU || engine_kind == DNNL_GPU) && out_mebibytes);
  pthread_mutex_lock(&table_lock);
  *out_mebibytes = capacity_mebibytes[engine_kind == DNNL_GPU];
  pthread_mutex_unlock(&table_lock);
  return DNNL_SUCCESS;
}
