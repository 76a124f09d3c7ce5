/* oneDNN's SYCL interop. Without its module, the Graph calls answer as oneDNN's build for CPUs does. */
#include "frontends/dnnl/compiled.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

static char module_path[PATH_MAX + NAME_MAX];
static const sycl_module *_Atomic module;

/* The loader's name for this library may be relative, so it is resolved before the working directory can change. */
__attribute__((constructor)) static void find_module(void) {
  Dl_info self;
  if (dladdr(module_path, &self) && self.dli_fname && realpath(self.dli_fname, module_path))
    snprintf(strrchr(module_path, '/'), NAME_MAX, "/libgraft-dnnl-sycl.so");
  else
    module_path[0] = 0;
}

static graft_status load_module(void) {
  if (module)
    return GRAFT_OK;
  void *library = dlopen(module_path, RTLD_NOW);
  const sycl_module *found = library ? dlsym(library, "graft_dnnl_sycl") : NULL;
  if (!found) {
    graft_fail(GRAFT_UNSUPPORTED, "the SYCL interop needs a build with SYCL_CXX, and a SYCL runtime: %s", dlerror());
    return GRAFT_UNSUPPORTED;
  }
  module = found;
  return GRAFT_OK;
}

dnnl_status dnnl_graph_sycl_interop_allocator_create(dnnl_allocator **out_allocator, dnnl_sycl_allocate_fn *allocate,
                                                     dnnl_sycl_deallocate_fn *deallocate) {
  TRY(load_module());
  REQUIRE(out_allocator);
  dnnl_allocator value = {
      .tag = IS_ALLOCATOR, .sycl_allocate = deallocate ? allocate : NULL, .sycl_deallocate = deallocate};
  return to_dnnl_status(handle_create(out_allocator, &value, sizeof value));
}

graft_status sycl_open_engine(dnnl_engine *record, const void *device, const void *context) {
  const sycl_place given = {device, context, record->allocator.sycl_allocate, record->allocator.sycl_deallocate},
                   *place;
  graft_engine *opened;
  GRAFT_TRY(load_module());
  GRAFT_TRY(module->remember(&given, &place));
  settings_apply();
  GRAFT_TRY(module->open_engine(place, &opened));
  record->sycl = place;
  record->owns_engine = true;
  record->engine = opened;
  return GRAFT_OK;
}

/* Without libdnnl, any device counts as a GPU: a partition for the CPU compiles only for the host. */
static dnnl_status create_engine(dnnl_engine **out_engine, const void *device, const void *context,
                                 const dnnl_allocator *given) {
  dnnl_engine *record;
  int kind = DNNL_GPU;
  if (LIBDNNL(dnnl_sycl_interop_engine_create)) {
    FORWARD(LIBDNNL(dnnl_sycl_interop_engine_create)(out_engine, device, context));
    LIBDNNL(dnnl_engine_get_kind)(*out_engine, &kind);
    return engine_adopt(out_engine, kind, given);
  }
  TRY(engine_create_record(NULL, kind, given, &record));
  return engine_hand_out(record, sycl_open_engine(record, device, context), out_engine);
}

dnnl_status dnnl_sycl_interop_engine_create(dnnl_engine **out_engine, const void *device, const void *context) {
  REQUIRE(out_engine && device && context);
  return create_engine(out_engine, device, context, NULL);
}

dnnl_status dnnl_graph_sycl_interop_make_engine_with_allocator(dnnl_engine **out_engine, const void *device,
                                                               const void *context, const dnnl_allocator *allocator) {
  TRY(load_module());
  REQUIRE(out_engine && device && context && IS(allocator, IS_ALLOCATOR));
  return create_engine(out_engine, device, context, allocator);
}

dnnl_status dnnl_sycl_interop_engine_get_context(dnnl_engine *engine, void **out_context) {
  if (is_libdnnl_handle(engine) && LIBDNNL(dnnl_sycl_interop_engine_get_context))
    return LIBDNNL(dnnl_sycl_interop_engine_get_context)(engine, out_context);
  REQUIRE(IS_RECORD(engine, IS_ENGINE) && engine->sycl && out_context);
  *out_context = (void *)engine->sycl->context;
  return DNNL_SUCCESS;
}

