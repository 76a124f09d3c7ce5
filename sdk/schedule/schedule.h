/* From primitives to steps: what is fused, what is stored where, and which buffers share memory.
 *
 * A backend calls ir_start(), sdk_lower() and sdk_lower_output(), then sdk_fuse(), sdk_emit() and sdk_plan_memory(). */
#ifndef GRAFT_SDK_SCHEDULE_SCHEDULE_H
#define GRAFT_SDK_SCHEDULE_SCHEDULE_H

#include "sdk/ir/ir.h"

#ifdef __cplusplus
extern "C" {
#endif

/* fuse.c */
/* Decides which nodes are stored. The others become parts of their readers' chains, or are dropped. */
void sdk_fuse(ir_graph *ir);
typedef bool sdk_attention_fn(const void *backend, const ir_node *scores, const ir_node *softmax,
                              const ir_node *values);
/* Finds attention: a product whose left operand is the softmax of another product. Those two stored nodes become
 * nested: they get no steps of their own, and the backend computes them on the way, through sdk_nested_chain(). */
void sdk_nest_attention(ir_graph *ir, sdk_attention_fn *accepts, const void *backend);

/* emit.c */
/* Makes the steps that store a chain, which follows `anchor` unless that is NULL. The chain then has the axes of the
 * anchor's frame. The backend may change it. */
typedef graft_status sdk_emit_fn(void *backend, const ir_node *anchor, sdk_chain *chain);
/* Calls `emit` for each stored node, in order. Afterwards an output node's `ref` has its final strides. */
graft_status sdk_emit(ir_graph *ir, sdk_emit_fn *emit, void *backend);
/* These are for `emit`. The chain of an anchor's argument has no target. */
void sdk_chain_of(ir_graph *ir, ir_node *arg, sdk_chain *out_chain);
/* The chain that gives a nested node, and the anchor that it follows. */
const ir_node *sdk_nested_chain(ir_graph *ir, ir_node *node, sdk_chain *out_chain);
/* For ir_is_placement(): the copy of the data to `target`. False if the data is there already. */
bool sdk_placement_copy(ir_graph *ir, const ir_node *anchor, const sdk_ref *target, sdk_chain *out_chain);
/* A buffer for the current steps. */
graft_status sdk_temporary(ir_graph *ir, const graft_desc *desc, sdk_ref *out_ref);
/* For an argument that a kernel cannot compute on the way. Gives its chain a dense temporary as the target, without the
 * axes along which it repeats. Once the backend has stored that, `out_ref` has the argument. */
graft_status sdk_spill(ir_graph *ir, sdk_chain *chain, sdk_ref *out_ref);
/* Notes that the current steps use a buffer that came from none of those. */
void sdk_touch(ir_graph *ir, sdk_buffer *buffer);

/* memory.c */
/* Gives each temporary its offset in one arena, and sets the outputs' strides, the scratch size and the in-place pairs.
 */
graft_status sdk_plan_memory(ir_graph *ir, graft_output *const *outputs, graft_executable *executable);

#ifdef __cplusplus
}
#endif

#endif
