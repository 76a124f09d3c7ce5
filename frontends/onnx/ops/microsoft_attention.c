/* GroupQueryAttention of com.microsoft, and its rotary embedding. */
#include "frontends/onnx/ops/heads.h"

/* The rows of the two caches at [batch or 1, length] places, which each layer wants alike. */
static rotation rotation_at(translator *t, value *const *caches, value *places, int64_t half, bool interleaves) {
  value *tables[2];
  for (int i = 0; i < 2; i++) {
    value **rows = remembered(t, (memo_key){"rotation", .values = {caches[i], places}});
    require_rank(t, caches[i], 2, 2, "a cache of cosines or sines");
    tables[i] = *rows = *rows ? *rows : gather(t, caches[i], places, 0);
  }
  return (rotation){tables[0], tables[1], half ? half : caches[0]->desc.dims[1], interleaves};
}

static value *places_after(translator *t, value *starts, dim count) {
  value **places = remembered(t, (memo_key){"places after", {starts}, {count}});
  return *places = *places ? *places : counting_from(t, SHAPED(t, cast(t, starts, GRAFT_S32), starts->count, 1), count);
}

/* One position is that of the first token. */
static void rotary_embedding(call *c) {
  translator *t = c->t;
  value *x = c->in[0], *places = c->in[1];
  int64_t heads = int_attribute(c, "num_heads", 0);
  require_rank(t, x, 3, 4, "the input");
  require_rank(t, c->in[2], 2, 2, "cos_cache");
  if (int_attribute(c, "is_packed_batching", 0) && places->count == 1)
    refuse(t, GRAFT_UNSUPPORTED, "is_packed_batching needs a position for each token");
  if (x->desc.rank == 3 && !heads)
    heads = pinned(t, dim_of(x, 2)) / sdk_max(2 * c->in[2]->desc.dims[1], 1);
  x = by_heads(t, x, heads, "num_heads");
  if (places->desc.rank < 2 && places->count == 1)
    places = places_after(t, places, dim_of(x, 2));
  const int64_t turned = int_attribute(c, "rotary_embedding_dim", 0);
  x = rotated(
      t, x,
      rotation_at(t, c->in + 2, places, (turned ? turned : x->desc.dims[3]) / 2, int_attribute(c, "interleaved", 0)));
  c->out[0] = c->in[0]->desc.rank == 4 ? x : heads_joined(t, x);
}

/* ---- GroupQueryAttention ---- */

enum { QUERY, KEY, VALUE, PAST_KEY, PAST_VALUE, LAST_KEYS, TOTAL, COSINES, SINES, POSITIONS, BIAS, SINKS, SCALES };
enum { QUERY_NORM = SCALES + 2, QUERY_LENGTHS = QUERY_NORM + 2 };

typedef struct grouped_call {
  const call *c;
  value *parts[3];
  value *starts; /* [batch or 1]: where each sequence's new tokens go */
  dim total;
  bool is_prompt;
} grouped_call;

static value *normalised_heads(const call *c, value *x, int which) {
  const double epsilon =
      real_attribute(c, which ? "k_norm_epsilon" : "q_norm_epsilon", real_attribute(c, "qk_norm_epsilon", 1e-6F));
  return c->in[QUERY_NORM + which] ? normalise(c->t, x, 3, epsilon, false, c->in[QUERY_NORM + which], NULL) : x;
}

static value *with_rotation(const grouped_call *self, value *x) {
  const call *c = self->c;
  if (!int_attribute(c, "do_rotary", 0))
    return x;
  if (!c->in[COSINES] || !c->in[SINES])
    refuse(c->t, GRAFT_INVALID_OP, "do_rotary needs cos_cache and sin_cache");
  value *places = c->in[POSITIONS];
  if (places && self->is_prompt) { /* only the first one counts */
    require_rank(c->t, places, 2, 2, "position_ids");
    places = places_after(
        c->t, slice_from(c->t, slice_from(c->t, places, 0, FIXED(0), FIXED(1)), 1, FIXED(0), FIXED(1)), dim_of(x, 2));
  }
  places = places ? places : places_after(c->t, self->starts, dim_of(x, 2));
  return rotated(c->t, x, rotation_at(c->t, c->in + COSINES, places, 0, int_attribute(c, "rotary_interleaved", 0)));
}

