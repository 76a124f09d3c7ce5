/* Chains as steps of their own, and before and after other kernels. */
#ifndef GRAFT_CPU_ELEMENTWISE_ELEMENTWISE_H
#define GRAFT_CPU_ELEMENTWISE_ELEMENTWISE_H

#include "plugins/cpu/elementwise/kernels.h"
#include "plugins/cpu/runtime/executable.h"

/* map.c */
graft_status emit_map(builder *build, sdk_chain *chain);
/* A chain's value in memory of this type, with a last axis that is contiguous and may be read up to a multiple of
 * `padding`. What lies there is any value. It is copied only if it is not like that already. */
graft_status chain_in_memory(builder *build, sdk_chain *chain, graft_dtype dtype, int64_t padding, sdk_ref *out_ref);
graft_status emit_copy(builder *build, const sdk_ref *from, const sdk_ref *to);
graft_status emit_fill(builder *build, const sdk_ref *to, float value);
/* Stores a chain's value, and makes the chain load that. */
graft_status chain_store(builder *build, sdk_chain *chain);

/* dense.c */
/* An argument's value as a dense tensor. It is copied only if it is not one already. */
graft_status dense_argument(builder *build, ir_node *arg, sdk_ref *out_ref);
/* Where a step that writes dense results has to put them. emit_dense_copy() then brings them to the target. */
graft_status dense_result(builder *build, const sdk_ref *target, sdk_ref *out_ref);
graft_status emit_dense_copy(builder *build, const sdk_ref *result, const sdk_ref *target);
char *dense_address(const sdk_ref *ref, char *const *buffers, int64_t index);

/* integers.c */
graft_status emit_integers(builder *build, const ir_node *anchor, sdk_chain *out);

/* shuffle.c */
bool is_shuffle(const chain_loop *chain);
graft_status emit_shuffle(builder *build, const chain_loop *chain);

/* chain_loop.c */
/* The columns are the chain's last axis, and as many of those from `first_column_axis` on as are contiguous with it. */
graft_status chain_loop_build(builder *build, const sdk_chain *chain, int first_column_axis, chain_loop *out_loop);
/* A step that skips padding fits a copy of its loops to the run. Their rows then count only those in use. */
void loop_fit(chain_loop *self, const execution *now);
void shape_fit(graft_desc *shape, const graft_extents *extents, const execution *now);
/* Those of the axes from `first` to `end` - 1. */
graft_extents extents_within(graft_extents extents, int first, int end);
/* The address of an operand's element. It has no blocks. */
void *loop_address(const chain_loop *chain, const operand_map *map, const worker *thread, int64_t row, int64_t column);
/* Whether the loop only loads f32 rows, which can then be read in place. */
bool loop_is_plain(const chain_loop *chain);

/* Whether an operand is in memory, with contiguous rows and without blocks. */
bool loop_has_rows(const chain_loop *chain, const operand_map *map);
int64_t loop_row_stride(const chain_loop *chain, const operand_map *map);

/* epilogue.c */
/* A loop that follows an anchor, and the same as post-ops, plain or typed, if it is that simple. */
typedef struct epilogue {
  chain_loop chain;
  bool is_simple, is_typed;
  const operand_map *scales, *factors[2], *bias, *addend;
  cheap_activation activation;
  typed_post_ops form; /* without its addresses */
} epilogue;
/* The regions that it gets never cross a multiple of `run_rows`. */
graft_status epilogue_build(builder *build, const sdk_chain *chain, int64_t run_rows, epilogue *out_epilogue);
/* The same for a chain without a target, whose regions each have a `result`. */
graft_status epilogue_build_local(builder *build, const sdk_chain *chain, int64_t run_rows, epilogue *out_epilogue);
/* Where a kernel has to leave a region: in the target, or else in the region's anchor buffer. */
post_ops epilogue_post_ops(const epilogue *self, const worker *thread, const region *part);
typed_post_ops epilogue_typed(const epilogue *self, const worker *thread, const region *part);
const char *epilogue_label(const epilogue *self);
/* Does what the post-ops have left to do. */
void epilogue_finish(const epilogue *self, const worker *thread, const region *part);

#endif
