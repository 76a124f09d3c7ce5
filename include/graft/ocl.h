/* graft on the caller's OpenCL objects. docs/gpu.md is the tour. It needs the backend gpu_ocl.
 *
 * graft retains the objects that it is given, but for pointers, which have to outlive the work that uses them. */
#ifndef GRAFT_OCL_H
#define GRAFT_OCL_H

#include <graft/graft.h>

#include <CL/cl.h>

#ifdef __cplusplus
extern "C" {
#endif

#define GRAFT_OCL "gpu_ocl"

/* The caller's source of all device memory, as SVM or USM pointers. Any thread may call it. */
typedef struct graft_ocl_allocator {
  size_t size;
  void *user;
  /* NULL is a failure. */
  void *(*allocate)(void *user, size_t bytes, size_t alignment, cl_device_id device, cl_context context);
  /* The memory is in use until `event` has ended. Retain the event to keep it beyond the call. */
  void (*deallocate)(void *user, void *pointer, cl_device_id device, cl_context context, cl_event event);
} graft_ocl_allocator;

typedef struct graft_ocl_device {
  size_t size;
  cl_device_id device;
  cl_context context;
  const graft_ocl_allocator *allocator; /* may be NULL; it is copied */
} graft_ocl_device;

/* A buffer or else an SVM or USM pointer, and an offset in bytes. */
typedef struct graft_ocl_memory {
  cl_mem buffer;
  void *pointer;
  size_t offset;
} graft_ocl_memory;

static inline graft_status graft_ocl_engine_create(cl_device_id device, cl_context context,
                                                   const graft_ocl_allocator *allocator, graft_engine **out_engine) {
  graft_ocl_device native = {sizeof native, device, context, allocator};
  return graft_engine_import(GRAFT_OCL, &native, out_engine);
}

/* The queue may be out of order; the stream's runs still follow one another. */
static inline graft_status graft_ocl_stream_create(graft_engine *engine, cl_command_queue queue,
                                                   graft_stream **out_stream) {
  return graft_stream_import(engine, GRAFT_OCL, &queue, out_stream);
}

static inline graft_status graft_ocl_tensor_from_buffer(graft_engine *engine, const graft_desc *desc, cl_mem buffer,
                                                        size_t offset, graft_tensor **out_tensor) {
  graft_ocl_memory native = {buffer, NULL, offset};
  return graft_tensor_import(engine, GRAFT_OCL, desc, &native, out_tensor);
}

static inline graft_status graft_ocl_tensor_from_pointer(graft_engine *engine, const graft_desc *desc, void *pointer,
                                                         graft_tensor **out_tensor) {
  graft_ocl_memory native = {NULL, pointer, 0};
  return graft_tensor_import(engine, GRAFT_OCL, desc, &native, out_tensor);
}

/* For the `waits` of graft_execute_with(). */
static inline graft_status graft_ocl_event_create(graft_engine *engine, cl_event event, graft_event **out_event) {
  return graft_event_import(engine, GRAFT_OCL, &event, out_event);
}

/* These four give objects that live as long as graft's. The caller sets the device's `size`. */
static inline graft_status graft_ocl_engine_get(const graft_engine *engine, graft_ocl_device *out_device) {
  return graft_export(engine, GRAFT_OCL, out_device);
}

static inline graft_status graft_ocl_stream_get(const graft_stream *stream, cl_command_queue *out_queue) {
  return graft_export(stream, GRAFT_OCL, out_queue);
}

static inline graft_status graft_ocl_tensor_get(const graft_tensor *tensor, graft_ocl_memory *out_memory) {
  return graft_export(tensor, GRAFT_OCL, out_memory);
}

/* NULL if the run ended on the CPU, and so is complete. */
static inline graft_status graft_ocl_event_get(const graft_event *event, cl_event *out_event) {
  return graft_export(event, GRAFT_OCL, out_event);
}

#ifdef __cplusplus
}
#endif
#endif
