/* Submitting a plan to a stream, and running it there. */
#ifndef GRAFT_CORE_PLAN_RUN_H
#define GRAFT_CORE_PLAN_RUN_H

#include "core/device/stream.h"
#include "core/device/tensor.h"
#include "core/plan/plan.h"

/* submit.c */
typedef struct submission {
  graft_tensor *const *inputs, *const *outputs;
  const uint32_t *positions; /* for each port of the plan, its place in `inputs` or `outputs`; NULL if the same */
  graft_event *const *waits;
  size_t wait_count;
  graft_event *done;      /* may be NULL */
  void *scratch;          /* the caller's, or NULL */
  const int64_t *extents; /* for a plan that has any; they last until the run has ended */
} submission;
graft_status plan_submit(const plan *self, graft_stream *stream, const submission *work);

/* fallback.c. A stage of a device's plan that runs on the host; `on_device` has the buffers of its ports. */
/* Waits for the device, and copies the inputs to the stream's host part. Sets the buffers that the stage runs on. */
graft_status fallback_enter(const plan *whole, const plan_stage *stage, graft_stream *stream,
                            const graft_buffer *on_device, graft_run *run);
graft_status fallback_leave(const plan *whole, const plan_stage *stage, graft_stream *stream,
                            const graft_buffer *on_device);

/* run.c */
/* A tensor as it was at submission. */
typedef struct run_argument {
  graft_tensor *tensor;
  void *data;
  cache_owner *version; /* of a constant's data; NULL if it is the tensor's present one */
  int64_t scalar;       /* room for a copy of a host scalar */
} run_argument;

typedef struct run_arguments {
  run_argument *ports; /* of the plan */
  graft_event *const *waits;
  size_t wait_count;
  void *scratch;
  void **out_native;
  const int64_t *extents;
} run_arguments;

size_t run_workspace_bytes(const plan *self, size_t wait_count);
/* The caller holds the stream's lock, and has reserved its scratch memory and its workspace. */
graft_status run_stages(const plan *self, graft_stream *stream, const run_arguments *given);
/* The host table's functions on a run. */
void run_parallel_for(const graft_run *run, size_t count, graft_task_fn *task, void *context);
graft_status run_constant(const graft_run *run, uint32_t input, const void *format, size_t format_bytes, size_t bytes,
                          graft_fill_fn *fill, void *context, graft_buffer *out_buffer);
void run_kernel_done(const graft_run *run, const char *kernel);
void run_kernel_stores(const graft_run *run, uint32_t node);
graft_status run_check_cancelled(const graft_run *run);

#endif
