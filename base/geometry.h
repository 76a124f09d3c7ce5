/* What an op's attributes say about axes, in one form whatever its formats and its rank. */
#ifndef GRAFT_BASE_GEOMETRY_H
#define GRAFT_BASE_GEOMETRY_H

#include "base/shape.h"

#ifdef __cplusplus
extern "C" {
#endif

int sdk_channel_axis(const graft_node *node, int rank);
/* Data as [batch, depth, height, width, channels]. */
graft_desc sdk_image(const graft_node *node, graft_desc data);
/* Weights as [channels of the small image, depth, height, width, channels of the large image in one group]. */
graft_desc sdk_filter(const graft_node *node, graft_desc weights);

/* Position p of the small image (a convolution's or a pooling's result) covers p * stride - padding + tap * dilation of
 * the large one. */
typedef struct sdk_window {
  int64_t large[3], small[3], kernel[3], stride[3], dilation[3], padding[3];
  int64_t taps;
} sdk_window;
/* `rank` is the data's own, the others are as above, and `filter` is NULL for pooling. */
sdk_window sdk_window_of(const graft_node *node, int rank, const graft_desc *large, const graft_desc *small,
                         const graft_desc *filter);

/* An output position of Interpolate lies between two inputs; `weight` is that of the second. */
typedef struct sdk_sample {
  int64_t at[2];
  double weight;
} sdk_sample;
typedef struct sdk_resampling {
  bool is_nearest, aligns_corners, rounds_positions;
} sdk_resampling;
sdk_resampling sdk_resampling_of(const graft_node *node);
sdk_sample sdk_sample_at(sdk_resampling mode, int64_t position, int64_t in_size, int64_t out_size);

/* One bin of a RoiAlign's region along one axis. It has `count` samples, of which those from `first` to `end` - 1 may
 * be within the image. */
typedef struct sdk_bin {
  float start, length;
  double count;
  int64_t first, end;
} sdk_bin;
typedef struct sdk_alignment {
  int64_t bins[2], samples;
  float scale;
  bool has_half_pixel, takes_largest;
} sdk_alignment;
sdk_alignment sdk_alignment_of(const graft_node *node);
/* `corners` are a region's x1, y1, x2 and y2. Axis 0 is the height. */
sdk_bin sdk_bin_of(const sdk_alignment *how, const float *corners, int axis, int64_t number, int64_t size);
/* False for one outside the image, which counts as 0. */
bool sdk_bin_sample(const sdk_bin *bin, int64_t number, int64_t size, sdk_sample *out_sample);

/* A MatMul's operands and result as [batch..., rows, columns], all of one batch shape. */
void sdk_matrices(const graft_node *node, graft_desc *a, graft_desc *b, graft_desc *result);
/* The same for any tensor that has the shape of the result. */
graft_desc sdk_as_product(graft_desc desc, int a_rank, int b_rank);

/* StaticTranspose's order, counted from the front. */
void sdk_transpose_order(const graft_node *node, int rank, int *out_order);
/* A reduction's `axes` attribute, with a bit for each. */
unsigned sdk_reduced_axes(const graft_node *node, int rank);
/* Broadcasts input `port` of an element-wise op to the result's shape, by that op's rule. */
void sdk_broadcast_operand(const graft_node *node, uint32_t port, graft_desc *operand, const graft_desc *result);

/* Where a quantization op finds an element's scale or zero point: at the sum of index / block * stride. */
typedef struct sdk_blocks {
  int64_t block[GRAFT_MAX_RANK], stride[GRAFT_MAX_RANK];
} sdk_blocks;
/* `parameter` describes the scales or the zero points, also if they are an attribute. Fails if they are per channel,
 * and their strides are irregular. */
bool sdk_blocks_of(const graft_node *node, const graft_desc *data, const graft_desc *parameter, sdk_blocks *out);

#ifdef __cplusplus
}
#endif

#endif
