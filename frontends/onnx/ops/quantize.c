/* Quantization, and the products of quantized tensors. Those become products of dequantized tensors, which backends
 * take on the integers. */
#include "frontends/onnx/ops/ops.h"

static granularity granularity_of(const call *c) {
  return (granularity){int_attribute(c, "axis", 1), int_attribute(c, "block_size", 0)};
}

/* A parameter that broadcasts over x. */
static value *spread(translator *t, value *parameter, const value *x, granularity how) {
  int64_t *indices;
  if (parameter->count == 1)
    return reshape(t, parameter, 0, NULL);
  if (!how.block && parameter->desc.rank > 1)
    return parameter;
  int axis = axis_in(t, how.axis, x->desc.rank);
  if (how.block <= 0)
    return along(t, parameter, axis, x->desc.rank);
  value *blocks = value_to_fill(t, GRAFT_S64, 1, &x->desc.dims[axis], &indices);
  for (int64_t i = 0; i < blocks->count; i++)
    indices[i] = i / how.block;
  return gather(t, parameter, blocks, axis);
}

static bool is_byte(const value *x) {
  return x->desc.dtype == GRAFT_S8 || x->desc.dtype == GRAFT_U8;
}

static bool is_all_zero(const value *known) {
  for (int64_t i = 0; known && i < known->count; i++)
    if (real_at(known, i) != 0)
      return false;
  return true;
}

/* As attributes, which lets a backend fold them. */
static value *with_known_parameters(translator *t, const char *kind, graft_dtype dtype, value *x, const value *scale,
                                    const value *zero, int64_t axis) {
  float *scales = allocate(t, (size_t)scale->count, sizeof *scales);
  list zeros = list_of(t, (value *)zero);
  for (int64_t i = 0; i < scale->count; i++)
    scales[i] = (float)real_at(scale, i);
  bool is_single = scale->count == 1 && zeros.count <= 1;
  return emit(t, kind, dtype, IN(x),
              ATTRS(REALS("scales", scales, scale->count), INTS("zps", zeros.at, zeros.count), INT("axis", axis),
                    TEXT("qtype", is_single ? "per_tensor" : "per_channel"),
                    INT(is(kind, "Quantize") && !is_all_zero(zero) ? "rounds_first" : NULL, true)));
}

static bool are_known(const value *scale, const value *zero, granularity how) {
  return !how.block && scale->data && scale->desc.rank <= 1 && (!zero || (zero->data && zero->desc.rank <= 1));
}

static value *zero_for_u8(translator *t, int64_t for_s8) {
  return integers(t, &(int64_t){for_s8 + 128}, 0, 1);
}

/* The instructions for bytes take u8 on the left, so activations of s8 are stored as that, plus 128. */
static value *as_unsigned(translator *t, const value *x) {
  value **twin = remembered(t, (memo_key){"unsigned", .values = {x}});
  const graft_node *made = &x->producer->attributes;
  if (!*twin)
    *twin = with_known_parameters(t, "Quantize", GRAFT_U8, x->producer->inputs[0],
                                  scalar(t, GRAFT_F32, graft_node_float(made, "scales")),
                                  zero_for_u8(t, graft_node_int(made, "zps")), 0);
  return *twin;
}

static value *dequantize_known(translator *t, value *x, const value *scale, const value *zero, int64_t axis) {
  value *plain = with_known_parameters(t, "Dequantize", GRAFT_F32, x, scale, zero, axis);
  if (x->desc.dtype != GRAFT_S8 || x->is_fixed || !is_made_by(x, "Quantize") || scale->count != 1 ||
      (zero && zero->count != 1) || !graft_node_is(&x->producer->attributes, "qtype", "per_tensor"))
    return plain;
  value *shifted = with_known_parameters(t, "Dequantize", GRAFT_F32, as_unsigned(t, x), scale,
                                         zero_for_u8(t, zero ? (int64_t)real_at(zero, 0) : 0), axis);
  shifted->of_signed = plain;
  return shifted;
}

