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
  if (block < 2 || block > INT32_MAX || depth != a->desc.dims[a->desc.rank - 1])
    refuse(t, GRAFT_INVALID_SHAPE, "K and block_size do not suit %s", graft_desc_format(&a->desc).text);
  int64_t blocks = sdk_ceil_div(depth, block);
  value *weights = unpacked(t, c->in[1], bits, columns, blocks * block, "B");
  weights = dequantize_blocks(t, weights, SHAPED(t, c->in[2], columns, blocks),
                              zero_points_of(t, c->in[3], bits, columns, blocks), 1, block);
  a = pad(t, a, a->desc.rank - 1, 0, blocks * block - depth, LIKE(a, 0));
  c->out[0] = emit(t, "MatMul", a->desc.dtype, IN(a, weights, c->in[5]), ATTRS(INT("transpose_b", true)));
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
    {"BiasGelu", gelu, 2, .detail = "gelu_erf", .computes_wide = true},
    {"FastGelu", gelu, 1, .detail = "gelu_tanh", .computes_wide = true},
    {"Gelu", gelu, 1, .detail = "gelu_erf"},
    {"MatMulNBits", matmul_of_few_bits, .least_inputs = 3,
     .attributes = "K:i! N:i! bits:i block_size:i! accuracy_level:i weight_prepacked:i"},
    {"SkipLayerNormalization", skip_norm, 3, .detail = "centred", .attributes = "epsilon:f", .computes_wide = true},
    {"SkipSimplifiedLayerNormalization", skip_norm, .least_inputs = 3, .attributes = "epsilon:f",
     .computes_wide = true},
    {0},
};
