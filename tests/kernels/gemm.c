#include "plugins/cpu/gemm/kernels.h"
#include "tests/kernels/check.h"

static const graft_dtype left_types[] = {GRAFT_F32, GRAFT_F32, GRAFT_F32, GRAFT_BF16, [S16_PAIRS] = GRAFT_S16,
                                         GRAFT_S16, GRAFT_U8,  GRAFT_U8};
static const graft_dtype packed_types[] = {GRAFT_F32, GRAFT_BF16, GRAFT_F16, GRAFT_BF16, [S16_PAIRS] = GRAFT_S16,
                                           GRAFT_S8,  GRAFT_S8,   GRAFT_S8};
static const graft_dtype float_types[] = {GRAFT_F32, GRAFT_BF16, GRAFT_F16};

typedef struct block {
  gemm_type type;
  int64_t units, columns;
} block;

static int64_t block_elements(block shape) {
  return shape.units * gemm_unit(shape.type) * sdk_round_up(shape.columns, cpu.lanes);
}

static int64_t packed_at(block shape, int64_t k, int64_t column) {
  const int64_t unit = gemm_unit(shape.type), panel = column / cpu.tile.panel * cpu.tile.panel;
  const int64_t width = sdk_min(sdk_round_up(shape.columns, cpu.lanes) - panel, cpu.tile.panel);
  return (panel * shape.units + k / unit * width + column - panel) * unit + k % unit;
}

static void *random_block(block shape) {
  const int size = packed_types[shape.type] == GRAFT_S8 ? 1 << choose(6, 5, 7) : 4;
  const int lowest =
      size > 4 && !choose(1, 0, 3) ? size - 9 : -size; /* weights that are alike come close to the bounds */
  return whole_numbers(packed_types[shape.type], block_elements(shape), lowest, size - 1);
}

/* Bytes lie around their zero point, so near that 16 bits suffice for a group, for a pair, or for neither. */
static const char *const *random_rows(const gemm_args *args, int64_t count, int64_t units) {
  const char **table = room(count, sizeof *table);
  const bool is_bytes = left_types[args->kind] == GRAFT_U8;
  const int reach = 1 << choose(4, 2, 8), centre = args->zero_point;
  char *data = whole_numbers(left_types[args->kind], count * units * gemm_unit(args->kind),
                             is_bytes ? (int)sdk_max(centre - reach, 0) : -4,
                             is_bytes ? (int)sdk_min(centre + reach, UINT8_MAX) : 4);
  for (int64_t i = is_bytes ? choose(0, 0, count) : 0; i > 0; i--)
    memset(data + 2 * random_within(0, 2 * count * units - 1), UINT8_MAX, 2);
  for (int64_t i = 0; i < count; i++)
    table[i] = data + (count - 1 - i) * units * 4;
  return table;
}

static double product_at(const gemm_args *args, const void *weights, int64_t row, int64_t column) {
  const block shape = {args->kind, args->panel_depth, args->columns};
  const int64_t depth = args->depth * gemm_unit(args->kind);
  const int offset = args->kind == U8_S8_QUADS ? cpu.tile.byte_offset : 0;
  double sum = args->column_sums ? -args->column_sums[column] * args->zero_point : 0;
  if (args->partial)
    sum += sdk_load(args->kind >= S16_PAIRS ? GRAFT_S32 : GRAFT_F32, args->partial, row * cpu.tile.strip + column);
  for (int64_t k = 0; k < args->taps * depth; k++)
    sum +=
        (sdk_load(left_types[args->kind], args->a[k / depth * args->a_tap_stride + row] + args->a_offset, k % depth) -
         offset) *
        sdk_load(packed_types[args->kind], weights, packed_at(shape, k, column));
  return sum;
}

