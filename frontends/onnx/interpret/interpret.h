/* A model whose steps or shapes depend on values is cut into parts, in each of which they do not. A part is translated
 * and compiled like a whole model. An interpreter runs the parts, and on the host the few ops between them: control
 * flow, sequences, selections of a number of elements that varies, and random numbers. */
#ifndef GRAFT_FRONTENDS_ONNX_INTERPRET_INTERPRET_H
#define GRAFT_FRONTENDS_ONNX_INTERPRET_INTERPRET_H

#include "frontends/onnx/ops/ops.h"

typedef struct slot_list {
  int32_t *at;
  size_t count, capacity;
} slot_list;

typedef struct script_step {
  const onnx_node *node; /* or else NULL, and it is a part */
  const region *part;
  uint32_t part_number;
  int32_t stage;
  slot_list dropped; /* what no later step reads */
} script_step;

/* How a graph is run. */
typedef struct script {
  script_step *steps;
  size_t step_count;
  slot_list captured; /* what it reads from outer graphs */
} script;

typedef struct interpreter {
  const model *owner;
  graft_context *context;
  datum **slots;
  bool *is_needed; /* for each slot of the main graph; NULL unless some outputs are skipped */
} interpreter;

/* Ports that the node lacks are NULL, also some past the last. The caller releases the outputs, also after a failure.
 */
typedef struct host_call {
  interpreter *run;
  const onnx_node *node;
  datum **in, **out;
  size_t input_count, output_count;
} host_call;

/* Each ends with an entry without a type. */
extern const converter control_converters[], sequence_converters[], selection_converters[], random_converters[];

/* origins.c */
/* Finds each value's origin, what decides shapes, and which nodes are interpreted. */
void model_find_origins(model *self);
/* Whether a translation of the node needs the values of that input. */
bool is_deciding(const onnx_node *node, size_t port);

/* script.c */
/* Gives the graphs their scripts and the source its parts, unless the model can be translated as one. */
graft_status model_write_scripts(model *self, graft_engine *engine, graft_policy policy);

/* run.c */
graft_status model_interpret(graph_source *source, graft_context *context, datum *const *inputs, datum **outputs);
/* Takes over the inputs, also on failure, and leaves NULL in their places. */
graft_status run_graph(interpreter *run, const onnx_graph *graph, datum **inputs, datum **outputs);

/* tensors.c */
graft_status require_tensor(const datum *given, const char *role);
/* For a tensor of one element, or NULL, which leaves the result as it is. */
graft_status read_integer(const datum *given, const char *role, int64_t *out_number);
graft_status read_real(const datum *given, const char *role, double *out_number);
graft_status make_scalar(graft_dtype dtype, int64_t number, datum **out_tensor);
/* Checks an axis that may count from the back, and turns it to count from the front. */
graft_status find_axis(int64_t axis, int64_t rank, int *out_axis);
/* `count` places of an axis from `first` on. Without `keeps_axis` that is one, and the axis goes. */
graft_status cut(const datum *x, int axis, int64_t first, int64_t count, bool keeps_axis, datum **out_tensor);
/* The places of an axis that a list names. With an axis of -1, the tensor counts as flat. */
graft_status pick(const datum *x, int axis, const int64_t *places, int64_t count, datum **out_tensor);
/* The tensors of a sequence, which has some, side by side along an axis of theirs or along a new one. */
graft_status join(const datum *sequence, int64_t axis, bool is_new_axis, bool reverses, datum **out_tensor);
/* The type of one of the node's outputs, as the load has found it. */
graft_dtype result_dtype(const host_call *c, size_t port);

#endif
