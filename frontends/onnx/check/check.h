/* All that can be told at load: that graft has each op, attribute and type of the model. */
#ifndef GRAFT_FRONTENDS_ONNX_CHECK_CHECK_H
#define GRAFT_FRONTENDS_ONNX_CHECK_CHECK_H

#include "frontends/onnx/ops/ops.h"

/* catalog.c */
/* NULL if there is none. */
const converter *find_converter(const Onnx__Node *node);

/* attributes.c */
graft_status attributes_check(const onnx_node *node);

/* types.c */
/* Those of the inputs of the node's graphs, which has to come before theirs, and then those of its outputs. */
void types_enter_graphs(model *owner, const onnx_node *node);
graft_status types_infer(model *owner, const onnx_node *node);

/* support.c */
/* Finds each node's converter and each value's type, and lists all that graft lacks at once. */
graft_status model_check_support(model *self, const Onnx__Graph *graph);

#endif