static bool check_multiply(int type) {
  if (!cpu.tile.multiply[type])
    return false;
  const bool is_typed = choose(type >= U8_S8_QUADS, 0, 1);
  gemm_args args = {.kind = type,
                    .rows = choose(48, 1, 33),
                    .taps = choose(1, 1, 3),
                    .depth = choose(128, 1, type == U8_S8_NARROW ? 40 : 9)};
  args.zero_point = type >= U8_S8_QUADS && choose(1, 0, 1) ? (int32_t)choose(100, 1, UINT8_MAX) : 0;
  args.columns = is_typed ? cpu.lanes * choose(cpu.tile.strip / cpu.lanes, 1, cpu.tile.strip / cpu.lanes)
                          : choose(cpu.tile.strip, 1, cpu.tile.strip);
  args.panel_depth = args.taps * args.depth + (args.taps == 1 && type != U8_S8_NARROW ? choose(0, 0, 2) : 0);
  args.a_tap_stride = args.rows;
  args.a_offset = 4 * choose(0, 0, 2);
  args.a = random_rows(&args, args.taps * args.rows, args.a_offset / 4 + args.depth);
  const block shape = {type, args.panel_depth, args.columns};
  const void *weights = args.b = args.next = random_block(shape);
  if (type == U8_S8_NARROW) {
    char *limits = room(shape.units, (size_t)limit_bytes_of_unit(args.columns, args.zero_point));
    cpu.gemm->find_limits(weights, args.taps, args.depth, args.columns, args.zero_point, limits);
    args.limits = limits;
  }
  if ((args.is_arranged = cpu.tile.arrange[type] && choose(1, 0, 3))) {
    char *arranged = memcpy(room(block_elements(shape) / gemm_unit(type), 4), weights,
                            (size_t)(block_elements(shape) / gemm_unit(type)) * 4);
    cpu.tile.arrange[type](arranged, shape.units, shape.columns);
    args.b = arranged;
  }
  if (args.zero_point)
    args.column_sums = whole_numbers(GRAFT_S32, cpu.tile.strip, -999, 999);
  if (choose(0, 0, 1))
    args.partial = whole_numbers(type >= S16_PAIRS ? GRAFT_S32 : GRAFT_F32, args.rows * cpu.tile.strip, -99, 99);
  const any_post_ops end = (is_typed ? random_typed_post_ops : random_post_ops)(args.rows, args.columns);
  args.is_last = true;
  args.end = end.plain;
  args.typed = is_typed ? &end.typed : NULL;
  TIMED(cpu.tile.multiply[type](&args));
  for (int64_t row = 0; row < args.rows; row++)
    for (int64_t column = 0; column < args.columns; column++)
      expect_after(&end, row, column, product_at(&args, weights, row, column), 0);
  return true;
}

/* Values that are alike bring the sums of 16 bits to their bounds. */
static float *random_floats(int64_t count) {
  static const double ranges[][2] = {{-1, 1}, {0.99, 1}, {-300, -299}, {0, 1e-9}, {0, 0}};
  const double *range = ranges[choose(0, 0, COUNT(ranges) - 1)];
  float *values = real_numbers(count, range[0], range[1]);
  for (int64_t i = choose(0, 0, 1) * count / 8; i > 0; i--)
    values[random_within(0, count - 1)] *= 8;
  return values;
}

/* Half a step. At the worst, 16 equal values share the greatest length. */
static double block_rounding(const float *values, int64_t stride, int64_t count, double least_steps) {
  double largest = 0;
  for (int64_t k = 0; k < count; k++)
    largest = fmax(largest, fabsf(values[k * stride]));
  return largest / least_steps / 2;
}

