/* Streams and events. On the host, work has ended when its submission returns, unless the pool is asynchronous. */
#ifndef GRAFT_CORE_DEVICE_STREAM_H
#define GRAFT_CORE_DEVICE_STREAM_H

#include "core/device/engine.h"
#include "core/device/team.h"
#include "core/device/watch.h"

struct graft_stream {
  object base;
  graft_engine *engine;
  graft_thread_pool pool; /* the caller's, unless its size is 0 */
  team *background;       /* if that is asynchronous */
  run_watch watch;        /* of a context's run */
  graft_stream *next;     /* in the engine's list */
  mutex lock;             /* of all that follows */
  graft_stream *host;     /* for stages that fall back to the CPU, once there was one */
  void *queue;            /* the backend's stream */
  void *scratch;
  size_t scratch_bytes;
  void *workspace; /* host memory for a submission's arrays */
  size_t workspace_capacity;
  cache_entry **pinned; /* the packed constants that the current stage uses */
  size_t pinned_count, pinned_capacity;
  graft_timing_fn *observer;
  void *observer_data;
};

struct graft_event {
  object base;
  graft_engine *engine;
  void *native;     /* of a device */
  team *background; /* of an asynchronous pool; without either, the work has ended */
  uint64_t job;
};

void stream_lock(graft_stream *stream);
/* The caller of these three holds the stream's lock. */
graft_status stream_reserve(graft_stream *stream, size_t scratch_bytes, size_t workspace_bytes);
graft_status stream_drain(graft_stream *stream);
/* As graft_host's parallel_for(). Without a stream, the calling thread does all the work. */
void stream_parallel_for(graft_stream *stream, size_t count, graft_task_fn *task, void *context);

/* A stream that takes over a queue of the engine's device, also on failure. */
graft_status stream_adopt(graft_engine *engine, void *queue, graft_stream **out_stream);
graft_status stream_wait_all(graft_engine *engine);
graft_status event_create(graft_engine *engine, graft_event **out_event);

#endif
