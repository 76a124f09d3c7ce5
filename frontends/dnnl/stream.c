/* Streams. oneDNN lets a CPU stream run what any CPU engine compiled, so it has a graft stream for each that it meets.
 */
#include "frontends/dnnl/bridge.h"
#include "frontends/dnnl/threadpool.h"

typedef struct stream_part {
  struct stream_part *next;
  graft_engine *engine;
  graft_stream *stream;
} stream_part;

enum { IN_ORDER = 1 };

static _Thread_local int max_concurrency; /* 0 for no limit */

static graft_status create_record(dnnl_stream *native, dnnl_engine *engine, graft_thread_pool pool,
                                  dnnl_stream **out_record) {
  dnnl_stream value = {{IS_STREAM, native}, engine, native ? LIBDNNL(dnnl_stream_wait) : NULL, .pool = pool}, *made;
  GRAFT_TRY(handle_create(&made, &value, sizeof value));
  *out_record = native ? record_add(&made->head) : made;
  if (*out_record == made)
    engine->references++;
  else
    free(made);
  return *out_record ? GRAFT_OK : FAIL_MEMORY();
}

dnnl_status stream_adopt(dnnl_stream **made, dnnl_engine *engine, graft_thread_pool pool) {
  dnnl_stream *record;
  graft_status status = create_record(*made, engine, pool, &record);
  if (status != GRAFT_OK)
    LIBDNNL(dnnl_stream_destroy)(*made);
  return to_dnnl_status(status);
}

graft_status stream_record_of(const dnnl_stream *handle, dnnl_stream **out_record) {
  dnnl_engine *engine;
  *out_record = is_libdnnl_handle(handle) ? record_find(handle) : (dnnl_stream *)handle;
  if (IS_RECORD(*out_record, IS_STREAM))
    return GRAFT_OK;
  if (*out_record || !handle || !LIBDNNL(dnnl_stream_get_engine) ||
      LIBDNNL(dnnl_stream_get_engine)(handle, &engine) != DNNL_SUCCESS) {
    graft_fail(GRAFT_INVALID_ARGUMENT, "the stream is NULL, or a handle of another kind");
    return GRAFT_INVALID_ARGUMENT;
  }
  GRAFT_TRY(engine_record_of(engine, &engine));
  return create_record((dnnl_stream *)handle, engine, (graft_thread_pool){0}, out_record);
}

static graft_status open_part(const dnnl_stream *self, graft_engine *engine, graft_stream **out_stream) {
#ifdef HAS_OPENCL
  if (self->head.native && self->engine->kind == DNNL_GPU && !self->engine->sycl)
    return ocl_share_queue(self->head.native, engine, out_stream);
#endif
  return self->pool.size ? graft_stream_create_on_pool(engine, &self->pool, out_stream)
                         : graft_stream_create(engine, out_stream);
}

/* Takes over the stream, also on failure. */
static graft_status add_part(dnnl_stream *self, graft_engine *engine, graft_stream *made) {
  stream_part *part = malloc(sizeof *part);
  if (!part) {
    graft_stream_destroy(made);
    return FAIL_MEMORY();
  }
  mutex_lock(&self->lock);
  *part = (stream_part){self->parts, engine, made};
  self->parts = part;
  mutex_unlock(&self->lock);
  return GRAFT_OK;
}

graft_status stream_for(dnnl_stream *record, graft_engine *engine, graft_stream **out_stream) {
  graft_engine_info info = {.size = sizeof info};
  *out_stream = NULL;
  for (const stream_part *part = record->parts; part; part = part->next)
    if (part->engine == engine && !*out_stream)
      *out_stream = part->stream;
    else if (record->pool.is_asynchronous)
      GRAFT_TRY(graft_stream_wait(part->stream)); /* keeps the order across the parts */
  if (*out_stream)
    return GRAFT_OK;
  GRAFT_TRY(graft_engine_describe(engine, &info));
  if (engine != record->engine->engine && (info.kind != GRAFT_ENGINE_CPU || record->engine->kind != DNNL_CPU))
    return graft_fail(GRAFT_INVALID_ARGUMENT, "the stream belongs to another device than the compiled partition");
  GRAFT_TRY(open_part(record, engine, out_stream));
  return add_part(record, engine, *out_stream);
}

static graft_status wait_for_all(const dnnl_stream *self) {
  for (const stream_part *part = self->parts; part; part = part->next)
    GRAFT_TRY(graft_stream_wait(part->stream));
  if (self->wait_native && self->wait_native(self->head.native) != DNNL_SUCCESS)
    return graft_fail(GRAFT_BACKEND_ERROR, "libdnnl's work on the stream failed");
  return self->sycl_queue ? sycl_wait_for_queue(self->sycl_queue) : GRAFT_OK;
}

