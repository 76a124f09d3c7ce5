/* The element-wise ops, each as a formula of its inputs x[0], x[1], ... A gradient's x[1] is that of the result. */
#include "plugins/reference/reference.h"

#define FORMULA(name, ...)                                                                                             \
  static double name(const ref_op *op, const double *x) {                                                              \
    (void)op;                                                                                                          \
    return __VA_ARGS__;                                                                                                \
  }

static double logistic(double x) {
  return 1 / (1 + exp(-x));
}

static double log_one_plus_exp(double x) {
  return x > 0 ? x + log1p(exp(-x)) : log1p(exp(x));
}

/* NaN stays NaN. */
static double limit(double x, double low, double high) {
  double raised = x < low ? low : x;
  return raised > high ? high : raised;
}

static const double gelu_cubic = 0.044715, root_two_over_pi = M_2_SQRTPI * M_SQRT1_2;

static double gelu_gate(const ref_op *op, double x) {
  return op->is_tanh ? logistic(2 * root_two_over_pi * x * (1 + gelu_cubic * x * x)) : erfc(-x * M_SQRT1_2) / 2;
}

static double gelu_slope(const ref_op *op, double x) {
  double gate = gelu_gate(op, x);
  if (op->is_tanh)
    return gate + x * gate * (1 - gate) * 2 * root_two_over_pi * (1 + 3 * gelu_cubic * x * x);
  return gate + x * exp(-x * x / 2) * root_two_over_pi / 2;
}

static double mish_slope(double x) {
  double gate = tanh(log_one_plus_exp(x));
  return gate + x * (1 - gate * gate) * logistic(x);
}

static double hard_gate(const ref_op *op, double x) {
  return limit(op->alpha * x + op->beta, 0, 1);
}

static double logistic_slope(double y) {
  return y * (1 - y);
}

static double hard_swish_slope(double x) {
  if (x <= -3)
    return 0;
  return x >= 3 ? 1 : x / 3 + 0.5;
}

static bool passes_clamp(const ref_op *op, double x) {
  return x > op->alpha && (op->uses_dst ? x < op->beta : x <= op->beta);
}

FORMULA(same, x[0])
FORMULA(absolute, fabs(x[0]))
FORMULA(clamp, limit(x[0], op->alpha, op->beta))
FORMULA(elu, x[0] > 0 ? x[0] : op->alpha * expm1(x[0]))
FORMULA(exponential, exp(x[0]))
FORMULA(gelu, gelu_gate(op, x[0]) * x[0])
FORMULA(hard_sigmoid, hard_gate(op, x[0]))
FORMULA(hard_swish, limit(x[0] / 6 + 0.5, 0, 1) * x[0])
FORMULA(leaky_relu, x[0] >= 0 ? x[0] : op->alpha * x[0])
FORMULA(logarithm, log(x[0]))
FORMULA(mish, tanh(log_one_plus_exp(x[0])) * x[0])
FORMULA(power, pow(x[0], op->beta))
FORMULA(reciprocal, 1 / x[0])
FORMULA(relu, limit(x[0], 0, INFINITY))
FORMULA(round_even, rint(x[0]))
FORMULA(sigmoid, logistic(x[0]))
FORMULA(softplus, log_one_plus_exp(op->beta *x[0]) / op->beta)
FORMULA(root, sqrt(x[0]))
FORMULA(square, x[0] * x[0])
FORMULA(hyperbolic_tangent, tanh(x[0]))

FORMULA(sine, sin(x[0]))
FORMULA(cosine, cos(x[0]))
FORMULA(error_function, erf(x[0]))
FORMULA(round_down, floor(x[0]))

FORMULA(any_power, pow(x[0], x[1]))
FORMULA(what_remains, fmod(x[0], x[1]))
FORMULA(add, x[0] + x[1])
FORMULA(subtract, x[0] - x[1])
FORMULA(multiply, x[0] * x[1])
FORMULA(divide, x[0] / x[1])
FORMULA(maximum, x[0] > x[1] || isnan(x[0]) ? x[0] : x[1])
FORMULA(minimum, x[0] < x[1] || isnan(x[0]) ? x[0] : x[1])
FORMULA(squared_difference, (x[0] - x[1]) * (x[0] - x[1]))
FORMULA(greater_equal, x[0] >= x[1])
FORMULA(prelu, x[0] >= 0 ? x[0] : x[0] * x[1])
FORMULA(choose, ref_whole(x[0]) ? x[1] : x[2])
FORMULA(batch_norm, (x[0] - x[3]) / sqrt(x[4] + op->alpha) * x[1] + x[2])