static bool check_blocks(int unused) {
  (void)unused;
  const int64_t depth = choose(512, 1, 130), strip = cpu.tile.strip;
  gemm_args args = {.kind = S8_BLOCKS, .rows = choose(48, 1, 15), .columns = choose(strip, 1, strip), .taps = 1};
  args.depth = args.panel_depth = sdk_ceil_div(depth, QUANTIZED_BLOCK);
  args.has_dots = cpu.tile.multiply[U8_S8_QUADS];
  const float *x = random_floats(args.rows * depth), *weights = random_floats(args.depth * QUANTIZED_BLOCK * strip);
  const char **table = room(args.rows, sizeof *table);
  char *packed = room(args.depth * sdk_round_up(args.columns, cpu.lanes), (size_t)gemm_lane_bytes(S8_BLOCKS));
  cpu.gemm->pack(
      &(pack_args){S8_BLOCKS, weights, 0, args.depth, args.depth, args.columns, packed, NULL, args.has_dots});
  for (int64_t row = 0; row < args.rows; row++) {
    byte_block *blocks = room(args.depth, sizeof *blocks);
    cpu.gemm->quantize_row(x + row * depth, depth, args.has_dots, blocks);
    table[row] = (const char *)blocks;
  }
  output *out = new_output(GRAFT_F32, args.rows * args.columns);
  args.a = table;
  args.b = args.next = packed;
  args.is_last = true;
  args.end = (post_ops){.out = out->data, .out_stride = args.columns};
  TIMED(cpu.tile.multiply[S8_BLOCKS](&args));
  for (int64_t i = 0; i < out->count; i++) {
    const float *row = x + i / args.columns * depth, *column = weights + i % args.columns;
    double sum = 0, allowed = 0;
    for (int64_t first = 0; first < depth; first += QUANTIZED_BLOCK) {
      const int64_t end = sdk_min(first + QUANTIZED_BLOCK, depth);
      const double of_x = block_rounding(row + first, 1, end - first, args.has_dots ? 127 : 50),
                   of_weights =
                       block_rounding(column + first * strip, strip, QUANTIZED_BLOCK, args.has_dots ? 127 : 39);
      for (int64_t k = first; k < end; k++) {
        sum += (double)row[k] * column[k * strip];
        allowed += of_x * fabsf(column[k * strip]) + of_weights * fabsf(row[k]) + of_x * of_weights;
      }
    }
    expect(out, i, sum, allowed);
  }
  return true;
}

static bool check_pack(int type) {
  pack_args args = {.kind = type, .first_unit = choose(0, 0, 2), .units = choose(16, 1, 9)};
  args.columns = choose(cpu.tile.strip, 1, cpu.tile.strip);
  args.block_depth = args.first_unit + args.units + choose(0, 0, 2);
  const block shape = {type, args.block_depth, args.columns};
  const int64_t unit = gemm_unit(type), width = sdk_round_up(args.columns, cpu.lanes);
  output *packed = new_output(packed_types[type], block_elements(shape)), *correction = new_output(GRAFT_S32, width);
  args.rows = whole_numbers(GRAFT_F32, args.units * unit * cpu.tile.strip, -128, 127);
  args.block = packed->data;
  args.column_sums = type == U8_S8_QUADS ? correction->data : NULL;
  TIMED(cpu.gemm->pack(&args));
  for (int64_t column = 0; column < width; column++) {
    double sum = 0;
    for (int64_t k = 0; k < args.units * unit; k++) {
      sum += args.rows[k * cpu.tile.strip + column];
      expect(packed, packed_at(shape, args.first_unit * unit + k, column), args.rows[k * cpu.tile.strip + column], 0);
    }
    if (args.column_sums)
      expect(correction, column, sdk_load(GRAFT_S32, correction->before, column) + sum, 0);
  }
  return true;
}

static bool check_widen(int type) {
  const int64_t count = cpu.lanes * choose(256, 1, 9);
  const void *narrow = whole_numbers(packed_types[type], count * gemm_unit(type), -128, 127);
  output *wide = new_output(left_types[type], count * gemm_unit(type));
  TIMED(cpu.gemm->widen(type, narrow, count, wide->data));
  for (int64_t i = 0; i < wide->count; i++)
    expect(wide, i, sdk_load(packed_types[type], narrow, i), 0);
  return true;
}

typedef enum skinny_form { ALONG_COLUMNS, ALONG_DEPTH, STREAMED } skinny_form;

static bool check_skinny(int form) {
  skinny_args args = {.dtype = float_types[choose(0, 0, COUNT(float_types) - 1)], .rows = choose(1, 1, 8)};
  args.depth = form == ALONG_DEPTH ? cpu.lanes * choose(256 / cpu.lanes, 1, 4) : choose(256, 1, 19);
  args.columns = form == ALONG_DEPTH ? choose(cpu.tile.strip, 1, cpu.tile.strip)
                                     : cpu.lanes * choose(cpu.tile.strip / cpu.lanes, 1, cpu.tile.strip / cpu.lanes);
  args.depth_stride = form == ALONG_DEPTH ? 1 : args.columns;
  args.column_stride = form == ALONG_DEPTH ? args.depth : 1;
  args.a = (const float *const *)random_rows(&(gemm_args){.kind = F32_F32}, args.rows, args.depth);
  args.b = whole_numbers(args.dtype, args.depth * args.columns, -4, 4);
  const int64_t stride = form == STREAMED ? args.columns : cpu.tile.strip;
  output *out = new_output(GRAFT_F32, args.rows * stride);
  args.out = out->data;
  TIMED((form == STREAMED ? cpu.gemm->stream : cpu.gemm->skinny)(&args));
  for (int64_t row = 0; row < args.rows; row++)
    for (int64_t column = 0; column < args.columns; column++) {
      double sum = 0;
      for (int64_t k = 0; k < args.depth; k++)
        sum += args.a[row][k] * sdk_load(args.dtype, args.b, k * args.depth_stride + column * args.column_stride);
      expect(out, row * stride + column, sum, 0);
    }
  return true;
}

