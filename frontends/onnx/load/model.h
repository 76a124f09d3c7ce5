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
  const graft_op_schema *own_op;   /* unless NULL, a backend's op for the node */
  const struct converter *offered; /* unless NULL, is tried first, and gives no outputs if that backend declines */
  int64_t opset;
  weight *tensor;             /* of its attribute `value` */
  weight *_Atomic derived[3]; /* what its converter has worked out from weights */
  int32_t *inputs, *outputs;  /* slots; NO_SLOT for an empty name */
  int32_t *needs;             /* the inputs, and what its graphs read from outside */
  size_t need_count;
  struct onnx_graph *graphs[2]; /* a body, or the branches of an If: then and else */
  uint32_t number;              /* above that of any node that it needs */
  bool is_interpreted;
  bool passes_decision; /* it is arithmetic on sizes, so its inputs decide shapes as its result does */
} onnx_node;

typedef struct onnx_graph {
  onnx_node **nodes; /* those that the outputs need, producers first */
  int32_t *inputs, *outputs;
  size_t node_count, input_count, output_count;
  const struct script *script; /* if it is interpreted */
} onnx_graph;

typedef struct onnx_type {
  int32_t element; /* by ONNX's numbers; 0 for a map, or for what follows from a node that graft lacks */
  bool is_sequence, is_optional;
} onnx_type;

/* From what a value follows. */
typedef enum origin { FROM_DATA, FROM_SIZES, FROM_WEIGHTS } origin;

/* A value that has a name in the model. */
typedef struct onnx_slot {
  const char *name;
  const onnx_graph *scope;
  onnx_node *producer; /* NULL for an input or an initializer */
  onnx_type type;
  origin origin;
  bool decides; /* a translation needs to know it */
} onnx_slot;

/* What is translated as one: the whole model, or else a part of it. */
typedef struct region {
  graph_source source;
  struct model *owner;
  onnx_graph graph;
} region;

/* Holds a large weight that came from memory. */
typedef struct spilled_file {
  struct spilled_file *next;
  whole_file content;
} spilled_file;

typedef struct model {
  region whole;
  mutex lock; /* of what translations add: to the memory, `host`, `fixed` and the constants */
  sdk_arena memory;
  whole_file file;
  spilled_file *spilled;
  const char *path;           /* only during the load */
  graft_external_data *given; /* likewise, in the order of their locations */
  size_t given_count;
  bool borrows_given, keeps_unused_rows;
  void *externals;      /* the files of external data, as a tree of search.h */
  graft_engine *engine; /* the program's; NULL for `host` */
  graft_engine *host;   /* folds constants; NULL until that is first needed */
  bool owns_host;
  int64_t opset;
  const Onnx__Port **inputs; /* the first slots are theirs */
  onnx_slot *slots;
  weight *_Atomic *fixed; /* for each slot: its value, if that is known and the same for all inputs */
  size_t slot_count, slot_capacity, fixed_capacity;
  uint32_t node_count; /* in all graphs */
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

static inline bool is(const char *text, const char *other) {
  return strcmp(text, other) == 0;
}

/* "" for ONNX's own. */
static inline const char *domain_of(const Onnx__Node *node) {
  return is(text_of(node->domain), "ai.onnx") ? "" : text_of(node->domain);
}

/* ONNX leaves such names to tools, for notes that have no bearing on results. */
static inline bool is_annotation(const Onnx__Attribute *given) {
  return strncmp(text_of(given->name), "__", 2) == 0;
}

static inline const Onnx__Attribute *node_attribute(const onnx_node *node, const char *name) {
  for (size_t i = 0; i < node->proto->n_attributes; i++)
    if (is(text_of(node->proto->attributes[i]->name), name))
      return node->proto->attributes[i];
  return NULL;
}

static inline int64_t node_integer(const onnx_node *node, const char *name, int64_t otherwise) {
  const Onnx__Attribute *found = node_attribute(node, name);
  return found ? found->integer : otherwise;
}

static inline double node_real(const onnx_node *node, const char *name, double otherwise) {
  const Onnx__Attribute *found = node_attribute(node, name);
  return found ? found->real : otherwise;
}

static inline int32_t node_input(const onnx_node *node, size_t port) {
  return port < node->proto->n_inputs ? node->inputs[port] : NO_SLOT;
}

/* If one of the node's outputs is needed, marks what it needs in turn, and tells so. */
static inline bool node_spread_need(const onnx_node *node, bool *is_needed) {
  bool is_wanted = false;
  for (size_t i = 0; i < node->proto->n_outputs; i++)
    is_wanted |= node->outputs[i] != NO_SLOT && is_needed[node->outputs[i]];
  for (size_t i = 0; is_wanted && i < node->need_count; i++)
    is_needed[node->needs[i]] = true;
  return is_wanted;
}

/* external.c */
graft_status external_take_given(model *self, const graft_load_options *options);
/* The caller's memory for a file, or NULL. */
const graft_external_data *external_given(const model *self, const char *location);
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
/* GRAFT_DTYPE_UNDEFINED for a type that graft lacks. */
graft_dtype element_dtype(int64_t element);
const char *element_name(int64_t element);
/* 0 if there is none. */
int32_t element_named(const char *name);
/* Makes the weight's data the model's own. False for lack of memory. */
bool weight_copy(model *self, weight *kept, size_t bytes);
/* Gives NULL for a type that graft lacks, which is reported with all else that it lacks. */
graft_status weight_load(model *self, const Onnx__Tensor *tensor, weight **out_weight);

/* scopes.c */
/* Fills the model's main graph, its inputs and its slots. */
graft_status model_resolve(model *self, const Onnx__Graph *graph);

/* ports.c */
onnx_type declared_type(const Onnx__Type *type);
/* Of the tensor or of a sequence's tensors; NULL if that is open. */
const Onnx__Shape *declared_shape(const Onnx__Type *type);
enum { FORM_BYTES = 64 + GRAFT_MAX_RANK * 81 };
/* As in "sequence(f32[batch,3])", with this name for the elements. */
void format_form(const Onnx__Type *type, const char *element, char *form);
bool port_is_supported(const Onnx__Port *port);
/* Fills the source's ports, names, forms and flags. */
graft_status model_describe_ports(model *self, const Onnx__Graph *graph);
graft_status model_describe_metadata(model *self, const Onnx__Model *proto);
graft_status port_check_shape(const graph_source *source, uint32_t input, const graft_desc *given);

#endif
