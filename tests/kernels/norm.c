#include "plugins/cpu/norm/kernels.h"
#include "tests/kernels/check.h"

#define EPSILON 0.25F

/* `count` numbers, `step` apart. */
typedef struct line {
  const float *data;
  int64_t count, step;
} line;

static double log_sum_exp(line in, repeated further) {
  double sum = (double)further.count * exp((double)further.value);
  for (int64_t i = 0; i < in.count; i++)
    sum += exp((double)in.data[i * in.step]);
  return log(sum);
}

/* Scores are whole numbers or halves within ±16, so their distances from the largest are exact. */
static void expect_softmax(output *out, int64_t first, line in, repeated further, ir_softmax mode) {
  const double total = log_sum_exp(in, further);
  for (int64_t i = 0; i < in.count; i++) {
    const double logarithm = in.data[i * in.step] - total;
    if (mode == IR_LOGARITHMIC)
      expect(out, first + i * in.step, logarithm, sum_error(in.count, 1 + fabs(logarithm)));
    else
      expect(out, first + i * in.step, exp(logarithm), sum_error(in.count, exp(logarithm)));
  }
}

static bool check_softmax(int mode) {
  softmax_args args = {.count = choose(512, 1, 200), .mode = mode, .scale = 0.5F};
  output *out = new_output(GRAFT_F32, sdk_round_up(args.count, cpu.lanes));
  float *scores = whole_numbers(GRAFT_F32, args.count, -8, 8);
  args.in = memcpy(room(args.count, sizeof *scores), scores, (size_t)args.count * sizeof *scores);
  args.out = out->data;
  if (mode != IR_LOGARITHMIC && choose(0, 0, 1)) { /* as attention calls it, in place */
    args.in = memcpy(out->data, scores, (size_t)args.count * sizeof *scores);
    args.further = (repeated){-2, random_within(0, 99)};
    args.raw_count = random_within(0, 1) ? args.count : args.count / cpu.tile.strip * cpu.tile.strip;
    args.addend = random_within(0, 1) ? whole_numbers(GRAFT_F32, args.count, -8, 8) : NULL;
  }
  softmax_result result = {0};
  TIMED(result = cpu.norm->softmax(&args));
  for (int64_t i = 0; i < args.raw_count; i++)
    scores[i] = scores[i] * args.scale + (args.addend ? args.addend[i] : 0);
  const line in = {scores, args.count, 1};
  const double further = args.further.count ? exp(args.further.value - log_sum_exp(in, args.further)) : 0;
  expect_softmax(out, 0, in, args.further, mode);
  allow_padding(out, 0, args.count);
  expect_number(result.further, further, sum_error(args.count, further));
  return true;
}

static bool check_scale_row(int unused) {
  (void)unused;
  output *row = filled_output(choose(64, 1, 70));
  TIMED(cpu.norm->scale_row(row->data, row->count, -1));
  for (int64_t i = 0; i < row->count; i++)
    expect(row, i, -sdk_load(GRAFT_F32, row->before, i), 0);
  return true;
}

static void expect_normalised(output *out, int64_t first, line in, bool is_centred) {
  double mean = 0, variance = 0, largest = 0;
  for (int64_t i = 0; is_centred && i < in.count; i++)
    mean += in.data[i * in.step] / (double)in.count;
  for (int64_t i = 0; i < in.count; i++) {
    variance += pow(in.data[i * in.step] - mean, 2) / (double)in.count;
    largest = fmax(largest, fabs(in.data[i * in.step] - mean));
  }
  const double scale = 1 / sqrt(variance + EPSILON);
  for (int64_t i = 0; i < in.count; i++)
    expect(out, first + i * in.step, (in.data[i * in.step] - mean) * scale, sum_error(in.count, largest * scale));
}

/* The large mean must cost no digits. */
static bool check_normalise(int is_centred) {
  const int64_t count = choose(768, 1, 200);
  const float *in = real_numbers(count, 999, 1001);
  output *out = new_output(GRAFT_F32, sdk_round_up(count, cpu.lanes));
  TIMED(cpu.norm->normalise(in, out->data, count, is_centred, EPSILON, &(lookahead){{0}}, &(affine_target){0}));
  expect_normalised(out, 0, (line){in, count, 1}, is_centred);
  allow_padding(out, 0, count);
  return true;
}

static bool check_normalise_short(int is_centred) {
  short_rows all = {.rows = choose(16, 1, 40), .count = choose(64, 1, 70)};
  all.in_stride = all.count;
  all.out_stride = sdk_round_up(all.count, MAX_LANES);
  output *out = new_output(GRAFT_F32, all.rows * all.out_stride);
  all.in = real_numbers(all.rows * all.count, 999, 1001);
  all.out = out->data;
  TIMED(cpu.norm->normalise_short(&all, is_centred, EPSILON));
  for (int64_t row = 0; row < all.rows; row++) {
    expect_normalised(out, row * all.out_stride, (line){all.in + row * all.count, all.count, 1}, is_centred);
    allow_padding(out, row * all.out_stride, all.count);
  }
  return true;
}

