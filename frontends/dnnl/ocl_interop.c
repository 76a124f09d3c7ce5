/* oneDNN's OpenCL interop. This library does not link OpenCL: the backend has loaded it by the time that it is needed.
 */
#define CL_TARGET_OPENCL_VERSION 120
#include "frontends/dnnl/compiled.h"

#include <graft/ocl.h>

#include <dlfcn.h>

/* An engine may free memory after its last handle is gone, so each pair of functions is kept for good. */
typedef struct known_allocator {
  struct known_allocator *next;
  dnnl_ocl_allocate_fn *allocate;
  dnnl_ocl_deallocate_fn *deallocate;
} known_allocator;

static known_allocator *remember(const dnnl_allocator *given) {
  static mutex lock;
  static known_allocator *known;
  mutex_lock(&lock);
  known_allocator *found = known;
  while (found && (found->allocate != given->ocl_allocate || found->deallocate != given->ocl_deallocate))
    found = found->next;
  if (!found && (found = malloc(sizeof *found))) {
    *found = (known_allocator){known, given->ocl_allocate, given->ocl_deallocate};
    known = found;
  }
  mutex_unlock(&lock);
  return found;
}

static void *allocate_pointer(void *user, size_t bytes, size_t alignment, cl_device_id device, cl_context context) {
  return ((const known_allocator *)user)->allocate(bytes, alignment, device, context);
}

static void free_pointer(void *user, void *pointer, cl_device_id device, cl_context context, cl_event event) {
  ((const known_allocator *)user)->deallocate(pointer, device, context, event);
}

dnnl_status dnnl_graph_ocl_interop_allocator_create(dnnl_allocator **out_allocator, dnnl_ocl_allocate_fn *allocate,
                                                    dnnl_ocl_deallocate_fn *deallocate) {
  REQUIRE(out_allocator);
  dnnl_allocator value = {
      .tag = IS_ALLOCATOR, .ocl_allocate = deallocate ? allocate : NULL, .ocl_deallocate = deallocate};
  return to_dnnl_status(handle_create(out_allocator, &value, sizeof value));
}

graft_status ocl_open_engine(dnnl_engine *record, void *device, void *context) {
  graft_ocl_allocator allocator = {sizeof allocator, NULL, allocate_pointer, free_pointer};
  graft_engine *opened;
  if (record->allocator.ocl_allocate && !(allocator.user = remember(&record->allocator)))
    return FAIL_MEMORY();
  settings_apply();
  GRAFT_TRY(graft_ocl_engine_create(device, context, allocator.user ? &allocator : NULL, &opened));
  record->owns_engine = true;
  record->engine = opened;
  return GRAFT_OK;
}

static dnnl_status create_engine(dnnl_engine **out_engine, void *device, void *context, const dnnl_allocator *given) {
  dnnl_engine *record;
  if (LIBDNNL(dnnl_ocl_interop_engine_create)) {
    FORWARD(LIBDNNL(dnnl_ocl_interop_engine_create)(out_engine, device, context));
    return engine_adopt(out_engine, DNNL_GPU, given);
  }
  TRY(engine_create_record(NULL, DNNL_GPU, given, &record));
  return engine_hand_out(record, ocl_open_engine(record, device, context), out_engine);
}

dnnl_status dnnl_ocl_interop_engine_create(dnnl_engine **out_engine, void *device, void *context) {
  REQUIRE(out_engine);
  return create_engine(out_engine, device, context, NULL);
}

dnnl_status dnnl_graph_ocl_interop_make_engine_with_allocator(dnnl_engine **out_engine, void *device, void *context,
                                                              const dnnl_allocator *allocator) {
  REQUIRE(out_engine && IS(allocator, IS_ALLOCATOR));
  return create_engine(out_engine, device, context, allocator);
}

/* The cache on disk takes the place of the blob. */
dnnl_status dnnl_graph_ocl_interop_make_engine_from_cache_blob_with_allocator(dnnl_engine **out_engine, void *device,
                                                                              void *context,
                                                                              const dnnl_allocator *allocator,
                                                                              size_t blob_bytes, const uint8_t *blob) {
  (void)blob_bytes;
  (void)blob;
  return dnnl_graph_ocl_interop_make_engine_with_allocator(out_engine, device, context, allocator);
}

dnnl_status dnnl_ocl_interop_engine_get_context(dnnl_engine *engine, void **out_context) {
  if (is_libdnnl_handle(engine) && LIBDNNL(dnnl_ocl_interop_engine_get_context))
    return LIBDNNL(dnnl_ocl_interop_engine_get_context)(engine, out_context);
  REQUIRE(IS_RECORD(engine, IS_ENGINE) && out_context);
  graft_ocl_device native = {.size = sizeof native};
  TRY(graft_ocl_engine_get(engine->engine, &native));
  *out_context = native.context;
  return DNNL_SUCCESS;
}

