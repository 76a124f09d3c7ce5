/* Between graft's handles and a device's own objects. */
#include "core/device/stream.h"
#include "core/device/tensor.h"

#include <inttypes.h>

static graft_status interop_of(const backend *owner, graft_interop *out) {
  const void *table = owner->vtable.extension ? owner->vtable.extension(owner->state, "interop") : NULL;
  if (table)
    sized_import(out, sizeof *out, table);
  if (!table || !out->import_device || !out->import_object || !out->export_object || !owner->offers.devices.size)
    return FAIL(GRAFT_UNSUPPORTED, "backend %s has no interop", owner->name);
  error_clear();
  return GRAFT_OK;
}

static graft_status interop_for(const graft_engine *engine, const char *backend, const void *native,
                                graft_interop *out) {
  REQUIRE_HANDLE(engine, TAG_ENGINE);
  REQUIRE(backend);
  REQUIRE(native);
  if (!engine->owner || strcmp(engine->owner->name, backend) != 0)
    return FAIL(GRAFT_INVALID_ARGUMENT, "this call is for backend %.99s, and the engine belongs to %s", backend,
                engine->owner ? engine->owner->name : "the host");
  GRAFT_TRY(engine_check_process(engine));
  return interop_of(engine->owner, out);
}

graft_status graft_engine_import(const char *backend, const void *native, graft_engine **out_engine) {
  REQUIRE(backend);
  REQUIRE(native);
  REQUIRE(out_engine);
  struct backend *owner;
  graft_interop interop;
  graft_device_info info = {.size = sizeof info};
  void *device;
  GRAFT_TRY(registry_find(backend, &owner));
  GRAFT_TRY(interop_of(owner, &interop));
  GRAFT_TRY(interop.import_device(owner->state, native, &device, &info));
  return engine_adopt(owner, device, &info, out_engine);
}

graft_status graft_stream_import(graft_engine *engine, const char *backend, const void *native,
                                 graft_stream **out_stream) {
  REQUIRE(out_stream);
  graft_interop interop;
  void *queue;
  GRAFT_TRY(interop_for(engine, backend, native, &interop));
  GRAFT_TRY(interop.import_object(engine->device, GRAFT_NATIVE_STREAM, native, 0, &queue));
  return stream_adopt(engine, queue, out_stream);
}

graft_status graft_event_import(graft_engine *engine, const char *backend, const void *native,
                                graft_event **out_event) {
  REQUIRE(out_event);
  graft_interop interop;
  graft_event *event;
  GRAFT_TRY(interop_for(engine, backend, native, &interop));
  GRAFT_TRY(event_create(engine, &event));
  graft_status status = interop.import_object(engine->device, GRAFT_NATIVE_EVENT, native, 0, &event->native);
  if (status == GRAFT_OK)
    *out_event = event;
  else
    graft_event_destroy(event);
  return status;
}

graft_status graft_tensor_import(graft_engine *engine, const char *backend, const graft_desc *desc, const void *native,
                                 graft_tensor **out_tensor) {
  REQUIRE(out_tensor);
  graft_interop interop;
  graft_tensor *tensor;
  GRAFT_TRY(interop_for(engine, backend, native, &interop));
  GRAFT_TRY(graft_tensor_wrap(engine, desc, NULL, &tensor));
  graft_status status = GRAFT_OK;
  if (tensor_is_on_host(tensor))
    status = FAIL(GRAFT_INVALID_ARGUMENT, "a host scalar cannot be in a device's memory");
  else if (tensor->bytes)
    status = interop.import_object(engine->device, GRAFT_NATIVE_MEMORY, native, tensor->bytes, &tensor->data);
  if (status != GRAFT_OK) {
    graft_tensor_destroy(tensor);
    return FAIL(status, "tensor %" PRIu64 ": %s", desc->id, error_reason());
  }
  tensor->owns_data = true;
  *out_tensor = tensor;
  return GRAFT_OK;
}

static graft_status export_object(const graft_engine *engine, const char *backend, graft_native_kind kind, void *object,
                                  void *out_native) {
  graft_interop interop;
  GRAFT_TRY(interop_for(engine, backend, out_native, &interop));
  return interop.export_object(kind, object, out_native);
}

/* An event of work that fell back to the CPU, and an empty tensor, have no object. The backend is then given NULL. */
graft_status graft_export(const void *object, const char *backend, void *out_native) {
  const graft_engine *engine = object;
  const graft_stream *stream = object;
  const graft_event *event = object;
  const graft_tensor *tensor = object;
  if (object_is(object, TAG_ENGINE))
    return export_object(engine, backend, GRAFT_NATIVE_DEVICE, engine->device, out_native);
  if (object_is(object, TAG_STREAM))
    return export_object(stream->engine, backend, GRAFT_NATIVE_STREAM, stream->queue, out_native);
  if (object_is(object, TAG_EVENT))
    return export_object(event->engine, backend, GRAFT_NATIVE_EVENT, event->native, out_native);
  if (object_is(object, TAG_TENSOR) && !tensor_is_on_host(tensor))
    return export_object(tensor->engine, backend, GRAFT_NATIVE_MEMORY, tensor->data, out_native);
  return FAIL(GRAFT_INVALID_ARGUMENT, "%s: the object is no engine, stream, event or tensor of a device", __func__);
}

graft_status graft_stream_signal(graft_stream *stream, const graft_event *event) {
  REQUIRE_HANDLE(stream, TAG_STREAM);
  REQUIRE_HANDLE(event, TAG_EVENT);
  graft_interop interop;
  if (event->engine != stream->engine || !event->native)
    return FAIL(GRAFT_INVALID_ARGUMENT, "%s: the event was not imported on the stream's engine", __func__);
  GRAFT_TRY(engine_check_process(stream->engine));
  GRAFT_TRY(interop_of(stream->engine->owner, &interop));
  if (!interop.signal)
    return FAIL(GRAFT_UNSUPPORTED, "backend %s cannot signal an event", stream->engine->owner->name);
  stream_lock(stream);
  graft_status status = interop.signal(stream->queue, event->native);
  mutex_unlock(&stream->lock);
  return status;
}
