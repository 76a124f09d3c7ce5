#include "plugins/cpu/gemm/kernels.h"
#include "tests/kernels/check.h"

/* The word of one row that has the weights of the columns lane, lane + lanes, and so on. */
static uint32_t packed_word(const float *row, int64_t k, int64_t lane, int bits, float offset) {
  uint32_t word = 0;
  for (int place = 0; place < 32 / bits; place++)
    word |= (uint32_t)(row[place * cpu.lanes + lane] + offset) << place * bits;
  return k % 2 ? ~word : word;
}

static bool check_pack_weight_only(int bits) {
  const int64_t depth = choose(32, 1, 9), width = cpu.lanes * 32 / bits, half = 1 << (bits - 1);
  const float *weights = whole_numbers(GRAFT_F32, depth * width, (int)-half, (int)half - 1);
  output *out = new_output(GRAFT_S32, depth * cpu.lanes);
  TIMED(cpu.gemm->pack_weight_only(weights, width, depth, bits, (float)half, out->data));
  for (int64_t k = 0; k < depth; k++)
    for (int64_t lane = 0; lane < cpu.lanes; lane++)
      expect(out, k * cpu.lanes + lane, (int32_t)packed_word(weights + k * width, k, lane, bits, (float)half), 0);
  return true;
}

static double summary_of(const float *x, int64_t count, bool alternates) {
  double sum = 0;
  for (int64_t k = 0; k < count; k++)
    sum += alternates && k % 2 ? -x[k] : x[k];
  return sum;
}

static bool check_summarise(int unused) {
  (void)unused;
  const int64_t depth = 2 * choose(256, 1, 40), group = 2 * choose(16, 1, 20);
  const float *x = whole_numbers(GRAFT_F32, depth, -99, 99);
  output *out = new_output(GRAFT_F32, 2 * sdk_ceil_div(depth, group));
  TIMED(cpu.gemm->summarise(x, depth, group, out->data));
  for (int64_t i = 0; i < out->count; i++)
    expect(out, i, summary_of(x + i / 2 * group, sdk_min(group, depth - i / 2 * group), i % 2), 0);
  return true;
}

/* Gives the arguments their scales, zero points and output. */
static output *complete(weight_only_args *args, int64_t width) {
  const int64_t groups = sdk_ceil_div(args->depth, args->group);
  args->scales = whole_numbers(GRAFT_F32, groups * width, 1, 3);
  args->zero_points = choose(0, 0, 1) ? whole_numbers(GRAFT_BF16, groups * width, -3, 3) : NULL;
  args->zero_point = (float)random_within(-3, 3);
  args->out_stride = width + cpu.lanes * choose(0, 0, 1);
  output *out = filled_output(args->rows * args->out_stride);
  args->out = out->data;
  return out;
}

static void expect_products(const weight_only_args *args, const float *x, const float *weights, output *out) {
  const int64_t width = cpu.lanes * 32 / args->bits;
  for (int64_t row = 0; row < args->rows; row++)
    for (int64_t column = 0; column < width; column++) {
      double sum = sdk_load(GRAFT_F32, out->before, row * args->out_stride + column);
      for (int64_t k = 0; k < args->depth; k++) {
        const int64_t at = k / args->group * width + column;
        const double zero = args->zero_points ? sdk_load(GRAFT_BF16, args->zero_points, at) : args->zero_point;
        sum += x[row * args->depth + k] * (weights[k * width + column] - zero) * args->scales[at];
      }
      expect(out, row * args->out_stride + column, sum, 0);
    }
}

static bool check_multiply_weight_only(int bits) {
  const int64_t width = cpu.lanes * 32 / bits, half = 1 << (bits - 1);
  weight_only_args args = {.bits = bits, .offset = (float)half, .depth = 2 * choose(256, 1, 40)};
  args.rows = choose(1, 1, 5);
  args.group = 2 * choose(16, 4, 16);
  args.summary_stride = 2 * sdk_ceil_div(args.depth, args.group);
  const float *weights = whole_numbers(GRAFT_F32, args.depth * width, (int)-half, (int)half - 1);
  const float *x = whole_numbers(GRAFT_F32, args.rows * args.depth, -4, 4);
  uint32_t *words = room((args.depth + 1) * cpu.lanes, sizeof *words);
  const void **rows = room(args.rows, sizeof *rows);
  float *summaries = room(args.rows * args.summary_stride, sizeof *summaries);
  for (int64_t i = 0; i < args.depth * cpu.lanes; i++)
    words[i] = packed_word(weights + i / cpu.lanes * width, i / cpu.lanes, i % cpu.lanes, bits, args.offset);
  for (int64_t row = 0; row < args.rows; row++) {
    rows[row] = x + row * args.depth;
    cpu.gemm->summarise(rows[row], args.depth, args.group, summaries + row * args.summary_stride);
  }
  args.x = rows;
  args.summaries = summaries;
  args.weights = (const char *)words;
  output *out = complete(&args, width);
  TIMED(cpu.gemm->multiply_weight_only(&args));
  expect_products(&args, x, weights, out);
  return true;
}

