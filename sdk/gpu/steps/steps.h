/* The launches for each primitive. */
#ifndef GRAFT_SDK_GPU_STEPS_STEPS_H
#define GRAFT_SDK_GPU_STEPS_STEPS_H

#include "sdk/gpu/builder.h"

graft_status gpu_emit_map(gpu_builder *build, sdk_chain *chain);
graft_status gpu_emit_concat(gpu_builder *build, const ir_node *anchor, sdk_chain *out);
/* Stores a chain's value, and makes the chain load that. */
graft_status gpu_store_chain(gpu_builder *build, sdk_chain *chain);
/* The chain of an argument that a kernel reads many times. It is stored first unless it is cheap. */
graft_status gpu_cheap_argument(gpu_builder *build, ir_node *arg, bool allows_blocks, sdk_chain *out_chain);
enum { CHEAP_SLOTS = 3 };
/* The same with blocks, in so many slots. More than CHEAP_SLOTS allow for a cache that is masked twice. */
graft_status gpu_product_argument(gpu_builder *build, ir_node *arg, int slots, sdk_chain *out_chain);
/* The slots that a chain takes. */
int gpu_count_tensors(const sdk_chain *chain);
/* The chain of an argument, which is stored first if it does not fit in a kernel beside `other`. */
graft_status gpu_argument(gpu_builder *build, ir_node *arg, const sdk_chain *other, sdk_chain *out_chain);
/* Has a chain that only loads a constant load a dense copy, which is kept between runs. */
graft_status gpu_repack(gpu_builder *build, sdk_chain *chain);

/* Whether it only loads a constant. */
bool gpu_loads_constant(const gpu_builder *build, const sdk_chain *chain);
/* What tells a copy of such a chain's constant from others. NULL for lack of memory. */
gpu_packing *gpu_packing_of(gpu_builder *build, const sdk_chain *chain);
/* Makes it the chain that only stores its anchor. */
void gpu_store_to(sdk_chain *chain, const sdk_ref *target);
/* The chain that stores its anchor in a new, dense tensor of f32. */
graft_status gpu_planes(gpu_builder *build, int64_t count, int64_t rows, int64_t columns, sdk_chain *out_chain);

/* result[batch, m, n] = the fold over k of left[batch, m, k] * right[batch, k, n]. `left` may have no chain. */
typedef struct gpu_product {
  gpu_operand left, right, result;
  int left_fetch, right_fetch;
  const sdk_window *window;
  int64_t k, channels;
  ir_fold fold;
  bool is_integer, is_exact; /* whole numbers, whose sum fits in 32 bits; and one that f32 might round */
  const char *name;
} gpu_product;

graft_status gpu_emit_product(gpu_builder *build, const gpu_product *product);
graft_status gpu_emit_fold(gpu_builder *build, const gpu_product *product);
/* Whether a product's operand of this type may be rounded to f16. */
bool gpu_may_be_halves(const gpu_builder *build, graft_dtype dtype);
static inline int32_t gpu_matrix_constant(gpu_matrix matrix) {
  return matrix.rows | matrix.columns << 8 | matrix.depth << 16;
}
/* These three leave *out_is_done false for a product that they are not made for. */
graft_status gpu_try_vectors(gpu_builder *build, const gpu_product *product, bool *out_is_done);
graft_status gpu_try_narrow(gpu_builder *build, const gpu_product *product, bool *out_is_done);
graft_status gpu_try_winograd(gpu_builder *build, const gpu_product *product, bool *out_is_done);
/* Adds a spec whose workgroups each have a tile of this size, and loop so often for each step along the depth. */
graft_status gpu_finish_tiles(gpu_builder *build, gpu_launch_spec *spec, const gpu_product *product, int64_t height,
                              int64_t width, int64_t loops);
/* Sets the sizes and the result of a spec that sums `parts` parts of the depth, and adds it and the sum of those. */
graft_status gpu_finish_parts(gpu_builder *build, gpu_launch_spec *spec, const gpu_product *product, int64_t part_depth,
                              int64_t groups_per_plane);
graft_status gpu_emit_matmul(gpu_builder *build, const ir_node *anchor, sdk_chain *out);
graft_status gpu_emit_conv(gpu_builder *build, const ir_node *anchor, sdk_chain *out);
graft_status gpu_emit_reduce(gpu_builder *build, const ir_node *anchor, sdk_chain *out);
graft_status gpu_emit_rows(gpu_builder *build, const ir_node *anchor, sdk_chain *out);
sdk_attention_fn gpu_attention_accepts;
graft_status gpu_emit_attention(gpu_builder *build, const ir_node *anchor, sdk_chain *out);
graft_status gpu_emit_pooling(gpu_builder *build, const ir_node *anchor, sdk_chain *out);
/* `filter` is [depth, height, width, 1, 1, channels]. */
graft_status gpu_emit_depthwise(gpu_builder *build, const ir_node *anchor, sdk_chain *image, sdk_chain *filter,
                                sdk_chain *out);
graft_status gpu_emit_index(gpu_builder *build, const ir_node *anchor, sdk_chain *out);
graft_status gpu_emit_top(gpu_builder *build, const ir_node *anchor, sdk_chain *out);
graft_status gpu_emit_cumulate(gpu_builder *build, const ir_node *anchor, sdk_chain *out);
graft_status gpu_emit_recurrent(gpu_builder *build, const ir_node *anchor, sdk_chain *out);
graft_status gpu_emit_align(gpu_builder *build, const ir_node *anchor, sdk_chain *out);

#endif
