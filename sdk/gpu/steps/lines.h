/* The launches for the ops that go along lines, through time or over regions. */
#ifndef GRAFT_SDK_GPU_STEPS_LINES_H
#define GRAFT_SDK_GPU_STEPS_LINES_H

#include "sdk/gpu/builder.h"

graft_status gpu_emit_top(gpu_builder *build, const ir_node *anchor, sdk_chain *out);
graft_status gpu_emit_cumulate(gpu_builder *build, const ir_node *anchor, sdk_chain *out);
graft_status gpu_emit_recurrent(gpu_builder *build, const ir_node *anchor, sdk_chain *out);
graft_status gpu_emit_align(gpu_builder *build, const ir_node *anchor, sdk_chain *out);

#endif