graft_status stream_keep_order(const dnnl_stream *record) {
  return record->head.native && record->pool.is_asynchronous ? wait_for_all(record) : GRAFT_OK;
}

graft_status stream_wrap(dnnl_engine *engine, graft_stream *made, dnnl_stream **out_stream) {
  graft_status status = create_record(NULL, engine, (graft_thread_pool){0}, out_stream);
  if (status != GRAFT_OK) {
    graft_stream_destroy(made);
    return status;
  }
  status = add_part(*out_stream, engine->engine, made);
  if (status != GRAFT_OK)
    dnnl_stream_destroy(*out_stream);
  return status;
}

graft_status stream_wrap_queue(dnnl_engine *engine, void *sycl_queue, dnnl_stream **out_stream) {
  graft_status status = create_record(NULL, engine, (graft_thread_pool){0}, out_stream);
  if (status == GRAFT_OK)
    (*out_stream)->sycl_queue = sycl_queue;
  else
    sycl_destroy_queue(sycl_queue);
  return status;
}

graft_status stream_own_part(dnnl_stream *handle, graft_stream **out_stream) {
  dnnl_stream *record;
  GRAFT_TRY(stream_record_of(handle, &record));
  return stream_for(record, record->engine->engine, out_stream);
}

/* An in-order stream also serves a caller who allows any order. */
dnnl_status dnnl_stream_create(dnnl_stream **out_stream, dnnl_engine *engine, unsigned flags) {
  REQUIRE(out_stream);
  TRY(engine_record_of(engine, &engine));
  if (!engine->head.native)
    return to_dnnl_status(engine->sycl ? sycl_create_stream(engine, NULL, out_stream)
                                       : create_record(NULL, engine, (graft_thread_pool){0}, out_stream));
  FORWARD(LIBDNNL(dnnl_stream_create)(out_stream, engine->head.native, flags));
  return stream_adopt(out_stream, engine, (graft_thread_pool){0});
}

/* A libdnnl that was built for OpenMP or oneTBB has no such call, and then the pool serves graphs alone. */
dnnl_status dnnl_threadpool_interop_stream_create(dnnl_stream **out_stream, dnnl_engine *engine, void *threadpool) {
  TRY(engine_record_of(engine, &engine));
  REQUIRE(out_stream && engine->kind == DNNL_CPU);
  graft_thread_pool pool = threadpool ? threadpool_adapt(threadpool) : (graft_thread_pool){0};
  if (max_concurrency && pool.thread_count > (uint32_t)max_concurrency)
    pool.thread_count = (uint32_t)max_concurrency;
  if (!engine->head.native)
    return to_dnnl_status(create_record(NULL, engine, pool, out_stream));
  FORWARD(LIBDNNL(dnnl_threadpool_interop_stream_create)
              ? LIBDNNL(dnnl_threadpool_interop_stream_create)(out_stream, engine->head.native, threadpool)
              : LIBDNNL(dnnl_stream_create)(out_stream, engine->head.native, IN_ORDER));
  return stream_adopt(out_stream, engine, pool);
}

dnnl_status dnnl_threadpool_interop_stream_get_threadpool(dnnl_stream *stream, void **out_threadpool) {
  REQUIRE(out_threadpool);
  TRY(stream_record_of(stream, &stream));
  *out_threadpool = stream->pool.user;
  return DNNL_SUCCESS;
}

dnnl_status dnnl_threadpool_interop_set_max_concurrency(int count) {
  REQUIRE(count > 0);
  max_concurrency = count;
  return ALSO_IN_LIBDNNL(dnnl_threadpool_interop_set_max_concurrency, count);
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
  dnnl_stream *record;
  REQUIRE(out_engine);
  TRY(stream_record_of(stream, &record));
  *out_engine = engine_handle(record->engine);
  return DNNL_SUCCESS;
}

dnnl_status dnnl_stream_wait(dnnl_stream *stream) {
  TRY(stream_record_of(stream, &stream));
  return to_dnnl_status(wait_for_all(stream));
}

dnnl_status dnnl_stream_destroy(dnnl_stream *stream) {
  if (!stream)
    return DNNL_SUCCESS;
  TRY(stream_record_of(stream, &stream));
  for (stream_part *part = stream->parts, *next; part; part = next) {
    next = part->next;
    graft_stream_destroy(part->stream);
    free(part);
  }
  if (stream->sycl_queue)
    sycl_destroy_queue(stream->sycl_queue);
  if (stream->head.native) {
    record_remove(&stream->head);
    LIBDNNL(dnnl_stream_destroy)(stream->head.native);
  }
  engine_release(stream->engine);
  handle_free(stream);
  return DNNL_SUCCESS;
}
