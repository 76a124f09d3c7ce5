/* The ops of com.microsoft whose weights have a few bits. */
#include "frontends/onnx/ops/ops.h"

/* The bytes of a weight as [rows, columns] of 4 or 8 bits. Two bits are widened to four, once, under this number. */
static value *unpacked(const call *c, int port, int number, int64_t rows, int64_t columns) {
  translator *t = c->t;
  const int64_t bits = int_attribute(c, "bits", 4);
  value *bytes = c->in[port],
        *fields = value_create(t, bits == 8 ? GRAFT_U8 : GRAFT_U4, 2, (const int64_t[]){rows, columns});
  if (bytes->desc.dtype != GRAFT_U8 || bytes->count * 8 != fields->count * bits)
    refuse(t, GRAFT_INVALID_SHAPE, "%s is %s, and must be the bytes of %" PRId64 " by %" PRId64 " fields",
           port == 1 ? "B" : "zero_points", graft_desc_format(&bytes->desc).text, rows, columns);
  if (bits == 2) {
    uint8_t *pairs;
    value *table = value_to_fill(t, GRAFT_U8, 2, (const int64_t[]){256, 2}, &pairs);
    for (int i = 0; i < table->count; i++)
      pairs[i] = (uint8_t)((i / 2 >> i % 2 * 4 & 3) | (i / 2 >> (i % 2 * 4 + 2) & 3) << 4);
    bytes = derived_once(c, number, gather(t, table, cast(t, bytes, GRAFT_S32), 0), PORT(port));
  }
  const value *known = evaluate(t, bytes);
  fields->data = known->data;
  fields->base = known->base;
  return fields;
}

static int64_t middle_of(const call *c) {
  return INT64_C(1) << (int_attribute(c, "bits", 4) - 1);
}

/* Each row of zero points is padded to whole bytes. Those that are floats are left for later. */
static value *zero_points_of(const call *c, int64_t rows, int64_t blocks) {
  translator *t = c->t;
  const int64_t padded = sdk_round_up(blocks, 8 / int_attribute(c, "bits", 4));
  uint8_t *data;
  if (!c->in[3] || c->in[3]->desc.dtype != GRAFT_U8)
    return scalar(t, GRAFT_U8, (double)middle_of(c));
  value *fields = unpacked(c, 3, 1, rows, padded);
  if (padded == blocks)
    return fields;
  value *zeros = value_to_fill(t, GRAFT_U8, 2, (const int64_t[]){rows, blocks}, &data);
  for (int64_t i = 0; i < zeros->count; i++)
    data[i] = (uint8_t)integer_at(fields, i / blocks * padded + i % blocks);
  return zeros;
}

/* What zero points that are floats add to a product around the middle: the sum of each block of a row, times one
 * number. */
static value *shift_by_floats(const call *c, value *a, value *scales, int64_t block) {
  translator *t = c->t;
  const int last = a->desc.rank - 1;
  value *zeros = widened(t, reshape(t, c->in[3], 2, scales->desc.dims));
  value *shifts =
      derived_once(c, 1, TIMES(MINUS(LIKE(zeros, (double)middle_of(c)), zeros), widened(t, scales)), PORT(2) | PORT(3));
  dim *dims = dims_of(t, a);
  dims[last] = FIXED(scales->desc.dims[1]);
  dims[last + 1] = FIXED(block);
  value *sums = reduce(t, "ReduceSum", widened(t, reshape_to(t, a, last + 2, dims)), 1U << (last + 1));
  return emit(t, "MatMul", GRAFT_F32, IN(without_axes(t, sums, 1U << (last + 1)), shifts),
              ATTRS(INT("transpose_b", true)));
}

