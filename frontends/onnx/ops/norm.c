/* The normalisations. */
#include "frontends/onnx/ops/ops.h"

static double epsilon_of(const call *c) {
  return real_attribute(c, "epsilon", 1e-5F);
}

static void layer_norm(call *c) {
  translator *t = c->t;
  int axis = axis_in(t, int_attribute(c, "axis", -1), c->in[0]->desc.rank);
  bool is_centred = detail_of(c);
  c->out[0] = normalise(t, c->in[0], axis, epsilon_of(c), is_centred, c->in[1], is_centred ? c->in[2] : NULL);
  if (c->output_count == 1 || !is_centred)
    return;
  value *x = widened(t, c->in[0]), *mean = reduce(t, "ReduceMean", x, ~0U << axis);
  value *variance = reduce(t, "ReduceMean", apply(t, "Square", MINUS(x, mean)), ~0U << axis);
  const graft_dtype stashed = dtype_attribute(c, "stash_type", GRAFT_F32);
  c->out[1] = cast(t, mean, stashed);
  c->out[2] = cast(t, apply(t, "Reciprocal", apply(t, "Sqrt", PLUS(variance, LIKE(x, epsilon_of(c))))), stashed);
}

static void batch_norm(call *c) {
  value *in[] = {c->in[0], NULL, NULL, NULL, NULL, NULL};
  for (int i = 1; i <= 4; i++)
    in[i] = cast(c->t, c->in[i], wide_type(in[0]));
  c->out[0] = emit(c->t, "BatchNormInference", in[0]->desc.dtype, in,
                   ATTRS(REAL("epsilon", epsilon_of(c)), TEXT("data_format", "NCX")));
}

/* In opset 18, scale and bias have a value for each group. */
static value *per_channel(translator *t, value *affine, int64_t channels) {
  int64_t repeats = channels / sdk_max(affine->count, 1);
  return SHAPED(t, expand(t, SHAPED(t, affine, affine->count, 1), 1, &repeats), channels);
}

static void group_norm(call *c) {
  translator *t = c->t;
  require_rank(t, c->in[0], 2, GRAFT_MAX_RANK, "the input");
  int64_t channels = c->in[0]->desc.dims[1];
  c->out[0] = emit(t, "GroupNorm", c->in[0]->desc.dtype,
                   IN(c->in[0], per_channel(t, c->in[1], channels), per_channel(t, c->in[2], channels)),
                   ATTRS(INT("groups", int_attribute(c, "num_groups", sdk_max(channels, 1))),
                         REAL("epsilon", epsilon_of(c)), INT("keep_stats", false), TEXT("data_format", "NCX")));
}

static void lp_norm(call *c) {
  translator *t = c->t;
  value *x = c->in[0];
  int axis = axis_in(t, int_attribute(c, "axis", -1), x->desc.rank);
  int64_t order = int_attribute(c, "p", 2);
  if (order != 1 && order != 2)
    refuse(t, GRAFT_INVALID_OP, "p is %" PRId64 ", and must be 1 or 2", order);
  value *length = reduce(t, order == 1 ? "ReduceL1" : "ReduceL2", x, 1U << axis);
  c->out[0] = choose(t, compare(t, "equal", length, LIKE(x, 0)), LIKE(x, 0), OVER(x, length));
}

static void mean_variance_norm(call *c) {
  translator *t = c->t;
  list given = list_attribute(c, "axes");
  unsigned axes = axes_in(t, given.is_given ? given : (list){(const int64_t[]){0, 2, 3}, 3, true}, c->in[0]->desc.rank);
  axes = axes ? axes : ~0U;
  value *x = MINUS(c->in[0], reduce(t, "ReduceMean", c->in[0], axes));
  value *length = reduce(t, "ReduceL2", x, axes);
  value *deviation = OVER(length, LIKE(x, sqrt((double)x->count / (double)sdk_max(length->count, 1))));
  c->out[0] = OVER(x, PLUS(deviation, LIKE(x, real_attribute(c, "epsilon", 1e-9F))));
}

static void local_response_norm(call *c) {
  translator *t = c->t;
  value *x = c->in[0];
  int64_t size = sdk_max(int_attribute(c, "size", 0), 0), *dims = x->desc.dims;
  require_rank(t, x, 2, GRAFT_MAX_RANK, "the input");
  value *squares = SHAPED(t, TIMES(x, x), dims[0], dims[1], sdk_count(&x->desc, 2, x->desc.rank));
  value *mean = emit(t, "AvgPool", x->desc.dtype, IN(squares),
                     ATTRS(INT("kernel", size), INT("strides", 1), INT("pads_begin", (size - 1) / 2),
                           INT("pads_end", size / 2), INT("exclude_pad", false)));
  value *base = PLUS(TIMES(reshape(t, mean, x->desc.rank, dims), LIKE(x, real_attribute(c, "alpha", 1e-4F))),
                     LIKE(x, real_attribute(c, "bias", 1)));
  c->out[0] = TIMES(x, raised(t, base, -real_attribute(c, "beta", 0.75)));
}

const converter norm_converters[] = {
    {"BatchNormalization", batch_norm, .least_inputs = 5,
     .attributes = "epsilon:f momentum:f spatial#1 training_mode#0", .gives = "0 -"},
    {"GroupNormalization", group_norm, .least_inputs = 3, .attributes = "epsilon:f num_groups:i! stash_type:i"},
    {"InstanceNormalization", group_norm, .least_inputs = 3, .attributes = "epsilon:f"},
    {"LRN", local_response_norm, .least_inputs = 1, .attributes = "alpha:f beta:f bias:f size:i!",
     .computes_wide = true},
    {"LayerNormalization", layer_norm, 2, .detail = "centred", .attributes = "axis:i epsilon:f stash_type:i",
     .takes_ranges = true, .gives = "1 stash_type|float"},
    {"LpNormalization", lp_norm, .least_inputs = 1, .attributes = "axis:i p:i", .computes_wide = true,
     .takes_ranges = true},
    {"MeanVarianceNormalization", mean_variance_norm, .least_inputs = 1, .attributes = "axes:I epsilon:f",
     .computes_wide = true},
    {"RMSNormalization", layer_norm, .least_inputs = 2, .attributes = "axis:i epsilon:f stash_type:i",
     .takes_ranges = true, .gives = "1"},
    {"SimplifiedLayerNormalization", layer_norm, .least_inputs = 2, .attributes = "axis:i epsilon:f stash_type:i",
     .takes_ranges = true, .gives = "1 -"},
    {0},
};
