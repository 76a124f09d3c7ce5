/* Finds LayerNorm, RMSNorm and GELU where exporters have spelled them out. SiLU, rotary embeddings and attention need
 * nothing here: backends fuse those from their parts. */
#include "frontends/onnx/translate/convert.h"

enum { TERMS = 4, DEEPEST = 6 };

/* The inputs of the op that gives a value, if that is of this kind. */
static value *const *inputs_if(const value *x, const char *kind) {
  return x && !x->data && x->producer && is(x->producer->kind, kind) ? x->producer->inputs : NULL;
}

static bool is_number(const value *x) {
  return x->data && x->count == 1;
}

/* A constant was rounded to its type, or typed with fewer digits. */
static bool is_near(const value *x, double found, double expected) {
  return fabs(found - expected) <= fabs(expected) * (x->desc.dtype == GRAFT_F32   ? 1e-6
                                                     : x->desc.dtype == GRAFT_F16 ? 2e-3
                                                                                  : 1e-2);
}

/* Looks through products with numbers, which it collects. */
static value *unscaled(value *x, double *factor) {
  for (int depth = 0; depth < DEEPEST; depth++) {
    value *const *product = inputs_if(x, "Multiply"), *const *quotient = inputs_if(x, "Divide");
    if (product && (is_number(product[0]) || is_number(product[1]))) {
      x = product[is_number(product[0])];
      *factor *= real_at(product[!is_number(product[0])], 0);
    } else if (quotient && is_number(quotient[1])) {
      x = quotient[0];
      *factor /= real_at(quotient[1], 0);
    }
  }
  return x;
}

typedef struct polynomial {
  double terms[TERMS];
} polynomial;

static const polynomial no_polynomial = {{NAN, NAN, NAN, NAN}};

