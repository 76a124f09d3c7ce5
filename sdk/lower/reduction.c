/* Reductions and the softmax family. */
#include "sdk/lower/rules.h"

/* Without keep_dims the anchor itself loses the axes, as no chain could follow it through a reshape. */
static ir_node *reduce(const lowering *op, ir_fold how, ir_node *x) {
  ir_node *node = ir_reduce(op->ir, how, x, sdk_reduced_axes(op->node, x->desc.rank));
  if (node != x && !graft_node_int(op->node, "keep_dims")) {
    node->desc = node->frame;
    node->desc.dtype = GRAFT_F32;
    node->frame = sdk_probe(&node->desc);
  }
  return node;
}

static void fold(lowering *op) {
  op->out[0] = reduce(op, (ir_fold)rule_variant(op), op->in[0]);
}

static bool has_small_range(const lowering *op) {
  return op->ir->view->tensors[op->node->inputs[0]].dtype == GRAFT_F16;
}

/* The terms are first scaled down by a power of two, which is exact, so that their sum cannot overflow. */
static void mean(lowering *op) {
  int64_t count = sdk_elements(&op->in[0]->desc) / sdk_max(sdk_elements(op->shape), 1);
  double scale = has_small_range(op) || count < 2 ? 1 : ldexp(1, -1 - ilogb((double)count));
  op->out[0] = OVER(reduce(op, IR_SUM, TIMES(op->in[0], NUMBER(scale))), NUMBER((double)count * scale));
}

/* Where a partial product has left the range of f32, the result comes from the sum of the logarithms. */
static void product(lowering *op) {
  ir_node *x = op->in[0], *direct = reduce(op, IR_PRODUCT, x), *size = APPLY(ABS, direct);
  ir_node *sign = reduce(op, IR_PRODUCT, CHOOSE(ABOVE(NUMBER(0), x), NUMBER(-1), NUMBER(1)));
  ir_node *mended = TIMES(sign, APPLY(EXP, reduce(op, IR_SUM, APPLY(LOG, APPLY(ABS, x)))));
  op->out[0] = CHOOSE(TIMES(ABOVE(size, NUMBER(0)), ABOVE(NUMBER(INFINITY), size)), direct, mended);
}

static void l1_norm(lowering *op) {
  op->out[0] = reduce(op, IR_SUM, APPLY(ABS, op->in[0]));
}

/* Values whose squares would leave the range of f32 are first scaled by a power of two. */
static void l2_norm(lowering *op) {
  ir_node *x = op->in[0];
  if (has_small_range(op)) {
    op->out[0] = APPLY(SQRT, reduce(op, IR_SUM, TIMES(x, x)));
    return;
  }
  ir_node *largest = ir_reduce(op->ir, IR_MAXIMUM, APPLY(ABS, x), sdk_reduced_axes(op->node, x->desc.rank));
  ir_node *scale = CHOOSE(ABOVE(largest, NUMBER(0x1p40)), NUMBER(0x1p-80),
                          CHOOSE(ABOVE(largest, NUMBER(0x1p-45)), NUMBER(1), NUMBER(0x1p90)));
  ir_node *scaled = TIMES(x, ir_broadcast(op->ir, scale, &x->desc));
  op->out[0] = OVER(APPLY(SQRT, reduce(op, IR_SUM, TIMES(scaled, scaled))), ir_reshape(op->ir, scale, op->shape));
}

static void bias_gradient(lowering *op) {
  op->out[0] = ir_reduce(op->ir, IR_SUM, op->in[0], ~(1U << sdk_channel_axis(op->node, op->in[0]->desc.rank)));
}

static ir_node *log_sum_exp(const lowering *op, ir_node *x, unsigned axes, bool is_zero_if_masked) {
  ir_node *largest = ir_reduce(op->ir, IR_MAXIMUM, x, axes);
  ir_node *sum = ir_reduce(op->ir, IR_SUM, APPLY(EXP, MINUS(x, ir_broadcast(op->ir, largest, op->shape))), axes);
  ir_node *result = PLUS(APPLY(LOG, sum), largest);
  return is_zero_if_masked ? CHOOSE(NOT_BELOW(NUMBER(-INFINITY), largest), NUMBER(0), result) : result;
}

static void softmax(lowering *op) {
  int axis = graft_node_axis(op->node, "axis", op->shape->rank);
  graft_desc probe = sdk_probe(op->shape);
  sdk_move_axis(&probe, axis, probe.rank - 1);
  ir_node *node = op->out[0] = ir_anchor(op->ir, IR_SOFTMAX, op->shape, ir_view(op->ir, op->in[0], probe), NULL);
  node->frame = probe;
  node->rows.softmax =
      graft_node_is(op->node, "mode", "inf_as_zero") ? IR_ZERO_IF_MASKED : (ir_softmax)rule_variant(op);
  if (op->node->output_count > 1)
    op->out[1] = log_sum_exp(op, op->in[0], 1U << axis, node->rows.softmax == IR_ZERO_IF_MASKED);
}

static void softmax_gradient(lowering *op) {
  ir_node *gradient = op->in[0], *y = op->in[1];
  unsigned axes = 1U << graft_node_axis(op->node, "axis", op->shape->rank);
  bool is_log = rule_variant(op) == IR_LOGARITHMIC;
  ir_node *sum =
      ir_broadcast(op->ir, ir_reduce(op->ir, IR_SUM, is_log ? gradient : TIMES(gradient, y), axes), op->shape);
  op->out[0] = is_log ? MINUS(gradient, TIMES(APPLY(EXP, y), sum)) : TIMES(y, MINUS(gradient, sum));
}

const lower_rule reduction_rules[] = {
    {"BiasAddBackward", bias_gradient, 0},
    {"LogSoftmax", softmax, IR_LOGARITHMIC},
    {"LogSoftmaxBackward", softmax_gradient, IR_LOGARITHMIC},
    {"ReduceL1", l1_norm, 0},
    {"ReduceL2", l2_norm, 0},
    {"ReduceMax", fold, IR_MAXIMUM},
    {"ReduceMean", mean, 0},
    {"ReduceMin", fold, IR_MINIMUM},
    {"ReduceProd", product, 0},
    {"ReduceSum", fold, IR_SUM},
    {"SoftMax", softmax, IR_PLAIN},
    {"SoftMaxBackward", softmax_gradient, IR_PLAIN},
    {0},
};
