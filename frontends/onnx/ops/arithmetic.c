/* The element-wise ops of several tensors. */
#include "frontends/onnx/convert.h"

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
  tracer *t = c->t;
  fold_inputs(c);
  c->out[0] = OVER(c->out[0], LIKE(c->out[0], (double)c->input_count));
}

static void power(call *c) {
  tracer *t = c->t;
  value *x = c->in[0], *exponent = c->in[1];
  graft_dtype dtype = x->desc.dtype;
  if (sdk_is_integer(dtype) && sdk_is_integer(exponent->desc.dtype))
    c->out[0] = cast(t, combine(t, "power", cast(t, x, GRAFT_S64), cast(t, exponent, GRAFT_S64)), dtype);
  else if (!sdk_is_integer(dtype) && exponent->data && exponent->count == 1 && exponent->desc.rank <= x->desc.rank &&
           isfinite(real_at(exponent, 0)))
    c->out[0] = emit(t, "Pow", dtype, IN(x), ATTRS(REAL("beta", real_at(exponent, 0))));
  else
    c->out[0] = cast(t, combine(t, "power", cast(t, x, GRAFT_F32), cast(t, exponent, GRAFT_F32)), dtype);
}

static void modulo(call *c) {
  c->out[0] = combine(c->t, int_attribute(c, "fmod", 0) ? "remainder" : "modulo", c->in[0], c->in[1]);
}

static void shift(call *c) {
  c->out[0] =
      combine(c->t, is(text_attribute(c, "direction", ""), "LEFT") ? "shift_left" : "shift_right", c->in[0], c->in[1]);
}

static void relate(call *c) {
  bool is_swapped = c->node->converter->type[0] == 'L';
  c->out[0] = compare(c->t, detail_of(c), c->in[is_swapped], c->in[!is_swapped]);
}

static void where(call *c) {
  c->out[0] = choose(c->t, c->in[0], c->in[1], c->in[2]);
}

static void prelu(call *c) {
  tracer *t = c->t;
  value *x = c->in[0];
  c->out[0] = sdk_is_integer(x->desc.dtype)
                  ? choose(t, ABOVE(LIKE(x, 0), x), TIMES(x, c->in[1]), x)
                  : emit(t, "PReLU", x->desc.dtype, IN(x, c->in[1]), ATTRS(INT("per_channel_broadcast", false)));
}

const converter arithmetic_converters[] = {
    {"Add", fold_inputs, 2, .detail = "add"},
    {"And", fold_inputs, 2, .detail = "and"},
    {"BitShift", shift, .least_inputs = 2},
    {"BitwiseAnd", fold_inputs, 2, .detail = "and"},
    {"BitwiseOr", fold_inputs, 2, .detail = "or"},
    {"BitwiseXor", fold_inputs, 2, .detail = "xor"},
    {"Div", fold_inputs, 2, .detail = "divide"},
    {"Equal", relate, 2, .detail = "equal"},
    {"Greater", relate, 2, .detail = "greater"},
    {"GreaterOrEqual", relate, 2, .detail = "greater_equal"},
    {"Less", relate, 2, .detail = "greater"},
    {"LessOrEqual", relate, 2, .detail = "greater_equal"},
    {"Max", fold_inputs, 1, .detail = "maximum"},
    {"Mean", mean, 1, .detail = "add"},
    {"Min", fold_inputs, 1, .detail = "minimum"},
    {"Mod", modulo, .least_inputs = 2},
    {"Mul", fold_inputs, 2, .detail = "multiply"},
    {"Or", fold_inputs, 2, .detail = "or"},
    {"PRelu", prelu, .least_inputs = 2},
    {"Pow", power, .least_inputs = 2},
    {"Sub", fold_inputs, 2, .detail = "subtract"},
    {"Sum", fold_inputs, 1, .detail = "add"},
    {"Where", where, .least_inputs = 3},
    {"Xor", fold_inputs, 2, .detail = "xor"},
    {0},
};
