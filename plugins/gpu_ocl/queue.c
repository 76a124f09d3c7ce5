/* Streams, submissions and events. */
#include "plugins/gpu_ocl/ocl.h"

graft_status ocl_stream_adopt(ocl_device *device, cl_command_queue queue, void **out_stream) {
  cl_command_queue_properties properties = 0;
  ocl_stream *self = calloc(1, sizeof *self);
  if (!self) {
    clReleaseCommandQueue(queue);
    return GPU_FAIL_MEMORY();
  }
  clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof properties, &properties, NULL);
  self->base.device = &device->base;
  self->queue = queue;
  self->is_out_of_order = properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
  *out_stream = self;
  return GRAFT_OK;
}

graft_status ocl_stream_create(void *device, void **out_stream) {
  ocl_device *owner = device;
  cl_int error;
  cl_command_queue queue = clCreateCommandQueue(owner->context, owner->id, 0, &error);
  GRAFT_TRY(ocl_check(error, "clCreateCommandQueue"));
  return ocl_stream_adopt(owner, queue, out_stream);
}

void ocl_stream_destroy(void *stream) {
  ocl_stream *self = stream;
  if (self->last)
    clReleaseEvent(self->last);
  clReleaseCommandQueue(self->queue);
  free(self);
}

/* On a queue that is out of order, each command waits for the one before. */
#define AFTER_LAST(stream)                                                                                             \
  (stream)->is_out_of_order && (stream)->last, (stream)->is_out_of_order ? last_of(stream) : NULL

static const cl_event *last_of(const ocl_stream *self) {
  return self->last ? &self->last : NULL;
}

static graft_status follow(ocl_stream *self, cl_int error, const cl_event *event, const char *what) {
  GRAFT_TRY(ocl_check(error, what));
  if (self->last)
    clReleaseEvent(self->last);
  self->last = *event;
  return GRAFT_OK;
}

static graft_status wait_for(ocl_stream *self, cl_event other) {
  cl_event both[] = {other, self->last}, event = NULL;
  return follow(self, clEnqueueMarkerWithWaitList(self->queue, 1 + (self->last != NULL), both, &event), &event,
                "waiting for an event");
}

static graft_status write_scalar(ocl_stream *self, const gpu_scalar *scalar) {
  const ocl_block *block = scalar->place.block->native;
  const size_t bytes = sizeof scalar->bits;
  cl_event event = NULL;
  cl_int error = block->buffer ? clEnqueueFillBuffer(self->queue, block->buffer, &scalar->bits, bytes,
                                                     scalar->place.offset, bytes, AFTER_LAST(self), &event)
                               : clEnqueueSVMMemFill(self->queue, (char *)block->pointer + scalar->place.offset,
                                                     &scalar->bits, bytes, bytes, AFTER_LAST(self), &event);
  return follow(self, error, &event, "writing a host scalar");
}

static graft_status set_memory(const ocl_device *device, cl_kernel kernel, cl_uint index, gpu_range range) {
  const ocl_block *block = range.block->native;
  return ocl_check(block->buffer ? clSetKernelArg(kernel, index, sizeof(cl_mem), &block->buffer)
                                 : device->set_pointer(kernel, index, block->pointer),
                   "binding a tensor");
}

