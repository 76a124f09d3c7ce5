/* Softmax, normalisation and reductions. */
#ifndef GRAFT_CPU_NORM_NORM_H
#define GRAFT_CPU_NORM_NORM_H

#include "plugins/cpu/elementwise/elementwise.h"
#include "plugins/cpu/norm/kernels.h"

graft_status emit_rows(builder *build, const ir_node *anchor, sdk_chain *out);
graft_status emit_norm_gradient(builder *build, const ir_node *anchor, sdk_chain *out);
graft_status emit_reduce(builder *build, const ir_node *anchor, sdk_chain *out);

/* columns.c */
/* The first of the axes before the last that would form the columns, or -1 if rows are quicker. */
int columns_first_axis(const ir_node *anchor, sdk_chain *in, sdk_chain *out);
graft_status emit_columns(builder *build, const ir_node *anchor, sdk_chain *in, sdk_chain *out, int first_axis);

#endif
