/* Engines. */
#include "frontends/dnnl/bridge.h"

graft_status engine_create_record(dnnl_engine *native, int kind, const dnnl_allocator *allocator,
                                  dnnl_engine **out_record) {
  dnnl_engine value = {.head = {IS_ENGINE, native}, .references = 1, .kind = kind}, *made;
  if (allocator)
    value.allocator = *allocator;
  GRAFT_TRY(handle_create(&made, &value, sizeof value));
  *out_record = native ? record_add(&made->head) : made;
  if (*out_record != made)
    free(made);
  return *out_record ? GRAFT_OK : FAIL_MEMORY();
}

dnnl_status engine_adopt(dnnl_engine **made, int kind, const dnnl_allocator *allocator) {
  dnnl_engine *record;
  graft_status status = engine_create_record(*made, kind, allocator, &record);
  if (status != GRAFT_OK)
    LIBDNNL(dnnl_engine_destroy)(*made);
  return to_dnnl_status(status);
}

dnnl_status engine_hand_out(dnnl_engine *record, graft_status status, dnnl_engine **out_engine) {
  if (status == GRAFT_OK)
    *out_engine = record;
  else
    engine_release(record);
  return to_dnnl_status(status);
}

/* libdnnl also has ways to make an engine that do not pass through here. */
graft_status engine_record_of(dnnl_engine *handle, dnnl_engine **out_record) {
  int kind;
  *out_record = is_libdnnl_handle(handle) ? record_find(handle) : handle;
  if (IS_RECORD(*out_record, IS_ENGINE))
    return GRAFT_OK;
  if (!*out_record && handle && LIBDNNL(dnnl_engine_get_kind) &&
      LIBDNNL(dnnl_engine_get_kind)(handle, &kind) == DNNL_SUCCESS)
    return engine_create_record(handle, kind, NULL, out_record);
  graft_fail(GRAFT_INVALID_ARGUMENT, "the engine is NULL, or a handle of another kind");
  return GRAFT_INVALID_ARGUMENT;
}

static graft_status open_device(dnnl_engine *self) {
  graft_engine *opened;
  if (self->kind == DNNL_CPU) {
    GRAFT_TRY(shared_engine(DNNL_CPU, 0, &self->allocator, &opened));
    self->engine = opened;
    return GRAFT_OK;
  }
  void *device, *context;
  if (LIBDNNL(dnnl_sycl_interop_engine_get_device) &&
      dnnl_sycl_interop_engine_get_device(self->head.native, &device) == DNNL_SUCCESS &&
      dnnl_sycl_interop_engine_get_context(self->head.native, &context) == DNNL_SUCCESS)
    return sycl_open_engine(self, device, context);
#ifdef HAS_OPENCL
  if (LIBDNNL(dnnl_ocl_interop_get_device) && dnnl_ocl_interop_get_device(self->head.native, &device) == DNNL_SUCCESS &&
      dnnl_ocl_interop_engine_get_context(self->head.native, &context) == DNNL_SUCCESS)
    return ocl_open_engine(self, device, context);
#endif
  return graft_fail(GRAFT_UNSUPPORTED, "graft can share a GPU engine of libdnnl's only through OpenCL or SYCL");
}

/* An engine of libdnnl's may be for primitives alone, so graft's is opened only now. */
graft_status engine_open(dnnl_engine *handle, dnnl_engine **out_record) {
  GRAFT_TRY(engine_record_of(handle, out_record));
  dnnl_engine *self = *out_record;
  if (self->engine)
    return GRAFT_OK;
  mutex_lock(&self->lock);
  graft_status status = self->engine ? GRAFT_OK : open_device(self);
  mutex_unlock(&self->lock);
  return status;
}

static dnnl_status create(dnnl_engine **out_engine, int kind, size_t index, const dnnl_allocator *allocator) {
  __typeof__(dnnl_engine_create) *create_native = LIBDNNL(dnnl_engine_create);
  graft_engine *shared;
  if (create_native) {
    FORWARD(create_native(out_engine, kind, index));
    return engine_adopt(out_engine, kind, allocator);
  }
  TRY(shared_engine(kind, index, allocator, &shared));
  TRY(engine_create_record(NULL, kind, allocator, out_engine));
  (*out_engine)->engine = shared;
  return DNNL_SUCCESS;
}

dnnl_status dnnl_engine_create(dnnl_engine **out_engine, int kind, size_t index) {
  REQUIRE(out_engine);
  return create(out_engine, kind, index, NULL);
}

dnnl_status dnnl_graph_make_engine_with_allocator(dnnl_engine **out_engine, int kind, size_t index,
                                                  const dnnl_allocator *allocator) {
  REQUIRE(out_engine && IS(allocator, IS_ALLOCATOR));
  return create(out_engine, kind, index, allocator);
}

size_t dnnl_engine_get_count(int kind) {
  __typeof__(dnnl_engine_get_count) *count_native = LIBDNNL(dnnl_engine_get_count);
  size_t count;
  if (count_native)
    return count_native(kind);
  return graft_engine_count((graft_engine_kind)kind, &count) == GRAFT_OK ? count : 0;
}

dnnl_status dnnl_engine_get_kind(dnnl_engine *engine, int *out_kind) {
  REQUIRE(out_kind);
  TRY(engine_record_of(engine, &engine));
  *out_kind = engine->kind;
  return DNNL_SUCCESS;
}

void engine_release(dnnl_engine *record) {
  if (!record || --record->references)
    return;
  if (record->owns_engine)
    graft_engine_destroy(record->engine);
  if (record->head.native) {
    record_remove(&record->head);
    LIBDNNL(dnnl_engine_destroy)(record->head.native);
  }
  handle_free(record);
}

dnnl_status dnnl_engine_destroy(dnnl_engine *engine) {
  if (engine)
    TRY(engine_record_of(engine, &engine));
  engine_release(engine);
  return DNNL_SUCCESS;
}
