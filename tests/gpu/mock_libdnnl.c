/* Stands for a libdnnl with OpenCL and SYCL engines, as the real one takes only Intel's GPUs. */
#include "frontends/dnnl/abi.h"

#include <stdlib.h>

/* As in C++, an object starts with the address of a table. */
struct dnnl_engine {
  const void *table;
  void *device, *context; /* SYCL's stay the caller's */
  bool is_sycl;
};

struct dnnl_stream {
  const void *table;
  void *queue;
};

static const void *const table[1];

GRAFT_API int mock_live_objects;
GRAFT_API int mock_engine_kind = DNNL_GPU;

/* The drop-in knows libdnnl by this name. */
GRAFT_API const char dnnl_memory_create = 0;

static dnnl_status create_engine(dnnl_engine **out_engine, dnnl_engine value) {
  if (!(*out_engine = malloc(sizeof **out_engine)))
    return DNNL_OUT_OF_MEMORY;
  **out_engine = value;
  mock_live_objects++;
  return DNNL_SUCCESS;
}

dnnl_status dnnl_ocl_interop_engine_create(dnnl_engine **out_engine, void *device, void *context) {
  return create_engine(out_engine, (dnnl_engine){table, device, context, false});
}

dnnl_status dnnl_sycl_interop_engine_create(dnnl_engine **out_engine, const void *device, const void *context) {
  return create_engine(out_engine, (dnnl_engine){table, (void *)device, (void *)context, true});
}

dnnl_status dnnl_engine_get_kind(dnnl_engine *engine, int *out_kind) {
  (void)engine;
  *out_kind = mock_engine_kind;
  return DNNL_SUCCESS;
}

dnnl_status dnnl_sycl_interop_engine_get_device(dnnl_engine *engine, void **out_device) {
  *out_device = engine->device;
  return engine->is_sycl ? DNNL_SUCCESS : DNNL_INVALID_ARGUMENTS;
}

dnnl_status dnnl_sycl_interop_engine_get_context(dnnl_engine *engine, void **out_context) {
  *out_context = engine->context;
  return engine->is_sycl ? DNNL_SUCCESS : DNNL_INVALID_ARGUMENTS;
}

dnnl_status dnnl_ocl_interop_get_device(dnnl_engine *engine, void **out_device) {
  *out_device = engine->device;
  return DNNL_SUCCESS;
}

dnnl_status dnnl_ocl_interop_engine_get_context(dnnl_engine *engine, void **out_context) {
  *out_context = engine->context;
  return DNNL_SUCCESS;
}

dnnl_status dnnl_engine_destroy(dnnl_engine *engine) {
  free(engine);
  mock_live_objects--;
  return DNNL_SUCCESS;
}

static dnnl_status create_stream(dnnl_stream **out_stream, const dnnl_engine *engine, void *queue) {
  if (engine->table != table)
    return DNNL_INVALID_ARGUMENTS;
  if (!(*out_stream = malloc(sizeof **out_stream)))
    return DNNL_OUT_OF_MEMORY;
  **out_stream = (dnnl_stream){table, queue};
  mock_live_objects++;
  return DNNL_SUCCESS;
}

dnnl_status dnnl_ocl_interop_stream_create(dnnl_stream **out_stream, dnnl_engine *engine, void *queue) {
  return create_stream(out_stream, engine, queue);
}

dnnl_status dnnl_sycl_interop_stream_create(dnnl_stream **out_stream, dnnl_engine *engine, void *queue) {
  return create_stream(out_stream, engine, queue);
}

dnnl_status dnnl_sycl_interop_stream_get_queue(dnnl_stream *stream, void **out_queue) {
  *out_queue = stream->queue;
  return DNNL_SUCCESS;
}

dnnl_status dnnl_ocl_interop_stream_get_command_queue(dnnl_stream *stream, void **out_queue) {
  *out_queue = stream->queue;
  return DNNL_SUCCESS;
}

dnnl_status dnnl_stream_destroy(dnnl_stream *stream) {
  free(stream);
  mock_live_objects--;
  return DNNL_SUCCESS;
}
