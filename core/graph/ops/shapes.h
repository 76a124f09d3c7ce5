/* The shape functions. Each checks an op's inputs against each other and its attributes. */
#ifndef GRAFT_CORE_GRAPH_OPS_SHAPES_H
#define GRAFT_CORE_GRAPH_OPS_SHAPES_H

#include "core/graph/ops/schema.h"

#include <inttypes.h>

#define FAIL_SHAPE(...) FAIL(GRAFT_INVALID_SHAPE, __VA_ARGS__)
#define SHAPE_OF(desc) graft_desc_format(desc).text

/* shape_elementwise.c */
shape_fn shape_same, shape_broadcast, shape_bias_add, shape_bias_add_backward, shape_prelu, shape_prelu_backward,
    shape_along_axis, shape_dropout, shape_quantize, shape_dynamic_quantize, shape_declared;
/* shape_index.c */
shape_fn shape_slice, shape_expand, shape_gather, shape_gather_elements, shape_scatter_elements, shape_top_k;
/* shape_movement.c */
shape_fn shape_reshape, shape_transpose, shape_concat, shape_interpolate, shape_interpolate_backward, shape_roi_align;
/* shape_reduction.c */
shape_fn shape_matmul, shape_reduce, shape_softmax, shape_batch_norm, shape_batch_norm_backward, shape_layer_norm,
    shape_layer_norm_backward, shape_group_norm, shape_recurrent;
/* shape_window.c */
shape_fn shape_conv, shape_conv_backward_data, shape_conv_backward_weights, shape_deconv, shape_deconv_backward_data,
    shape_deconv_backward_weights, shape_pooling, shape_max_pool_backward, shape_avg_pool_backward;

void shape_set(graft_desc *out, int rank, const int64_t *dims);
void shape_copy(graft_desc *out, const graft_desc *from);
/* Refuses a tensor whose shape is not the expected one. `role` names it in the message. */
graft_status shape_expect(const graft_desc *desc, const graft_desc *expected, const char *role);
graft_status shape_expect_vector(const graft_desc *desc, int64_t length, const char *role);
/* Checks an axis that may count from the back, and turns it to count from the front. */
graft_status shape_axis(int64_t axis, const graft_desc *of, const char *attr, int *out_axis);
/* The channel axis under `data_format`, for a tensor of rank 2 or more. */
graft_status shape_channel_axis(const graft_node *node, const graft_desc *of, int *out_axis);
/* Broadcasts `shape` and `other` against each other, as NumPy does. */
bool shape_broadcast_with(graft_desc *shape, const graft_desc *other);
/* Takes a shape from a list attribute or, where an input tensor holds it, from the declared output. */
graft_status shape_from_attr(const shape_args *args, const char *attr);

#endif
