/* What the files of the OpenCL backend share. */
#ifndef GRAFT_GPU_OCL_OCL_H
#define GRAFT_GPU_OCL_OCL_H

/* Calls of OpenCL 2.0 are made only for pointers that the caller provides. */
#define CL_TARGET_OPENCL_VERSION 200
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include "sdk/gpu/driver.h"

#include <graft/ocl.h>

#include <stdio.h>
#include <stdlib.h>

/* A submission that has not been seen to end. */
typedef struct ocl_pending {
  struct ocl_pending *next;
  uint64_t number;
  cl_event event;
  bool is_for_all_streams;
} ocl_pending;

typedef struct ocl_device {
  gpu_device base;
  cl_device_id id;
  cl_context context;
  cl_command_queue copies, markers;
  graft_ocl_allocator allocator; /* the caller's, unless its size is 0 */
  /* Intel's forms of the calls on pointers, which also take USM; else those of SVM. */
  cl_int (*set_pointer)(cl_kernel, cl_uint, const void *);
  cl_int (*copy_pointer)(cl_command_queue, cl_bool, void *, const void *, size_t, cl_uint, const cl_event *,
                         cl_event *);
  bool has_subgroups, divides_exactly;
  const char *language; /* the version of OpenCL C */
  ocl_pending *pending; /* the oldest first; under the device's lock */
} ocl_device;

typedef struct ocl_stream {
  gpu_stream base;
  cl_command_queue queue;
  bool is_out_of_order;
  cl_event last; /* of the latest submission, or NULL */
} ocl_stream;

typedef struct ocl_block {
  cl_mem buffer;
  void *pointer;
  bool is_allocated; /* the pointer came from the caller's allocator */
} ocl_block;

/* backend.c */
/* Sets the message for an OpenCL error, and gives its status. */
graft_status ocl_check(cl_int error, const char *what);
#define OCL_TRY(function, ...) GRAFT_TRY(ocl_check(function(__VA_ARGS__), #function))
graft_status ocl_describe(cl_device_id id, graft_device_info *out_info);
/* Without a context, it makes one. */
graft_status ocl_open(cl_device_id id, cl_context context, const graft_ocl_allocator *allocator, void **out_device);

/* kernels.c */
graft_status ocl_build(gpu_device *device, const gpu_variant *variant, void **out_kernel);
void ocl_destroy_kernel(gpu_device *device, void *kernel);

/* memory.c */
graft_status ocl_allocate(gpu_device *device, size_t bytes, void **out_native);
void ocl_release(gpu_device *device, void *native);
graft_status ocl_write(gpu_device *device, gpu_range target, const void *source);
graft_status ocl_read(gpu_device *device, gpu_range source, void *target);

/* queue.c */
graft_status ocl_stream_create(void *device, void **out_stream);
/* Takes over a reference to the queue, also on failure. */
graft_status ocl_stream_adopt(ocl_device *device, cl_command_queue queue, void **out_stream);
void ocl_stream_destroy(void *stream);
graft_status ocl_submit(gpu_stream *stream, const gpu_batch *batch);
uint64_t ocl_finished(gpu_device *device);
graft_status ocl_wait(gpu_stream *stream);
graft_status ocl_event_wait(void *event);
void ocl_event_destroy(void *event);

/* interop.c */
extern const graft_interop ocl_interop;

#endif
