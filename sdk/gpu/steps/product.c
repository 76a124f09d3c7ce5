/* MatMul and the convolutions, all as one tiled product. */
#include "sdk/gpu/steps/steps.h"

/* Up to this many rows are a matrix-vector product, and a part of a split depth has at least this many terms. */
enum { FEW_ROWS = 4, LEAST_PART = 256 };

/* The depth is split where the tiles alone would leave compute units idle, or where a thread would loop too long. */
graft_status gpu_finish_tiles(gpu_builder *build, gpu_launch_spec *spec, const gpu_product *product, int64_t height,
                              int64_t width, int64_t loops) {
  const int64_t row_tiles = sdk_ceil_div(operand_size(product->result, 1), height);
  const int64_t column_tiles = sdk_ceil_div(operand_size(product->result, 2), width), tiles = row_tiles * column_tiles;
  const int64_t depth = spec->variant.constants[C_DEPTH], longest = sdk_max(build->limits.loop_count / loops - 4, 1);
  const int64_t groups = operand_size(product->result, 0) * tiles;
  const int64_t parts = sdk_max(sdk_min(build->limits.compute_units / groups, product->k / LEAST_PART), 1);
  spec_divisor(spec, P_ROW_TILES, row_tiles);
  spec_divisor(spec, P_COLUMN_TILES, column_tiles);
  return gpu_finish_parts(build, spec, product,
                          sdk_min(sdk_max(sdk_ceil_div(product->k, parts * depth), 1), longest) * depth, tiles);
}

static graft_status emit_tiled(gpu_builder *build, const gpu_product *product, gpu_tile_key *key) {
  enum { LOOPS_PER_ELEMENT = 3 };
  const gpu_tile tile = tile_choose(build, key);
  const int64_t threads = (int64_t)tile.across * tile.along;
  gpu_launch_spec spec;
  spec_start(&spec, "product", threads, tile.across);
  spec_tile(&spec, &build->limits, &tile, tile_shared_floats(&tile));
  spec_fetch(&spec, LEFT, product->left, product->left_fetch);
  spec_fetch(&spec, RIGHT, product->right, product->right_fetch);
  return gpu_finish_tiles(
      build, &spec, product, (int64_t)tile.along * tile.rows, (int64_t)tile.across * tile.vectors * tile.lanes,
      tile.depth + LOOPS_PER_ELEMENT * (tile_shared_floats(&tile) / threads + 2 * (int64_t)tile.lanes));
}

static int64_t fetch_of(gpu_operand operand, int fetch) {
  return fetch == FETCH_ROWS && operand_goes_by_columns(operand) ? FETCH_COLUMNS : fetch;
}

static graft_status emit_in_f32(gpu_builder *build, const gpu_product *product) {
  bool is_done = false;
  if (operand_size(product->result, 1) <= FEW_ROWS && product->left_fetch == FETCH_ROWS) {
    GRAFT_TRY(gpu_try_vectors(build, product, &is_done));
    return is_done ? GRAFT_OK : gpu_emit_fold(build, product);
  }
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

static graft_status try_narrow(gpu_builder *build, const gpu_product *product, bool *out_is_done) {
  *out_is_done = false;
  return operand_size(product->result, 1) > FEW_ROWS ? gpu_try_narrow(build, product, out_is_done) : GRAFT_OK;
}

graft_status gpu_emit_product(gpu_builder *build, const gpu_product *product) {
  bool is_done;
  GRAFT_TRY(try_narrow(build, product, &is_done));
  return is_done ? GRAFT_OK : emit_in_f32(build, product);
}

graft_status gpu_emit_matmul(gpu_builder *build, const ir_node *anchor, sdk_chain *out) {
  sdk_chain a, b;
  GRAFT_TRY(gpu_cheap_argument(build, anchor->args[0], true, &a));
  GRAFT_TRY(gpu_product_argument(build, anchor->args[1],
                                 (int)sdk_min(SLOT_COUNT - 1 - gpu_count_tensors(&a) - gpu_count_tensors(out), 5), &b));
  int batch_rank = sdk_fold_batch((sdk_chain *[]){&b, &a, out}, 3, 1), last = out->target.desc.rank - 1;
  gpu_product product = {.left = {&a, batch_rank, last},
                         .right = {&b, batch_rank, last},
                         .result = {out, batch_rank, last},
                         .k = a.target.desc.dims[last],
                         .name = "matmul"};
  product.is_integer = anchor->product.is_integer;
  product.is_exact = product.is_integer && product.k > EXACT_TERMS;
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
  sdk_chain_group(&image, 4, anchor->product.groups);
  sdk_chain_group(out, 4, anchor->product.groups);
  gpu_product product = {.left = {&image, 1, 5},
                         .right = {&filter, 1, 5},
                         .result = {out, 1, 5},
                         .k = sdk_count(&filter.target.desc, 1, 5),
                         .channels = image.target.desc.dims[5],
                         .name = "conv"};
  product.is_integer = anchor->product.is_integer;
  product.is_exact = product.is_integer && product.k > EXACT_TERMS;
  if (!is_pointwise(&anchor->product.window)) {
    product.window = &anchor->product.window;
    product.left_fetch = anchor->product.direction == IR_TO_SMALL ? FETCH_TAPS : FETCH_COVERS;
  }
  bool is_done;
  GRAFT_TRY(try_narrow(build, &product, &is_done));
  if (!is_done)
    GRAFT_TRY(gpu_try_winograd(build, &product, &is_done));
  if (!is_done && !has_dense_rows(&filter))
    GRAFT_TRY(gpu_repack(build, &filter));
  return is_done ? GRAFT_OK : emit_in_f32(build, &product);
}
