/* The graph IR. A partition's ops are a small graph of their own, and so is each compiled form of it. */
#ifndef GRAFT_CORE_GRAPH_GRAPH_H
#define GRAFT_CORE_GRAPH_GRAPH_H

#include "base/arena.h"
#include "core/graph/op.h"
#include "core/support/id_map.h"

typedef struct graph_node {
  graft_node node;
  op_body *body;
  uint32_t *ports; /* the inputs, then the outputs */
} graph_node;

typedef struct graph_use {
  uint32_t node, port;
} graph_use;

typedef struct graph_links {
  int32_t producer; /* -1 for an input */
  bool is_output;
  uint32_t first_use, use_count; /* in `uses`, once finalized */
} graph_links;

struct graft_graph {
  object base;
  graph_node *nodes; /* once finalized, producers come before their readers */
  graft_desc *tensors;
  graph_links *links; /* one for each tensor */
  size_t node_capacity, tensor_capacity, link_capacity;
  id_map tensor_ids, op_ids, marked_ids;
  sdk_arena arena; /* has the nodes' ports */
  graph_use *uses;
  const graft_node **node_list;
  uint32_t *ports;
  graft_graph *original; /* of a clone, which owns nothing but its tensors */
  bool is_finalized;
  graft_view view; /* its counts and math mode hold before finalization too */
};

/* graph.c */
/* Adds a node whose ports were checked, sharing `body`. `descs` points to its inputs, then its outputs. */
graft_status graph_append(graft_graph *graph, op_body *body, const graft_desc *const *descs, uint32_t input_count,
                          uint32_t output_count);

/* order.c */
graft_status graph_sort(graft_graph *graph);
/* Builds the uses, the ports and the view of a graph whose nodes are in order. */
graft_status graph_index(graft_graph *graph);

/* infer.c */
/* Works out and checks the shapes of all ops whose inputs are known. */
graft_status graph_infer(graft_graph *graph);
/* A copy with these inputs, matched by id, and with every other shape known and every other layout dense. `outputs`
 * may add what is known of the outputs' shapes. */
graft_status graph_specialize(const graft_graph *graph, const graft_desc *inputs, size_t input_count,
                              const graft_desc *outputs, size_t output_count, graft_graph **out_graph);
/* The position of a tensor among `ports`, or -1. */
int32_t graph_find_port(const graft_graph *graph, const uint32_t *ports, uint32_t count, uint64_t id);

/* extract.c */
/* The finalized graph of some nodes, given in rising order. Results that the rest needs are its outputs. It may be
 * the graph itself. */
graft_status graph_extract(const graft_graph *graph, const uint32_t *nodes, size_t count, graft_graph **out_graph);
/* A copy of a finalized graph, whose tensors may be changed. */
graft_status graph_clone(const graft_graph *graph, graft_graph **out_graph);

#define REQUIRE_FINALIZED(graph)                                                                                       \
  do {                                                                                                                 \
    REQUIRE_HANDLE(graph, TAG_GRAPH);                                                                                  \
    if (!(graph)->is_finalized)                                                                                        \
      return FAIL(GRAFT_INVALID_GRAPH, "%s: the graph is not finalized", __func__);                                    \
  } while (0)

/* In the order of their numbers, and then NULL. */
extern const char *const math_mode_names[];

#endif
