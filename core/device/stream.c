#include "core/device/stream.h"

#include "base/array.h"

static graft_status open_queue(graft_stream *stream, graft_engine *engine) {
  GRAFT_TRY(engine_check_process(engine));
  if (stream->pool.thread_count > engine->thread_count)
    stream->pool.thread_count = engine->thread_count;
  if (stream->pool.is_asynchronous)
    return team_create(&stream->pool, &stream->background);
  return engine->devices ? engine->devices->stream_create(engine->device, &stream->queue) : GRAFT_OK;
}

static graft_stream *join_engine(graft_stream *stream, graft_engine *engine) {
  stream->engine = object_retain(engine);
  mutex_lock(&engine->lock);
  stream->next = engine->streams;
  engine->streams = stream;
  mutex_unlock(&engine->lock);
  return stream;
}

static graft_status create(graft_engine *engine, const graft_thread_pool *pool, graft_stream **out_stream) {
  graft_stream *stream = object_create(sizeof *stream, TAG_STREAM);
  if (!stream)
    return FAIL_MEMORY();
  stream->pool = *pool;
  graft_status status = open_queue(stream, engine);
  if (status == GRAFT_OK)
    *out_stream = join_engine(stream, engine);
  else
    free(stream);
  return status;
}

graft_status stream_adopt(graft_engine *engine, void *queue, graft_stream **out_stream) {
  graft_stream *stream = object_create(sizeof *stream, TAG_STREAM);
  if (!stream) {
    engine->devices->stream_destroy(queue);
    return FAIL_MEMORY();
  }
  stream->queue = queue;
  *out_stream = join_engine(stream, engine);
  return GRAFT_OK;
}

graft_status graft_stream_create(graft_engine *engine, graft_stream **out_stream) {
  REQUIRE_HANDLE(engine, TAG_ENGINE);
  REQUIRE(out_stream);
  return create(engine, &engine->user_pool, out_stream);
}

graft_status graft_stream_create_on_pool(graft_engine *engine, const graft_thread_pool *pool,
                                         graft_stream **out_stream) {
  REQUIRE_HANDLE(engine, TAG_ENGINE);
  REQUIRE(pool);
  REQUIRE(out_stream);
  graft_thread_pool copy;
  if (engine->devices)
    return FAIL(GRAFT_INVALID_ARGUMENT, "%s: a thread pool is for a CPU engine", __func__);
  GRAFT_TRY(engine_import_pool(pool, &copy));
  return create(engine, &copy, out_stream);
}

/* NOLINTNEXTLINE(misc-no-recursion): a host stream has none of its own */
void graft_stream_destroy(graft_stream *stream) {
  if (!object_is(stream, TAG_STREAM))
    return;
  graft_engine *engine = stream->engine;
  if (stream->background)
    team_wait(stream->background, UINT64_MAX - 1); /* its events may still be asked for a failure */
  stream_lock(stream);
  stream_drain(stream);
  mutex_unlock(&stream->lock);
  mutex_lock(&engine->lock);
  graft_stream **link = &engine->streams;
  while (*link != stream)
    link = &(*link)->next;
  *link = stream->next;
  mutex_unlock(&engine->lock);
  object_release(stream, TAG_STREAM);
  if (engine->devices && !engine_is_left_behind(engine))
    engine->devices->stream_destroy(stream->queue);
  graft_stream_destroy(stream->host);
  team_release(stream->background);
  engine_free(engine, stream->scratch);
  free(stream->workspace);
  free(stream->pinned);
  free(stream);
  graft_engine_destroy(engine);
}

static void work_on_loop(void *loop, size_t thread) {
  loop_work(loop, (uint32_t)thread);
}

/* A synchronous pool that is called from one of its own threads is busy with the caller's work already, and might
 * wait for that very thread. */
static uint32_t usable_threads(const graft_stream *stream) {
  const graft_thread_pool *pool = &stream->pool;
  if (!pool->size)
    return stream->engine->thread_count;
  return !stream->background && pool->is_inside && pool->is_inside(pool->user) ? 1 : pool->thread_count;
}

