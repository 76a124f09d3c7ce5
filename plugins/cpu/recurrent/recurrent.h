/* Recurrent layers. */
#ifndef GRAFT_CPU_RECURRENT_RECURRENT_H
#define GRAFT_CPU_RECURRENT_RECURRENT_H

#include "plugins/cpu/elementwise/elementwise.h"

graft_status emit_recurrent(builder *build, const ir_node *anchor, sdk_chain *out);

#endif
