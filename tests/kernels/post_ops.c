/* Random post-ops, and what they make of a sum. Scales are powers of two, so they add no rounding. */
#include "tests/kernels/check.h"

static const graft_dtype types[] = {GRAFT_U8, GRAFT_S8, GRAFT_BF16, GRAFT_F16, GRAFT_F32};

any_post_ops random_post_ops(int64_t rows, int64_t columns) {
  const int64_t stride = columns + choose(0, 0, 3), count = (rows - 1) * stride + columns;
  output *out = new_output(GRAFT_F32, count);
  return (any_post_ops){.out = out,
                        .plain = {.bias = choose(1, 0, 1) ? whole_numbers(GRAFT_F32, columns, -9, 9) : NULL,
                                  .addend = choose(0, 0, 1) ? whole_numbers(GRAFT_F32, count, -9, 9) : NULL,
                                  .out = out->data,
                                  .addend_stride = stride,
                                  .out_stride = stride,
                                  .clamps = choose(1, 0, 1),
                                  .low = -30,
                                  .high = 50,
                                  .activation = {choose(0, NO_ACTIVATION, HARD_GATED), 0.25F, 1, 2, 0.25F}}};
}

any_post_ops random_typed_post_ops(int64_t rows, int64_t columns) {
  const int64_t stride = columns + choose(0, 0, 3), count = (rows - 1) * stride + columns;
  output *out = new_output(types[choose(0, 0, COUNT(types) - 1)], count);
  typed_post_ops end = {.out = out->data,
                        .bias_dtype = types[choose(4, 2, COUNT(types) - 1)],
                        .addend_dtype = choose(1, 0, 2) ? out->dtype : types[random_within(0, COUNT(types) - 1)],
                        .out_dtype = out->dtype,
                        .addend_stride = stride,
                        .out_stride = stride,
                        .scale = 0.125F,
                        .addend_zero = 2,
                        .addend_scale = 0.5F,
                        .low = -600,
                        .high = 900,
                        .divisor = 2,
                        .zero_point = 3};
  end.rounds_first = choose(0, 0, 1);
  if (sdk_bits(out->dtype) == 8 && choose(0, 0, 1))
    end.between = (requantization){4, -100, 155, 2, -100};
  float *scales = room(columns, sizeof *scales);
  for (int64_t c = 0; c < columns; c++)
    scales[c] = ldexpf(1, (int)random_within(-6, 0));
  end.scales = choose(1, 0, 1) ? scales : NULL;
  end.bias = choose(1, 0, 1) ? whole_numbers(end.bias_dtype, columns, -9, 9) : NULL;
  end.addend = choose(1, 0, 1) ? whole_numbers(end.addend_dtype, count, 0, 99) : NULL;
  return (any_post_ops){.typed = end, .is_typed = true, .out = out};
}

static double after_plain(const post_ops *end, int64_t row, int64_t column, double x) {
  x += end->bias ? end->bias[column] : 0;
  x += end->addend ? end->addend[row * end->addend_stride + column] : 0;
  x = end->clamps ? fmin(fmax(x, end->low), end->high) : x;
  const cheap_activation *how = &end->activation;
  if (how->kind == HARD_GATED)
    return x * fmin(fmax(x * how->slope + how->shift, 0), how->limit) * how->factor;
  return how->kind == LEAKY && x < 0 ? x * how->slope : x;
}

static double after_typed(const typed_post_ops *end, int64_t row, int64_t column, double x) {
  x *= (end->scales ? end->scales[column] : 1) * end->scale;
  x += end->bias ? sdk_load(end->bias_dtype, end->bias, column) : 0;
  if (end->between.step != 0)
    x = fmin(fmax(rint(x / end->between.step), end->between.low), end->between.high) * end->between.scale;
  if (end->addend)
    x += (sdk_load(end->addend_dtype, end->addend, row * end->addend_stride + column) - end->addend_zero) *
         end->addend_scale;
  x = fmin(fmax(x, end->low), end->high);
  const double steps = end->rounds_first ? rint(x / end->divisor) : x / end->divisor;
  return sdk_bits(end->out_dtype) == 8 ? steps + end->zero_point : x;
}

void expect_after(const any_post_ops *end, int64_t row, int64_t column, double sum, double allowed) {
  const double right =
      end->is_typed ? after_typed(&end->typed, row, column, sum) : after_plain(&end->plain, row, column, sum);
  const int64_t stride = end->is_typed ? end->typed.out_stride : end->plain.out_stride;
  expect(end->out, row * stride + column, right, allowed ? allowed + sum_error(2, fabs(sum) + fabs(right)) : 0);
}
