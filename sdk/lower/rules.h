/* What the lowering rules share. */
#ifndef GRAFT_SDK_LOWER_RULES_H
#define GRAFT_SDK_LOWER_RULES_H

#include "sdk/lower/lower.h"

#include <math.h>

enum { RULE_INPUTS = 64, RULE_OUTPUTS = 5 };

/* A rule fills `out`, whose values are then cast to the outputs' types. Ports that the op lacks are NULL. */
typedef struct lowering {
  ir_graph *ir;
  const graft_node *node;
  ir_node *in[RULE_INPUTS], *out[RULE_OUTPUTS];
  const graft_desc *shape; /* of output 0 */
} lowering;

typedef struct lower_rule {
  const char *kind;
  void (*lower)(lowering *op);
  int variant; /* for the function, through rule_variant() */
} lower_rule;

/* Each ends with an entry without a kind. */
extern const lower_rule pointwise_rules[], gradient_rules[], quantize_rules[], movement_rules[], product_rules[],
    reduction_rules[], norm_rules[], integer_rules[];
int rule_variant(const lowering *op);

static inline const graft_desc *output_shape(const lowering *op, uint32_t port) {
  return &op->ir->view->tensors[op->node->outputs[port]];
}

/* An input, broadcast to `to` by the op's rule. */
ir_node *rule_operand(const lowering *op, uint32_t port, const graft_desc *to);

/* quantize.c */
/* A quantization op's scales or zero points, unexpanded. */
ir_node *quantize_scales(ir_graph *ir, const graft_node *node);
ir_node *quantize_zero_points(ir_graph *ir, const graft_node *node);
/* Those, with a value for each element of the op's input. */
ir_node *quantize_expand(ir_graph *ir, const graft_node *node, ir_node *parameter);

/* Formulas, in a function that has `op`. */
#define NUMBER(value) ir_scalar(op->ir, (float)(value))
#define ATTRIBUTE(name) graft_node_float(op->node, name)
#define APPLY(opcode, a) ir_map(op->ir, SDK_##opcode, a, NULL, NULL)
#define COMBINE(opcode, a, b) ir_map(op->ir, SDK_##opcode, a, b, NULL)
#define PLUS(a, b) COMBINE(ADD, a, b)
#define MINUS(a, b) COMBINE(SUBTRACT, a, b)
#define TIMES(a, b) COMBINE(MULTIPLY, a, b)
#define OVER(a, b) COMBINE(DIVIDE, a, b)
#define ABOVE(a, b) COMBINE(GREATER, a, b)
#define NOT_BELOW(a, b) COMBINE(GREATER_EQUAL, a, b)
#define AFFINE(a, scale, shift) ir_map(op->ir, SDK_MULTIPLY_ADD, a, scale, shift)
#define CHOOSE(condition, a, b) ir_map(op->ir, SDK_SELECT, condition, a, b)
#define LIMIT(a, low, high) ir_unary(op->ir, SDK_CLAMP, a, low, high)

#endif
