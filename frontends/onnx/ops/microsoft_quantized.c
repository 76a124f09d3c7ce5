/* The ops of com.microsoft that ONNX Runtime's quantizers write. Each is its plain op between a dequantization and a
 * quantization, which backends take on the integers. */
#include "frontends/onnx/ops/ops.h"

static value *required(const call *c, size_t port) {
  if (!c->in[port])
    refuse(c->t, GRAFT_INVALID_OP, "it lacks its input number %zu", port + 1);
  return c->in[port];
}

/* The input at this port, with its scale and zero point after it. */
static value *operand(const call *c, size_t port, int64_t axis) {
  return dequantize(c->t, required(c, port), cast(c->t, required(c, port + 1), GRAFT_F32), c->in[port + 2],
                    (granularity){axis, 0});
}

/* With the scale at this port, and the zero point after it. */
static value *requantized(const call *c, value *x, size_t port, const value *like) {
  value *zero = c->in[port + 1];
  return quantize(c->t, x, cast(c->t, required(c, port), GRAFT_F32), zero, (granularity){0},
                  (zero ? zero : like)->desc.dtype, true);
}

static void binary(call *c) {
  c->out[0] = requantized(c, combine(c->t, detail_of(c), operand(c, 0, 0), operand(c, 3, 0)), 6, c->in[0]);
}

static void where(call *c) {
  c->out[0] = requantized(c, choose(c->t, c->in[0], operand(c, 1, 0), operand(c, 4, 0)), 7, c->in[1]);
}

static void join(call *c) {
  const size_t count = c->input_count / 3;
  value **parts = allocate(c->t, count, sizeof(value *));
  for (size_t i = 0; i < count; i++)
    parts[i] = requantized(c, operand(c, 2 + 3 * i, 0), 0, c->in[2]);
  c->out[0] = concat(c->t, parts, count, int_attribute(c, "axis", 0));
}

/* Runs a converter on another first input, which may have its channels last. */
static value *converted(const call *c, void (*convert)(call *c), value *x, bool has_channels_last) {
  call inner = *c;
  const int last = x->desc.rank - 1, channels = has_channels_last && last > 1 ? last : 1;
  inner.in = memcpy(allocate(c->t, c->input_count + 2, sizeof(value *)), c->in, c->input_count * sizeof(value *));
  inner.in[0] = with_axis_moved(c->t, x, channels, 1);
  inner.opset = int_attribute(c, "opset", c->opset);
  convert(&inner);
  return with_axis_moved(c->t, inner.out[0], 1, channels);
}

static void average(call *c) {
  const list axes = list_attribute(c, "axes");
  const unsigned bits = axes.is_given ? axes_in(c->t, axes, c->in[0]->desc.rank) : ~3U;
  c->out[0] =
      without_axes(c->t, reduce(c->t, "ReduceMean", c->in[0], bits), int_attribute(c, "keepdims", 1) ? 0 : bits);
}

static void unary(call *c) {
  const char *type = c->node->converter->type;
  void (*convert)(call *) = detail_of(c)                     ? convert_activation
                            : is(type, "QLinearSoftmax")     ? convert_softmax
                            : is(type, "QLinearAveragePool") ? convert_average_pool
                                                             : average;
  c->out[0] =
      requantized(c, converted(c, convert, operand(c, 0, 0), int_attribute(c, "channels_last", 0)), 3, c->in[0]);
}

static void convolution(call *c) {
  c->out[0] = converted(c, convert_requantized_product, c->in[0], int_attribute(c, "channels_last", 0));
}

static void max_pool(call *c) {
  c->out[0] = converted(c, convert_max_pool, c->in[0], true);
}

