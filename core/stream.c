#include "core/stream.h"

#include "core/array.h"

graft_status graft_stream_create(graft_engine *engine, graft_stream **out_stream) {
  REQUIRE_HANDLE(engine, TAG_ENGINE);
  REQUIRE(out_stream);
  graft_stream *stream = object_create(sizeof *stream, TAG_STREAM);
  if (!stream)
    return FAIL_MEMORY();
  graft_status status = engine->devices ? engine->devices->stream_create(engine->device, &stream->queue) : GRAFT_OK;
  if (status != GRAFT_OK) {
    free(stream);
    return status;
  }
  stream->engine = object_retain(engine);
  pthread_mutex_init(&stream->lock, NULL);
  pthread_mutex_lock(&engine->lock);
  stream->next = engine->streams;
  engine->streams = stream;
  pthread_mutex_unlock(&engine->lock);
  *out_stream = stream;
  return GRAFT_OK;
}

void graft_stream_destroy(graft_stream *stream) {
  if (!object_is(stream, TAG_STREAM))
    return;
  graft_engine *engine = stream->engine;
  graft_stream_wait(stream);
  pthread_mutex_lock(&engine->lock);
  graft_stream **link = &engine->streams;
  while (*link != stream)
    link = &(*link)->next;
  *link = stream->next;
  pthread_mutex_unlock(&engine->lock);
  object_release(stream, TAG_STREAM);
  if (engine->devices)
    engine->devices->stream_destroy(stream->queue);
  engine_free(engine, stream->scratch);
  pthread_mutex_destroy(&stream->lock);
  free(stream->workspace);
  free(stream);
  graft_engine_destroy(engine);
}

graft_status stream_drain(graft_stream *stream) {
  return stream->engine->devices ? stream->engine->devices->stream_wait(stream->queue) : GRAFT_OK;
}

graft_status graft_stream_wait(graft_stream *stream) {
  REQUIRE_HANDLE(stream, TAG_STREAM);
  pthread_mutex_lock(&stream->lock);
  graft_status status = stream_drain(stream);
  pthread_mutex_unlock(&stream->lock);
  return status;
}

graft_status stream_wait_all(graft_engine *engine) {
  graft_status status = GRAFT_OK;
  if (!engine->devices)
    return status;
  pthread_mutex_lock(&engine->lock);
  for (graft_stream *stream = engine->streams; stream && status == GRAFT_OK; stream = stream->next)
    status = graft_stream_wait(stream);
  pthread_mutex_unlock(&engine->lock);
  return status;
}

graft_status stream_reserve(graft_stream *stream, size_t scratch_bytes, size_t workspace_bytes) {
  if (!array_reserve(&stream->workspace, &stream->workspace_capacity, workspace_bytes + 1, 1))
    return FAIL_MEMORY();
  if (scratch_bytes <= stream->scratch_bytes)
    return GRAFT_OK;
  GRAFT_TRY(stream_drain(stream));
  engine_free(stream->engine, stream->scratch);
  stream->scratch_bytes = 0;
  GRAFT_TRY(engine_allocate(stream->engine, scratch_bytes, GRAFT_MEMORY_TEMPORARY, &stream->scratch));
  stream->scratch_bytes = scratch_bytes;
  return GRAFT_OK;
}

graft_status graft_stream_observe(graft_stream *stream, graft_timing_fn *callback, void *user) {
  REQUIRE_HANDLE(stream, TAG_STREAM);
  pthread_mutex_lock(&stream->lock);
  stream->observer = callback;
  stream->observer_data = user;
  pthread_mutex_unlock(&stream->lock);
  return GRAFT_OK;
}

graft_status event_create(graft_engine *engine, graft_event **out_event) {
  graft_event *event = object_create(sizeof *event, TAG_EVENT);
  if (!event)
    return FAIL_MEMORY();
  event->engine = object_retain(engine);
  *out_event = event;
  return GRAFT_OK;
}

graft_status graft_event_wait(const graft_event *event) {
  REQUIRE_HANDLE(event, TAG_EVENT);
  return event->native ? event->engine->devices->event_wait(event->native) : GRAFT_OK;
}

void graft_event_destroy(graft_event *event) {
  if (!object_release(event, TAG_EVENT))
    return;
  if (event->native)
    event->engine->devices->event_destroy(event->native);
  graft_engine_destroy(event->engine);
  free(event);
}
