/* A 3x3 convolution with constant weights as 16 products of 2x2 tiles, which take 4 multiplications for 9. */
#include "sdk/gpu/steps/steps.h"

/* With fewer channels, the transforms cost what the products save. With fewer tiles, the larger filter does. */
enum { PLANES = 16, LEAST_CHANNELS = 48, LEAST_TILES = 16 };

typedef struct winograd {
  const gpu_product *product;
  int64_t lanes, down, across, tiles, columns;
  sdk_chain image, filter, sums; /* the transformed ones */
} winograd;

static bool has_its_window(const sdk_window *window) {
  bool has = window->kernel[0] == 1 && window->large[0] == 1 && window->small[0] == 1 && !window->padding[0];
  for (int i = 1; i < 3; i++)
    has &= window->kernel[i] == 3 && window->stride[i] == 1 && window->dilation[i] == 1;
  return has;
}

static void start_transform(const gpu_builder *build, const winograd *self, gpu_launch_spec *spec, int kind) {
  spec_start(spec, "winograd", sdk_min(tile_threads(&build->limits), 64), 1);
  spec->variant.constants[C_KIND] = kind;
  spec->variant.constants[C_LANES] = (int32_t)self->lanes;
  spec_window(spec, self->product->window, self->product->channels);
  spec_divisor(spec, P_ROW_TILES, self->down);
  spec_divisor(spec, P_COLUMN_TILES, self->across);
  spec_number(spec, P_DEPTH, self->product->channels);
}

static graft_status finish_transform(gpu_builder *build, const winograd *self, gpu_launch_spec *spec, int64_t rows,
                                     gpu_operand result) {
  static const char *const names[] = {
      [WINOGRAD_IMAGE] = "image", [WINOGRAD_FILTER] = "filter", [WINOGRAD_RESULT] = "result"};
  const int64_t columns = operand_size(result, 2);
  spec_number(spec, P_ROWS, rows);
  spec_divisor(spec, P_COLUMNS, columns / self->lanes);
  spec_runs(spec, RESULT, result, FETCH_ROWS);
  NAME_LAUNCH(*spec, "winograd/%s [%" PRId64 ",%" PRId64 "]", names[spec->variant.constants[C_KIND]], rows, columns);
  return spec_finish(build, spec, sdk_ceil_div(rows * columns / self->lanes, spec->launch.threads));
}

static void load_stored(sdk_chain *chain) {
  const sdk_ref stored = chain->target;
  sdk_chain_load(chain, &stored);
}

static graft_status transform_operands(gpu_builder *build, winograd *self) {
  const gpu_product *product = self->product;
  gpu_packing *packing = gpu_packing_of(build, product->right.chain);
  gpu_launch_spec spec;
  if (!packing)
    return GPU_FAIL_MEMORY();
  GRAFT_TRY(gpu_planes(build, PLANES, product->channels, self->columns, &self->filter));
  start_transform(build, self, &spec, WINOGRAD_FILTER);
  packing->is_transformed = true;
  spec.launch.packing = packing;
  build->constant_bytes += self->filter.target.buffer->life.bytes;
  spec_runs(&spec, RIGHT, product->right, FETCH_ROWS);
  GRAFT_TRY(finish_transform(build, self, &spec, product->channels, (gpu_operand){&self->filter, 1, 2}));
  GRAFT_TRY(gpu_planes(build, PLANES, self->tiles, product->channels, &self->image));
  start_transform(build, self, &spec, WINOGRAD_IMAGE);
  spec_runs(&spec, LEFT, product->left, FETCH_ROWS);
  return finish_transform(build, self, &spec, self->tiles, (gpu_operand){&self->image, 1, 2});
}

static graft_status emit(gpu_builder *build, winograd *self) {
  const gpu_product *product = self->product;
  gpu_launch_spec spec;
  GRAFT_TRY(transform_operands(build, self));
  GRAFT_TRY(gpu_planes(build, PLANES, self->tiles, self->columns, &self->sums));
  load_stored(&self->image);
  load_stored(&self->filter);
  GRAFT_TRY(gpu_emit_product(build, &(gpu_product){.left = {&self->image, 1, 2},
                                                   .right = {&self->filter, 1, 2},
                                                   .result = {&self->sums, 1, 2},
                                                   .k = product->channels,
                                                   .name = "winograd"}));
  load_stored(&self->sums);
  start_transform(build, self, &spec, WINOGRAD_RESULT);
  spec_chain(&spec, LEFT, product->left);
  spec_runs(&spec, RIGHT, product->right, FETCH_ROWS);
  spec_runs(&spec, THIRD, (gpu_operand){&self->sums, 1, 2}, FETCH_ROWS);
  return finish_transform(build, self, &spec, self->tiles, product->result);
}

graft_status gpu_try_winograd(gpu_builder *build, const gpu_product *product, bool *out_is_done) {
  const gpu_limits *limits = &build->limits;
  const sdk_window *window = product->window;
  const int64_t lanes = limits->kind == GPU_CLASS_VECTOR_CPU ? limits->lanes : 4;
  const int64_t channels = product->channels, columns = operand_size(product->result, 2);
  *out_is_done = product->left_fetch == FETCH_TAPS && has_its_window(window) && !product->is_integer &&
                 operand_size(product->result, 0) == 1 && gpu_loads_constant(build, product->right.chain) &&
                 sdk_min(channels, columns) >= LEAST_CHANNELS && channels % lanes == 0 && columns % lanes == 0 &&
                 5 * product->k <= limits->loop_count &&
                 product->result.chain->operand_count + product->left.chain->operand_count + 3 <= SLOT_COUNT;
  if (!*out_is_done)
    return GRAFT_OK;
  const int64_t down = sdk_ceil_div(window->small[1], 2), across = sdk_ceil_div(window->small[2], 2);
  const int64_t tiles = operand_size(product->result, 1) / (window->small[1] * window->small[2]) * down * across;
  const int64_t most = sdk_max(sdk_times(tiles, sdk_max(channels, columns)), channels * columns);
  *out_is_done = tiles >= LEAST_TILES && sdk_times(most, 4 * PLANES) <= sdk_min(limits->range_bytes / 8, 256 << 20);
  if (!*out_is_done)
    return GRAFT_OK;
  winograd *self = sdk_arena_allocate(&build->ir.nodes, 1, sizeof *self);
  if (!self)
    return GPU_FAIL_MEMORY();
  *self = (winograd){product, lanes, down, across, tiles, .columns = columns};
  return emit(build, self);
}
