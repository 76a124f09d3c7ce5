/* Steps that only move elements. */
#ifndef GRAFT_CPU_MOVE_MOVE_H
#define GRAFT_CPU_MOVE_MOVE_H

#include "plugins/cpu/elementwise/elementwise.h"

graft_status emit_concat(builder *build, const ir_node *anchor, sdk_chain *out);
graft_status emit_gather(builder *build, const ir_node *anchor, sdk_chain *out);

#endif
