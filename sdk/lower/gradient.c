/* The gradients of element-wise ops. Input 0 is the forward op's input or, with use_dst, its result. */
#include "sdk/lower/rules.h"

static bool uses_dst(const lowering *op) {
  return graft_node_int(op->node, "use_dst");
}

static ir_node *forward_result(const lowering *op, sdk_opcode opcode) {
  return uses_dst(op) ? op->in[0] : ir_map(op->ir, opcode, op->in[0], NULL, NULL);
}

static void absolute(lowering *op) {
  op->out[0] = TIMES(MINUS(ABOVE(op->in[0], NUMBER(0)), ABOVE(NUMBER(0), op->in[0])), op->in[1]);
}

static void clamp(lowering *op) {
  ir_node *x = op->in[0], *high = NUMBER(ATTRIBUTE("max"));
  ir_node *is_inside = TIMES(ABOVE(x, NUMBER(ATTRIBUTE("min"))), uses_dst(op) ? ABOVE(high, x) : NOT_BELOW(high, x));
  op->out[0] = CHOOSE(is_inside, op->in[1], NUMBER(0));
}

static void elu(lowering *op) {
  ir_node *x = op->in[0], *alpha = NUMBER(ATTRIBUTE("alpha"));
  op->out[0] = CHOOSE(ABOVE(x, NUMBER(0)), op->in[1],
                      TIMES(uses_dst(op) ? PLUS(x, alpha) : TIMES(APPLY(EXP, x), alpha), op->in[1]));
}

/* The slope of the sigmoid, without the cancellation in 1 - sigmoid(x). */
static ir_node *sigmoid_slope(const lowering *op, ir_node *x) {
  return TIMES(APPLY(SIGMOID, x), APPLY(SIGMOID, TIMES(x, NUMBER(-1))));
}

static void gelu(lowering *op) {
  const double root_two_over_pi = M_2_SQRTPI * M_SQRT1_2, linear = 2 * root_two_over_pi, cubic = linear * 0.044715;
  ir_node *x = op->in[0], *square = TIMES(x, x), *gate, *gate_slope;
  if (graft_node_is(op->node, "mode", "gelu_tanh")) {
    ir_node *inner = TIMES(AFFINE(square, NUMBER(cubic), NUMBER(linear)), x);
    gate = APPLY(SIGMOID, inner);
    gate_slope = TIMES(sigmoid_slope(op, inner), AFFINE(square, NUMBER(3 * cubic), NUMBER(linear)));
  } else {
    gate = APPLY(NORMAL_CDF, x);
    gate_slope = TIMES(APPLY(EXP, TIMES(square, NUMBER(-0.5))), NUMBER(root_two_over_pi / 2));
  }
  op->out[0] = TIMES(AFFINE(x, gate_slope, gate), op->in[1]);
}

static void hard_sigmoid(lowering *op) {
  ir_node *alpha = NUMBER(ATTRIBUTE("alpha")), *line = AFFINE(op->in[0], alpha, NUMBER(ATTRIBUTE("beta")));
  op->out[0] = CHOOSE(TIMES(ABOVE(line, NUMBER(0)), ABOVE(NUMBER(1), line)), TIMES(op->in[1], alpha), NUMBER(0));
}

static void hard_swish(lowering *op) {
  ir_node *x = op->in[0], *upper = CHOOSE(NOT_BELOW(x, NUMBER(3)), NUMBER(1), AFFINE(x, NUMBER(1.0 / 3), NUMBER(0.5)));
  op->out[0] = TIMES(CHOOSE(NOT_BELOW(NUMBER(-3), x), NUMBER(0), upper), op->in[1]);
}

static void mish(lowering *op) {
  ir_node *x = op->in[0], *soft = APPLY(SOFTPLUS, x);
  ir_node *gate_slope = TIMES(TIMES(sigmoid_slope(op, TIMES(soft, NUMBER(2))), NUMBER(4)), APPLY(SIGMOID, x));
  op->out[0] = TIMES(AFFINE(x, gate_slope, APPLY(TANH, soft)), op->in[1]);
}

static void relu(lowering *op) {
  op->out[0] = CHOOSE(ABOVE(op->in[0], NUMBER(0)), op->in[1], NUMBER(0));
}

static void sigmoid(lowering *op) {
  ir_node *x = op->in[0];
  op->out[0] = TIMES(uses_dst(op) ? TIMES(x, MINUS(NUMBER(1), x)) : sigmoid_slope(op, x), op->in[1]);
}

static void softplus(lowering *op) {
  op->out[0] = TIMES(APPLY(SIGMOID, TIMES(op->in[0], NUMBER(ATTRIBUTE("beta")))), op->in[1]);
}

static void root(lowering *op) {
  op->out[0] = OVER(op->in[1], TIMES(forward_result(op, SDK_SQRT), NUMBER(2)));
}

static void hyperbolic_tangent(lowering *op) {
  ir_node *x = op->in[0];
  ir_node *slope = uses_dst(op) ? TIMES(MINUS(NUMBER(1), x), PLUS(x, NUMBER(1)))
                                : TIMES(sigmoid_slope(op, TIMES(x, NUMBER(2))), NUMBER(4));
  op->out[0] = TIMES(slope, op->in[1]);
}

static void prelu(lowering *op) {
  ir_node *x = op->in[0], *gradient = op->in[2];
  graft_desc slope = sdk_probe(&op->in[1]->desc);
  unsigned shared_axes = 0;
  sdk_broadcast_operand(op->node, 1, &slope, op->shape);
  for (int i = 0; i < slope.rank; i++)
    shared_axes |= (unsigned)(slope.strides[i] == 0) << i;
  op->out[0] = CHOOSE(ABOVE(x, NUMBER(0)), gradient, TIMES(gradient, ir_view(op->ir, op->in[1], slope)));
  op->out[1] = ir_reduce(op->ir, IR_SUM, CHOOSE(ABOVE(x, NUMBER(0)), NUMBER(0), TIMES(gradient, x)), shared_axes);
}

const lower_rule gradient_rules[] = {
    {"AbsBackward", absolute, 0},
    {"ClampBackward", clamp, 0},
    {"EluBackward", elu, 0},
    {"GELUBackward", gelu, 0},
    {"HardSigmoidBackward", hard_sigmoid, 0},
    {"HardSwishBackward", hard_swish, 0},
    {"MishBackward", mish, 0},
    {"PReLUBackward", prelu, 0},
    {"ReLUBackward", relu, 0},
    {"SigmoidBackward", sigmoid, 0},
    {"SoftPlusBackward", softplus, 0},
    {"SqrtBackward", root, 0},
    {"TanhBackward", hyperbolic_tangent, 0},
    {0},
};
