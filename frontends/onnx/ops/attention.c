/* ONNX's own ops for language models, in the forms that backends fuse. */
#include "frontends/onnx/ops/heads.h"

static value *input_by_heads(const call *c, int port, const char *count_attribute) {
  return by_heads(c->t, c->in[port], int_attribute(c, count_attribute, 0), count_attribute);
}

static value *like_input(const call *c, value *x) {
  return c->in[0]->desc.rank == 4 ? x : heads_joined(c->t, x);
}

/* A mask may be shorter than the keys, and then hides the rest. */
static value *apply_mask(translator *t, value *scores, value *given) {
  value *never = LIKE(scores, -INFINITY), *mask = by_groups(t, given, scores->desc.dims[1]);
  const dim keys = dim_of(scores, 4),
            missing = is_same(t, keys, dim_of(mask, 4)) ? FIXED(0) : dim_minus(t, keys, dim_of(mask, 4));
  if (mask->desc.dtype == GRAFT_BOOLEAN)
    return choose(t, pad_by(t, mask, 4, FIXED(0), missing, LIKE(mask, 0)), scores, never);
  return PLUS(scores, pad_by(t, cast(t, mask, scores->desc.dtype), 4, FIXED(0), missing, never));
}

/* A query's place among the keys follows the past ones or, in a cache of fixed size, ends at the last valid one. */
static value *limit_keys(const call *c, value *scores, value *last) {
  translator *t = c->t;
  const dim *dims = dims_of(t, scores);
  int64_t left = int_attribute(c, "left_window_size", -1), right = int_attribute(c, "right_window_size", -1);
  if (left < -1 || right < -1)
    refuse(t, GRAFT_INVALID_OP, "a window's size must be -1 or more");
  if (int_attribute(c, "is_causal", 0))
    right = 0;
  const dim shift = c->in[4] ? dim_of(c->in[4], 2) : last ? dim_minus(t, FIXED(1), dims[3]) : FIXED(0);
  value *keys = positions(t, 1, dims + 4, 0), *queries = diagonal_of(t, dims[3], size_value(t, shift, GRAFT_S32));
  if (last && !c->in[4])
    queries = shifted(t, queries, last);
  if (right >= 0)
    scores = where_not_below(t, right ? shifted(t, queries, LIKE(keys, (double)right)) : queries, keys, scores);
  if (left >= 0)
    scores = where_not_below(t, shifted(t, keys, LIKE(keys, (double)left)), queries, scores);
  return last ? scores_up_to(t, scores, last) : scores;
}

/* Scores are in f32 for any narrower type. A softmax_precision of double gives the same within that rounding. */
static void attention(call *c) {
  enum { SCALED, CAPPED, MASKED, SHARES, STAGES };
  translator *t = c->t;
  value *queries = input_by_heads(c, 0, "q_num_heads"), *stages[STAGES];
  value *last = c->in[6] ? shifted(t, along(t, cast(t, c->in[6], GRAFT_S32), 0, 5), scalar(t, GRAFT_S32, -1)) : NULL;
  for (int i = 1; i <= 2; i++) {
    value *fresh = input_by_heads(c, i, "kv_num_heads");
    c->out[i] = c->in[3 + i] ? concat(t, IN(c->in[3 + i], fresh), 2, 2) : fresh;
  }
  const int64_t shown = int_attribute(c, "qk_matmul_output_mode", SCALED);
  const double scale = real_attribute(c, "scale", 0);
  value *scores = scaled_scores(t, queries, c->out[1], scale);
  scores = stages[SCALED] = attribute(c, "scale") && scale == 0 ? TIMES(scores, LIKE(scores, 0)) : scores;
  scores = stages[CAPPED] = capped(t, scores, real_attribute(c, "softcap", 0));
  scores = stages[MASKED] = limit_keys(c, c->in[3] ? apply_mask(t, scores, c->in[3]) : scores, last);
  value *values = by_groups(t, c->out[2], scores->desc.dims[1]);
  stages[SHARES] = shares_of(t, scores, values->desc.dtype);
  value *mixed =
      emit(t, "MatMul", queries->desc.dtype, IN(stages[SHARES], last ? values_up_to(t, values, last) : values), NULL);
  c->out[0] = like_input(c, ungrouped(t, mixed));
  c->out[3] = ungrouped(t, cast(t, stages[shown], queries->desc.dtype));
}

static void rotary_embedding(call *c) {
  translator *t = c->t;
  value *x = input_by_heads(c, 0, "num_heads");
  const int64_t given = int_attribute(c, "rotary_embedding_dim", 0);
  const rotation how = {c->in[3] ? gather(t, c->in[1], c->in[3], 0) : c->in[1],
                        c->in[3] ? gather(t, c->in[2], c->in[3], 0) : c->in[2],
                        (given > 0 ? given : x->desc.dims[3]) / 2, int_attribute(c, "interleaved", 0)};
  c->out[0] = like_input(c, rotated(t, x, how));
}

static void tensor_scatter(call *c) {
  translator *t = c->t;
  const int axis = axis_in(t, int_attribute(c, "axis", -2), c->in[0]->desc.rank);
  const bool wraps = is(text_attribute(c, "mode", "linear"), "circular");
  value *starts = c->in[2] ? c->in[2] : integers(t, &(int64_t){0}, 1, 1);
  if (!axis)
    refuse(t, GRAFT_INVALID_OP, "the axis is 0, which is the batch's");
  require_rank(t, starts, 1, 1, "write_indices");
  if (c->in[2] && !is_same(t, dim_of(starts, 0), dim_of(c->in[0], 0)))
    refuse(t, GRAFT_INVALID_SHAPE, "write_indices needs a number for each of the batch");
  if (wraps)
    starts = combine(t, "modulo", starts, size_value(t, dim_of(c->in[0], axis), starts->desc.dtype));
  else /* so that it does not wrap around into the range */
    starts = combine(t, "maximum", combine(t, "minimum", starts, LIKE(starts, INT32_MAX)), LIKE(starts, -1));
  c->out[0] = overwrite_rows(t, c->in[0], c->in[1], cast(t, starts, GRAFT_S32), axis, wraps);
}

const converter attention_converters[] = {
    {"Attention", attention, .least_inputs = 3, .takes_ranges = true,
     .attributes = "is_causal:i kv_num_heads:i q_num_heads:i qk_matmul_output_mode#0|1|2|3 scale:f softcap:f "
                   "softmax_precision:i left_window_size:i right_window_size:i",
     .gives = "0 1 2 0"},
    {"RotaryEmbedding", rotary_embedding, .least_inputs = 3, .takes_ranges = true,
     .attributes = "interleaved:i num_heads:i rotary_embedding_dim:i"},
    {"TensorScatter", tensor_scatter, .least_inputs = 2, .attributes = "axis:i mode=linear|circular",
     .takes_ranges = true},
    {0},
};
