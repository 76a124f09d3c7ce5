/* Lowers a partition's ops to primitives. */
#ifndef GRAFT_SDK_LOWER_LOWER_H
#define GRAFT_SDK_LOWER_LOWER_H

#include "sdk/ir/ir.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Declines, with the reason, an op that cannot be lowered. Shapes may be unknown. */
graft_status sdk_can_lower(const graft_host *host, const graft_view *view, const graft_node *node);
/* Gives each tensor a value. An input that has none yet is read from its port, by its strides. */
graft_status sdk_lower(ir_graph *ir);
/* Has a value written to an output port, with the strides of `desc` or, if `is_free`, with any. */
ir_node *sdk_lower_output(ir_graph *ir, uint32_t port, ir_node *value, const graft_desc *desc, bool is_free);

#ifdef __cplusplus
}
#endif

#endif