/* Each block's largest element is 127 steps of a power of two, so all is exact. A block of zeros has no such step. */
static float *quantizable_blocks(int64_t blocks, float *out_steps) {
  float *x = whole_numbers(GRAFT_F32, blocks * QUANTIZED_BLOCK, -INT8_MAX, INT8_MAX);
  for (int64_t block = 0; block < blocks; block++) {
    out_steps[block] = (float)random_within(0, 2);
    x[block * QUANTIZED_BLOCK + random_within(0, QUANTIZED_BLOCK - 1)] = random_within(0, 1) ? INT8_MAX : -INT8_MAX;
    for (int64_t k = 0; k < QUANTIZED_BLOCK; k++)
      x[block * QUANTIZED_BLOCK + k] *= out_steps[block];
  }
  return x;
}

static bool check_quantize_blocks(int unused) {
  (void)unused;
  const int64_t blocks = choose(16, 1, 5);
  float *steps = room(blocks, sizeof *steps);
  const float *x = quantizable_blocks(blocks, steps);
  output *bytes = new_output(GRAFT_S8, blocks * QUANTIZED_BLOCK), *summaries = new_output(GRAFT_F32, 2 * blocks);
  TIMED(cpu.gemm->quantize_blocks(x, bytes->count, bytes->data, summaries->data));
  for (int64_t k = 0; k < bytes->count; k++)
    expect(bytes, k, x[k] / fmaxf(steps[k / QUANTIZED_BLOCK], 1), 0);
  for (int64_t block = 0; block < blocks; block++) {
    expect(summaries, 2 * block, steps[block], 0);
    expect(summaries, 2 * block + 1,
           summary_of(x + block * QUANTIZED_BLOCK, QUANTIZED_BLOCK, false) / fmaxf(steps[block], 1), 0);
  }
  return true;
}

/* The packing and the quantization are checked through the product. */
static bool check_multiply_blockwise(int unused) {
  (void)unused;
  const int64_t width = 8 * cpu.lanes, blocks = choose(16, 1, 5);
  weight_only_args args = {.bits = 4, .offset = 8, .depth = blocks * QUANTIZED_BLOCK, .summary_stride = 2 * blocks};
  args.rows = choose(1, 1, 5);
  args.group = QUANTIZED_BLOCK * choose(1, 1, 3);
  const float *weights = whole_numbers(GRAFT_F32, args.depth * width, -8, 7);
  const float *x = quantizable_blocks(args.rows * blocks, room(args.rows * blocks, sizeof(float)));
  char *packed = room(args.depth * width / 2, 1);
  int8_t *bytes = room(args.rows * args.depth, 1);
  const void **rows = room(args.rows, sizeof *rows);
  float *summaries = room(args.rows * args.summary_stride, sizeof *summaries);
  for (int64_t k = 0; k < args.depth; k += QUANTIZED_BLOCK)
    cpu.gemm->pack_blockwise(weights + k * width, width, args.offset, packed + k * width / 2);
  cpu.gemm->quantize_blocks(x, args.rows * args.depth, bytes, summaries);
  for (int64_t row = 0; row < args.rows; row++)
    rows[row] = bytes + row * args.depth;
  args.x = rows;
  args.summaries = summaries;
  args.weights = packed;
  output *out = complete(&args, width);
  TIMED(cpu.gemm->multiply_blockwise(&args));
  expect_products(&args, x, weights, out);
  return true;
}

static bool check_expand_weights(int bits) {
  const int64_t width = cpu.lanes * 32 / bits, half = 1 << (bits - 1), depth = 2 * choose(256, 1, 40);
  expansion_args args = {
      {.bits = bits, .offset = (float)half, .depth = depth, .group = 2 * choose(16, 4, 16), .rows = 1},
      choose(0, 0, depth - 1),
      cpu.tile.panel * choose(0, 0, width / cpu.tile.panel - 1),
      choose(cpu.tile.panel, 1, cpu.tile.panel)};
  const int64_t stride = sdk_round_up(args.columns, cpu.lanes);
  const float *weights = whole_numbers(GRAFT_F32, depth * width, (int)-half, (int)half - 1);
  char *packed = room(depth * cpu.lanes, sizeof(uint32_t));
  cpu.gemm->pack_weight_only(weights, width, depth, bits, args.from.offset, packed);
  complete(&args.from, width);
  args.from.weights = packed;
  args.from.depth -= args.first;
  output *out = new_output(GRAFT_F32, args.from.depth * stride);
  args.from.out = out->data;
  TIMED(cpu.gemm->expand_weights(&args));
  for (int64_t i = 0; i < out->count; i++) {
    const int64_t k = args.first + i / stride, column = args.column + i % stride,
                  at = k / args.from.group * width + column;
    const double zero = args.from.zero_points ? sdk_load(GRAFT_BF16, args.from.zero_points, at) : args.from.zero_point;
    expect(out, i, (weights[k * width + column] - zero) * args.from.scales[at], 0);
  }
  return true;
}

const kernel_check weight_only_checks[] = {
    {"expand_weights 4", check_expand_weights, 4},
    {"expand_weights 8", check_expand_weights, 8},
    {"pack_weight_only 4", check_pack_weight_only, 4},
    {"pack_weight_only 8", check_pack_weight_only, 8},
    {"summarise", check_summarise, 0},
    {"multiply_weight_only 4", check_multiply_weight_only, 4},
    {"multiply_weight_only 8", check_multiply_weight_only, 8},
    {"quantize_blocks", check_quantize_blocks, 0},
    {"multiply_blockwise", check_multiply_blockwise, 0},
    {0},
};
