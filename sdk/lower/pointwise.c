/* The forward element-wise ops. */
#include "sdk/lower/rules.h"

static void unary(lowering *op) {
  op->out[0] = ir_unary(op->ir, (sdk_opcode)rule_variant(op), op->in[0], ATTRIBUTE("alpha"), 0);
}

static void same(lowering *op) {
  op->out[0] = op->in[0];
}

static ir_node *as_float(const lowering *op, uint32_t port) {
  ir_node *value = rule_operand(op, port, op->shape);
  return value->desc.dtype == GRAFT_S32 ? APPLY(TO_FLOAT, value) : value;
}

static void binary(lowering *op) {
  sdk_opcode opcode = (sdk_opcode)rule_variant(op);
  if (op->in[0]->desc.dtype != GRAFT_S32 || op->in[1]->desc.dtype != GRAFT_S32) {
    op->out[0] = ir_map(op->ir, opcode, as_float(op, 0), as_float(op, 1), NULL);
    return;
  }
  sdk_opcode whole = opcode == SDK_ADD ? SDK_INT_ADD : SDK_INT_SUBTRACT;
  op->out[0] = ir_map(op->ir, opcode == SDK_GREATER_EQUAL ? SDK_INT_GREATER_EQUAL : whole,
                      rule_operand(op, 0, op->shape), rule_operand(op, 1, op->shape), NULL);
}

static void relu(lowering *op) {
  op->out[0] = LIMIT(op->in[0], 0, INFINITY);
}

static void clamp(lowering *op) {
  op->out[0] = LIMIT(op->in[0], ATTRIBUTE("min"), ATTRIBUTE("max"));
}

static void gelu(lowering *op) {
  op->out[0] = graft_node_is(op->node, "mode", "gelu_tanh") ? APPLY(GELU_TANH, op->in[0]) : APPLY(GELU_ERF, op->in[0]);
}

static void hard_sigmoid(lowering *op) {
  op->out[0] = LIMIT(AFFINE(op->in[0], NUMBER(ATTRIBUTE("alpha")), NUMBER(ATTRIBUTE("beta"))), 0, 1);
}

static void hard_swish(lowering *op) {
  op->out[0] = TIMES(TIMES(LIMIT(PLUS(op->in[0], NUMBER(3)), 0, 6), NUMBER(1.0 / 6)), op->in[0]);
}

static void leaky_relu(lowering *op) {
  ir_node *x = op->in[0], *slope = op->in[1] ? rule_operand(op, 1, op->shape) : NUMBER(ATTRIBUTE("alpha"));
  op->out[0] = CHOOSE(NOT_BELOW(x, NUMBER(0)), x, TIMES(x, slope));
}

static void mish(lowering *op) {
  op->out[0] = TIMES(APPLY(TANH, APPLY(SOFTPLUS, op->in[0])), op->in[0]);
}

static ir_node *whole_power(const lowering *op, ir_node *x, unsigned exponent) {
  ir_node *result = NULL;
  for (; exponent; exponent /= 2, x = TIMES(x, x))
    if (exponent % 2)
      result = result ? TIMES(result, x) : x;
  return result ? result : ir_broadcast(op->ir, NUMBER(1), op->shape);
}

/* The whole part goes by squaring, which keeps the sign, and keeps the argument of exp() small and so accurate. Each
 * squaring doubles the error, so that is only for small exponents. */
static void power(lowering *op) {
  enum { MOST_SQUARED = 16 };
  float exponent = ATTRIBUTE("beta"), size = fabsf(exponent), whole = floorf(size);
  if (!(size <= MOST_SQUARED)) {
    op->out[0] = COMBINE(POWER, op->in[0], NUMBER(exponent));
    return;
  }
  ir_node *x = op->in[0], *result = whole_power(op, x, (unsigned)whole);
  if (size != whole) {
    ir_node *rest = size - whole == 0.5F ? APPLY(SQRT, x) : APPLY(EXP, TIMES(APPLY(LOG, x), NUMBER(size - whole)));
    result = whole ? TIMES(result, rest) : rest;
  }
  op->out[0] = exponent < 0 ? OVER(NUMBER(1), result) : result;
}

