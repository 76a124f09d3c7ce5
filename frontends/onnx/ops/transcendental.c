/* The inverse and the hyperbolic functions, from those that backends have. Each keeps its relative precision near 0,
 * and does not overflow before its result does. */
#include "frontends/onnx/ops/ops.h"

#define NUMBER(number) LIKE(x, number)

/* x + sign x^3 / 3 + x^5 / 5 + ..., for x up to `largest`. */
static value *odd_series(translator *t, value *x, double sign, double largest) {
  const int terms = (int)ceil((x->desc.dtype == GRAFT_F64 ? 53 : 24) / (-2 * log2(largest)));
  value *square = TIMES(x, x), *sum = NULL;
  for (int i = terms; i-- > 0;) {
    value *term = NUMBER(pow(sign, i) / (2 * i + 1));
    sum = sum ? PLUS(TIMES(sum, square), term) : term;
  }
  return TIMES(sum, x);
}

/* An odd function's value for the size of x. A zero keeps its sign. */
static value *with_sign_of(translator *t, value *x, value *size) {
  return choose(t, ABOVE(x, NUMBER(0)), size, choose(t, ABOVE(NUMBER(0), x), negated(t, size), x));
}

static value *root(translator *t, value *x) {
  return apply(t, "Sqrt", x);
}

/* The series of 2 atanh(x / (2 + x)) near 0, where a GPU's logarithm has only an absolute precision. */
static value *log_one_plus(translator *t, value *x) {
  value *near = odd_series(t, OVER(TIMES(x, NUMBER(0.5)), PLUS(TIMES(x, NUMBER(0.5)), NUMBER(1))), 1, 1.0 / 3);
  value *is_near = combine(t, "and", ABOVE(x, NUMBER(-0.5)), ABOVE(NUMBER(1), x));
  value *is_tiny = ABOVE(NUMBER(0x1p-60), absolute(t, x));
  return choose(t, is_tiny, x, choose(t, is_near, TIMES(near, NUMBER(2)), apply(t, "Log", PLUS(x, NUMBER(1)))));
}

static value *exp_minus_one(translator *t, value *x) {
  value *power = apply(t, "Exp", x), *size = absolute(t, x);
  value *near = TIMES(apply(t, "Tanh", TIMES(x, NUMBER(0.5))), PLUS(power, NUMBER(1)));
  return choose(t, ABOVE(NUMBER(0x1p-60), size), x, choose(t, ABOVE(NUMBER(1), size), near, MINUS(power, NUMBER(1))));
}

/* Beyond tan(pi / 8), the angle is measured from pi / 4 or pi / 2. */
static value *arctangent(translator *t, value *x) {
  value *size = absolute(t, x), *is_large = ABOVE(size, NUMBER(M_SQRT2 + 1)),
        *is_middle = ABOVE(size, NUMBER(M_SQRT2 - 1));
  value *above = choose(t, is_large, NUMBER(-1), choose(t, is_middle, MINUS(size, NUMBER(1)), size));
  value *below = choose(t, is_large, size, choose(t, is_middle, PLUS(size, NUMBER(1)), NUMBER(1)));
  value *start = choose(t, is_large, NUMBER(M_PI_2), choose(t, is_middle, NUMBER(M_PI_4), NUMBER(0)));
  return with_sign_of(t, x, PLUS(odd_series(t, OVER(above, below), -1, M_SQRT2 - 1), start));
}

static value *arcsine(translator *t, value *x) {
  return arctangent(t, OVER(x, root(t, TIMES(MINUS(NUMBER(1), x), PLUS(x, NUMBER(1))))));
}

static value *arccosine(translator *t, value *x) {
  return TIMES(arctangent(t, root(t, OVER(MINUS(NUMBER(1), x), PLUS(x, NUMBER(1))))), NUMBER(2));
}

static value *hyperbolic_cosine(translator *t, value *x) {
  value *half = apply(t, "Exp", TIMES(absolute(t, x), NUMBER(0.5)));
  return PLUS(TIMES(TIMES(half, NUMBER(0.5)), half), OVER(NUMBER(0.5), TIMES(half, half)));
}

static value *hyperbolic_sine(translator *t, value *x) {
  return TIMES(apply(t, "Tanh", x), hyperbolic_cosine(t, x));
}

/* From where x + 1 is x in its square. */
static value *unless_huge(translator *t, value *x, value *otherwise) {
  return choose(t, ABOVE(x, NUMBER(0x1p28)), PLUS(apply(t, "Log", x), NUMBER(M_LN2)), otherwise);
}

static value *area_sine(translator *t, value *x) {
  value *size = absolute(t, x), *square = TIMES(x, x);
  value *more = OVER(square, PLUS(root(t, PLUS(square, NUMBER(1))), NUMBER(1)));
  return with_sign_of(t, x, unless_huge(t, size, log_one_plus(t, PLUS(size, more))));
}

static value *area_cosine(translator *t, value *x) {
  value *rest = MINUS(x, NUMBER(1));
  return unless_huge(t, x, log_one_plus(t, PLUS(rest, TIMES(root(t, rest), root(t, PLUS(x, NUMBER(1)))))));
}

static value *area_tangent(translator *t, value *x) {
  value *size = absolute(t, x);
  return with_sign_of(t, x, TIMES(log_one_plus(t, OVER(PLUS(size, size), MINUS(NUMBER(1), size))), NUMBER(0.5)));
}

static void convert(call *c) {
  static const struct {
    const char *type;
    value *(*formula)(translator *t, value *x);
  } formulas[] = {{"Acos", arccosine},         {"Acosh", area_cosine},   {"Asin", arcsine},
                  {"Asinh", area_sine},        {"Atan", arctangent},     {"Atanh", area_tangent},
                  {"Cosh", hyperbolic_cosine}, {"Expm1", exp_minus_one}, {"Log1p", log_one_plus},
                  {"Sinh", hyperbolic_sine}};
  for (size_t i = 0; i < sizeof formulas / sizeof *formulas; i++)
    if (is(formulas[i].type, c->node->converter->type))
      c->out[0] = formulas[i].formula(c->t, c->in[0]);
}

#define FUNCTION(type)                                                                                                 \
  { type, convert, .least_inputs = 1, .computes_wide = true, .takes_ranges = true }

const converter transcendental_converters[] = {
    FUNCTION("Acos"),
    FUNCTION("Acosh"),
    FUNCTION("Asin"),
    FUNCTION("Asinh"),
    FUNCTION("Atan"),
    FUNCTION("Atanh"),
    FUNCTION("Cosh"),
    FUNCTION("Expm1"),
    FUNCTION("Log1p"),
    FUNCTION("Sinh"),
    {0},
};