value *dequantize(translator *t, value *x, value *scale, value *zero, granularity how) {
  graft_dtype dtype = scale->desc.dtype;
  bool is_small = sdk_is_integer(x->desc.dtype) && sdk_bits(x->desc.dtype) <= 8;
  if (is_byte(x) && are_known(scale, zero, how))
    return cast(t, dequantize_known(t, x, scale, zero, how.axis), dtype);
  if (is_small && !how.block && scale->desc.rank <= 1 && (!zero || zero->desc.rank <= 1))
    return emit(t, "DynamicDequantize", dtype, IN(x, scale, zero),
                ATTRS(INT("axis", how.axis),
                      TEXT("qtype", scale->count == 1 && (!zero || zero->count == 1) ? "per_tensor" : "per_channel")));
  if (is_small && how.block > 0 && x->desc.dims[axis_in(t, how.axis, x->desc.rank)] % how.block == 0)
    return dequantize_blocks(t, x, scale, zero, axis_in(t, how.axis, x->desc.rank), how.block);
  bool is_shifted = zero && !(zero->data && is_all_zero(zero));
  graft_dtype exact = is_shifted && x->desc.dtype == GRAFT_S32 ? GRAFT_S64 : GRAFT_F32;
  value *wide = cast(t, x, exact);
  if (is_shifted)
    wide = MINUS(wide, spread(t, cast(t, zero, exact), x, how));
  return cast(t, TIMES(cast(t, wide, GRAFT_F32), spread(t, cast(t, scale, GRAFT_F32), x, how)), dtype);
}

value *dequantize_blocks(translator *t, value *x, value *scale, value *zero, int axis, int64_t block) {
  int64_t group[GRAFT_MAX_RANK];
  for (int i = 0; i < x->desc.rank; i++)
    group[i] = i == axis ? block : 1;
  return emit(t, "DynamicDequantize", scale->desc.dtype, IN(x, scale, zero),
              ATTRS(TEXT("qtype", "per_group"), INTS("group_shape", group, x->desc.rank)));
}

/* ONNX rounds before it adds the zero point. */
value *quantize(translator *t, value *x, value *scale, value *zero, granularity how, graft_dtype dtype,
                bool saturates) {
  bool makes_bytes = dtype == GRAFT_S8 || dtype == GRAFT_U8;
  if (makes_bytes && x->desc.dtype == GRAFT_F32 && are_known(scale, zero, how))
    return with_known_parameters(t, "Quantize", dtype, x, scale, is_all_zero(zero) ? NULL : zero, how.axis);
  value *steps = cast(t, OVER(cast(t, x, scale->desc.dtype), spread(t, scale, x, how)), GRAFT_F32);
  if (sdk_is_integer(dtype))
    steps = apply(t, "Round", steps);
  if (zero)
    steps = PLUS(steps, spread(t, cast(t, zero, GRAFT_F32), x, how));
  if (makes_bytes)
    return with_known_parameters(t, "Quantize", dtype, steps, LIKE(steps, 1), NULL, 0);
  value *result = cast(t, saturates ? saturated(t, steps, dtype) : steps, dtype);
  if (dtype == GRAFT_S16 || dtype == GRAFT_U16) /* mostly it is only dequantized again */
    result->as_float = clamp(t, steps, dtype == GRAFT_S16 ? INT16_MIN : 0, dtype == GRAFT_S16 ? INT16_MAX : UINT16_MAX);
  return result;
}

void convert_quantize(call *c) {
  graft_dtype dtype = c->in[2] ? c->in[2]->desc.dtype : dtype_attribute(c, "output_dtype", GRAFT_U8);
  value *scale = cast(c->t, c->in[1], dtype_attribute(c, "precision", c->in[1]->desc.dtype));
  c->out[0] = quantize(c->t, c->in[0], scale, c->in[2], granularity_of(c), dtype, int_attribute(c, "saturate", 1));
}

void convert_dequantize(call *c) {
  value *scale = cast(c->t, c->in[1], dtype_attribute(c, "output_dtype", c->in[1]->desc.dtype));
  c->stays_in_graph = sdk_bits(c->in[0]->desc.dtype) <= 8;
  c->out[0] = dequantize(c->t, c->in[0], scale, c->in[2], granularity_of(c));
}

/* Gives the bytes, their scale and their zero point. */
static void quantize_dynamically(translator *t, value *x, value **out) {
  value *low = reshape(t, clamp(t, reduce(t, "ReduceMin", x, ~0U), -INFINITY, 0), 0, NULL);
  value *high = reshape(t, clamp(t, reduce(t, "ReduceMax", x, ~0U), 0, INFINITY), 0, NULL);
  out[1] = choose(t, compare(t, "equal", high, low), LIKE(x, 1), OVER(MINUS(high, low), LIKE(x, UINT8_MAX)));
  out[2] = quantize(t, MINUS(LIKE(x, 0), low), out[1], NULL, (granularity){0}, GRAFT_U8, true);
  out[0] = quantize(t, x, out[1], out[2], (granularity){0}, GRAFT_U8, true);
}

