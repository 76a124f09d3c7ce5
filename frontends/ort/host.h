/* Calling ONNX Runtime, with graft's statuses. */
#ifndef GRAFT_FRONTENDS_ORT_HOST_H
#define GRAFT_FRONTENDS_ORT_HOST_H

#include "base/arena.h"
#include "base/fail.h"
#include "frontends/ort/abi.h"

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define ORT_FIELD(place, name, result, ...) result (*name)(__VA_ARGS__);
typedef struct ort_functions {
  ORT_FUNCTIONS(ORT_FIELD)
  ORT_PROVIDER_FUNCTIONS(ORT_FIELD)
} ort_functions;
extern ort_functions ort;

/* Fills `ort`, unless the host is too old. */
ort_status *host_connect(const ort_base *base);
/* Takes over the host's status. */
graft_status from_host(ort_status *status);
ort_status *to_host(graft_status status);
#define ORT_TRY(call) GRAFT_TRY(from_host(ort.call))

#define ALLOCATE_IN(memory, pointer, count)                                                                            \
  (((pointer) = sdk_arena_allocate(memory, count, sizeof(__typeof__(*(pointer))))) ? GRAFT_OK : FAIL_MEMORY())

/* A port that a node leaves out is NULL. */
typedef struct value_list {
  const ort_value_info **at;
  size_t count;
} value_list;
typedef enum port_side { INPUTS, OUTPUTS, CAPTURED } port_side;
graft_status host_ports(sdk_arena *memory, const ort_node *node, port_side side, value_list *out_list);

typedef struct node_list {
  const ort_node **at;
  size_t count;
} node_list;
/* Producers come first. */
graft_status host_nodes(sdk_arena *memory, const ort_graph *graph, node_list *out_list);
/* Of ONNX's own domain. */
graft_status host_opset(sdk_arena *memory, const ort_graph *graph, int64_t *out_opset);
/* By ONNX's numbers, and 0 for what is no tensor. */
graft_status host_element(const ort_value_info *info, int *out_element);

typedef struct host_tensor {
  int element;
  size_t rank;
  int64_t dims[GRAFT_MAX_RANK];
  void *data;
} host_tensor;
graft_status host_read_tensor(const ort_value *value, host_tensor *out_tensor);

#endif
