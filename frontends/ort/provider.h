/* graft as a plugin execution provider of ONNX Runtime. The host's nodes are written out as an ONNX model again, and a
 * program runs that, so the provider has no ops of its own. */
#ifndef GRAFT_FRONTENDS_ORT_PROVIDER_H
#define GRAFT_FRONTENDS_ORT_PROVIDER_H

#include "frontends/ort/host.h"

/* One session's. */
typedef struct provider {
  ort_provider base;
  const ort_logger *logger;
  graft_engine *engine;
  graft_math_mode math_mode;
  graft_shape_policy shape_policy;
  bool takes_scraps;
} provider;

/* subgraph.c */
typedef struct subgraph {
  node_list nodes;
  value_list inputs, outputs; /* constants among the inputs do not count */
  int64_t opset;
  bool is_trial; /* the program ends before the host's graph does, and so needs no copy of the weights */
} subgraph;
graft_status subgraph_load(const subgraph *part, graft_engine *engine, graft_program **out_program);

/* capability.c */
ort_status *provider_choose_nodes(ort_provider *base, const ort_graph *graph, ort_support *support);

/* fused.c */
ort_status *provider_compile(ort_provider *base, const ort_graph **graphs, const ort_node **fused, size_t count,
                             ort_compute_info **out_infos, ort_node **out_context_nodes);
void provider_release_infos(ort_provider *base, ort_compute_info **infos, size_t count);

/* threads.c: what belongs to the calling thread's Run */
graft_status threads_find_terminate_flag(void);
ort_status *threads_start_run(ort_provider *base, const ort_run_options *options);
ort_status *threads_end_run(ort_provider *base, const ort_run_options *options, bool synchronises);
bool threads_should_stop(void *unused);
/* The session's threads, which can be had only while a node is being computed. NULL ends that. */
void threads_borrow(const ort_kernel_context *context);
void threads_parallel_for(void *unused, size_t count, graft_pool_task_fn *task, void *context);

#endif
