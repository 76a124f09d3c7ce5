/* The ops of the domain com.microsoft, which ONNX Runtime's tools write. */
#include "frontends/onnx/ops/ops.h"

/* The bytes of a weight as [rows, columns] of 4 or 8 bits. */
static value *unpacked(translator *t, value *bytes, int64_t bits, int64_t rows, int64_t columns, const char *role) {
  const value *known = evaluate(t, bytes);
  value *fields = value_create(t, bits == 4 ? GRAFT_U4 : GRAFT_U8, 2, (const int64_t[]){rows, columns});
  if (known->desc.dtype != GRAFT_U8 || known->count * 8 != fields->count * bits)
    refuse(t, GRAFT_INVALID_SHAPE, "%s is %s, and must be the bytes of %s", role, graft_desc_format(&known->desc).text,
           graft_desc_format(&fields->desc).text);
  fields->data = known->data;
  fields->base = known->base;
  return fields;
}

/* Each row of zero points is padded to whole bytes. */
static value *zero_points_of(translator *t, value *given, int64_t bits, int64_t rows, int64_t blocks) {
  int64_t padded = sdk_round_up(blocks, 8 / bits);
  uint8_t *data;
  if (!given)
    return scalar(t, GRAFT_U8, (double)(1 << (bits - 1)));
  if (given->desc.dtype != GRAFT_U8)
    refuse(t, GRAFT_UNSUPPORTED, "zero points that are floats are not supported");
  value *fields = unpacked(t, given, bits, rows, padded, "zero_points");
  if (padded == blocks)
    return fields;
  value *zeros = value_to_fill(t, GRAFT_U8, 2, (const int64_t[]){rows, blocks}, &data);
  for (int64_t i = 0; i < zeros->count; i++)
    data[i] = (uint8_t)integer_at(fields, i / blocks * padded + i % blocks);
  return zeros;
}

static void matmul_of_few_bits(call *c) {
  translator *t = c->t;
  int64_t depth = int_attribute(c, "K", 0), columns = int_attribute(c, "N", 0), bits = int_attribute(c, "bits", 4),
          block = int_attribute(c, "block_size", 0);
  value *a = c->in[0];
  require_rank(t, a, 1, GRAFT_MAX_RANK, "A");
  if ((bits != 4 && bits != 8) || c->in[4])
    refuse(t, GRAFT_UNSUPPORTED, "only 4 and 8 bits are supported, and no g_idx");
  if (int_attribute(c, "weight_prepacked", 0))
    refuse(t, GRAFT_UNSUPPORTED, "weights that are packed for CUDA (weight_prepacked) are not supported");
  if (block < 2 || block > INT32_MAX || depth != pinned(t, dim_of(a, a->desc.rank - 1)))
    refuse(t, GRAFT_INVALID_SHAPE, "K and block_size do not suit %s", graft_desc_format(&a->desc).text);
  int64_t blocks = sdk_ceil_div(depth, block);
  value *weights = unpacked(t, c->in[1], bits, columns, blocks * block, "B");
  weights = dequantize_blocks(t, weights, SHAPED(t, c->in[2], columns, blocks),
                              zero_points_of(t, c->in[3], bits, columns, blocks), 1, block);
  a = pad(t, a, a->desc.rank - 1, 0, blocks * block - depth, LIKE(a, 0));
  c->out[0] = emit(t, "MatMul", a->desc.dtype, IN(a, weights, c->in[5]),
                   ATTRS(INT("transpose_b", true),
                         TEXT("accumulation_mode", int_attribute(c, "accuracy_level", 0) == 4 ? "s32" : "strict")));
}

/* Each byte's fields, from the low bits on, along the last axis and in f32. */
static value *fields_of(translator *t, value *bytes, int64_t bits, bool is_signed, int64_t count) {
  const int last = bytes->desc.rank - 1;
  const double base = (double)(1 << bits);
  dim *dims = dims_of(t, bytes);
  float *steps;
  value *x = cast(t, bytes, GRAFT_F32), *places = value_to_fill(t, GRAFT_F32, 1, &(int64_t){8 / bits}, &steps);
  for (int i = 0; i < places->count; i++)
    steps[i] = 1 / (float)(1 << i * bits);
  dims[last + 1] = FIXED(1);
  x = apply(t, "Floor", TIMES(reshape_to(t, x, last + 2, dims), places));
  x = MINUS(
      x, TIMES(apply(t, "Floor", TIMES(PLUS(x, LIKE(x, is_signed ? base / 2 : 0)), LIKE(x, 1 / base))), LIKE(x, base)));
  dims[last] = dim_times(t, dims[last], FIXED(places->count));
  return slice(t, reshape_to(t, x, last + 1, dims), last, 0, 1, count);
}

/* Gather takes no 4-bit type, so it gets whole bytes where the rows are that. */
static value *gather_fields(translator *t, value *data, value *indices, int axis, int64_t bits, int64_t count) {
  graft_desc bytes = data->desc;
  const int last = bytes.rank - 1;
  if (sdk_bits(bytes.dtype) == 8 && (bytes.dtype != GRAFT_U8 || bits == 8))
    return cast(t, gather(t, data, indices, axis), GRAFT_F32);
  if (sdk_bits(bytes.dtype) == 8)
    return fields_of(t, gather(t, data, indices, axis), bits, false, count);
  if (axis == last || bytes.dims[last] % 2 || !data->data)
    return cast(t, gather(t, cast(t, data, GRAFT_S8), indices, axis), GRAFT_F32);
  bytes.dims[last] /= 2;
  value *pairs = value_create(t, GRAFT_U8, bytes.rank, bytes.dims);
  pairs->data = data->data;
  pairs->base = data->base;
  return fields_of(t, gather(t, pairs, indices, axis), 4, bytes.dtype == GRAFT_S4, count);
}