static void gemm(call *c) {
  translator *t = c->t;
  const bool transposes_b = int_attribute(c, "transB", 0);
  value *a = operand(c, 0, 0), *b = operand(c, 3, transposes_b ? 0 : -1);
  value *sums = emit(t, "MatMul", GRAFT_F32, IN(a, b),
                     ATTRS(INT("transpose_a", int_attribute(c, "transA", 0) != 0), INT("transpose_b", transposes_b)));
  if (c->in[6])
    sums = PLUS(sums, derived_once(c, 0, TIMES(cast(t, c->in[6], GRAFT_F32), TIMES(c->in[1], c->in[4])),
                                   PORT(1) | PORT(4) | PORT(6)));
  if (real_attribute(c, "alpha", 1) != 1)
    sums = TIMES(sums, LIKE(sums, real_attribute(c, "alpha", 1)));
  c->out[0] = c->in[7] ? requantized(c, sums, 7, c->in[0]) : sums;
}

static void integer_product_to_float(call *c) {
  translator *t = c->t;
  value *const *in = c->in;
  value *sums = matmul(t, dequantize(t, in[0], widened(t, in[2]), in[4], (granularity){-2, 0}),
                       dequantize(t, in[1], widened(t, in[3]), in[5], (granularity){-1, 0}));
  c->out[0] = cast(t, in[6] ? PLUS(sums, widened(t, in[6])) : sums, in[2]->desc.dtype);
}

static void dynamic_product(call *c) {
  translator *t = c->t;
  value *sums =
      matmul(t, dynamically_rounded(t, c->in[0]), dequantize(t, c->in[1], c->in[2], c->in[3], (granularity){-1, 0}));
  c->out[0] = c->in[4] ? PLUS(sums, c->in[4]) : sums;
}

const converter microsoft_quantized_converters[] = {
    {"DequantizeLinear", convert_dequantize, 2, .attributes = "axis:i", .gives = "1", .takes_ranges = true},
    {"DynamicQuantizeLSTM", convert_recurrent, 3, .detail = "quantized",
     .attributes = RECURRENT_ATTRIBUTES " input_forget:i", .check = check_recurrent, .takes_ranges = true},
    {"DynamicQuantizeMatMul", dynamic_product, .least_inputs = 3, .takes_ranges = true},
    {"MatMulIntegerToFloat", integer_product_to_float, .least_inputs = 4, .gives = "2", .takes_ranges = true},
    {"NhwcMaxPool", max_pool, 1, .attributes = POOL_ATTRIBUTES, .check = check_window},
    {"QGemm", gemm, 5, .attributes = "alpha:f transA:i transB:i", .gives = "8|float", .takes_ranges = true},
    {"QLinearAdd", binary, 2, .detail = "add", .takes_ranges = true},
    {"QLinearAveragePool", unary, 2, .attributes = POOL_ATTRIBUTES " channels_last:i count_include_pad:i",
     .check = check_window},
    {"QLinearConcat", join, 4, .attributes = "axis:i!", .gives = "1", .takes_ranges = true},
    {"QLinearConv", convolution, 8, .detail = "convolution", .attributes = CONV_ATTRIBUTES " channels_last:i",
     .gives = "7", .check = check_window},
    {"QLinearGlobalAveragePool", unary, 2, .attributes = "channels_last:i"},
    {"QLinearLeakyRelu", unary, 2, .detail = "LeakyRelu", .attributes = "alpha:f", .takes_ranges = true},
    {"QLinearMul", binary, 2, .detail = "multiply", .takes_ranges = true},
    {"QLinearReduceMean", unary, 2, .attributes = "axes:I! keepdims:i", .takes_ranges = true},
    {"QLinearSigmoid", unary, 2, .detail = "Sigmoid", .takes_ranges = true},
    {"QLinearSoftmax", unary, 2, .attributes = "axis:i opset:i!", .takes_ranges = true},
    {"QLinearWhere", where, 2, .gives = "1", .takes_ranges = true},
    {"QuantizeLinear", convert_quantize, 2, .attributes = "axis:i", .gives = "2|uint8", .takes_ranges = true},
    {0},
};
