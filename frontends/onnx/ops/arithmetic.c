/* The element-wise ops of several tensors. */
#include "frontends/onnx/ops/ops.h"

static void fold_inputs(call *c) {
  value *result = c->in[0];
  for (size_t i = 1; i < c->input_count; i++) {
    if (!c->in[i])
      refuse(c->t, GRAFT_INVALID_OP, "an input has no name");
    result = recognise(c->t, combine(c->t, detail_of(c), result, c->in[i]));
  }
  c->out[0] = result;
}

static void mean(call *c) {
  translator *t = c->t;
  fold_inputs(c);
  c->out[0] = OVER(c->out[0], LIKE(c->out[0], (double)c->input_count));
}

/* f32 would round a large odd exponent to an even one. */
static value *real_power(translator *t, value *x, value *exponent) {
  value *result = combine(t, "power", x, cast(t, exponent, x->desc.dtype));
  if (!sdk_is_integer(exponent->desc.dtype) || sdk_bits(exponent->desc.dtype) < 32)
    return result;
  value *is_odd = cast(t, combine(t, "and", exponent, LIKE(exponent, 1)), GRAFT_BOOLEAN);
  value *size = absolute(t, result), *is_negative = ABOVE(LIKE(x, 0), PLUS(x, OVER(LIKE(x, 1), x))); /* also -0 */
  return choose(t, combine(t, "and", is_odd, is_negative), negated(t, size), size);
}

static void power(call *c) {
  translator *t = c->t;
  value *x = c->in[0], *exponent = c->in[1];
  graft_dtype dtype = x->desc.dtype;
  bool is_one_number = exponent->data && exponent->count == 1 && exponent->desc.rank <= x->desc.rank;
  if (sdk_is_integer(dtype))
    c->out[0] = exact_power(t, x, exponent);
  else if (is_one_number && fabs(real_at(exponent, 0)) <= 0x1p24)
    c->out[0] = raised(t, x, real_at(exponent, 0));
  else
    c->out[0] = cast(t, real_power(t, cast(t, x, wide_type(x)), exponent), dtype);
}

/* With the sign of the divisor, also for a zero. */
static value *real_modulo(translator *t, value *a, value *b) {
  value *rest = combine(t, "remainder", a, b), *zero = LIKE(a, 0), *is_downward = ABOVE(zero, b);
  value *moved = choose(t, combine(t, "xor", ABOVE(zero, rest), is_downward), PLUS(rest, b), rest);
  return choose(t, compare(t, "equal", rest, zero), choose(t, is_downward, LIKE(a, -0.0), zero), moved);
}

static void modulo(call *c) {
  if (int_attribute(c, "fmod", 0))
    c->out[0] = combine(c->t, "remainder", c->in[0], c->in[1]);
  else if (sdk_is_integer(c->in[0]->desc.dtype))
    c->out[0] = combine(c->t, "modulo", c->in[0], c->in[1]);
  else
    c->out[0] = real_modulo(c->t, c->in[0], c->in[1]);
}

static void shift(call *c) {
  c->out[0] =
      combine(c->t, is(text_attribute(c, "direction", ""), "LEFT") ? "shift_left" : "shift_right", c->in[0], c->in[1]);
}

static void relate(call *c) {
  c->out[0] = compare(c->t, detail_of(c), c->in[0], c->in[1]);
}

static void relate_swapped(call *c) {
  c->out[0] = compare(c->t, detail_of(c), c->in[1], c->in[0]);
}

static void where(call *c) {
  c->out[0] = choose(c->t, c->in[0], c->in[1], c->in[2]);
}

static void prelu(call *c) {
  translator *t = c->t;
  value *x = c->in[0];
  c->out[0] = sdk_is_integer(x->desc.dtype)
                  ? choose(t, ABOVE(LIKE(x, 0), x), TIMES(x, c->in[1]), x)
                  : emit(t, "PReLU", x->desc.dtype, IN(x, c->in[1]), ATTRS(INT("per_channel_broadcast", false)));
}

const converter arithmetic_converters[] = {
    {"Add", fold_inputs, 2, .detail = "add", .takes_ranges = true, .computes_sizes = true},
    {"And", fold_inputs, 2, .detail = "and", .takes_ranges = true},
    {"BitShift", shift, .least_inputs = 2, .attributes = "direction=LEFT|RIGHT!", .takes_ranges = true},
    {"BitwiseAnd", fold_inputs, 2, .detail = "and", .takes_ranges = true},
    {"BitwiseOr", fold_inputs, 2, .detail = "or", .takes_ranges = true},
    {"BitwiseXor", fold_inputs, 2, .detail = "xor", .takes_ranges = true},
    {"Div", fold_inputs, 2, .detail = "divide", .takes_ranges = true},
    {"Equal", relate, 2, .detail = "equal", .takes_ranges = true, .gives = "bool"},
    {"Greater", relate, 2, .detail = "greater", .takes_ranges = true, .gives = "bool"},
    {"GreaterOrEqual", relate, 2, .detail = "greater_equal", .takes_ranges = true, .gives = "bool"},
    {"Less", relate_swapped, 2, .detail = "greater", .takes_ranges = true, .gives = "bool"},
    {"LessOrEqual", relate_swapped, 2, .detail = "greater_equal", .takes_ranges = true, .gives = "bool"},
    {"Max", fold_inputs, 1, .detail = "maximum", .takes_ranges = true},
    {"Mean", mean, 1, .detail = "add", .computes_wide = true, .takes_ranges = true},
    {"Min", fold_inputs, 1, .detail = "minimum", .takes_ranges = true},
    {"Mod", modulo, .least_inputs = 2, .attributes = "fmod:i", .takes_ranges = true},
    {"Mul", fold_inputs, 2, .detail = "multiply", .takes_ranges = true, .computes_sizes = true},
    {"Or", fold_inputs, 2, .detail = "or", .takes_ranges = true},
    {"PRelu", prelu, .least_inputs = 2, .takes_ranges = true},
    {"Pow", power, .least_inputs = 2, .takes_ranges = true},
    {"Sub", fold_inputs, 2, .detail = "subtract", .takes_ranges = true, .computes_sizes = true},
    {"Sum", fold_inputs, 1, .detail = "add", .computes_wide = true, .takes_ranges = true},
    {"Where", where, .least_inputs = 3, .takes_ranges = true, .gives = "1"},
    {"Xor", fold_inputs, 2, .detail = "xor", .takes_ranges = true},
    {0},
};
