/* The other side of graft/ocl.h. */
#include "plugins/gpu_ocl/ocl.h"

#define REFUSE(...) GPU_FAIL(GRAFT_INVALID_ARGUMENT, __VA_ARGS__)

static graft_status import_device(void *state, const void *native, void **out_device, graft_device_info *out_info) {
  (void)state;
  const graft_ocl_device *given = native;
  /* NOLINTNEXTLINE(bugprone-sizeof-expression): the field is a handle */
  if (!GRAFT_HAS(graft_ocl_device, given, context) || !given->device || !given->context)
    return REFUSE("an engine needs an OpenCL device and its context");
  const graft_ocl_allocator *allocator = given->size > offsetof(graft_ocl_device, allocator) ? given->allocator : NULL;
  if (allocator &&
      (!GRAFT_HAS(graft_ocl_allocator, allocator, deallocate) || !allocator->allocate || !allocator->deallocate))
    return REFUSE("an allocator needs its size and both functions");
  GRAFT_TRY(ocl_describe(given->device, out_info));
  return ocl_open(given->device, given->context, allocator, out_device);
}

static graft_status import_queue(ocl_device *device, cl_command_queue queue, void **out_stream) {
  cl_context context = NULL;
  cl_device_id id = NULL;
  clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof(cl_context), &context, NULL);
  clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof(cl_device_id), &id, NULL);
  if (context != device->context || id != device->id)
    return REFUSE("the queue is not one of the engine's context and device");
  OCL_TRY(clRetainCommandQueue, queue);
  return ocl_stream_adopt(device, queue, out_stream);
}

static graft_status import_event(const ocl_device *device, cl_event event, void **out_event) {
  cl_context context = NULL;
  clGetEventInfo(event, CL_EVENT_CONTEXT, sizeof(cl_context), &context, NULL);
  if (context != device->context)
    return REFUSE("the event is not one of the engine's context");
  OCL_TRY(clRetainEvent, event);
  *out_event = event;
  return GRAFT_OK;
}

static graft_status check_buffer(const ocl_device *device, const graft_ocl_memory *given, size_t bytes) {
  cl_context context = NULL;
  size_t size = 0;
  clGetMemObjectInfo(given->buffer, CL_MEM_CONTEXT, sizeof(cl_context), &context, NULL);
  clGetMemObjectInfo(given->buffer, CL_MEM_SIZE, sizeof size, &size, NULL);
  if (context != device->context)
    return REFUSE("the buffer is not one of the engine's context");
  if (given->offset > size || bytes > size - given->offset)
    return REFUSE("it needs %zu bytes from offset %zu, and the buffer has %zu", bytes, given->offset, size);
  return GRAFT_OK;
}

static graft_status import_memory(ocl_device *device, const graft_ocl_memory *given, size_t bytes, void **out_memory) {
  if (given->buffer)
    GRAFT_TRY(check_buffer(device, given, bytes));
  else if (!given->pointer || !device->set_pointer)
    return REFUSE(given->pointer ? "the device has neither SVM nor USM" : "it is given neither a buffer nor a pointer");
  ocl_block *block = malloc(sizeof *block);
  if (!block)
    return GPU_FAIL_MEMORY();
  *block = (ocl_block){given->buffer, given->pointer, false};
  void *address = given->pointer;
  if (given->buffer) {
    clRetainMemObject(given->buffer);
    clGetMemObjectInfo(given->buffer, CL_MEM_HOST_PTR, sizeof address, &address, NULL);
  }
  GRAFT_TRY(gpu_borrow(&device->base, block, given->offset, bytes, out_memory));
  ((gpu_memory *)*out_memory)->block->skew = (uintptr_t)address % VECTOR_BYTES;
  return GRAFT_OK;
}

static graft_status import_object(void *device, graft_native_kind kind, const void *native, size_t bytes,
                                  void **out_object) {
  if (kind == GRAFT_NATIVE_STREAM)
    return import_queue(device, *(const cl_command_queue *)native, out_object);
  if (kind == GRAFT_NATIVE_EVENT)
    return import_event(device, *(const cl_event *)native, out_object);
  return import_memory(device, native, bytes, out_object);
}

static graft_status export_object(graft_native_kind kind, void *object, void *out_native) {
  const ocl_device *device = object;
  const gpu_memory *memory = object;
  graft_ocl_device *out_device = out_native;
  /* NOLINTNEXTLINE(bugprone-sizeof-expression): the field is a handle */
  if (kind == GRAFT_NATIVE_DEVICE && !GRAFT_HAS(graft_ocl_device, out_device, context))
    return REFUSE("the struct's size is not set");
  if (kind == GRAFT_NATIVE_DEVICE) {
    out_device->device = device->id;
    out_device->context = device->context;
  } else if (kind == GRAFT_NATIVE_STREAM) {
    *(cl_command_queue *)out_native = ((const ocl_stream *)object)->queue;
  } else if (kind == GRAFT_NATIVE_EVENT) {
    *(cl_event *)out_native = object;
  } else {
    const ocl_block *block = memory ? memory->block->native : NULL;
    *(graft_ocl_memory *)out_native =
        block ? (graft_ocl_memory){block->buffer, block->pointer, memory->offset} : (graft_ocl_memory){0};
  }
  return GRAFT_OK;
}

const graft_interop ocl_interop = {sizeof ocl_interop, import_device, import_object, export_object, NULL};