/* For each element along the axis, its block's. */
static value *for_each_element(translator *t, value *parameters, int axis, int64_t block, int64_t length) {
  int64_t *blocks;
  value *indices = value_to_fill(t, GRAFT_S64, 1, &length, &blocks);
  for (int64_t i = 0; i < length; i++)
    blocks[i] = i / block;
  return gather(t, parameters, indices, axis);
}

/* An index out of range gives zeros. */
static void gather_quantized(call *c) {
  translator *t = c->t;
  value *data = c->in[0], *scales = c->in[2], *zeros = c->in[3], *given = cast(t, c->in[1], GRAFT_S64);
  const int rank = data->desc.rank, axis = axis_in(t, int_attribute(c, "gather_axis", 0), rank);
  const int blocked = axis_in(t, int_attribute(c, "quantize_axis", 1), rank), more = given->desc.rank - 1;
  const int64_t bits = int_attribute(c, "bits", 4), given_block = int_attribute(c, "block_size", 128);
  const bool is_packed = data->desc.dtype == GRAFT_U8 && bits < 8;
  if ((bits != 2 && bits != 4 && bits != 8) || given_block < 0 || sdk_bits(data->desc.dtype) > 8)
    refuse(t, GRAFT_UNSUPPORTED, "only 2, 4 and 8 bits are supported");
  require_rank(t, scales, rank, rank, "scales");
  if ((zeros && zeros->desc.rank != rank) || (is_packed && axis == rank - 1) || data->axes || scales->axes)
    refuse(t, GRAFT_INVALID_SHAPE, "its data, scales and zero points do not suit each other or the axes");
  const int64_t columns = data->desc.dims[rank - 1] * (is_packed ? 8 / bits : 1), rows = data->desc.dims[axis];
  const int64_t length = blocked == rank - 1 ? columns : data->desc.dims[blocked],
                block = given_block ? given_block : sdk_max(length, 1);
  value *forward = counted_from_front(t, given, FIXED(rows)), *is_valid = ABOVE(LIKE(given, (double)rows), forward);
  value *indices = choose(t, is_valid, forward, LIKE(given, 0));
  value *block_indices = axis == blocked ? OVER(indices, LIKE(given, (double)block)) : indices;
  value *parameters[] = {
      widened(t, gather(t, scales, scales->desc.dims[axis] == 1 ? expand_like(t, LIKE(given, 0), given) : block_indices,
                        axis)),
      zeros ? gather_fields(t, zeros, block_indices, axis, bits, scales->desc.dims[rank - 1]) : NULL};
  for (int i = 0; i < 2 && axis != blocked; i++)
    if (parameters[i])
      parameters[i] = for_each_element(t, parameters[i], blocked + (blocked > axis ? more : 0), block, length);
  value *x = gather_fields(t, data, indices, axis, bits, columns);
  x = MINUS(x, zeros ? parameters[1] : LIKE(x, data->desc.dtype == GRAFT_U8 ? 1 << (bits - 1) : 0));
  dim spread[2 * GRAFT_MAX_RANK];
  for (int i = axis; i < rank + more; i++)
    spread[i - axis] = i - axis <= more ? dim_of(given, i - axis) : FIXED(1);
  x = choose(t, reshape_to(t, is_valid, rank + more - axis, spread), TIMES(x, parameters[0]), LIKE(x, 0));
  c->out[0] = cast(t, x, scales->desc.dtype);
}

static void gelu(call *c) {
  translator *t = c->t;
  c->out[0] = emit(t, "GELU", c->in[0]->desc.dtype, IN(c->in[1] ? PLUS(c->in[0], c->in[1]) : c->in[0]),
                   ATTRS(TEXT("mode", detail_of(c))));
}

static void skip_norm(call *c) {
  translator *t = c->t;
  bool is_centred = detail_of(c);
  value *bias = c->in[3 + is_centred], *sum = c->out[3] = PLUS(bias ? PLUS(c->in[0], bias) : c->in[0], c->in[1]);
  c->out[0] = normalise(t, sum, axis_in(t, -1, sum->desc.rank), real_attribute(c, "epsilon", 1e-12F), is_centred,
                        c->in[2], is_centred ? c->in[3] : NULL);
}

const converter microsoft_converters[] = {
    {"BiasGelu", gelu, 2, .detail = "gelu_erf", .computes_wide = true, .takes_ranges = true},
    {"FastGelu", gelu, 1, .detail = "gelu_tanh", .computes_wide = true, .takes_ranges = true},
    {"GatherBlockQuantized", gather_quantized, .least_inputs = 3, .takes_ranges = true,
     .attributes = "bits:i block_size:i gather_axis:i quantize_axis:i"},
    {"Gelu", gelu, 1, .detail = "gelu_erf", .takes_ranges = true},
    {"MatMulNBits", matmul_of_few_bits, .least_inputs = 3,
     .attributes = "K:i! N:i! bits:i block_size:i! accuracy_level:i weight_prepacked:i", .takes_ranges = true},
    {"SkipLayerNormalization", skip_norm, 3, .detail = "centred", .attributes = "epsilon:f", .computes_wide = true,
     .takes_ranges = true},
    {"SkipSimplifiedLayerNormalization", skip_norm, .least_inputs = 3, .attributes = "epsilon:f", .computes_wide = true,
     .takes_ranges = true},
    {0},
};