dnnl_status dnnl_sycl_interop_engine_get_device(dnnl_engine *engine, void **out_device) {
  if (is_libdnnl_handle(engine) && LIBDNNL(dnnl_sycl_interop_engine_get_device))
    return LIBDNNL(dnnl_sycl_interop_engine_get_device)(engine, out_device);
  REQUIRE(IS_RECORD(engine, IS_ENGINE) && engine->sycl && out_device);
  *out_device = (void *)engine->sycl->device;
  return DNNL_SUCCESS;
}

graft_status sycl_create_stream(dnnl_engine *engine, const void *given, dnnl_stream **out_stream) {
  void *queue;
  GRAFT_TRY(module->queue_create(engine->sycl, given, &queue));
  return stream_wrap_queue(engine, queue, out_stream);
}

graft_status sycl_wait_for_queue(void *queue) {
  return module->wait(queue, NULL, NULL);
}

void sycl_destroy_queue(void *queue) {
  module->queue_destroy(queue);
}

dnnl_status dnnl_sycl_interop_stream_create(dnnl_stream **out_stream, dnnl_engine *engine, void *queue) {
  REQUIRE(out_stream && queue);
  TRY(engine_record_of(engine, &engine));
  if (engine->head.native) {
    REQUIRE(LIBDNNL(dnnl_sycl_interop_stream_create));
    FORWARD(LIBDNNL(dnnl_sycl_interop_stream_create)(out_stream, engine->head.native, queue));
    return stream_adopt(out_stream, engine, (graft_thread_pool){0});
  }
  REQUIRE(engine->sycl);
  return to_dnnl_status(sycl_create_stream(engine, queue, out_stream));
}

dnnl_status dnnl_sycl_interop_stream_get_queue(dnnl_stream *stream, void **out_queue) {
  REQUIRE(out_queue);
  TRY(stream_record_of(stream, &stream));
  if (stream->head.native && LIBDNNL(dnnl_sycl_interop_stream_get_queue))
    FORWARD(LIBDNNL(dnnl_sycl_interop_stream_get_queue)(stream->head.native, out_queue));
  else if (!(*out_queue = stream->sycl_queue))
    return to_dnnl_status(graft_fail(GRAFT_INVALID_ARGUMENT, "the stream has no SYCL queue"));
  return DNNL_SUCCESS;
}

typedef struct execution {
  const dnnl_compiled *compiled;
  dnnl_stream *stream;
  size_t input_count, output_count;
  const dnnl_tensor **inputs, **outputs;
} execution;

static graft_status run(void *user, graft_execute_options *options) {
  const execution *self = user;
  return execute(self->compiled, self->stream, self->input_count, self->inputs, self->output_count, self->outputs,
                 options);
}

dnnl_status dnnl_graph_sycl_interop_compiled_partition_execute_v2(const dnnl_compiled *compiled, dnnl_stream *stream,
                                                                  size_t input_count, const dnnl_tensor **inputs,
                                                                  size_t output_count, const dnnl_tensor **outputs,
                                                                  const dnnl_tensor *scratchpad, const void *waits,
                                                                  void *out_event) {
  void *queue = NULL;
  TRY(load_module());
  REQUIRE(IS(compiled, IS_COMPILED) && compiled->compiled && inputs && outputs);
  TRY(stream_record_of(stream, &stream));
  dnnl_status status = dnnl_sycl_interop_stream_get_queue(stream, &queue);
  if (status != DNNL_SUCCESS)
    return status;
  if (stream->engine->sycl) {
    execution work = {compiled, stream, input_count, output_count, inputs, outputs};
    return to_dnnl_status(module->submit(stream->engine->engine, queue, waits, out_event, run, &work));
  }
  TRY(module->wait(queue, waits, out_event)); /* libdnnl's CPU engine has a queue too, and runs on the host */
  status = dnnl_graph_compiled_partition_execute_v2(compiled, stream, input_count, inputs, output_count, outputs,
                                                    scratchpad);
  return status == DNNL_SUCCESS ? dnnl_stream_wait(stream) : status;
}

dnnl_status dnnl_graph_sycl_interop_compiled_partition_execute(const dnnl_compiled *compiled, dnnl_stream *stream,
                                                               size_t input_count, const dnnl_tensor **inputs,
                                                               size_t output_count, const dnnl_tensor **outputs,
                                                               const void *waits, void *out_event) {
  return dnnl_graph_sycl_interop_compiled_partition_execute_v2(compiled, stream, input_count, inputs, output_count,
                                                               outputs, NULL, waits, out_event);
}
