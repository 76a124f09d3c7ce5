/* The other side of graft/vulkan.h. */
#include "plugins/gpu_vulkan/vk.h"

#define REFUSE(...) GPU_FAIL(GRAFT_INVALID_ARGUMENT, __VA_ARGS__)

static graft_status import_device(void *state, const void *native, void **out_device, graft_device_info *out_info) {
  (void)state;
  const graft_vulkan_device *given = native;
  uint32_t family;
  if (!GRAFT_HAS(graft_vulkan_device, given, features) || !given->instance || !given->physical_device ||
      !given->device || !given->queue)
    return REFUSE("an engine needs a Vulkan instance, a physical device, a device and a queue");
  const char *fault = vk_find_fault(given->physical_device, &family);
  if (fault)
    return GPU_FAIL(GRAFT_UNSUPPORTED, "the device will not do: %s", fault);
  vk_describe(given->physical_device, out_info);
  return vk_open(given, out_device);
}

static graft_status import_event(vk_device *device, const graft_vulkan_timeline *given, void **out_event) {
  if (!device->wait_semaphores || !given->semaphore)
    return REFUSE("an event needs a timeline semaphore, and an engine with GRAFT_VULKAN_TIMELINES");
  vk_event *event = malloc(sizeof *event);
  if (!event)
    return GPU_FAIL_MEMORY();
  *event = (vk_event){device, 0, *given};
  *out_event = event;
  return GRAFT_OK;
}

static graft_status import_memory(vk_device *device, const graft_vulkan_memory *given, size_t bytes,
                                  void **out_memory) {
  size_t needed = (given->offset % 4 + bytes + 3) / 4 * 4 - given->offset % 4;
  if (!given->buffer || given->bytes < needed)
    return REFUSE("it needs a buffer with %zu bytes, and is given %zu", needed,
                  given->buffer ? (size_t)given->bytes : 0);
  vk_block *block = calloc(1, sizeof *block);
  if (!block)
    return GPU_FAIL_MEMORY();
  block->buffer = given->buffer;
  return gpu_borrow(&device->base, block, given->offset, bytes, out_memory);
}

static graft_status import_object(void *device, graft_native_kind kind, const void *native, size_t bytes,
                                  void **out_object) {
  if (kind == GRAFT_NATIVE_STREAM)
    return GPU_FAIL(GRAFT_UNSUPPORTED, "all streams use the engine's queue");
  return kind == GRAFT_NATIVE_EVENT ? import_event(device, native, out_object)
                                    : import_memory(device, native, bytes, out_object);
}

static graft_status export_object(graft_native_kind kind, void *object, void *out_native) {
  const gpu_memory *memory = object;
  graft_vulkan_device *out_device = out_native;
  if (kind == GRAFT_NATIVE_MEMORY) {
    *(graft_vulkan_memory *)out_native =
        memory ? (graft_vulkan_memory){((const vk_block *)memory->block->native)->buffer, memory->offset, memory->bytes}
               : (graft_vulkan_memory){0};
    return GRAFT_OK;
  }
  if (kind != GRAFT_NATIVE_DEVICE)
    return GPU_FAIL(GRAFT_UNSUPPORTED, "streams and events have no Vulkan object; use graft_stream_signal()");
  if (!GRAFT_HAS(graft_vulkan_device, out_device, features))
    return REFUSE("the struct's size is not set");
  size_t size = out_device->size;
  *out_device = ((const vk_device *)object)->native;
  out_device->size = size;
  return GRAFT_OK;
}

static graft_status signal_event(void *stream, void *event) {
  vk_stream *self = stream;
  const vk_event *given = event;
  if (!given->timeline.semaphore)
    return REFUSE("only an event of a timeline semaphore can be signalled");
  pthread_mutex_lock(&given->device->base.lock);
  graft_status status = vk_submit_recording(given->device, NULL, NULL, 0, &given->timeline);
  if (status == GRAFT_OK)
    self->last_submission = given->device->base.submitted;
  pthread_mutex_unlock(&given->device->base.lock);
  return status;
}

const graft_interop vk_interop = {sizeof vk_interop, import_device, import_object, export_object, signal_event};