static polynomial multiply(polynomial a, polynomial b) {
  polynomial product = {{0}};
  for (int i = 0; i < TERMS; i++)
    for (int j = 0; j < TERMS; j++)
      if (i + j < TERMS)
        product.terms[i + j] += a.terms[i] * b.terms[j];
      else if (a.terms[i] * b.terms[j] != 0)
        return no_polynomial;
  return product;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static polynomial polynomial_in(const value *x, const value *whole, int depth) {
  if (whole == x || is_number(whole))
    return whole == x ? (polynomial){{0, 1}} : (polynomial){{real_at(whole, 0)}};
  if (depth == DEEPEST || whole->data || !whole->producer)
    return no_polynomial;
  const operation *op = whole->producer;
  bool is_sum = is(op->kind, "Add"), is_quotient = is(op->kind, "Divide") && is_number(op->inputs[1]);
  double exponent = is(op->kind, "Pow") ? graft_node_float(&op->attributes, "beta") : 0;
  if (!is_sum && !is_quotient && !is(op->kind, "Multiply") && exponent != 2 && exponent != 3)
    return no_polynomial;
  polynomial a = polynomial_in(x, op->inputs[0], depth + 1);
  if (exponent)
    return multiply(a, exponent == 2 ? a : multiply(a, a));
  polynomial b =
      is_quotient ? (polynomial){{1 / real_at(op->inputs[1], 0)}} : polynomial_in(x, op->inputs[1], depth + 1);
  for (int i = 0; is_sum && i < TERMS; i++)
    a.terms[i] += b.terms[i];
  return is_sum ? a : multiply(a, b);
}

static bool is_polynomial(const value *x, const value *whole, double linear, double cubic) {
  polynomial found = polynomial_in(x, whole, 0);
  return found.terms[0] == 0 && found.terms[2] == 0 && is_near(x, found.terms[1], linear) &&
         is_near(x, found.terms[3], cubic);
}

/* Which GELU's mode has x times this gate as its double, or NULL. */
static const char *gelu_mode(const value *x, const value *gate) {
  const double slope = M_2_SQRTPI * M_SQRT1_2;
  value *const *sum = inputs_if(gate, "Add");
  if (!sum || !is_number(sum[!is_number(sum[0])]) || real_at(sum[!is_number(sum[0])], 0) != 1)
    return NULL;
  value *const *erf = inputs_if(sum[is_number(sum[0])], "Erf"), *const *tanh =
                                                                    inputs_if(sum[is_number(sum[0])], "Tanh");
  if (erf && is_polynomial(x, erf[0], M_SQRT1_2, 0))
    return "gelu_erf";
  return tanh && is_polynomial(x, tanh[0], slope, slope * 0.044715) ? "gelu_tanh" : NULL;
}

static value *find_gelu(translator *t, value *result) {
  double factor = 1;
  value *const *product = inputs_if(unscaled(result, &factor), "Multiply");
  value *sides[] = {product ? unscaled(product[0], &factor) : NULL, product ? unscaled(product[1], &factor) : NULL};
  for (int i = 0; product && factor == 0.5 && i < 2; i++) {
    const char *mode = have_same_dims(sides[i], result) ? gelu_mode(sides[i], sides[!i]) : NULL;
    if (mode)
      return emit(t, "GELU", result->desc.dtype, IN(sides[i]), ATTRS(TEXT("mode", mode)));
  }
  return NULL;
}

/* What is averaged, if that is over all axes from one on. */
static value *averaged(const value *mean, int *axis) {
  value *const *in = inputs_if(mean, "ReduceMean");
  if (!in)
    return NULL;
  int first = (int)graft_node_int(&mean->producer->attributes, "axes");
  bool is_trailing = first + (int)graft_node_attr(&mean->producer->attributes, "axes").count == in[0]->desc.rank;
  if (*axis < 0)
    *axis = first;
  return is_trailing && first == *axis ? in[0] : NULL;
}

static bool is_square_of(const value *square, const value *x) {
  value *const *product = inputs_if(square, "Multiply"), *const *power = inputs_if(square, "Pow");
  return product ? product[0] == x && product[1] == x
                 : power && power[0] == x && graft_node_float(&square->producer->attributes, "beta") == 2;
}

/* x over the root of `variance`, which is a mean of squares plus a number. */
static value *find_norm(translator *t, value *x, const value *variance) {
  value *const *sum = inputs_if(variance, "Add"), *const *difference = inputs_if(x, "Subtract");
  int axis = -1;
  if (!sum || !is_number(sum[!is_number(sum[0])]) || variance->desc.rank != x->desc.rank ||
      !is_square_of(averaged(sum[is_number(sum[0])], &axis), x))
    return NULL;
  bool is_centred = difference && averaged(difference[1], &axis) == difference[0];
  return normalise(t, is_centred ? difference[0] : x, axis, real_at(sum[!is_number(sum[0])], 0), is_centred, NULL,
                   NULL);
}

static const value *under_inverse_root(const value *x) {
  value *const *inverse = inputs_if(x, "Reciprocal"), *const *quotient = inputs_if(x, "Divide"),
               *const *power = inputs_if(x, "Pow");
  if (power)
    return graft_node_float(&x->producer->attributes, "beta") == -0.5F ? power[0] : NULL;
  if (quotient && is_number(quotient[0]) && real_at(quotient[0], 0) == 1)
    inverse = quotient + 1;
  value *const *root = inverse ? inputs_if(inverse[0], "Sqrt") : NULL;
  return root ? root[0] : NULL;
}

static value *find_affine(translator *t, value *scaled, value *beta) {
  value *const *product = inputs_if(scaled, "Multiply");
  for (int i = 0; product && i < 2; i++) {
    value *const *norm = inputs_if(product[i], "LayerNorm");
    const graft_node *attributes = norm ? &product[i]->producer->attributes : NULL;
    if (norm && !norm[1] && beta->data && product[!i]->data)
      return normalise(t, norm[0], (int)graft_node_int(attributes, "begin_norm_axis"),
                       graft_node_float(attributes, "epsilon"), true, product[!i], beta);
  }
  return NULL;
}

value *recognise(translator *t, value *result) {
  if (result->desc.dtype == GRAFT_F64) /* its constants would be rounded */
    return result;
  value *const *sum = inputs_if(result, "Add"), *const *product = inputs_if(result, "Multiply"),
               *const *quotient = inputs_if(result, "Divide");
  value *const *root = quotient ? inputs_if(quotient[1], "Sqrt") : NULL;
  value *found = root ? find_norm(t, quotient[0], root[0]) : NULL;
  if (!found && (product || quotient))
    found = find_gelu(t, result);
  for (int i = 0; i < 2 && !found && (sum || product); i++)
    found = sum ? find_affine(t, sum[i], sum[!i]) : find_norm(t, product[i], under_inverse_root(product[!i]));
  return found && have_same_dims(found, result) ? found : result;
}
