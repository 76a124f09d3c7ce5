/* Convolutions, pooling and resampling, and their gradients. */
#ifndef GRAFT_CPU_CONV_CONV_H
#define GRAFT_CPU_CONV_CONV_H

#include "plugins/cpu/conv/kernels.h"
#include "plugins/cpu/gemm/gemm.h"

/* conv.c */
graft_status emit_conv(builder *build, const ir_node *anchor, sdk_chain *out);
int64_t greatest_divisor(int64_t a, int64_t b);
bool conv_is_depthwise(const ir_node *anchor);
/* An anchor whose source is nested. */
graft_status emit_conv_and_slide(builder *build, const ir_node *anchor, const sdk_chain *out);

/* align.c */
graft_status emit_align(builder *build, const ir_node *anchor, sdk_chain *out);

/* banded.c */
/* Marks the convolutions whose only reader slides over them, and which are then never stored whole. */
void nest_bands(builder *build);
/* The nested node that an anchor reads, or NULL. */
ir_node *nested_source(const ir_node *anchor);

/* running.c */
bool running_pays(const ir_node *anchor);
/* Pools an image of f32, and replaces it by the result. */
graft_status emit_running(builder *build, const ir_node *anchor, sdk_ref *image);

/* window.c */
graft_status emit_pooling(builder *build, const ir_node *anchor, sdk_chain *out);
graft_status emit_spread(builder *build, const ir_node *anchor, sdk_chain *out);
/* `weights` is the filter's chain, [channels, depth, height, width, 1, 1]. */
graft_status emit_depthwise(builder *build, const sdk_window *window, const sdk_ref *image, sdk_chain *weights,
                            sdk_chain *out);
/* Stores such a filter as f32, [tap][channel]. */
graft_status emit_depthwise_filter(builder *build, sdk_chain *weights, const sdk_buffer **out_filter);

#endif
