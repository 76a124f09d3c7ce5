/* A plan is a graph compiled for given shapes: stages that run in order, and one arena for what passes between them.
 * A compiled partition is a plan, usually of one stage, and a program has a plan for each set of shapes. */
#ifndef GRAFT_CORE_PLAN_PLAN_H
#define GRAFT_CORE_PLAN_PLAN_H

#include "core/partition/partition.h"

typedef struct plan_stage {
  graft_graph *graph; /* as its backend sees it */
  graft_partition *partition;
  bool falls_back; /* it runs on the host, in a plan for a device */
  const backend *owner;
  const graft_pass *pass;
  uint64_t partition_id;
  cache_entry *shared_code; /* one of these two holds the executable */
  void *own_code;
  graft_executable executable; /* a copy, whose in-place pairs are the stage's own */
  uint32_t *ports;             /* the plan's tensors that are its inputs, then its outputs */
  bool *is_baked;              /* NULL, or for each input */
  size_t scratch_offset;
} plan_stage;

/* Where a run needs a port's tensor. One that it needs nowhere may be NULL. */
typedef enum plan_place { PLACE_ON_ENGINE, PLACE_ON_HOST, PLACE_NOWHERE } plan_place;

typedef struct plan_tensor {
  graft_freedom freedom;
  int32_t port;     /* among the plan's inputs and then its outputs, or -1 if it lives in the arena */
  size_t offset;    /* in the arena */
  plan_place place; /* of a port */
} plan_tensor;

/* What the caller knows of a port beyond its description. */
typedef struct plan_port {
  const void *values;    /* unless NULL, those of a constant in every run */
  bool may_stay_on_host; /* that constant can be given to a run as a tensor of the engine's host */
  bool is_unwanted;      /* an output that nobody reads */
} plan_port;

typedef struct plan {
  object base;
  graft_engine *engine;
  graft_graph *graph; /* has every tensor's final description */
  plan_tensor *tensors;
  plan_stage *stages;
  size_t stage_count, stage_capacity;
  size_t scratch_bytes, constant_bytes;
  unsigned pass_flags;                /* of all its stages */
  const struct plan_request *request; /* during the compilation */
} plan;

typedef struct plan_request {
  const graft_graph *graph;
  graft_engine *engine;
  graft_partition *const *partitions;
  const graft_desc *inputs, *outputs; /* outputs that are not given are dense */
  size_t partition_count, input_count, output_count;
  bool is_uncached;             /* its stages stay out of the cache of compiled partitions */
  bool is_program;              /* a stage that another backend takes over is traced under its own id */
  const graft_extents *extents; /* NULL, or for each tensor of the graph */
  const plan_port *ports;       /* NULL, or for each port of the graph */
} plan_request;

/* plan.c */
graft_status plan_create(const plan_request *request, plan **out_plan);
void plan_release(plan *self);

/* stage.c */
/* Has a partition's backend compile it, and appends the stage. GRAFT_UNSUPPORTED means that the backend declined, and
 * it may then have set flags in `out_declined`, which has one for each node. */
graft_status stage_compile(plan *self, const graft_partition *partition, uint64_t partition_id, bool *out_declined);
void stage_destroy(plan_stage *stage);

#endif