static void matmul_of_few_bits(call *c) {
  translator *t = c->t;
  const int64_t depth = int_attribute(c, "K", 0), columns = int_attribute(c, "N", 0),
                block = int_attribute(c, "block_size", 0);
  value *a = c->in[0];
  require_rank(t, a, 1, GRAFT_MAX_RANK, "A");
  if (block < 2 || block > INT32_MAX || depth != pinned(t, dim_of(a, a->desc.rank - 1)))
    refuse(t, GRAFT_INVALID_SHAPE, "K and block_size do not suit %s", graft_desc_format(&a->desc).text);
  const int64_t blocks = sdk_ceil_div(depth, block);
  const bool has_float_zeros = c->in[3] && c->in[3]->desc.dtype != GRAFT_U8;
  value *weights = unpacked(c, 1, 0, columns, blocks * block), *scales = SHAPED(t, c->in[2], columns, blocks);
  weights = dequantize_blocks(t, weights, scales, zero_points_of(c, columns, blocks), 1, block);
  a = pad(t, a, a->desc.rank - 1, 0, blocks * block - depth, LIKE(a, 0));
  const bool may_round = int_attribute(c, "accuracy_level", 0) == 4 && !has_float_zeros;
  value *product = emit(t, "MatMul", has_float_zeros ? GRAFT_F32 : a->desc.dtype, IN(a, weights, c->in[5]),
                        ATTRS(INT("transpose_b", true), TEXT("accumulation_mode", may_round ? "s32" : "strict")));
  c->out[0] = has_float_zeros ? cast(t, PLUS(product, shift_by_floats(c, a, scales, block)), a->desc.dtype) : product;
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
  if (given_block < 0 || sdk_bits(data->desc.dtype) > 8)
    refuse(t, GRAFT_INVALID_OP, "block_size is negative, or the data has more than 8 bits");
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

/* The high half of a byte comes first, and a code stands for one of 16 numbers. Backends have no kernel for that, so
 * the weights are expanded once. */
static void matmul_by_table(call *c) {
  static const float tables[2][16] = {{0, 1.F / 192, 2.F / 3, 1, 1.F / 3, 0.5F, 1.F / 6, 0.25F, 0, -1.F / 192, -2.F / 3,
                                       -1, -1.F / 3, -0.5F, -1.F / 6, -0.25F},
                                      {-1, -0.696192801F, -0.525073051F, -0.394917488F, -0.284441382F, -0.18477343F,
                                       -0.0910500363F, 0, 0.0795802996F, 0.160930201F, 0.246112302F, 0.337915242F,
                                       0.440709829F, 0.562617004F, 0.722956836F, 1}};
  translator *t = c->t;
  const int64_t block = int_attribute(c, "block_size", 0),
                dims[] = {int_attribute(c, "N", 0), int_attribute(c, "K", 0)};
  const int64_t count = value_create(t, GRAFT_F32, 2, dims)->count;
  float *pairs;
  if (block < 2 || block > INT32_MAX || block % 2 || c->in[1]->count != (count + 1) / 2 ||
      c->in[2]->count != sdk_ceil_div(count, block))
    refuse(t, GRAFT_INVALID_SHAPE, "B and absmax do not suit N, K and block_size");
  value *table = value_to_fill(t, GRAFT_F32, 2, (const int64_t[]){256, 2}, &pairs);
  for (int i = 0; i < table->count; i++)
    pairs[i] = tables[int_attribute(c, "quant_type", 0)][i / 2 >> (i % 2 ? 0 : 4) & 15];
  const int64_t blocks = c->in[2]->count;
  value *codes = cast(t, SHAPED(t, c->in[1], c->in[1]->count), GRAFT_S32);
  codes = pad(t, codes, 0, 0, blocks * block / 2 - codes->count, LIKE(codes, 0));
  value *weights =
      TIMES(SHAPED(t, gather(t, table, codes, 0), blocks, block), SHAPED(t, widened(t, c->in[2]), blocks, 1));
  weights =
      reshape(t, slice(t, SHAPED(t, cast(t, weights, c->in[0]->desc.dtype), blocks * block), 0, 0, 1, count), 2, dims);
  c->out[0] = emit(t, "MatMul", c->in[0]->desc.dtype, IN(c->in[0], derived_once(c, 0, weights, PORT(1) | PORT(2))),
                   ATTRS(INT("transpose_b", int_attribute(c, "transB", 1) != 0)));
}

const converter microsoft_weight_converters[] = {
    {"GatherBlockQuantized", gather_quantized, .least_inputs = 3, .gives = "2", .takes_ranges = true,
     .attributes = "bits#2|4|8 block_size:i gather_axis:i quantize_axis:i"},
    {"MatMulBnb4", matmul_by_table, .least_inputs = 3, .takes_ranges = true,
     .attributes = "K:i! N:i! block_size:i! quant_type#0|1! training_mode#0 transB:i"},
    {"MatMulNBits", matmul_of_few_bits, .least_inputs = 3, .lacking_inputs = PORT(4), .takes_ranges = true,
     .attributes = "K:i! N:i! bits#2|4|8 block_size:i! accuracy_level:i weight_prepacked#0"},
    {0},
};
