/* Streams. oneDNN lets a CPU stream run what any CPU engine compiled, so it has a graft stream for each that it meets.
 */
#include "frontends/dnnl/bridge.h"
#include "frontends/dnnl/threadpool.h"

typedef struct stream_part {
  struct stream_part *next;
  graft_engine *engine;
  graft_stream *stream;
} stream_part;

struct dnnl_stream {
  uint32_t tag;
  dnnl_engine *engine;
  graft_thread_pool pool; /* unless its size is 0 */
  pthread_mutex_t lock;   /* for adding a part */
  stream_part *_Atomic parts;
};

static _Thread_local int max_concurrency; /* 0 for no limit */

static graft_status add_part(dnnl_stream *self, graft_engine *engine, graft_stream **out_stream) {
  stream_part *part = malloc(sizeof *part);
  if (!part)
    return FAIL_MEMORY();
  graft_status status = self->pool.size ? graft_stream_create_on_pool(engine, &self->pool, out_stream)
                                        : graft_stream_create(engine, out_stream);
  if (status != GRAFT_OK) {
    free(part);
    return status;
  }
  pthread_mutex_lock(&self->lock);
  *part = (stream_part){self->parts, engine, *out_stream};
  self->parts = part;
  pthread_mutex_unlock(&self->lock);
  return GRAFT_OK;
}

graft_status stream_for(dnnl_stream *stream, graft_engine *engine, graft_stream **out_stream) {
  graft_engine_info info = {.size = sizeof info};
  if (!IS(stream, IS_STREAM))
    return graft_fail(GRAFT_INVALID_ARGUMENT, "an execution needs a stream");
  *out_stream = NULL;
  for (const stream_part *part = stream->parts; part; part = part->next)
    if (part->engine == engine && !*out_stream)
      *out_stream = part->stream;
    else if (stream->pool.is_asynchronous)
      GRAFT_TRY(graft_stream_wait(part->stream)); /* keeps the order across the parts */
  if (*out_stream)
    return GRAFT_OK;
  GRAFT_TRY(graft_engine_describe(engine, &info));
  if (engine != stream->engine->engine && (info.kind != GRAFT_ENGINE_CPU || stream->engine->kind != DNNL_CPU))
    return graft_fail(GRAFT_INVALID_ARGUMENT, "the stream belongs to another device than the compiled partition");
  return add_part(stream, engine, out_stream);
}

static dnnl_status create(dnnl_stream **out_stream, dnnl_engine *engine, graft_thread_pool pool) {
  dnnl_stream value = {.tag = IS_STREAM, .engine = engine, .pool = pool};
  TRY(handle_create(out_stream, &value, sizeof value));
  pthread_mutex_init(&(*out_stream)->lock, NULL);
  engine->references++;
  return DNNL_SUCCESS;
}

graft_status stream_wrap(dnnl_engine *engine, graft_stream *made, dnnl_stream **out_stream) {
  stream_part *part = malloc(sizeof *part);
  if (!part || create(out_stream, engine, (graft_thread_pool){0}) != DNNL_SUCCESS) {
    free(part);
    graft_stream_destroy(made);
    return FAIL_MEMORY();
  }
  *part = (stream_part){NULL, engine->engine, made};
  (*out_stream)->parts = part;
  return GRAFT_OK;
}

graft_status stream_own_part(dnnl_stream *stream, graft_stream **out_stream) {
  return stream_for(stream, IS(stream, IS_STREAM) ? stream->engine->engine : NULL, out_stream);
}

dnnl_status dnnl_stream_create(dnnl_stream **out_stream, dnnl_engine *engine, unsigned flags) {
  (void)flags; /* an in-order stream also serves a caller who allows any order */
  REQUIRE(out_stream && IS(engine, IS_ENGINE));
  return create(out_stream, engine, (graft_thread_pool){0});
}

dnnl_status dnnl_threadpool_interop_stream_create(dnnl_stream **out_stream, dnnl_engine *engine, void *threadpool) {
  REQUIRE(out_stream && IS(engine, IS_ENGINE) && engine->kind == DNNL_CPU);
  graft_thread_pool pool = threadpool ? threadpool_adapt(threadpool) : (graft_thread_pool){0};
  if (max_concurrency && pool.thread_count > (uint32_t)max_concurrency)
    pool.thread_count = (uint32_t)max_concurrency;
  return create(out_stream, engine, pool);
}

dnnl_status dnnl_threadpool_interop_stream_get_threadpool(dnnl_stream *stream, void **out_threadpool) {
  REQUIRE(IS(stream, IS_STREAM) && out_threadpool);
  *out_threadpool = stream->pool.user;
  return DNNL_SUCCESS;
}

dnnl_status dnnl_threadpool_interop_set_max_concurrency(int count) {
  REQUIRE(count > 0);
  max_concurrency = count;
  return DNNL_SUCCESS;
}

dnnl_status dnnl_threadpool_interop_get_max_concurrency(int *out_count) {
  REQUIRE(out_count);
  graft_engine *engine;
  graft_engine_info info = {.size = sizeof info};
  TRY(shared_engine(DNNL_CPU, 0, NULL, &engine));
  TRY(graft_engine_describe(engine, &info));
  *out_count = max_concurrency ? max_concurrency : (int)info.thread_count;
  return DNNL_SUCCESS;
}

dnnl_status dnnl_stream_get_engine(const dnnl_stream *stream, dnnl_engine **out_engine) {
  REQUIRE(IS(stream, IS_STREAM) && out_engine);
  *out_engine = stream->engine;
  return DNNL_SUCCESS;
}

dnnl_status dnnl_stream_wait(dnnl_stream *stream) {
  REQUIRE(IS(stream, IS_STREAM));
  for (const stream_part *part = stream->parts; part; part = part->next)
    TRY(graft_stream_wait(part->stream));
  return DNNL_SUCCESS;
}

dnnl_status dnnl_stream_destroy(dnnl_stream *stream) {
  if (!stream)
    return DNNL_SUCCESS;
  REQUIRE(IS(stream, IS_STREAM));
  for (stream_part *part = stream->parts, *next; part; part = next) {
    next = part->next;
    graft_stream_destroy(part->stream);
    free(part);
  }
  engine_release(stream->engine);
  pthread_mutex_destroy(&stream->lock);
  handle_free(stream);
  return DNNL_SUCCESS;
}