void stream_parallel_for(graft_stream *stream, size_t count, graft_task_fn *task, void *context) {
  uint32_t threads = stream && count > 1 ? usable_threads(stream) : 1;
  if (threads == 1) {
    for (size_t i = 0; i < count; i++)
      task(context, i, 0);
    return;
  }
  parallel_loop loop;
  loop_start(&loop, count, threads, task, context);
  if (stream->background)
    team_run(stream->background, &loop);
  else if (stream->pool.size)
    stream->pool.parallel_for(stream->pool.user, loop.threads, work_on_loop, &loop);
  else
    threads_run(stream->engine->threads, &loop);
}

/* A run that a fork cut off may have been replacing these, so they are given up. */
void stream_lock(graft_stream *stream) {
  if (!mutex_lock(&stream->lock))
    return;
  stream->scratch = stream->workspace = NULL;
  stream->pinned = NULL;
  stream->scratch_bytes = stream->workspace_capacity = stream->pinned_count = stream->pinned_capacity = 0;
}

graft_status stream_drain(graft_stream *stream) {
  GRAFT_TRY(engine_check_process(stream->engine));
  return stream->engine->devices ? stream->engine->devices->stream_wait(stream->queue) : GRAFT_OK;
}

graft_status graft_stream_wait(graft_stream *stream) {
  REQUIRE_HANDLE(stream, TAG_STREAM);
  if (stream->background)
    return team_wait(stream->background, UINT64_MAX);
  stream_lock(stream);
  graft_status status = stream_drain(stream);
  mutex_unlock(&stream->lock);
  return status;
}

/* The engine's lock is free during the wait, as the pool's threads may need it. A failure is left for its stream. */
static void wait_for_pools(graft_engine *engine) {
  for (team *done = NULL;;) { /* in the order of their addresses, which holds while streams come and go */
    team *next = NULL;
    mutex_lock(&engine->lock);
    for (const graft_stream *stream = engine->streams; stream; stream = stream->next)
      if ((uintptr_t)stream->background > (uintptr_t)done && (!next || (uintptr_t)stream->background < (uintptr_t)next))
        next = stream->background;
    if (next)
      team_retain(next);
    mutex_unlock(&engine->lock);
    team_release(done);
    if (!next)
      return;
    team_wait(next, UINT64_MAX - 1);
    done = next;
  }
}

graft_status stream_wait_all(graft_engine *engine) {
  graft_status status = engine_check_process(engine);
  if (!engine->devices) {
    wait_for_pools(engine);
    return status;
  }
  mutex_lock(&engine->lock);
  for (graft_stream *stream = engine->streams; stream && status == GRAFT_OK; stream = stream->next)
    status = graft_stream_wait(stream);
  mutex_unlock(&engine->lock);
  return status;
}

graft_status stream_reserve(graft_stream *stream, size_t scratch_bytes, size_t workspace_bytes) {
  if (!array_reserve(&stream->workspace, &stream->workspace_capacity, workspace_bytes + 1, 1))
    return FAIL_MEMORY();
  if (scratch_bytes <= stream->scratch_bytes)
    return GRAFT_OK;
  if (!stream->engine->devices && !stream->engine->user_allocator.size) /* there, all of a block may count */
    scratch_bytes = size_with_headroom(stream->scratch_bytes, scratch_bytes);
  engine_free(stream->engine, stream->scratch); /* a device keeps it for the work that is under way */
  stream->scratch_bytes = 0;
  GRAFT_TRY(engine_allocate(stream->engine, scratch_bytes, GRAFT_MEMORY_TEMPORARY, &stream->scratch));
  stream->scratch_bytes = scratch_bytes;
  return GRAFT_OK;
}

graft_status graft_stream_observe(graft_stream *stream, graft_timing_fn *callback, void *user) {
  REQUIRE_HANDLE(stream, TAG_STREAM);
  stream_lock(stream);
  stream->observer = callback;
  stream->observer_data = user;
  mutex_unlock(&stream->lock);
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
  if (event->background)
    return team_wait(event->background, event->job);
  GRAFT_TRY(engine_check_process(event->engine));
  return event->native ? event->engine->devices->event_wait(event->native) : GRAFT_OK;
}

void graft_event_destroy(graft_event *event) {
  if (!object_release(event, TAG_EVENT))
    return;
  if (event->native && !engine_is_left_behind(event->engine))
    event->engine->devices->event_destroy(event->native);
  team_release(event->background);
  graft_engine_destroy(event->engine);
  free(event);
}
