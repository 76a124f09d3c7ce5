/* Buffers, the caller's allocator, and copies. */
#include "plugins/gpu_ocl/ocl.h"

enum { POINTER_ALIGNMENT = 64 };

graft_status ocl_allocate(gpu_device *device, size_t bytes, void **out_native) {
  const ocl_device *self = (const ocl_device *)device;
  cl_int error = CL_SUCCESS;
  if (bytes > (size_t)device->limits.range_bytes)
    return GPU_FAIL(GRAFT_OUT_OF_MEMORY, "a buffer needs %zu MiB, and the device's largest has %zu MiB", bytes >> 20,
                    (size_t)device->limits.range_bytes >> 20);
  ocl_block *block = calloc(1, sizeof *block);
  if (!block)
    return GPU_FAIL_MEMORY();
  block->is_allocated = self->allocator.size;
  if (block->is_allocated)
    block->pointer = self->allocator.allocate(self->allocator.user, bytes, POINTER_ALIGNMENT, self->id, self->context);
  else
    block->buffer = clCreateBuffer(self->context, CL_MEM_READ_WRITE, bytes, NULL, &error);
  if (!block->pointer && !block->buffer) {
    free(block);
    return error ? GPU_FAIL(GRAFT_OUT_OF_MEMORY, "the device has no memory for %zu more bytes (OpenCL error %d)", bytes,
                            error)
                 : GPU_FAIL(GRAFT_OUT_OF_MEMORY, "the engine's allocator refused %zu bytes", bytes);
  }
  *out_native = block;
  return GRAFT_OK;
}

/* An event for the end of all that has been submitted. The markers' queue is in order, so the last stands for all. */
static cl_event mark_pending(ocl_device *self) {
  cl_event marker = NULL;
  ocl_finished(&self->base);
  for (const ocl_pending *pending = self->pending; pending; pending = pending->next)
    if (clEnqueueMarkerWithWaitList(self->markers, 1, &pending->event, NULL) != CL_SUCCESS)
      clWaitForEvents(1, &pending->event);
  if (clEnqueueMarkerWithWaitList(self->markers, 0, NULL, &marker) != CL_SUCCESS)
    clFinish(self->markers);
  clFlush(self->markers);
  return marker;
}

void ocl_release(gpu_device *device, void *native) {
  ocl_device *self = (ocl_device *)device;
  ocl_block *block = native;
  if (block->is_allocated) {
    cl_event marker = mark_pending(self);
    self->allocator.deallocate(self->allocator.user, block->pointer, self->id, self->context, marker);
    if (marker)
      clReleaseEvent(marker);
  }
  if (block->buffer)
    clReleaseMemObject(block->buffer);
  free(block);
}

/* A blocking write returns once its source is free, which may be before other queues can see the data. */
graft_status ocl_write(gpu_device *device, gpu_range target, const void *source) {
  const ocl_device *self = (const ocl_device *)device;
  const ocl_block *block = target.block->native;
  if (block->buffer)
    OCL_TRY(clEnqueueWriteBuffer, self->copies, block->buffer, CL_TRUE, target.offset, target.bytes, source, 0, NULL,
            NULL);
  else
    OCL_TRY(self->copy_pointer, self->copies, CL_TRUE, (char *)block->pointer + target.offset, source, target.bytes, 0,
            NULL, NULL);
  return ocl_check(clFinish(self->copies), "a copy to the device");
}

graft_status ocl_read(gpu_device *device, gpu_range source, void *target) {
  const ocl_device *self = (const ocl_device *)device;
  const ocl_block *block = source.block->native;
  if (block->buffer)
    OCL_TRY(clEnqueueReadBuffer, self->copies, block->buffer, CL_TRUE, source.offset, source.bytes, target, 0, NULL,
            NULL);
  else
    OCL_TRY(self->copy_pointer, self->copies, CL_TRUE, target, (char *)block->pointer + source.offset, source.bytes, 0,
            NULL, NULL);
  return GRAFT_OK;
}
