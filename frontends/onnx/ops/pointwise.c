/* The element-wise ops of one tensor. */
#include "frontends/onnx/ops/ops.h"

#include <float.h>

/* Defines a converter as a formula of x. */
#define FORMULA(name, ...)                                                                                             \
  static void name(call *c) {                                                                                          \
    translator *t = c->t;                                                                                              \
    value *x = c->in[0];                                                                                               \
    c->out[0] = __VA_ARGS__;                                                                                           \
  }
#define PARAMETER(name, otherwise) real_attribute(c, name, otherwise)
#define IS_WHOLE sdk_is_integer(x->desc.dtype)

static value *with_alpha(translator *t, const char *kind, value *x, double alpha) {
  return emit(t, kind, x->desc.dtype, IN(x), ATTRS(REAL("alpha", alpha)));
}

static value *is_infinite(const call *c, const char *attr, double infinity) {
  translator *t = c->t;
  return compare(t, "equal", cast(t, c->in[0], GRAFT_F32),
                 scalar(t, GRAFT_F32, int_attribute(c, attr, 1) ? infinity : NAN));
}

FORMULA(same_name, apply(t, detail_of(c), x))
FORMULA(magnitude, absolute(t, x))
FORMULA(negate, negated(t, x))
FORMULA(relu, IS_WHOLE ? combine(t, "maximum", x, LIKE(x, 0)) : apply(t, "ReLU", x))
FORMULA(sign, choose(t, ABOVE(x, LIKE(x, 0)), LIKE(x, 1), choose(t, ABOVE(LIKE(x, 0), x), LIKE(x, -1), x)))
FORMULA(round_up, negated(t, apply(t, "Floor", negated(t, x))))
FORMULA(tangent, OVER(apply(t, "Sin", x), apply(t, "Cos", x)))
FORMULA(leaky_relu, with_alpha(t, "LeakyReLU", x, PARAMETER("alpha", 0.01F)))
FORMULA(elu, with_alpha(t, "Elu", x, PARAMETER("alpha", 1)))
FORMULA(selu, TIMES(with_alpha(t, "Elu", x, PARAMETER("alpha", 1.6732632F)), LIKE(x, PARAMETER("gamma", 1.050701F))))
FORMULA(celu, TIMES(with_alpha(t, "Elu", OVER(x, LIKE(x, PARAMETER("alpha", 1))), 1), LIKE(x, PARAMETER("alpha", 1))))
FORMULA(thresholded_relu, choose(t, ABOVE(x, LIKE(x, PARAMETER("alpha", 1))), x, LIKE(x, 0)))
FORMULA(hard_sigmoid, emit(t, "HardSigmoid", x->desc.dtype, IN(x),
                           ATTRS(REAL("alpha", PARAMETER("alpha", 0.2F)), REAL("beta", PARAMETER("beta", 0.5F)))))
FORMULA(softsign, OVER(x, PLUS(apply(t, "Abs", x), LIKE(x, 1))))
FORMULA(swish, TIMES(x, apply(t, "Sigmoid", TIMES(x, LIKE(x, PARAMETER("alpha", 1))))))
FORMULA(gelu,
        emit(t, "GELU", x->desc.dtype, IN(x),
             ATTRS(TEXT("mode", is(text_attribute(c, "approximate", "none"), "tanh") ? "gelu_tanh" : "gelu_erf"))))
FORMULA(is_nan, NOT(compare(t, "equal", x, x)))
FORMULA(logical_not, NOT(x))
FORMULA(bitwise_not, combine(t, "xor", x, LIKE(x, x->desc.dtype == GRAFT_U8 ? UINT8_MAX : -1)))

/* x + amount. For integers, that is rounded towards zero. */
static value *moved_by(translator *t, value *x, double amount) {
  if (!IS_WHOLE)
    return PLUS(x, LIKE(x, amount));
  value *below = PLUS(cast(t, x, GRAFT_S64), scalar(t, GRAFT_S64, floor(amount)));
  if (amount != floor(amount))
    below = PLUS(below, cast(t, ABOVE(LIKE(below, 0), below), GRAFT_S64));
  return cast(t, below, x->desc.dtype);
}

static void shrink(call *c) {
  translator *t = c->t;
  value *x = c->in[0], *wide = IS_WHOLE ? cast(t, x, GRAFT_S64) : x;
  double bias = PARAMETER("bias", 0), limit = IS_WHOLE ? floor(PARAMETER("lambd", 0.5)) : PARAMETER("lambd", 0.5);
  c->out[0] = choose(t, ABOVE(LIKE(wide, -limit), wide), moved_by(t, x, bias),
                     choose(t, ABOVE(wide, LIKE(wide, limit)), moved_by(t, x, -bias), LIKE(x, 0)));
}

static void is_inf(call *c) {
  c->out[0] =
      combine(c->t, "or", is_infinite(c, "detect_positive", INFINITY), is_infinite(c, "detect_negative", -INFINITY));
}

static bool is_known_bound(const value *bound) {
  return !bound || (bound->data && bound->count == 1 && !isnan(real_at(bound, 0)));
}

static void clip(call *c) {
  value *x = c->in[0], *low = c->in[1], *high = c->in[2];
  if (c->opset < 11)
    x = clamp(c->t, x, PARAMETER("min", -FLT_MAX), PARAMETER("max", FLT_MAX));
  else if (!IS_WHOLE && is_known_bound(low) && is_known_bound(high))
    x = clamp(c->t, x, low ? real_at(low, 0) : -INFINITY, high ? real_at(high, 0) : INFINITY);
  else if (low || high)
    x = combine(c->t, high ? "minimum" : "maximum", low && high ? combine(c->t, "maximum", x, low) : x,
                high ? high : low);
  c->out[0] = x;
}

