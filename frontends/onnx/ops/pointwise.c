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

static value *is_infinite(const call *c, const char *attr, double infinity) {
  translator *t = c->t;
  return compare(t, "equal", cast(t, c->in[0], wide_type(c->in[0])),
                 scalar(t, wide_type(c->in[0]), int_attribute(c, attr, 1) ? infinity : NAN));
}

FORMULA(same_name, apply(t, detail_of(c), x))
FORMULA(magnitude, absolute(t, x))
FORMULA(negate, negated(t, x))
FORMULA(sign, choose(t, ABOVE(x, LIKE(x, 0)), LIKE(x, 1), choose(t, ABOVE(LIKE(x, 0), x), LIKE(x, -1), x)))
FORMULA(round_up, negated(t, apply(t, "Floor", negated(t, x))))
FORMULA(tangent, OVER(apply(t, "Sin", x), apply(t, "Cos", x)))
FORMULA(logical_not, NOT(x))
FORMULA(is_nan, NOT(compare(t, "equal", x, x)))
FORMULA(bitwise_not, combine(t, "xor", x, LIKE(x, sdk_is_unsigned(x->desc.dtype) ? INFINITY : -1)))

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

static bool is_constant_other_than_zero(const model *owner, int32_t slot) {
  const onnx_node *producer = slot == NO_SLOT ? NULL : owner->slots[slot].producer;
  const weight *known = producer ? producer->tensor : slot == NO_SLOT ? NULL : owner->fixed[slot];
  return known && (!producer || is(producer->converter->type, "Constant")) && sdk_elements(&known->desc) == 1 &&
         sdk_load(known->desc.dtype, known->data, 0) != 0;
}

static graft_status check_dropout(const model *owner, const onnx_node *node) {
  if (is_constant_other_than_zero(owner, node_input(node, 2)) &&
      (node_input(node, 1) == NO_SLOT || is_constant_other_than_zero(owner, node->inputs[1])))
    return FAIL(GRAFT_UNSUPPORTED, "training mode is not supported");
  return GRAFT_OK;
}

/* A float that is out of range has no defined result, and ONNX's reference gives 0. */
static value *within_nibble(translator *t, value *x, int lowest) {
  value *zero = LIKE(x, 0);
  return choose(t, ABOVE(x, LIKE(x, lowest - 1)), choose(t, ABOVE(LIKE(x, lowest + 16), x), x, zero), zero);
}

static void convert_type(call *c) {
  graft_dtype dtype = detail_of(c) ? c->in[1]->desc.dtype : dtype_attribute(c, "to", GRAFT_DTYPE_UNDEFINED);
  value *x = c->in[0];
  if (sdk_bits(dtype) == 4 && !IS_WHOLE)
    x = cast(c->t, within_nibble(c->t, widened(c->t, x), dtype == GRAFT_S4 ? -8 : 0), GRAFT_S32);
  c->out[0] = cast(c->t, int_attribute(c, "saturate", 1) ? saturated(c->t, x, dtype) : x, dtype);
}

const converter pointwise_converters[] = {
    {"Abs", magnitude, .least_inputs = 1, .takes_ranges = true},
    {"BitwiseNot", bitwise_not, .least_inputs = 1, .takes_ranges = true},
    {"Cast", convert_type, .least_inputs = 1, .attributes = "to:i! saturate:i round_mode:s", .takes_ranges = true,
     .gives = "to", .computes_sizes = true},
    {"CastLike", convert_type, 2, .detail = "like", .attributes = "saturate:i round_mode:s", .takes_ranges = true,
     .gives = "1"},
    {"Ceil", round_up, .least_inputs = 1, .takes_ranges = true},
    {"Clip", clip, .least_inputs = 1, .attributes = "min:f<11 max:f<11", .takes_ranges = true},
    {"Cos", same_name, 1, .detail = "Cos", .takes_ranges = true},
    {"Dropout", dropout, .least_inputs = 1, .attributes = "ratio:f<12 seed:i", .takes_ranges = true,
     .deciding_inputs = PORT(1) | PORT(2), .gives = "0 bool", .check = check_dropout},
    {"Erf", same_name, 1, .detail = "Erf", .takes_ranges = true},
    {"Exp", same_name, 1, .detail = "Exp", .takes_ranges = true},
    {"Floor", same_name, 1, .detail = "Floor", .takes_ranges = true},
    {"IsInf", is_inf, .least_inputs = 1, .attributes = "detect_negative:i detect_positive:i", .takes_ranges = true,
     .gives = "bool"},
    {"IsNaN", is_nan, .least_inputs = 1, .takes_ranges = true, .gives = "bool"},
    {"Log", same_name, 1, .detail = "Log", .takes_ranges = true},
    {"Neg", negate, .least_inputs = 1, .takes_ranges = true},
    {"Not", logical_not, .least_inputs = 1, .takes_ranges = true},
    {"Reciprocal", same_name, 1, .detail = "Reciprocal", .takes_ranges = true},
    {"Round", same_name, 1, .detail = "Round", .takes_ranges = true},
    {"Shrink", shrink, .least_inputs = 1, .attributes = "bias:f lambd:f", .computes_wide = true, .takes_ranges = true},
    {"Sign", sign, .least_inputs = 1, .takes_ranges = true},
    {"Sin", same_name, 1, .detail = "Sin", .takes_ranges = true},
    {"Sqrt", same_name, 1, .detail = "Sqrt", .takes_ranges = true},
    {"Tan", tangent, .least_inputs = 1, .computes_wide = true, .takes_ranges = true},
    {0},
};
