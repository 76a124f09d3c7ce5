/* A set of ops that one backend has claimed. */
#ifndef GRAFT_CORE_PARTITION_PARTITION_H
#define GRAFT_CORE_PARTITION_PARTITION_H

#include "core/partition/claims.h"

/* Who reads an output outside the partition. */
typedef struct partition_output {
  graft_reader *readers;
  uint32_t reader_count;
  bool stays_with_owner; /* all its readers are known, and belong to the same backend */
} partition_output;

struct graft_partition {
  object base;
  uint64_t id;
  graft_graph *graph;
  graft_graph *whole; /* holds the readers' nodes */
  graft_engine *engine;
  backend *owner;
  const graft_pass *pass;
  graft_policy policy;
  bool is_lone_op; /* made without a graph, so an opaque port decides its owner */
  partition_output *outputs;
  graft_decline *declines;
  size_t decline_count;
};

typedef struct partition_request {
  const graft_graph *graph;
  graft_engine *engine;
  graft_policy policy;
  const backend *after; /* unless NULL, only the backends that follow this one are asked */
  const backend *only;  /* unless NULL, only this one may take ops that run */
  const char *reason;   /* unless NULL, why `after` has declined */
  const bool
      *declined;   /* unless NULL, a flag for each node: `after` has declined only those, and is offered the rest */
  bool falls_back; /* the host's backends get what a device's leaves, if the engine allows that */
} partition_request;

/* partitioner.c */
graft_status partitioner_run(const partition_request *request, graft_partition ***out_list, size_t *out_count);
/* As graft_graph_partition(). */
graft_status partitioner_offer(const graft_graph *graph, graft_engine *engine, graft_policy policy, bool falls_back,
                               graft_partition ***out_list, size_t *out_count);

/* partition.c */
graft_status partition_from_group(const graft_search *search, uint32_t group, graft_partition **out_partition);
/* The backend that owns the opaque layouts of a graph's tensors, or NULL if there are none. */
graft_status partition_layout_owner(const graft_graph *graph, backend **out_owner);
/* Fails if any of the partitions is unsupported, and lists all their ops. */
graft_status partition_require_support(graft_partition *const *list, size_t count);

#endif
