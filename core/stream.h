/* Streams and events. On the host, work has ended when its submission returns. */
#ifndef GRAFT_CORE_STREAM_H
#define GRAFT_CORE_STREAM_H

#include "core/engine.h"

struct graft_stream {
  object base;
  graft_engine *engine;
  graft_stream *next;   /* in the engine's list */
  pthread_mutex_t lock; /* of all that follows */
  void *queue;          /* the backend's stream */
  void *scratch;
  size_t scratch_bytes;
  void *workspace; /* host memory for a submission's arrays */
  size_t workspace_capacity;
  graft_timing_fn *observer;
  void *observer_data;
};

struct graft_event {
  object base;
  graft_engine *engine;
  void *native; /* NULL if the work has ended */
};

/* The caller of these two holds the stream's lock. */
graft_status stream_reserve(graft_stream *stream, size_t scratch_bytes, size_t workspace_bytes);
graft_status stream_drain(graft_stream *stream);
graft_status stream_wait_all(graft_engine *engine);
graft_status event_create(graft_engine *engine, graft_event **out_event);

#endif
