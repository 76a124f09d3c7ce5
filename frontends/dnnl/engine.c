/* Engines and streams. oneDNN lets any engine of a device run what another compiled, so all handles for one device
 * share one graft engine. */
#include "frontends/dnnl/bridge.h"

#include <pthread.h>

enum { MAX_DEVICES = 64 };

graft_status shared_engine(int kind, size_t index, graft_engine **out_engine) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  static graft_engine *engines[2][MAX_DEVICES];
  if ((kind != DNNL_CPU && kind != DNNL_GPU) || index >= MAX_DEVICES)
    return graft_fail(GRAFT_INVALID_ARGUMENT, "there is no engine %zu of kind %d", index, kind);
  graft_engine **engine = &engines[kind == DNNL_GPU][index];
  pthread_mutex_lock(&lock);
  graft_status status =
      *engine ? GRAFT_OK : graft_engine_create(kind == DNNL_GPU ? GRAFT_ENGINE_GPU : GRAFT_ENGINE_CPU, index, engine);
  *out_engine = *engine;
  pthread_mutex_unlock(&lock);
  return status;
}

dnnl_status dnnl_engine_create(dnnl_engine **out_engine, int kind, size_t index) {
  REQUIRE(out_engine);
  dnnl_engine value = {.tag = IS_ENGINE};
  TRY(shared_engine(kind, index, &value.engine));
  return handle_create(out_engine, &value, sizeof value);
}

dnnl_status dnnl_engine_destroy(dnnl_engine *engine) {
  if (!engine)
    return DNNL_SUCCESS;
  REQUIRE(IS(engine, IS_ENGINE));
  handle_free(engine);
  return DNNL_SUCCESS;
}

dnnl_status dnnl_stream_create(dnnl_stream **out_stream, dnnl_engine *engine, unsigned flags) {
  (void)flags; /* an in-order stream also serves a caller who allows any order */
  REQUIRE(out_stream && IS(engine, IS_ENGINE));
  dnnl_stream value = {.tag = IS_STREAM};
  TRY(graft_stream_create(engine->engine, &value.stream));
  dnnl_status status = handle_create(out_stream, &value, sizeof value);
  if (status != DNNL_SUCCESS)
    graft_stream_destroy(value.stream);
  return status;
}

dnnl_status dnnl_stream_wait(dnnl_stream *stream) {
  REQUIRE(IS(stream, IS_STREAM));
  return to_dnnl_status(graft_stream_wait(stream->stream));
}

dnnl_status dnnl_stream_destroy(dnnl_stream *stream) {
  if (!stream)
    return DNNL_SUCCESS;
  REQUIRE(IS(stream, IS_STREAM));
  graft_stream_destroy(stream->stream);
  handle_free(stream);
  return DNNL_SUCCESS;
}
