/* A changed copy of a graph. */
#ifndef GRAFT_CLI_GRAPH_COPY_H
#define GRAFT_CLI_GRAPH_COPY_H

#include "cli/cli.h"

graft_status op_copy_attrs(const graft_node *node, graft_op *op);

/* What is NULL changes nothing. All but `drops` have an entry for each tensor. */
typedef struct graph_edit {
  const graft_desc *tensors; /* a result keeps its description if its shape still follows from the inputs */
  const bool *drops;         /* for each node. Its results become inputs, */
  const int32_t *stand_ins;  /* unless this is not -1, but an earlier tensor for the readers to take */
  const bool *marks;         /* of further outputs */
  bool forgets_marks;        /* only what no op reads stays an output */
} graph_edit;
graft_status graph_copy(const graft_view *view, const graph_edit *edit, graft_graph **out_graph);

#endif