dnnl_status dnnl_ocl_interop_get_device(dnnl_engine *engine, void **out_device) {
  if (is_libdnnl_handle(engine) && LIBDNNL(dnnl_ocl_interop_get_device))
    return LIBDNNL(dnnl_ocl_interop_get_device)(engine, out_device);
  REQUIRE(IS_RECORD(engine, IS_ENGINE) && out_device);
  graft_ocl_device native = {.size = sizeof native};
  TRY(graft_ocl_engine_get(engine->engine, &native));
  *out_device = native.device;
  return DNNL_SUCCESS;
}

dnnl_status dnnl_ocl_interop_stream_create(dnnl_stream **out_stream, dnnl_engine *engine, void *queue) {
  REQUIRE(out_stream);
  graft_stream *made;
  TRY(engine_record_of(engine, &engine));
  if (engine->head.native) {
    REQUIRE(LIBDNNL(dnnl_ocl_interop_stream_create));
    FORWARD(LIBDNNL(dnnl_ocl_interop_stream_create)(out_stream, engine->head.native, queue));
    return stream_adopt(out_stream, engine, (graft_thread_pool){0});
  }
  TRY(graft_ocl_stream_create(engine->engine, queue, &made));
  return to_dnnl_status(stream_wrap(engine, made, out_stream));
}

dnnl_status dnnl_ocl_interop_stream_get_command_queue(dnnl_stream *stream, void **out_queue) {
  REQUIRE(out_queue);
  graft_stream *part;
  if (is_libdnnl_handle(stream) && LIBDNNL(dnnl_ocl_interop_stream_get_command_queue))
    return LIBDNNL(dnnl_ocl_interop_stream_get_command_queue)(stream, out_queue);
  TRY(stream_own_part(stream, &part));
  return to_dnnl_status(graft_ocl_stream_get(part, (cl_command_queue *)out_queue));
}

graft_status ocl_share_queue(dnnl_stream *native, graft_engine *engine, graft_stream **out_stream) {
  void *queue = NULL;
  if (dnnl_ocl_interop_stream_get_command_queue(native, &queue) != DNNL_SUCCESS)
    return graft_fail(GRAFT_INVALID_ARGUMENT, "libdnnl's stream has no OpenCL queue");
  return graft_ocl_stream_create(engine, queue, out_stream);
}

/* The caller releases the event. A run that ended on the CPU has none of its own, and gets a marker. */
static graft_status hand_out(const graft_event *done, dnnl_stream *stream, cl_event *out_event) {
  void *queue = NULL, *library = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_NOLOAD);
  __typeof__(clRetainEvent) *retain = library ? dlsym(library, "clRetainEvent") : NULL;
  __typeof__(clEnqueueMarkerWithWaitList) *mark = library ? dlsym(library, "clEnqueueMarkerWithWaitList") : NULL;
  if (library)
    dlclose(library);
  GRAFT_TRY(graft_ocl_event_get(done, out_event));
  dnnl_ocl_interop_stream_get_command_queue(stream, &queue);
  if (!retain || !mark || (*out_event ? retain(*out_event) : mark(queue, 0, NULL, out_event)) != CL_SUCCESS)
    return graft_fail(GRAFT_BACKEND_ERROR, "OpenCL gave no event for the run");
  return GRAFT_OK;
}

dnnl_status dnnl_graph_ocl_interop_compiled_partition_execute(const dnnl_compiled *compiled, dnnl_stream *stream,
                                                              size_t input_count, const dnnl_tensor **inputs,
                                                              size_t output_count, const dnnl_tensor **outputs,
                                                              void *const *waits, int wait_count, void **out_event) {
  REQUIRE(IS(compiled, IS_COMPILED) && compiled->compiled && inputs && outputs && wait_count >= 0 &&
          (waits || !wait_count));
  graft_event *done = NULL, **events = calloc((size_t)wait_count + 1, sizeof(graft_event *));
  graft_execute_options options = {sizeof options, events, (size_t)wait_count, .out_event = out_event ? &done : NULL};
  graft_status status = events ? GRAFT_OK : FAIL_MEMORY();
  for (int i = 0; i < wait_count && status == GRAFT_OK; i++)
    status = graft_ocl_event_create(compiled->engine, waits[i], &events[i]);
  if (status == GRAFT_OK)
    status = execute(compiled, stream, input_count, inputs, output_count, outputs, &options);
  if (status == GRAFT_OK && out_event)
    status = hand_out(done, stream, (cl_event *)out_event);
  for (int i = 0; events && i < wait_count; i++)
    graft_event_destroy(events[i]);
  graft_event_destroy(done);
  free(events);
  return to_dnnl_status(status);
}

dnnl_status dnnl_graph_ocl_interop_compiled_partition_execute_v2(const dnnl_compiled *compiled, dnnl_stream *stream,
                                                                 size_t input_count, const dnnl_tensor **inputs,
                                                                 size_t output_count, const dnnl_tensor **outputs,
                                                                 const dnnl_tensor *scratchpad, void *const *waits,
                                                                 int wait_count, void **out_event) {
  (void)scratchpad; /* a GPU stream always uses its own scratch memory */
  return dnnl_graph_ocl_interop_compiled_partition_execute(compiled, stream, input_count, inputs, output_count, outputs,
                                                           waits, wait_count, out_event);
}
