/* A model as it is loaded: its nodes in order, with names resolved to slots, and its weights. */
#ifndef GRAFT_FRONTENDS_ONNX_LOAD_MODEL_H
#define GRAFT_FRONTENDS_ONNX_LOAD_MODEL_H

#include "base/fail.h"
#include "base/os/mutex.h"
#include "frontends/onnx/load/wire.h"
#include "program/source.h"

#include <stdlib.h>

enum { FIRST_OPSET = 7, LAST_OPSET = 29, NO_SLOT = -1 };

/* Dense data that lives as long as the model. All graphs share its constants, and so its packed copies. */
typedef struct weight {
  graft_desc desc;
  const void *data;
  bool is_in_file; /* mapped, and perhaps not aligned */
  struct weight_constant *constants;
} weight;

typedef struct weight_constant {
  struct weight_constant *next, *next_in_model;
  graft_desc desc; /* one of the types and shapes under which graphs see the data */
  source_constant *constant;
} weight_constant;

typedef struct onnx_node {
  const Onnx__Node *proto;
  const char *name; /* for messages */
  const struct converter *converter;
  int64_t opset;
  weight *tensor;            /* of its attribute `value`, unless graft lacks the type */
  int32_t *inputs, *outputs; /* slots; NO_SLOT for an empty name */
  int32_t *needs;            /* the inputs, and what its branches read from outside */
  size_t need_count;
  struct onnx_graph *branches[2]; /* of an If: then and else */
} onnx_node;

typedef struct onnx_graph {
  onnx_node **nodes; /* those that the outputs need, producers first */
  int32_t *outputs;
  size_t node_count, output_count;
} onnx_graph;

typedef struct model {
  graph_source source;
  mutex lock; /* of what translations add: to the memory, `host`, `fixed` and the constants */
  sdk_arena memory;
  whole_file file;
  const char *path;   /* only during the load */
  void *externals;    /* the files of external data, as a tree of search.h */
  graft_engine *host; /* folds constants; NULL until that is first needed */
  bool owns_host;
  int64_t opset;
  onnx_graph main;
  const Onnx__Port **inputs; /* the first slots are theirs */
  weight *_Atomic *fixed;    /* for each slot: its value, if that is known and the same for all inputs */
  size_t slot_count, slot_capacity;
  weight_constant *constants;
} model;

#define ALLOCATE(self, pointer, count)                                                                                 \
  ((pointer) = sdk_arena_allocate(&(self)->memory, count, sizeof(__typeof__(*(pointer)))))

/* A thread that a fork cut off may have been taking memory from the current block. */
static inline void model_lock(model *self) {
  if (mutex_lock(&self->lock))
    self->memory = (sdk_arena){.blocks = self->memory.blocks};
}

static inline const char *text_of(const char *text) {
  return text ? text : "";
}

/* external.c */
graft_status external_open(model *self, const char *location, const whole_file **out_file);
void external_close_all(model *self);

/* functions.c */
/* The version of ONNX's own domain in the list. */
int64_t standard_opset(Onnx__Opset *const *opsets, size_t count, int64_t otherwise);
typedef bool node_test(const Onnx__Node *node);
/* The main graph, without calls of the model's own functions, but for those that `is_known` as ops. */
graft_status model_inline_functions(model *self, const Onnx__Model *proto, node_test *is_known,
                                    const Onnx__Graph **out_graph);

/* tensors.c */
/* Refuses, by its name, a type that graft lacks. */
graft_status dtype_from_onnx(int64_t type, graft_dtype *out_dtype);
graft_status weight_load(model *self, const Onnx__Tensor *tensor, weight **out_weight);

/* scopes.c */
/* Fills the model's main graph, its inputs and its slots. */
graft_status model_resolve(model *self, const Onnx__Graph *graph);

/* ports.c */
bool port_is_supported(const Onnx__Port *port);
/* Fills the source's ports, names and forms. */
graft_status model_describe_ports(model *self, const Onnx__Graph *graph);
graft_status model_check_inputs(const model *self, const source_input *inputs);

#endif
