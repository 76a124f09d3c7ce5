/* Activation functions, as ops of their own and as the attributes of fused ones. */
#include "frontends/onnx/ops/ops.h"

typedef value *activation_fn(translator *t, value *x, double alpha, double beta);

#define ACTIVATION(name, ...)                                                                                          \
  static value *name(translator *t, value *x, double alpha, double beta) {                                             \
    (void)alpha;                                                                                                       \
    (void)beta;                                                                                                        \
    return __VA_ARGS__;                                                                                                \
  }

static value *with_alpha(translator *t, const char *kind, value *x, double alpha) {
  return emit(t, kind, x->desc.dtype, IN(x), ATTRS(REAL("alpha", alpha)));
}

ACTIVATION(relu, sdk_is_integer(x->desc.dtype) ? combine(t, "maximum", x, LIKE(x, 0)) : apply(t, "ReLU", x))
ACTIVATION(leaky_relu, with_alpha(t, "LeakyReLU", x, alpha))
ACTIVATION(elu, with_alpha(t, "Elu", x, alpha))
ACTIVATION(selu, TIMES(with_alpha(t, "Elu", x, alpha), LIKE(x, beta)))
ACTIVATION(celu, TIMES(with_alpha(t, "Elu", OVER(x, LIKE(x, alpha)), 1), LIKE(x, alpha)))
ACTIVATION(thresholded_relu, choose(t, ABOVE(x, LIKE(x, alpha)), x, LIKE(x, 0)))
ACTIVATION(hard_sigmoid, emit(t, "HardSigmoid", x->desc.dtype, IN(x), ATTRS(REAL("alpha", alpha), REAL("beta", beta))))
ACTIVATION(hard_swish, apply(t, "HardSwish", x))
ACTIVATION(mish, apply(t, "Mish", x))
ACTIVATION(sigmoid, apply(t, "Sigmoid", x))
ACTIVATION(softplus, apply(t, "SoftPlus", x))
ACTIVATION(softsign, OVER(x, PLUS(apply(t, "Abs", x), LIKE(x, 1))))
ACTIVATION(swish, TIMES(x, apply(t, "Sigmoid", TIMES(x, LIKE(x, alpha)))))
ACTIVATION(hyperbolic_tangent, apply(t, "Tanh", x))
ACTIVATION(scaled_tanh, TIMES(apply(t, "Tanh", TIMES(x, LIKE(x, beta))), LIKE(x, alpha)))
ACTIVATION(scaled_softplus, TIMES(apply(t, "SoftPlus", TIMES(x, LIKE(x, beta))), LIKE(x, alpha)))
ACTIVATION(clip, clamp(t, x, alpha, beta))

static const struct activation {
  const char *name;
  activation_fn *formula;
  float defaults[2];
} activations[] = {
    {"Celu", celu, {1}},
    {"Clip", clip, {-INFINITY, INFINITY}},
    {"Elu", elu, {1}},
    {"HardSigmoid", hard_sigmoid, {0.2F, 0.5F}},
    {"HardSwish", hard_swish, {0}},
    {"LeakyRelu", leaky_relu, {0.01F}},
    {"Mish", mish, {0}},
    {"ParametricSoftplus", scaled_softplus, {1, 1}},
    {"QuickGelu", swish, {1.702F}},
    {"Relu", relu, {0}},
    {"ScaledTanh", scaled_tanh, {1, 1}},
    {"Selu", selu, {1.6732632F, 1.050701F}},
    {"Sigmoid", sigmoid, {0}},
    {"Softplus", softplus, {0}},
    {"Softsign", softsign, {0}},
    {"Swish", swish, {1}},
    {"Tanh", hyperbolic_tangent, {0}},
    {"ThresholdedRelu", thresholded_relu, {1}},
};

value *activated(translator *t, value *x, const char *name, double alpha, double beta) {
  for (const struct activation *each = activations; each < activations + sizeof activations / sizeof *activations;
       each++)
    if (is(each->name, name))
      return each->formula(t, x, isnan(alpha) ? each->defaults[0] : alpha, isnan(beta) ? each->defaults[1] : beta);
  return x;
}

void convert_activation(call *c) {
  c->out[0] = activated(c->t, c->in[0], detail_of(c) ? detail_of(c) : c->node->converter->type,
                        real_attribute(c, "alpha", NAN), real_attribute(c, "beta", real_attribute(c, "gamma", NAN)));
}

static void gelu(call *c) {
  const bool is_tanh = is(text_attribute(c, "approximate", "none"), "tanh");
  c->out[0] =
      emit(c->t, "GELU", c->in[0]->desc.dtype, IN(c->in[0]), ATTRS(TEXT("mode", is_tanh ? "gelu_tanh" : "gelu_erf")));
}

static void gated(call *c) {
  translator *t = c->t;
  (detail_of(c) ? convert_activation : gelu)(c);
  c->out[0] = TIMES(c->out[0], c->in[1]);
}

#define ENTRY(type, names, has_steps)                                                                                  \
  { type, convert_activation, 1, .attributes = (names), .computes_wide = (has_steps), .takes_ranges = true }

const converter activation_converters[] = {
    ENTRY("Celu", "alpha:f", true),
    ENTRY("Elu", "alpha:f", false),
    {"GeGLU", gated, 2, .attributes = "approximate=none|tanh", .computes_wide = true, .takes_ranges = true},
    {"Gelu", gelu, .least_inputs = 1, .attributes = "approximate=none|tanh", .takes_ranges = true},
    ENTRY("HardSigmoid", "alpha:f beta:f", false),
    ENTRY("HardSwish", NULL, false),
    ENTRY("LeakyRelu", "alpha:f", false),
    ENTRY("Mish", NULL, false),
    ENTRY("Relu", NULL, false),
    ENTRY("Selu", "alpha:f gamma:f", true),
    ENTRY("Sigmoid", NULL, false),
    ENTRY("Softplus", NULL, false),
    ENTRY("Softsign", NULL, true),
    {"SwiGLU", gated, 2, .detail = "Swish", .attributes = "alpha:f", .computes_wide = true, .takes_ranges = true},
    ENTRY("Swish", "alpha:f", true),
    ENTRY("Tanh", NULL, false),
    ENTRY("ThresholdedRelu", "alpha:f", true),
    {0},
};
