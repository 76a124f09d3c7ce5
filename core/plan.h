/* A plan is a graph compiled for given shapes: stages that run in order, and one arena for what passes between them.
 * A compiled partition is a plan, usually of one stage, and a program has a plan for each set of shapes. */
#ifndef GRAFT_CORE_PLAN_H
#define GRAFT_CORE_PLAN_H

#include "core/partition.h"

typedef struct plan_stage {
  graft_graph *graph; /* as its backend sees it */
  const backend *owner;
  uint64_t partition_id;
  graft_executable executable;
  uint32_t *ports; /* the plan's tensors that are its inputs, then its outputs */
  size_t scratch_offset;
} plan_stage;

typedef struct plan_tensor {
  graft_freedom freedom;
  int32_t port;  /* among the plan's inputs and then its outputs, or -1 if it lives in the arena */
  size_t offset; /* in the arena */
} plan_tensor;

typedef struct plan {
  object base;
  graft_engine *engine;
  graft_graph *graph; /* has every tensor's final description */
  plan_tensor *tensors;
  plan_stage *stages;
  size_t stage_count, stage_capacity;
  size_t scratch_bytes, constant_bytes;
} plan;

typedef struct plan_request {
  const graft_graph *graph;
  graft_engine *engine;
  graft_partition *const *partitions;
  const graft_desc *inputs, *outputs; /* outputs that are not given are dense */
  size_t partition_count, input_count, output_count;
} plan_request;

/* plan.c */
graft_status plan_create(const plan_request *request, plan **out_plan);
void plan_release(plan *self);

/* stage.c */
/* Has a partition's backend compile it, and appends the stage. GRAFT_UNSUPPORTED means that the backend declined. */
graft_status stage_compile(plan *self, const graft_partition *partition, uint64_t partition_id);
void stage_destroy(plan_stage *stage);

/* run.c */
typedef struct submission {
  graft_tensor *const *inputs, *const *outputs;
  const uint32_t *positions; /* for each port of the plan, its place in `inputs` or `outputs`; NULL if the same */
  graft_event *const *waits;
  size_t wait_count;
  graft_event *done; /* may be NULL */
} submission;
graft_status plan_run(const plan *self, graft_stream *stream, const submission *work);
/* The host table's functions on a run. */
void run_parallel_for(const graft_run *run, size_t count, graft_task_fn *task, void *context);
graft_status run_constant(const graft_run *run, uint32_t input, const void *format, size_t format_bytes, size_t bytes,
                          graft_fill_fn *fill, void *context, graft_buffer *out_buffer);
void run_kernel_done(const graft_run *run, const char *kernel);

#endif
