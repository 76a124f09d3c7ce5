/* MatMul and the convolutions, all as one tiled product. */
#include "sdk/gpu/steps/steps.h"

/* Up to this many rows are a matrix-vector product, and a part of a split depth has at least this many terms. */
enum { FEW_ROWS = 4, LEAST_PART = 256 };

/* The depth is split where the tiles alone would leave compute units idle, or where a thread would loop too long. */
static int64_t depth_of_parts(const gpu_builder *build, const gpu_tile *tile, int64_t k, int64_t groups) {
  enum { LOOPS_PER_ELEMENT = 3 };
  int64_t fetched = tile_shared_floats(tile) / ((int64_t)tile->across * tile->along) + 2 * (int64_t)tile->lanes;
  int64_t longest = sdk_max(build->limits.loop_count / (tile->depth + LOOPS_PER_ELEMENT * fetched) - 4, 1);
  int64_t parts = sdk_max(sdk_min(build->limits.compute_units / groups, k / LEAST_PART), 1);
  return sdk_min(sdk_max(sdk_ceil_div(k, parts * tile->depth), 1), longest) * tile->depth;
}

static graft_status emit_tiled(gpu_builder *build, const gpu_product *product, gpu_tile_key *key) {
  gpu_tile tile = tile_choose(build, key);
  gpu_launch_spec spec;
  spec_start(&spec, "product", (int64_t)tile.across * tile.along, tile.across);
  spec_tile(&spec, &tile, tile_shared_floats(&tile));
  spec_fetch(&spec, LEFT, product->left, product->left_fetch);
  spec_fetch(&spec, RIGHT, product->right, product->right_fetch);
  int64_t row_tiles = sdk_ceil_div(key->m, (int64_t)tile.along * tile.rows);
  int64_t column_tiles = sdk_ceil_div(key->n, (int64_t)tile.across * tile.vectors * tile.lanes);
  spec_divisor(&spec, P_ROW_TILES, row_tiles);
  spec_divisor(&spec, P_COLUMN_TILES, column_tiles);
  int64_t tiles = row_tiles * column_tiles;
  return gpu_finish_parts(build, &spec, product, depth_of_parts(build, &tile, key->k, key->batch * tiles), tiles);
}

static int64_t fetch_of(gpu_operand operand, int fetch) {
  return fetch == FETCH_ROWS && operand_goes_by_columns(operand) ? FETCH_COLUMNS : fetch;
}

graft_status gpu_emit_product(gpu_builder *build, const gpu_product *product) {
  if (operand_size(product->result, 1) <= FEW_ROWS && product->left_fetch == FETCH_ROWS)
    return gpu_emit_fold(build, product);
  gpu_tile_key *key = sdk_arena_allocate(&build->code->arena, 1, sizeof *key);
  if (!key)
    return GPU_FAIL_MEMORY();
  *key = (gpu_tile_key){operand_size(product->result, 0),
                        operand_size(product->result, 1),
                        operand_size(product->result, 2),
                        product->k,
                        fetch_of(product->left, product->left_fetch),
                        fetch_of(product->right, product->right_fetch),
                        sdk_chain_largest(product->left.chain)->desc.dtype,
                        sdk_chain_largest(product->right.chain)->desc.dtype,
                        build->limits.kind};
  build->tuned = key;
  graft_status status = emit_tiled(build, product, key);
  build->tuned = NULL;
  return status;
}

graft_status gpu_emit_matmul(gpu_builder *build, const ir_node *anchor, sdk_chain *out) {
  sdk_chain a, b;
  GRAFT_TRY(gpu_cheap_argument(build, anchor->args[0], true, &a));
  GRAFT_TRY(gpu_cheap_argument(build, anchor->args[1], true, &b));
  int batch_rank = sdk_fold_batch((sdk_chain *[]){&b, &a, out}, 3, 1), last = out->target.desc.rank - 1;
  gpu_product product = {.left = {&a, batch_rank, last},
                         .right = {&b, batch_rank, last},
                         .result = {out, batch_rank, last},
                         .k = a.target.desc.dims[last],
                         .name = "matmul"};
  product.is_exact = anchor->product.is_integer && product.k > EXACT_TERMS;
  return gpu_emit_product(build, &product);
}

/* Whether each position of one image is just that of the other. */
static bool is_pointwise(const sdk_window *window) {
  for (int i = 0; i < 3; i++)
    if (window->kernel[i] != 1 || window->padding[i] || window->large[i] != window->small[i] || window->stride[i] != 1)
      return false;
  return true;
}

/* [groups, channels of the small image, positions] times [groups, positions, taps and channels of the large one]. */
static graft_status emit_to_filter(gpu_builder *build, const ir_node *anchor, sdk_chain *large, sdk_chain *small,
                                   sdk_chain *out) {
  sdk_chain_group(large, 4, anchor->product.groups);
  sdk_chain_group(small, 4, anchor->product.groups);
  sdk_chain_move_axis(small, 5, 1);
  sdk_chain_group(out, 0, anchor->product.groups);
  gpu_product product = {.left = {small, 1, 2},
                         .right = {large, 1, 5},
                         .result = {out, 1, 2},
                         .right_fetch = FETCH_TAPS,
                         .window = &anchor->product.window,
                         .k = sdk_count(&small->target.desc, 2, 6),
                         .channels = large->target.desc.dims[5],
                         .name = "conv to filter"};
  return gpu_emit_product(build, &product);
}

static bool has_dense_rows(const sdk_chain *filter) {
  int64_t stride;
  return sdk_flattens(&sdk_chain_largest(filter)->desc, 1, 6, &stride) && stride == 1;
}

graft_status gpu_emit_conv(gpu_builder *build, const ir_node *anchor, sdk_chain *out) {
  sdk_chain image, filter;
  GRAFT_TRY(gpu_cheap_argument(build, anchor->args[0], false, &image));
  GRAFT_TRY(gpu_cheap_argument(build, anchor->args[1], false, &filter));
  if (anchor->product.direction == IR_TO_FILTER)
    return emit_to_filter(build, anchor, &image, &filter, out);
  sdk_chain_group(&filter, 0, anchor->product.groups);
  sdk_chain_move_axis(&filter, 1, anchor->product.direction == IR_TO_SMALL ? 5 : 4);
  if (anchor->product.groups > 1 && image.target.desc.dims[4] == anchor->product.groups &&
      out->target.desc.dims[4] == anchor->product.groups &&
      (!anchor->product.is_integer || anchor->product.window.taps <= EXACT_TERMS)) {
    sdk_chain_move_axis(&filter, 0, 5);
    return gpu_emit_depthwise(build, anchor, &image, &filter, out);
  }
  if (!has_dense_rows(&filter))
    GRAFT_TRY(gpu_repack(build, &filter));
  sdk_chain_group(&image, 4, anchor->product.groups);
  sdk_chain_group(out, 4, anchor->product.groups);
  gpu_product product = {.left = {&image, 1, 5},
                         .right = {&filter, 1, 5},
                         .result = {out, 1, 5},
                         .k = sdk_count(&filter.target.desc, 1, 5),
                         .channels = image.target.desc.dims[5],
                         .name = "conv"};
  product.is_exact = anchor->product.is_integer && product.k > EXACT_TERMS;
  if (!is_pointwise(&anchor->product.window)) {
    product.window = &anchor->product.window;
    product.left_fetch = anchor->product.direction == IR_TO_SMALL ? FETCH_TAPS : FETCH_COVERS;
  }
  return gpu_emit_product(build, &product);
}
