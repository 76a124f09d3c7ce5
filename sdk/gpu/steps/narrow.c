/* Products of halves and of bytes, on a device that has cooperative matrices or dot products for them. */
#include "sdk/gpu/steps/steps.h"

enum { RUN = 8, LINE_BYTES = 64, PADDING_BYTES = 16, LOOPS_PER_STEP = 64 };

typedef struct narrow_tile {
  int64_t height, width;
  bool fits;
} narrow_tile;

/* The shader has the layout of the shared memory. A tile has the most blocks that leave no compute unit idle. */
static narrow_tile start_tile(const gpu_limits *limits, gpu_launch_spec *spec, const gpu_product *product) {
  const gpu_matrix *given = product->is_integer ? &limits->bytes : &limits->halves;
  const gpu_matrix matrix = given->rows ? *given : (gpu_matrix){1, 1, RUN};
  const int32_t side = given->rows ? 2 : 16, element_bytes = product->is_integer ? 1 : 2;
  const int64_t threads = (int64_t)side * side * (given->rows ? limits->matrix_threads : 1);
  const int64_t m = operand_size(product->result, 1), n = operand_size(product->result, 2);
  gpu_tile tile = {.rows = given->rows ? 4 : 8, .depth = LINE_BYTES / element_bytes, .lanes = RUN};
  narrow_tile self = {(int64_t)side * tile.rows * matrix.rows, (int64_t)side * tile.rows * matrix.columns, false};
  const int64_t groups = operand_size(product->result, 0) * sdk_ceil_div(m, self.height) * sdk_ceil_div(n, self.width);
  const bool is_small = groups < limits->compute_units;
  tile.vectors = is_small || 2 * n <= self.width ? tile.rows / 2 : tile.rows;
  tile.rows = is_small || 2 * m <= self.height ? tile.rows / 2 : tile.rows;
  self.height = (int64_t)side * tile.rows * matrix.rows;
  self.width = (int64_t)side * tile.vectors * matrix.columns;
  const int64_t tiles = (self.height + self.width) * LINE_BYTES +
                        (sdk_max(self.height, tile.depth) + sdk_max(self.width, tile.depth)) * PADDING_BYTES;
  const int64_t band = (int64_t)side * matrix.rows * (4 * self.width + PADDING_BYTES) + 4 * (self.height + self.width);
  spec_start(spec, !given->rows ? "dots" : product->is_integer ? "bytes" : "halves", threads, side);
  spec_tile(spec, limits, &tile, sdk_max(tiles, band) / 4);
  spec->variant.constants[C_MATRIX] = gpu_matrix_constant(matrix);
  self.fits = threads <= limits->threads && sdk_max(tiles, band) <= limits->shared_bytes;
  return self;
}

bool gpu_may_be_halves(const gpu_builder *build, graft_dtype dtype) {
  const graft_math_mode mode = build->ir.view->math_mode;
  return dtype == GRAFT_F16 || mode == GRAFT_MATH_F16 || mode == GRAFT_MATH_ANY;
}

/* Bytes in memory, less a zero point. */
typedef struct quantized {
  sdk_chain data, zero;
} quantized;

static bool split_zero_point(const sdk_chain *chain, quantized *out) {
  const sdk_instruction *last = &chain->code[chain->length - 1];
  const sdk_instruction *load = last->opcode == SDK_SUBTRACT ? &chain->code[last->args[0]] : last;
  const sdk_ref *ref = load->opcode == SDK_LOAD ? &chain->operands[load->args[0]] : NULL;
  if (!ref || sdk_ref_has_blocks(ref) || (ref->desc.dtype != GRAFT_S8 && ref->desc.dtype != GRAFT_U8))
    return false;
  sdk_chain_load(&out->data, ref);
  out->zero =
      load == last ? (sdk_chain){.length = 1, .code = {{.opcode = SDK_SCALAR}}, .target = chain->target} : *chain;
  if (load != last)
    sdk_chain_bypass(&out->zero, chain->length - 1, last->args[1]);
  return true;
}

static bool ignores_axes(const sdk_chain *chain, int first, int end) {
  while (first < end && sdk_chain_ignores(chain, first))
    first++;
  return first == end;
}

