/* The fused ops of the domain com.microsoft, which ONNX Runtime's optimizer writes. */
#include "frontends/onnx/ops/ops.h"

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

/* With transBatch, the first axis goes behind the other ones of the batch. */
static value *fused_operand(const call *c, int port) {
  value *x = c->in[port];
  if (int_attribute(c, port ? "transBatchB" : "transBatchA", 0) && x->desc.rank > 2)
    x = with_axis_moved(c->t, x, 0, x->desc.rank - 2);
  return int_attribute(c, port ? "transB" : "transA", 0) ? swap_last_axes(c->t, x) : x;
}

static void fused_matmul(call *c) {
  translator *t = c->t;
  value *a = fused_operand(c, 0), *b = fused_operand(c, 1);
  const double alpha = real_attribute(c, "alpha", 1);
  value *product = alpha == 1 || wide_type(a) == a->desc.dtype ? attention_product(t, a, b)
                                                               : emit(t, "MatMul", GRAFT_F32, IN(a, b), NULL);
  c->out[0] = cast(t, alpha == 1 ? product : TIMES(product, LIKE(product, alpha)), a->desc.dtype);
}

static void fused_gemm(call *c) {
  convert_gemm(c);
  c->out[0] =
      activated(c->t, c->out[0], text_attribute(c, "activation", ""), real_attribute(c, "activation_alpha", NAN),
                real_attribute(c, "activation_beta", real_attribute(c, "activation_gamma", NAN)));
}

static void fused_convolution(call *c) {
  translator *t = c->t;
  const Onnx__Attribute *given = attribute(c, "activation_params");
  const size_t count = given ? given->n_reals : 0;
  value *sums = convolve(c, c->in[0], c->in[1], c->in[2]);
  c->out[0] = activated(t, c->in[3] ? PLUS(sums, c->in[3]) : sums, text_attribute(c, "activation", ""),
                        count > 0 ? given->reals[0] : NAN, count > 1 ? given->reals[1] : NAN);
}

static void embed_and_normalise(call *c) {
  enum { IDS, SEGMENT_IDS, WORDS, POSITIONS, SEGMENTS, GAMMA, BETA, MASK, POSITION_IDS };
  translator *t = c->t;
  value *const *in = c->in;
  if (!in[WORDS] || !in[POSITIONS] || !in[GAMMA] || !in[BETA] || (in[SEGMENT_IDS] && !in[SEGMENTS]))
    refuse(t, GRAFT_INVALID_OP, "it lacks an embedding, gamma or beta");
  require_rank(t, in[IDS], 2, 2, "input_ids");
  const dim length = dim_of(in[IDS], 1);
  value *sum =
      PLUS(widened(t, gather(t, in[WORDS], in[IDS], 0)),
           widened(t, gather(t, in[POSITIONS], in[POSITION_IDS] ? in[POSITION_IDS] : positions(t, 1, &length, 0), 0)));
  if (in[SEGMENT_IDS])
    sum = PLUS(sum, widened(t, gather(t, in[SEGMENTS], in[SEGMENT_IDS], 0)));
  value *normal = normalise(t, sum, axis_in(t, -1, sum->desc.rank), real_attribute(c, "epsilon", 1e-12F), true,
                            widened(t, in[GAMMA]), widened(t, in[BETA]));
  c->out[0] = cast(t, normal, in[WORDS]->desc.dtype);
  c->out[2] = cast(t, sum, in[WORDS]->desc.dtype);
  value *ones = in[MASK] ? cast(t, compare(t, "equal", in[MASK], LIKE(in[MASK], 1)), GRAFT_F32)
                         : expand_like(t, scalar(t, GRAFT_F32, 0), in[IDS]);
  c->out[1] = cast(t, without_axes(t, reduce(t, "ReduceSum", ones, 1U << 1), 1U << 1), GRAFT_S32);
}

#define ACTIVATION_ATTRIBUTE                                                                                           \
  " activation=Relu|LeakyRelu|Sigmoid|Tanh|Clip|HardSigmoid|HardSwish|Elu|Selu|Softplus|Softsign|ThresholdedRelu|"     \
  "ScaledTanh|ParametricSoftplus|"

const converter microsoft_converters[] = {
    {"EmbedLayerNormalization", embed_and_normalise, 1, .attributes = "epsilon:f mask_index_type:i",
     .gives = "2 int32 2", .takes_ranges = true},
    {"FusedConv", fused_convolution, 2, .attributes = CONV_ATTRIBUTES " activation_params:F" ACTIVATION_ATTRIBUTE,
     .check = check_window, .takes_ranges = true},
    {"FusedGemm", fused_gemm, 2, .takes_ranges = true,
     .attributes = GEMM_ATTRIBUTES " activation_alpha:f activation_beta:f activation_gamma:f" ACTIVATION_ATTRIBUTE},
    {"FusedMatMul", fused_matmul, 2, .attributes = "alpha:f transA:i transB:i transBatchA:i transBatchB:i",
     .takes_ranges = true},
    {"GridSample", convert_grid_sample, 2, .attributes = GRID_ATTRIBUTES},
    {"QuickGelu", convert_activation, 1, .attributes = "alpha:f", .computes_wide = true, .takes_ranges = true},
    {"TransposeMatMul", fused_matmul, 2, .attributes = "alpha:f transA:i transB:i", .takes_ranges = true},
    {"BiasGelu", gelu, 2, .detail = "gelu_erf", .computes_wide = true, .takes_ranges = true},
    {"FastGelu", gelu, 1, .detail = "gelu_tanh", .computes_wide = true, .takes_ranges = true},
    {"Gelu", gelu, 1, .detail = "gelu_erf", .takes_ranges = true},
    {"SkipLayerNormalization", skip_norm, 3, .detail = "centred", .attributes = "epsilon:f", .computes_wide = true,
     .takes_ranges = true, .gives = "0 - - 0"},
    {"SkipSimplifiedLayerNormalization", skip_norm, .least_inputs = 3, .attributes = "epsilon:f", .computes_wide = true,
     .takes_ranges = true, .gives = "0 - - 0"},
    {0},
};
