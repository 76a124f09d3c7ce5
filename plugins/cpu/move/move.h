/* Steps that move, order or accumulate elements by their places. */
#ifndef GRAFT_CPU_MOVE_MOVE_H
#define GRAFT_CPU_MOVE_MOVE_H

#include "plugins/cpu/elementwise/elementwise.h"

/* A caller's tensor may be at any address. */
typedef float any_float __attribute__((aligned(1)));

graft_status emit_concat(builder *build, const ir_node *anchor, sdk_chain *out);
/* TopK and Cumulate. */
graft_status emit_lines(builder *build, const ir_node *anchor, sdk_chain *out);
/* GatherElements too. */
graft_status emit_scatter(builder *build, const ir_node *anchor, sdk_chain *out);
graft_status emit_gather(builder *build, const ir_node *anchor, sdk_chain *out);

/* An index is s32 or s64, at any address. */
static inline int64_t index_at(graft_dtype dtype, const char *address) {
  int64_t wide;
  int32_t narrow;
  if (dtype == GRAFT_S64)
    return *(int64_t *)memcpy(&wide, address, sizeof wide);
  return *(int32_t *)memcpy(&narrow, address, sizeof narrow);
}

/* gather.c */
graft_status check_index(const graft_node *origin, int64_t index, int64_t lowest, int64_t length);
/* They are `stride` bytes apart, and may count from the back. */
graft_status check_indices(const graft_node *origin, graft_dtype dtype, const char *indices, int64_t count,
                           int64_t stride, int64_t length);

#endif