/* A window's padding is filled with it. */
static bool has_byte_as_zero(const quantized *self) {
  const graft_dtype dtype = self->data.target.desc.dtype;
  const float above_least = self->zero.code->parameters[0] + (dtype == GRAFT_S8 ? 128.0F : 0.0F);
  if (self->zero.length != 1)
    return false;
  return self->zero.code->opcode == SDK_SCALAR ? above_least >= 0 && above_least < 256
                                               : self->zero.operands->desc.dtype == dtype;
}

/* Has an operand's depth be in a row in memory. A constant is copied once. */
static graft_status lay_along_depth(gpu_builder *build, gpu_operand operand, bool is_right) {
  sdk_chain *chain = operand.chain;
  const int last = chain->target.desc.rank - 1;
  if (operand_stride(operand, chain->operands, is_right ? 1 : 2) == 1)
    return GRAFT_OK;
  if (is_right)
    sdk_chain_move_axis(chain, last, operand.rows);
  GRAFT_TRY((gpu_loads_constant(build, chain) ? gpu_repack : gpu_store_chain)(build, chain));
  if (is_right)
    sdk_chain_move_axis(chain, operand.rows, last);
  return GRAFT_OK;
}

static graft_status add_bytes(gpu_builder *build, gpu_launch_spec *spec, const gpu_product *product, bool *out_fits) {
  quantized *both = sdk_arena_allocate(&build->ir.nodes, 2, sizeof *both);
  if (!both)
    return GPU_FAIL_MEMORY();
  const gpu_operand left = {&both[0].data, product->left.rows, product->left.columns};
  const gpu_operand right = {&both[1].data, product->right.rows, product->right.columns};
  *out_fits = operand_size(product->left, 2) % RUN == 0 && split_zero_point(product->left.chain, &both[0]) &&
              split_zero_point(product->right.chain, &both[1]) &&
              ignores_axes(&both[0].zero, left.rows, left.chain->target.desc.rank) &&
              ignores_axes(&both[1].zero, right.rows, right.columns) &&
              (!product->window || has_byte_as_zero(&both[0]));
  if (!*out_fits)
    return GRAFT_OK;
  GRAFT_TRY(lay_along_depth(build, left, false));
  GRAFT_TRY(lay_along_depth(build, right, true));
  spec_runs(spec, LEFT, left, product->left_fetch);
  spec_runs(spec, RIGHT, right, FETCH_COLUMNS);
  spec_chain(spec, THIRD, (gpu_operand){&both[0].zero, left.rows, left.columns});
  spec_chain(spec, SCORES, (gpu_operand){&both[1].zero, right.rows, right.columns});
  *out_fits = spec_is_adjacent(spec, LEFT) && spec_is_adjacent(spec, RIGHT);
  return GRAFT_OK;
}

/* A CPU only emulates these instructions. */
graft_status gpu_try_narrow(gpu_builder *build, const gpu_product *product, bool *out_is_done) {
  const gpu_limits *limits = &build->limits;
  gpu_launch_spec spec;
  *out_is_done =
      limits->kind == GPU_CLASS_GPU && product->k &&
      (product->is_integer ? limits->bytes.rows || limits->has_dot_products
                           : limits->halves.rows && gpu_may_be_halves(build, product->left.chain->target.desc.dtype) &&
                                 gpu_may_be_halves(build, product->right.chain->target.desc.dtype));
  if (!*out_is_done)
    return GRAFT_OK;
  const narrow_tile tile = start_tile(limits, &spec, product);
  *out_is_done = tile.fits;
  if (tile.fits && product->is_integer) {
    GRAFT_TRY(add_bytes(build, &spec, product, out_is_done));
  } else if (tile.fits) {
    spec_fetch(&spec, LEFT, product->left, product->left_fetch);
    spec_fetch(&spec, RIGHT, product->right, product->right_fetch);
  }
  char name[32];
  gpu_product named = *product;
  snprintf(name, sizeof name, "%s/%s", product->name, spec.variant.family);
  named.name = name;
  return *out_is_done ? gpu_finish_tiles(build, &spec, &named, tile.height, tile.width, LOOPS_PER_STEP) : GRAFT_OK;
}