/* Blocks are not shared, so the parameters and the faults start at their block's start. */
static graft_status launch_kernel(ocl_stream *self, const gpu_batch *batch, const gpu_launch *launch) {
  const ocl_device *device = (const ocl_device *)self->base.device;
  cl_kernel kernel = launch->kernel;
  cl_int first_parameter = (cl_int)(launch->parameters_at / sizeof(cl_int));
  GRAFT_TRY(set_memory(device, kernel, 0, batch->parameters));
  OCL_TRY(clSetKernelArg, kernel, 1, sizeof first_parameter, &first_parameter);
  if (launch->may_fault)
    GRAFT_TRY(set_memory(device, kernel, 2, batch->faults));
  else
    OCL_TRY(clSetKernelArg, kernel, 2, sizeof(cl_mem), &(cl_mem){NULL});
  for (cl_uint i = 0; i < launch->slot_count; i++) {
    gpu_range range = batch->buffers[launch->slots[i]];
    cl_ulong offset = range.offset;
    GRAFT_TRY(set_memory(device, kernel, 3 + 2 * i, range));
    OCL_TRY(clSetKernelArg, kernel, 4 + 2 * i, sizeof offset, &offset);
  }
  size_t local = launch->threads, global = local * launch->groups;
  cl_event event = NULL;
  return follow(self, clEnqueueNDRangeKernel(self->queue, kernel, 1, NULL, &global, &local, AFTER_LAST(self), &event),
                &event, launch->name);
}

static graft_status enqueue(ocl_stream *self, const gpu_batch *batch) {
  ocl_device *device = (ocl_device *)self->base.device;
  cl_event event = NULL;
  ocl_finished(&device->base);
  for (const ocl_pending *pending = device->pending; pending; pending = pending->next)
    if (pending->is_for_all_streams && !batch->is_for_all_streams)
      GRAFT_TRY(wait_for(self, pending->event));
  for (size_t i = 0; i < batch->wait_count; i++)
    GRAFT_TRY(wait_for(self, batch->waits[i]));
  for (size_t i = 0; i < batch->scalar_count; i++)
    GRAFT_TRY(write_scalar(self, &batch->scalars[i]));
  for (size_t i = 0; i < batch->launch_count; i++)
    GRAFT_TRY(launch_kernel(self, batch, batch->launches[i]));
  if (!batch->launch_count)
    GRAFT_TRY(follow(self, clEnqueueMarkerWithWaitList(self->queue, AFTER_LAST(self), &event), &event, "a marker"));
  return ocl_check(clFlush(self->queue), "clFlush");
}

/* What was enqueued before a failure still runs, so it counts as a submission too. */
graft_status ocl_submit(gpu_stream *stream, const gpu_batch *batch) {
  ocl_stream *self = (ocl_stream *)stream;
  ocl_device *device = (ocl_device *)stream->device;
  ocl_pending *added = malloc(sizeof *added), **end = &device->pending;
  graft_status status = added ? enqueue(self, batch) : GPU_FAIL_MEMORY();
  if (!added || !self->last) {
    free(added);
    return status;
  }
  clRetainEvent(self->last);
  *added = (ocl_pending){NULL, ++device->base.submitted, self->last, batch->is_for_all_streams};
  while (*end)
    end = &(*end)->next;
  *end = added;
  if (status == GRAFT_OK && batch->out_event) {
    clRetainEvent(self->last);
    *batch->out_event = self->last;
  }
  return status;
}

uint64_t ocl_finished(gpu_device *device) {
  ocl_device *self = (ocl_device *)device;
  for (ocl_pending **link = &self->pending, *pending; (pending = *link);) {
    cl_int state = CL_COMPLETE;
    clGetEventInfo(pending->event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL);
    if (state > CL_COMPLETE) {
      link = &pending->next;
      continue;
    }
    *link = pending->next;
    clReleaseEvent(pending->event);
    free(pending);
  }
  return self->pending ? self->pending->number - 1 : device->submitted;
}

graft_status ocl_event_wait(void *event) {
  return ocl_check(clWaitForEvents(1, (cl_event *)&event), "work on the device");
}

void ocl_event_destroy(void *event) {
  clReleaseEvent(event);
}

graft_status ocl_wait(gpu_stream *stream) {
  ocl_stream *self = (ocl_stream *)stream;
  graft_status status = self->last ? ocl_event_wait(self->last) : GRAFT_OK;
  if (self->last)
    clReleaseEvent(self->last);
  self->last = NULL; /* a failure is reported once */
  return status;
}
