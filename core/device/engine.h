/* An engine: the host, or one device of a backend. */
#ifndef GRAFT_CORE_DEVICE_ENGINE_H
#define GRAFT_CORE_DEVICE_ENGINE_H

#include "base/os/mutex.h"
#include "core/device/threads.h"
#include "core/registry/registry.h"
#include "core/support/cache.h"
#include "core/support/object.h"

struct graft_engine {
  object base;
  graft_engine_kind kind;
  backend *only;      /* unless NULL, the backend that was asked for by name */
  backend *owner;     /* of the device; NULL on the host */
  graft_engine *host; /* unless NULL, runs what the device's backend declines */
  void *device;
  const graft_devices *devices; /* NULL on the host */
  const graft_allocator *allocator;
  graft_device_info info;
  graft_host_allocator user_allocator; /* these two are the caller's, unless their size is 0 */
  graft_thread_pool user_pool;
  thread_arena *threads;
  cache_owner compiled; /* frees the engine, after the last of its compiled partitions */
  uint32_t thread_count;
  unsigned generation; /* of the process that opened it */
  mutex lock;          /* of `streams` */
  graft_stream *streams;
};

/* A device's driver does not survive fork(), so the child must not call it, not even to free something. */
static inline bool engine_is_left_behind(const graft_engine *engine) {
  return engine->devices && engine->generation != fork_generation();
}

/* The size to which a buffer grows. Lengths often grow a little at each run, and each new buffer's pages have to be
 * faulted in, while untouched ones cost nothing. */
static inline size_t size_with_headroom(size_t old_bytes, size_t bytes) {
  const size_t most = (size_t)32 << 20;
  return old_bytes ? bytes + (bytes / 2 < most ? bytes / 2 : most) : bytes;
}

/* Refuses an engine that was left behind. */
graft_status engine_check_process(const graft_engine *engine);
/* An engine that takes over an open device, also on failure. */
graft_status engine_adopt(backend *owner, void *device, const graft_device_info *info, graft_engine **out_engine);
/* Copies and checks a caller's pool. */
graft_status engine_import_pool(const graft_thread_pool *pool, graft_thread_pool *out_copy);
/* Gives NULL for 0 bytes. */
graft_status engine_allocate(graft_engine *engine, size_t bytes, graft_memory_use use, void **out_memory);
void engine_free(graft_engine *engine, void *memory);
/* Refuses an amount that the engine could never hold. `what` names its user. */
graft_status engine_check_fit(const graft_engine *engine, size_t bytes, const char *what);
/* Whether a ready backend may run ops on this engine. */
bool engine_admits(const graft_engine *engine, const backend *candidate);

#endif