static void dropout(call *c) {
  translator *t = c->t;
  if (c->in[2] && real_at(single(t, c->in[2], "training_mode"), 0) != 0 &&
      (!c->in[1] || real_at(single(t, c->in[1], "ratio"), 0) != 0))
    refuse(t, GRAFT_UNSUPPORTED, "training mode is not supported");
  c->out[0] = c->in[0];
  c->out[1] = expand_like(t, scalar(t, c->opset < 10 ? c->in[0]->desc.dtype : GRAFT_BOOLEAN, 1), c->in[0]);
}

static void convert_type(call *c) {
  graft_dtype dtype = detail_of(c) ? c->in[1]->desc.dtype : dtype_attribute(c, "to", GRAFT_DTYPE_UNDEFINED);
  value *x = c->in[0];
  if (sdk_bits(dtype) == 4 && !IS_WHOLE) /* what is out of range wraps around */
    x = cast(c->t, x, GRAFT_S32);
  c->out[0] = cast(c->t, int_attribute(c, "saturate", 1) ? saturated(c->t, x, dtype) : x, dtype);
}

const converter pointwise_converters[] = {
    {"Abs", magnitude, .least_inputs = 1, .takes_ranges = true},
    {"BitwiseNot", bitwise_not, .least_inputs = 1, .takes_ranges = true},
    {"Cast", convert_type, .least_inputs = 1, .attributes = "to:i! saturate:i round_mode:s", .takes_ranges = true},
    {"CastLike", convert_type, 2, .detail = "like", .attributes = "saturate:i round_mode:s", .takes_ranges = true},
    {"Ceil", round_up, .least_inputs = 1, .takes_ranges = true},
    {"Celu", celu, .least_inputs = 1, .attributes = "alpha:f", .computes_wide = true, .takes_ranges = true},
    {"Clip", clip, .least_inputs = 1, .attributes = "min:f<11 max:f<11", .takes_ranges = true},
    {"Cos", same_name, 1, .detail = "Cos", .takes_ranges = true},
    {"Dropout", dropout, .least_inputs = 1, .attributes = "ratio:f<12 seed:i", .takes_ranges = true},
    {"Elu", elu, .least_inputs = 1, .attributes = "alpha:f", .takes_ranges = true},
    {"Erf", same_name, 1, .detail = "Erf", .takes_ranges = true},
    {"Exp", same_name, 1, .detail = "Exp", .takes_ranges = true},
    {"Floor", same_name, 1, .detail = "Floor", .takes_ranges = true},
    {"Gelu", gelu, .least_inputs = 1, .attributes = "approximate=none|tanh", .takes_ranges = true},
    {"HardSigmoid", hard_sigmoid, .least_inputs = 1, .attributes = "alpha:f beta:f", .takes_ranges = true},
    {"HardSwish", same_name, 1, .detail = "HardSwish", .takes_ranges = true},
    {"IsInf", is_inf, .least_inputs = 1, .attributes = "detect_negative:i detect_positive:i", .takes_ranges = true},
    {"IsNaN", is_nan, .least_inputs = 1, .takes_ranges = true},
    {"LeakyRelu", leaky_relu, .least_inputs = 1, .attributes = "alpha:f", .takes_ranges = true},
    {"Log", same_name, 1, .detail = "Log", .takes_ranges = true},
    {"Mish", same_name, 1, .detail = "Mish", .takes_ranges = true},
    {"Neg", negate, .least_inputs = 1, .takes_ranges = true},
    {"Not", logical_not, .least_inputs = 1, .takes_ranges = true},
    {"Reciprocal", same_name, 1, .detail = "Reciprocal", .takes_ranges = true},
    {"Relu", relu, .least_inputs = 1, .takes_ranges = true},
    {"Round", same_name, 1, .detail = "Round", .takes_ranges = true},
    {"Selu", selu, .least_inputs = 1, .attributes = "alpha:f gamma:f", .computes_wide = true, .takes_ranges = true},
    {"Shrink", shrink, .least_inputs = 1, .attributes = "bias:f lambd:f", .computes_wide = true, .takes_ranges = true},
    {"Sigmoid", same_name, 1, .detail = "Sigmoid", .takes_ranges = true},
    {"Sign", sign, .least_inputs = 1, .takes_ranges = true},
    {"Sin", same_name, 1, .detail = "Sin", .takes_ranges = true},
    {"Softplus", same_name, 1, .detail = "SoftPlus", .takes_ranges = true},
    {"Softsign", softsign, .least_inputs = 1, .computes_wide = true, .takes_ranges = true},
    {"Sqrt", same_name, 1, .detail = "Sqrt", .takes_ranges = true},
    {"Swish", swish, .least_inputs = 1, .attributes = "alpha:f", .computes_wide = true, .takes_ranges = true},
    {"Tan", tangent, .least_inputs = 1, .computes_wide = true, .takes_ranges = true},
    {"Tanh", same_name, 1, .detail = "Tanh", .takes_ranges = true},
    {"ThresholdedRelu", thresholded_relu, .least_inputs = 1, .attributes = "alpha:f", .computes_wide = true,
     .takes_ranges = true},
    {0},
};
