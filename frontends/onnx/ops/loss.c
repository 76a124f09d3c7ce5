/* Losses, which a model that scores text or classes has as ordinary outputs. */
#include "frontends/onnx/ops/ops.h"

static value *negative_likelihood(const call *c, value *logarithms) {
  translator *t = c->t;
  value *x = logarithms, *labels = cast(t, c->in[1], GRAFT_S64);
  require_rank(t, x, 2, GRAFT_MAX_RANK, "the input");
  graft_desc shape = x->desc;
  shape.dims[1] = 1;
  labels = reshape(t, labels, shape.rank, shape.dims);
  value *is_ignored = attribute(c, "ignore_index")
                          ? compare(t, "equal", labels, integers(t, &attribute(c, "ignore_index")->integer, 0, 1))
                          : scalar(t, GRAFT_BOOLEAN, false);
  labels = choose(t, is_ignored, LIKE(labels, 0), labels);
  value *weights =
      choose(t, is_ignored, LIKE(x, 0), c->in[2] ? gather(t, c->in[2], labels, 0) : expand_like(t, LIKE(x, 1), labels));
  value *picked = emit(t, "GatherElements", x->desc.dtype, IN(x, labels), ATTRS(INT("axis", 1)));
  value *losses = choose(t, is_ignored, LIKE(x, 0), negated(t, TIMES(picked, weights)));
  if (is(text_attribute(c, "reduction", "mean"), "none"))
    return without_axes(t, losses, 1U << 1);
  value *sum = reduce(t, "ReduceSum", losses, ~0U);
  return without_axes(
      t, is(text_attribute(c, "reduction", "mean"), "sum") ? sum : OVER(sum, reduce(t, "ReduceSum", weights, ~0U)),
      ~0U);
}

static void loss(call *c) {
  value *x = c->in[0];
  if (detail_of(c))
    x = c->out[1] = emit(c->t, "LogSoftmax", x->desc.dtype, IN(x), ATTRS(INT("axis", 1)));
  c->out[0] = negative_likelihood(c, x);
}

#define LOSS_ATTRIBUTES "ignore_index:i reduction=none|sum|mean"

const converter loss_converters[] = {
    {"NegativeLogLikelihoodLoss", loss, 2, .attributes = LOSS_ATTRIBUTES, .computes_wide = true},
    {"SoftmaxCrossEntropyLoss", loss, 2, .detail = "of scores", .attributes = LOSS_ATTRIBUTES, .computes_wide = true},
    {0},
};