static void reciprocal(lowering *op) {
  op->out[0] = OVER(NUMBER(1), op->in[0]);
}

static void softplus(lowering *op) {
  op->out[0] = OVER(APPLY(SOFTPLUS, TIMES(op->in[0], NUMBER(ATTRIBUTE("beta")))), NUMBER(ATTRIBUTE("beta")));
}

static void square(lowering *op) {
  ir_node *x = op->in[1] ? MINUS(as_float(op, 0), as_float(op, 1)) : op->in[0];
  op->out[0] = TIMES(x, x);
}

static void choose(lowering *op) {
  op->out[0] = CHOOSE(rule_operand(op, 0, op->shape), rule_operand(op, 1, op->shape), rule_operand(op, 2, op->shape));
  if (sdk_is_integer(op->shape->dtype))
    op->out[0]->desc.dtype = op->shape->dtype;
}

static void generate_index(lowering *op) {
  graft_desc index = *op->shape;
  for (int i = 0; i < index.rank; i++)
    index.strides[i] = i == graft_node_axis(op->node, "axis", index.rank);
  op->out[0] = ir_memory(op->ir, NULL, &index);
}

static void dropout(lowering *op) {
  graft_desc numbers = *op->shape;
  sdk_make_dense(&numbers);
  numbers.dtype = GRAFT_S32;
  ir_node *args[] = {ir_memory(op->ir, NULL, &numbers), rule_operand(op, 1, op->shape), rule_operand(op, 2, op->shape),
                     rule_operand(op, 3, op->shape)};
  numbers.dtype = GRAFT_U8;
  ir_node *is_kept = op->out[1] = ir_add(op->ir, IR_MAP, &numbers, 4, args);
  is_kept->instruction.opcode = SDK_KEEP;
  ir_node *scale =
      OVER(NUMBER(1), MINUS(NUMBER(1), LIMIT(ir_reshape(op->ir, op->in[3], &(graft_desc){.rank = 0}), 0, 1)));
  op->out[0] = CHOOSE(is_kept, TIMES(op->in[0], ir_broadcast(op->ir, scale, op->shape)), NUMBER(0));
}

const lower_rule pointwise_rules[] = {
    {"Abs", unary, SDK_ABS},
    {"Add", binary, SDK_ADD},
    {"BiasAdd", binary, SDK_ADD},
    {"Clamp", clamp, 0},
    {"Cos", unary, SDK_COS},
    {"Divide", binary, SDK_DIVIDE},
    {"Dropout", dropout, 0},
    {"Elu", unary, SDK_ELU},
    {"Erf", unary, SDK_ERF},
    {"Exp", unary, SDK_EXP},
    {"Floor", unary, SDK_FLOOR},
    {"GELU", gelu, 0},
    {"GenIndex", generate_index, 0},
    {"GreaterEqual", binary, SDK_GREATER_EQUAL},
    {"HardSigmoid", hard_sigmoid, 0},
    {"HardSwish", hard_swish, 0},
    {"LeakyReLU", leaky_relu, 0},
    {"Log", unary, SDK_LOG},
    {"Maximum", binary, SDK_MAXIMUM},
    {"Minimum", binary, SDK_MINIMUM},
    {"Mish", mish, 0},
    {"Multiply", binary, SDK_MULTIPLY},
    {"PReLU", leaky_relu, 0},
    {"Pow", power, 0},
    {"Power", binary, SDK_POWER},
    {"ReLU", relu, 0},
    {"Reciprocal", reciprocal, 0},
    {"Remainder", binary, SDK_REMAINDER},
    {"Reorder", same, 0},
    {"Round", unary, SDK_RINT},
    {"Select", choose, 0},
    {"Sigmoid", unary, SDK_SIGMOID},
    {"Sin", unary, SDK_SIN},
    {"SoftPlus", softplus, 0},
    {"Sqrt", unary, SDK_SQRT},
    {"Square", square, 0},
    {"SquaredDifference", square, 0},
    {"StaticReshape", same, 0}, /* every result is reshaped to its output */
    {"Subtract", binary, SDK_SUBTRACT},
    {"Tanh", unary, SDK_TANH},
    {"TypeCast", same, 0},
    {0},
};