/* Nothing may be written between the target's rows. Whole graphs try other values of gamma and beta. */
static bool check_affine(int is_short) {
  short_rows all = {.rows = is_short ? choose(16, 1, 40) : 1, .count = choose(64, 1, 70)};
  const bool is_centred = choose(1, 0, 1);
  all.in_stride = all.count;
  all.out_stride = sdk_round_up(all.count, MAX_LANES);
  output *out = new_output(GRAFT_F32, all.rows * (all.count + 1));
  all.in = real_numbers(all.rows * all.count, -4, 4);
  all.out = real_numbers(all.rows * all.out_stride, 0, 0);
  all.target = (affine_target){real_numbers(all.count, 1, 1), is_centred ? real_numbers(all.count, 0, 0) : NULL,
                               out->data, all.count + 1};
  if (is_short)
    TIMED(cpu.norm->normalise_short(&all, is_centred, EPSILON));
  else
    TIMED(cpu.norm->normalise(all.in, all.out, all.count, is_centred, EPSILON, &(lookahead){{0}}, &all.target));
  for (int64_t row = 0; row < all.rows; row++)
    expect_normalised(out, row * all.target.stride, (line){all.in + row * all.count, all.count, 1}, is_centred);
  return true;
}

static bool check_norm_gradient(int unused) {
  (void)unused;
  norm_gradient_args row = {.count = choose(768, 1, 200), .mean = 1, .scale = 0.5F};
  output *out = new_output(GRAFT_F32, sdk_round_up(row.count, cpu.lanes));
  row.data = whole_numbers(GRAFT_F32, row.count, -4, 4);
  row.gradient = whole_numbers(GRAFT_F32, row.count, -4, 4);
  row.gamma = whole_numbers(GRAFT_F32, row.count, -2, 2);
  row.out = out->data;
  row.next = (lookahead){{row.data, row.gradient, row.out}};
  TIMED(cpu.norm->norm_gradient(&row));
  double shift = 0, slope = 0;
  for (int64_t i = 0; i < row.count; i++) {
    shift += row.gradient[i] * row.gamma[i];
    slope += row.gradient[i] * row.gamma[i] * (row.data[i] - row.mean) * row.scale;
  }
  shift /= (double)row.count;
  slope /= (double)row.count;
  for (int64_t i = 0; i < row.count; i++) {
    const double own = row.gradient[i] * row.gamma[i], along = (row.data[i] - row.mean) * row.scale * slope;
    expect(out, i, (own - shift - along) * row.scale, sum_error(3, fabs(own) + fabs(shift) + fabs(along)));
  }
  allow_padding(out, 0, row.count);
  return true;
}

static bool check_columns(int is_softmax) {
  columns_args args = {.length = choose(12, 1, 20), .columns = choose(64, 1, 40), .is_softmax = is_softmax};
  args.is_centred = choose(1, 0, 1);
  args.mode = choose(IR_PLAIN, IR_PLAIN, IR_LOGARITHMIC);
  args.epsilon = EPSILON;
  args.stride = sdk_round_up(args.columns, MAX_LANES);
  output *data = filled_output(args.length * args.stride);
  args.data = data->data;
  TIMED(cpu.norm->columns(&args));
  for (int64_t c = 0; c < args.columns; c++) {
    const line in = {(const float *)data->before + c, args.length, args.stride};
    if (is_softmax)
      expect_softmax(data, c, in, (repeated){0}, args.mode);
    else
      expect_normalised(data, c, in, args.is_centred);
  }
  for (int64_t i = 0; i < args.length; i++)
    allow_padding(data, i * args.stride, args.columns);
  return true;
}

static double folded(ir_fold fold, line in, double factor, double total) {
  for (int64_t i = 0; i < in.count; i++) {
    const double x = in.data[i * in.step] * factor;
    if (fold == IR_SUM || fold == IR_PRODUCT)
      total = fold == IR_SUM ? total + x : total * x;
    else
      total = fold == IR_MAXIMUM ? fmax(total, x) : fmin(total, x);
  }
  return total;
}

/* Products of 1 and 2 are exact. */
static const float *terms(ir_fold fold, int64_t count) {
  return fold == IR_PRODUCT ? whole_numbers(GRAFT_F32, count, 1, 2) : whole_numbers(GRAFT_F32, count, -99, 99);
}

static bool check_fold_row(int unused) {
  (void)unused;
  const ir_fold fold = choose(IR_SUM, IR_SUM, IR_MINIMUM);
  const int64_t count = choose(1024, 1, 120);
  const float *in = terms(fold, count);
  float found = 0;
  TIMED(found = cpu.norm->fold_row(in, count, fold));
  expect_number(found, folded(fold, (line){in + 1, count - 1, 1}, 1, in[0]), 0);
  return true;
}

static bool check_fold_rows(int unused) {
  (void)unused;
  const ir_fold fold = choose(IR_SUM, IR_SUM, IR_MINIMUM);
  const int64_t rows = choose(16, 1, 9), columns = choose(256, 1, 40), stride = sdk_round_up(columns, cpu.lanes);
  const float *in = terms(fold, rows * stride);
  output *totals = filled_output(stride);
  TIMED(cpu.norm->fold_rows(in, stride, rows, columns, fold, 0.5F, totals->data));
  for (int64_t c = 0; c < columns; c++)
    expect(totals, c, folded(fold, (line){in + c, rows, stride}, 0.5, sdk_load(GRAFT_F32, totals->before, c)), 0);
  allow_padding(totals, 0, columns);
  return true;
}

const kernel_check norm_checks[] = {
    {"softmax", check_softmax, IR_PLAIN},
    {"softmax logarithmic", check_softmax, IR_LOGARITHMIC},
    {"scale_row", check_scale_row, 0},
    {"normalise", check_normalise, true},
    {"normalise rms", check_normalise, false},
    {"normalise affine", check_affine, false},
    {"normalise_short affine", check_affine, true},
    {"normalise_short", check_normalise_short, true},
    {"normalise_short rms", check_normalise_short, false},
    {"norm_gradient", check_norm_gradient, 0},
    {"columns softmax", check_columns, true},
    {"columns norm", check_columns, false},
    {"fold_row", check_fold_row, 0},
    {"fold_rows", check_fold_rows, 0},
    {0},
};