FORMULA(absolute_back, ((x[0] > 0) - (x[0] < 0)) * x[1])
FORMULA(clamp_back, passes_clamp(op, x[0]) ? x[1] : 0)
FORMULA(elu_back, x[0] > 0 ? x[1] : (op->uses_dst ? x[0] + op->alpha : op->alpha * exp(x[0])) * x[1])
FORMULA(gelu_back, gelu_slope(op, x[0]) * x[1])
FORMULA(hard_sigmoid_back, hard_gate(op, x[0]) > 0 && hard_gate(op, x[0]) < 1 ? op->alpha * x[1] : 0)
FORMULA(hard_swish_back, hard_swish_slope(x[0]) * x[1])
FORMULA(mish_back, mish_slope(x[0]) * x[1])
FORMULA(relu_back, x[0] > 0 ? x[1] : 0)
FORMULA(sigmoid_back, logistic_slope(op->uses_dst ? x[0] : logistic(x[0])) * x[1])
FORMULA(softplus_back, logistic(op->beta *x[0]) * x[1])
FORMULA(root_back, x[1] / (2 * (op->uses_dst ? x[0] : sqrt(x[0]))))
FORMULA(hyperbolic_tangent_back, (1 - pow(op->uses_dst ? x[0] : tanh(x[0]), 2)) * x[1])

static void arrange_transpose(ref_op *op) {
  int order[GRAFT_MAX_RANK];
  sdk_transpose_order(op->node, op->in->rank, order);
  sdk_permute(op->in, order);
}

const ref_kind pointwise_kinds[] = {
    {"Abs", .point = absolute},
    {"AbsBackward", .point = absolute_back},
    {"Add", .point = add},
    {"BatchNormInference", .point = batch_norm},
    {"BiasAdd", .point = add},
    {"Clamp", .point = clamp},
    {"ClampBackward", .point = clamp_back},
    {"Cos", .point = cosine},
    {"Divide", .point = divide},
    {"Elu", .point = elu},
    {"EluBackward", .point = elu_back},
    {"Erf", .point = error_function},
    {"Exp", .point = exponential},
    {"Expand", .point = same, .is_exact = true},
    {"Floor", .point = round_down},
    {"GELU", .point = gelu},
    {"GELUBackward", .point = gelu_back},
    {"GreaterEqual", .point = greater_equal},
    {"HardSigmoid", .point = hard_sigmoid},
    {"HardSigmoidBackward", .point = hard_sigmoid_back},
    {"HardSwish", .point = hard_swish},
    {"HardSwishBackward", .point = hard_swish_back},
    {"LeakyReLU", .point = leaky_relu},
    {"Log", .point = logarithm},
    {"Maximum", .point = maximum},
    {"Minimum", .point = minimum},
    {"Mish", .point = mish},
    {"MishBackward", .point = mish_back},
    {"Multiply", .point = multiply},
    {"PReLU", .point = prelu},
    {"Pow", .point = power},
    {"Power", .point = any_power},
    {"ReLU", .point = relu},
    {"ReLUBackward", .point = relu_back},
    {"Reciprocal", .point = reciprocal},
    {"Remainder", .point = what_remains},
    {"Reorder", .point = same, .is_exact = true},
    {"Round", .point = round_even},
    {"Select", .point = choose, .is_exact = true},
    {"Sigmoid", .point = sigmoid},
    {"SigmoidBackward", .point = sigmoid_back},
    {"Sin", .point = sine},
    {"SoftPlus", .point = softplus},
    {"SoftPlusBackward", .point = softplus_back},
    {"Sqrt", .point = root},
    {"SqrtBackward", .point = root_back},
    {"Square", .point = square},
    {"SquaredDifference", .point = squared_difference},
    {"StaticTranspose", .point = same, .arrange = arrange_transpose, .is_exact = true},
    {"Subtract", .point = subtract},
    {"Tanh", .point = hyperbolic_tangent},
    {"TanhBackward", .point = hyperbolic_tangent_back},
    {"TypeCast", .point = same},
    {0},
};
