/* Integer arithmetic, comparisons and casts. What f32 or s32 lanes can hold goes into chains. */
#include "sdk/lower/rules.h"

static ir_node *exact(const lowering *op, sdk_integer_op operation, graft_dtype dtype, ir_node *a, ir_node *b) {
  ir_node *node = ir_anchor(op->ir, IR_INTEGER, op->shape, a, b);
  node->desc.dtype = dtype;
  node->indexing.operation = operation;
  return node;
}

static ir_node *as_truth(ir_node *node) {
  node->desc.dtype = GRAFT_BOOLEAN;
  return node;
}

static void arithmetic(lowering *op) {
  sdk_integer_op operation = sdk_integer_op_named(graft_node_attr(op->node, "operation").data);
  ir_node *a = rule_operand(op, 0, op->shape), *b = rule_operand(op, 1, op->shape);
  if (op->shape->dtype != GRAFT_BOOLEAN || operation < SDK_WHOLE_AND || operation > SDK_WHOLE_XOR)
    op->out[0] = exact(op, operation, op->shape->dtype, a, b);
  else if (operation == SDK_WHOLE_XOR)
    op->out[0] = as_truth(APPLY(ABS, MINUS(a, b)));
  else
    op->out[0] = as_truth(ir_map(op->ir, operation == SDK_WHOLE_AND ? SDK_MINIMUM : SDK_MAXIMUM, a, b, NULL));
}

static void compare(lowering *op) {
  sdk_integer_op relation = sdk_integer_op_named(graft_node_attr(op->node, "relation").data);
  ir_node *a = rule_operand(op, 0, op->shape), *b = rule_operand(op, 1, op->shape);
  sdk_opcode not_below = a->desc.dtype == GRAFT_S32 ? SDK_INT_GREATER_EQUAL : SDK_GREATER_EQUAL;
  if (a->desc.dtype == GRAFT_S64 || (a->desc.dtype == GRAFT_S32 && relation == SDK_WHOLE_GREATER))
    op->out[0] = exact(op, relation, GRAFT_BOOLEAN, a, b);
  else if (relation == SDK_WHOLE_EQUAL)
    op->out[0] =
        as_truth(COMBINE(MINIMUM, ir_map(op->ir, not_below, a, b, NULL), ir_map(op->ir, not_below, b, a, NULL)));
  else
    op->out[0] = ir_map(op->ir, relation == SDK_WHOLE_GREATER ? SDK_GREATER : not_below, a, b, NULL);
}

static void cast(lowering *op) {
  ir_node *x = op->in[0];
  graft_dtype from = x->desc.dtype, to = op->shape->dtype;
  bool is_whole = sdk_is_integer(from), makes_whole = sdk_is_integer(to);
  bool wraps = is_whole && makes_whole && from != GRAFT_BOOLEAN && to != GRAFT_BOOLEAN;
  if (from != to && (wraps || from == GRAFT_S64 || to == GRAFT_S64))
    x = exact(op, SDK_WHOLE_SAME, makes_whole ? to : GRAFT_F32,
              is_whole && sdk_bits(from) > 4 ? x : ir_cast(op->ir, x, is_whole ? GRAFT_S8 : GRAFT_F32), NULL);
  else if (from != to && to == GRAFT_BOOLEAN)
    x = as_truth(CHOOSE(ir_cast(op->ir, x, GRAFT_F32), NUMBER(1), NUMBER(0)));
  else if (makes_whole && !is_whole)
    x = CHOOSE(NOT_BELOW(x, NUMBER(0)), APPLY(FLOOR, x), MINUS(NUMBER(0), APPLY(FLOOR, APPLY(ABS, x))));
  op->out[0] = x;
}

const lower_rule integer_rules[] = {
    {"Cast", cast, 0}, {"Compare", compare, 0}, {"IntegerArithmetic", arithmetic, 0}, {0}};