static void dynamic_quantize(call *c) {
  quantize_dynamically(c->t, c->in[0], c->out);
}

/* The products of one input, as of Q, K and V, share it. */
value *dynamically_rounded(translator *t, value *x) {
  value **rounded = remembered(t, (memo_key){"rounded", .values = {x}}), *parts[3];
  if (*rounded)
    return *rounded;
  quantize_dynamically(t, x, parts);
  return *rounded = dequantize(t, parts[0], parts[1], parts[2], (granularity){0});
}

static value *centred(translator *t, value *x, value *zero, int64_t axis) {
  if (!is_byte(x))
    refuse(t, GRAFT_INVALID_TYPE, "an operand is %s, and must be s8 or u8", graft_dtype_name(x->desc.dtype));
  return dequantize(t, x, scalar(t, GRAFT_F32, 1), zero, (granularity){axis, 0});
}

/* Mostly the result is only cast back to f32, and the exact parts are then dropped unused. */
static void integer_product(call *c) {
  translator *t = c->t;
  require_rank(t, c->in[0], 1, GRAFT_MAX_RANK, "A");
  require_rank(t, c->in[1], 1, GRAFT_MAX_RANK, "B");
  value *a = centred(t, c->in[0], c->in[2], -2), *b = centred(t, c->in[1], c->in[3], -1), *whole = matmul(t, a, b);
  c->out[0] = exact_byte_product(t, a, b, GRAFT_S32);
  c->out[0]->as_float = whole;
}

static void integer_convolution(call *c) {
  translator *t = c->t;
  value *x = centred(t, c->in[0], c->in[2], 1), *filter = centred(t, c->in[1], c->in[3], 0);
  value *whole = convolve(c, x, filter, NULL);
  c->out[0] = convolve_exactly(c, x, filter);
  c->out[0]->as_float = whole;
}

void convert_requantized_product(call *c) {
  translator *t = c->t;
  value *const *in = c->in;
  bool is_convolution = detail_of(c);
  value *scales[] = {cast(t, in[1], GRAFT_F32), cast(t, in[4], GRAFT_F32), cast(t, in[6], GRAFT_F32)};
  value *a = dequantize(t, in[0], scales[0], in[2], (granularity){-2, 0}),
        *b = dequantize(t, in[3], scales[1], in[5], (granularity){is_convolution ? 0 : -1, 0});
  value *bias = in[8] ? derived_once(c, 0, TIMES(cast(t, in[8], GRAFT_F32), TIMES(scales[0], scales[1])),
                                     PORT(1) | PORT(4) | PORT(8))
                      : NULL;
  c->out[0] = quantize(t, is_convolution ? convolve(c, a, b, bias) : matmul(t, a, b), scales[2], in[7],
                       (granularity){-2, 0}, in[7]->desc.dtype, true);
}

const converter quantize_converters[] = {
    {"ConvInteger", integer_convolution, .least_inputs = 2, .attributes = CONV_ATTRIBUTES, .gives = "int32"},
    {"DequantizeLinear", convert_dequantize, 2, .attributes = "axis:i block_size:i output_dtype:i",
     .takes_ranges = true, .gives = "output_dtype|1"},
    {"DynamicQuantizeLinear", dynamic_quantize, .least_inputs = 1, .takes_ranges = true, .gives = "uint8 float uint8"},
    {"MatMulInteger", integer_product, .least_inputs = 2, .takes_ranges = true, .gives = "int32"},
    {"QLinearConv", convert_requantized_product, 8, .detail = "convolution", .attributes = CONV_ATTRIBUTES,
     .gives = "7"},
    {"QLinearMatMul", convert_requantized_product, .least_inputs = 8, .takes_ranges = true, .gives = "7"},
    {"QuantizeLinear", convert_quantize, .least_inputs = 2,
     .attributes = "axis:i block_size:i output_dtype:i precision:i saturate:i", .takes_ranges = true,
     .gives = "2|output_dtype|uint8"},
    {0},
};
