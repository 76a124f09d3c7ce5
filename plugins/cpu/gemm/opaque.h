/* The one opaque layout: an f32 matrix as the panels that products read, [panel][depth][column]. Within a partition
 * strides do everything else, so it is only for a result that other partitions multiply by. */
#ifndef GRAFT_CPU_GEMM_OPAQUE_H
#define GRAFT_CPU_GEMM_OPAQUE_H

#include "plugins/cpu/runtime/executable.h"

extern const graft_layouts opaque_layouts;
/* The value of an opaque input. */
ir_node *opaque_read(ir_graph *ir, uint32_t port);
/* Lowers an output, in an opaque layout if that is asked for or pays. */
ir_node *opaque_write(ir_graph *ir, uint32_t port, graft_output *output);
/* The buffer of an opaque input, if a product's right operand is just that. */
sdk_buffer *opaque_panels(const ir_node *operand);

#endif