static bool check_outer_product(int unused) {
  (void)unused;
  const int64_t rows = choose(48, 1, 9), strip = cpu.tile.strip;
  const float *column = whole_numbers(GRAFT_F32, rows, -9, 9), *row = whole_numbers(GRAFT_F32, strip, -9, 9);
  output *out = new_output(GRAFT_F32, rows * strip);
  TIMED(cpu.gemm->outer_product(column, rows, row, out->data));
  for (int64_t i = 0; i < rows * strip; i++)
    expect(out, i, column[i / strip] * row[i % strip], 0);
  return true;
}

static bool check_dots(int mixes) {
  dot_args args = {.dtype = float_types[choose(0, 0, COUNT(float_types) - 1)], .row_count = choose(3, 1, 8)};
  args.size = cpu.lanes * choose(64 / cpu.lanes, 1, 9);
  args.count = choose(256, 1, 70);
  args.stride = args.size + choose(0, 0, 3);
  const int64_t depth = mixes ? args.count : args.size, columns = mixes ? args.size : args.count;
  args.rows = (const float *const *)random_rows(&(gemm_args){.kind = F32_F32}, args.row_count, depth);
  args.vectors = whole_numbers(args.dtype, (args.count - 1) * args.stride + args.size, -4, 4);
  args.out_stride = columns + choose(0, 0, 3);
  output *out = new_output(GRAFT_F32, args.row_count * args.out_stride);
  args.out = out->data;
  TIMED((mixes ? cpu.gemm->mix_rows : cpu.gemm->dot_rows)(&args));
  for (int64_t row = 0; row < args.row_count; row++)
    for (int64_t column = 0; column < columns; column++) {
      double sum = 0;
      for (int64_t k = 0; k < depth; k++)
        sum += args.rows[row][k] *
               sdk_load(args.dtype, args.vectors, mixes ? k * args.stride + column : column * args.stride + k);
      expect(out, row * args.out_stride + column, sum, 0);
    }
  return true;
}

const kernel_check gemm_checks[] = {
    {"gemm f32", check_multiply, F32_F32},
    {"gemm f32*bf16", check_multiply, F32_BF16},
    {"gemm f32*f16", check_multiply, F32_F16},
    {"gemm bf16", check_multiply, BF16_PAIRS},
    {"gemm s8 blocks", check_blocks, 0},
    {"gemm s16", check_multiply, S16_PAIRS},
    {"gemm s16*s8", check_multiply, S16_S8_PAIRS},
    {"gemm u8*s8", check_multiply, U8_S8_QUADS},
    {"gemm u8*s8 in 16 bits", check_multiply, U8_S8_NARROW},
    {"pack f32", check_pack, F32_F32},
    {"pack bf16", check_pack, F32_BF16},
    {"pack f16", check_pack, F32_F16},
    {"pack bf16 pairs", check_pack, BF16_PAIRS},
    {"pack s16 pairs", check_pack, S16_PAIRS},
    {"pack s8 pairs", check_pack, S16_S8_PAIRS},
    {"pack s8 quads", check_pack, U8_S8_QUADS},
    {"widen bf16", check_widen, F32_BF16},
    {"widen f16", check_widen, F32_F16},
    {"widen s8", check_widen, S16_S8_PAIRS},
    {"skinny along columns", check_skinny, ALONG_COLUMNS},
    {"skinny along depth", check_skinny, ALONG_DEPTH},
    {"stream", check_skinny, STREAMED},
    {"outer_product", check_outer_product, 0},
    {"dot_rows", check_dots, false},
    {"mix_rows", check_dots, true},
    {0},
};
