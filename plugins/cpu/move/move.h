/* Steps that only move elements. */
#ifndef GRAFT_CPU_MOVE_MOVE_H
#define GRAFT_CPU_MOVE_MOVE_H

#include "plugins/cpu/elementwise/elementwise.h"

graft_status emit_concat(builder *build, const ir_node *anchor, sdk_chain *out);
graft_status emit_scatter(builder *build, const ir_node *anchor, sdk_chain *out);
graft_status emit_gather(builder *build, const ir_node *anchor, sdk_chain *out);

/* gather.c. An index is s32 or s64, at any address. */
int64_t index_at(graft_dtype dtype, const char *address);
graft_status check_index(const graft_node *origin, int64_t index, int64_t length);

#endif