/* Packed queries and keys lie side by side, and are turned as one. */
static void take_parts(grouped_call *self) {
  const call *c = self->c;
  translator *t = c->t;
  const int64_t heads = int_attribute(c, "num_heads", 0), groups = int_attribute(c, "kv_num_heads", 0);
  if (heads < 1 || groups < 1 || heads > INT32_MAX || heads % groups || !c->in[KEY] != !c->in[VALUE])
    refuse(t, GRAFT_INVALID_OP, "num_heads must be a multiple of kv_num_heads, and key and value go together");
  value *all = c->in[KEY] ? NULL : by_heads(t, c->in[QUERY], heads + 2 * groups, "num_heads");
  const bool turns_both = all && !c->in[QUERY_NORM] && !c->in[QUERY_NORM + 1];
  value *front = turns_both ? with_rotation(self, slice(t, all, 1, 0, 1, heads + groups)) : all;
  for (int i = QUERY; i <= VALUE; i++) {
    const int64_t first = i ? heads + (i - 1) * groups : 0, count = i ? groups : heads;
    value *part =
        all ? slice(t, i == VALUE ? all : front, 1, first, 1, count) : by_heads(t, c->in[i], count, "num_heads");
    self->parts[i] = i == VALUE || turns_both ? part : with_rotation(self, normalised_heads(c, part, i));
  }
}

/* A cache is as long as it was, or as the longest sequence. Past each sequence's end it has zeros, unless it grows in
 * place, where such rows stay as they were. */
static value *updated_cache(const grouped_call *self, value *past, value *rows) {
  translator *t = self->c->t;
  const dim count = dim_of(rows, 2);
  if (past)
    require_rank(t, past, 4, 4, "a cache");
  const dim used = past ? dim_of(past, 2) : FIXED(0);
  if (used.formula && !self->is_prompt && is_same(t, self->total, dim_plus(t, used, count)))
    return append_rows_at(t, past, rows, self->starts, 2);
  const dim length = dim_max(t, used, self->total);
  if (self->is_prompt)
    return pad_by(t, rows, 2, FIXED(0), dim_minus(t, length, count), LIKE(rows, 0));
  if (!past)
    refuse(t, GRAFT_INVALID_OP, "total_sequence_length is more than the new tokens, and there is no cache");
  if (t->owner->keeps_unused_rows && is_same(t, length, used))
    return overwrite_rows(t, past, rows, self->starts, 2, false);
  value *places = positions(t, 2, (const dim[]){used, FIXED(1)}, 0);
  past = choose(t, compare(t, "greater_equal", places, along(t, self->starts, 0, 4)), LIKE(past, 0), past);
  past = pad_by(t, past, 2, FIXED(0), dim_minus(t, length, used), LIKE(rows, 0));
  return overwrite_rows(t, past, rows, self->starts, 2, false);
}

static value *visible_scores(const grouped_call *self, value *scores) {
  const call *c = self->c;
  translator *t = c->t;
  const dim *dims = dims_of(t, scores);
  const int64_t window = int_attribute(c, "local_window_size", -1);
  if (c->in[BIAS]) {
    value *bias = by_groups(t, cast(t, c->in[BIAS], GRAFT_F32), scores->desc.dims[1]);
    bias = slice_from(t, bias, 4, FIXED(0), dim_min(t, dims[4], dim_of(bias, 4)));
    scores = PLUS(scores, pad_by(t, bias, 4, FIXED(0), dim_minus(t, dims[4], dim_of(bias, 4)), LIKE(bias, 0)));
  }
  value *keys = positions(t, 1, dims + 4, 0), *queries = diagonal_of(t, dims[3], along(t, self->starts, 0, 5));
  if (int_attribute(c, "causal", 1) && !dim_is(dims[3], 1))
    scores = where_not_below(t, queries, keys, scores);
  if (window >= 0)
    scores = where_not_below(t, shifted(t, keys, LIKE(keys, (double)(window - 1))), queries, scores);
  return scores;
}

/* A sink is one more score, whose key has no value. */
static value *shares_beside_sinks(const call *c, value *scores, graft_dtype dtype) {
  translator *t = c->t;
  value *sinks = c->in[SINKS] ? by_groups(t, along(t, cast(t, c->in[SINKS], GRAFT_F32), 1, 4), scores->desc.dims[1])
                              : LIKE(scores, 0);
  value *largest = combine(t, "maximum", reduce(t, "ReduceMax", scores, 1U << 4), sinks);
  value *weights = apply(t, "Exp", MINUS(scores, largest));
  return cast(t, OVER(weights, PLUS(reduce(t, "ReduceSum", weights, 1U << 4), apply(t, "Exp", MINUS(sinks, largest)))),
              dtype);
}

static value *starts_of(const call *c, value *last, dim count, bool is_prompt) {
  translator *t = c->t;
  value **starts = remembered(t, (memo_key){is_prompt ? "prompt" : "starts", {c->in[LAST_KEYS]}, {count}});
  if (!*starts && is_prompt)
    *starts = SHAPED(t, scalar(t, GRAFT_S32, 0), 1);
  return *starts = *starts ? *starts : shifted(t, last, size_value(t, dim_minus(t, FIXED(1), count), GRAFT_S32));
}

static void group_query_attention(call *c) {
  translator *t = c->t;
  if (!c->in[LAST_KEYS] || !c->in[TOTAL])
    refuse(t, GRAFT_INVALID_OP, "needs seqlens_k and total_sequence_length");
  require_rank(t, c->in[QUERY], 3, 3, "the query");
  const dim count = dim_of(c->in[QUERY], 1), total = single_size(t, c->in[TOTAL], "total_sequence_length");
  value *last = cast(t, SIZED(t, c->in[LAST_KEYS], dim_of(c->in[QUERY], 0)), GRAFT_S32);
  const dim used = c->in[PAST_KEY] && c->in[PAST_KEY]->desc.rank == 4 ? dim_of(c->in[PAST_KEY], 2) : FIXED(0);
  const bool grows = used.formula && is_same(t, total, dim_plus(t, used, count));
  grouped_call self = {c, .total = total, .is_prompt = !grows && is_same(t, total, count)};
  if (!is_at_least(t, total, count))
    refuse(t, GRAFT_INVALID_SHAPE, "total_sequence_length is less than the number of new tokens");
  self.starts = starts_of(c, last, count, self.is_prompt);
  take_parts(&self);
  for (int i = KEY; i <= VALUE; i++)
    c->out[i] = updated_cache(&self, c->in[PAST_KEY + i - KEY], self.parts[i]);

  const graft_dtype dtype = c->in[QUERY]->desc.dtype;
  value *plain = scaled_scores(t, self.parts[QUERY], c->out[KEY], real_attribute(c, "scale", 0));
  value *values = by_groups(t, c->out[VALUE], plain->desc.dims[1]);
  last = along(t, last, 0, 5);
  value *scores = scores_up_to(t, visible_scores(&self, capped(t, plain, real_attribute(c, "softcap", 0))), last);
  const bool has_sinks = c->in[SINKS] || int_attribute(c, "smooth_softmax", 0) == 1;
  value *shares = has_sinks ? shares_beside_sinks(c, scores, dtype) : shares_of(t, scores, dtype);
  c->out[0] = heads_joined(t, ungrouped(t, emit(t, "MatMul", dtype, IN(shares, values_up_to(t, values, last)), NULL)));
  if (int_attribute(c, "qk_output", 0) == 2)
    c->out[3] = slice_from(t, ungrouped(t, shares), 3, FIXED(0), total);
}

const converter microsoft_attention_converters[] = {
    {"GroupQueryAttention", group_query_attention, .least_inputs = 1, .takes_ranges = true,
     .attributes = "num_heads:i! kv_num_heads:i! scale:f softcap:f causal:i local_window_size:i do_rotary:i "
                   "rotary_interleaved:i smooth_softmax:i qk_output:i qk_norm_epsilon:f q_norm_epsilon:f "
                   "k_norm_epsilon:f sliding_window_cache#0 kv_cache_bit_width#0 k_quant_type=NONE v_quant_type=NONE",
     .deciding_inputs = PORT(TOTAL), .lacking_inputs = PORT(SCALES) | PORT(SCALES + 1) | PORT(QUERY_LENGTHS)},
    {"RotaryEmbedding", rotary_embedding, .least_inputs = 4, .takes_ranges = true,
     .attributes = "interleaved:i num_heads:i rotary_embedding_dim:i is_packed_batching:i scale:f"},
    {0},
};
