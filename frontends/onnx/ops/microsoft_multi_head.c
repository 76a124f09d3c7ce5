/* The ops of com.microsoft for attention in which each head has keys of its own. */
#include "frontends/onnx/ops/heads.h"

enum { QUERY, KEY, VALUE };

/* ---- MultiHeadAttention ---- */

enum { PROJECTION_BIAS = VALUE + 1, PADDING_MASK, SCORE_BIAS, EARLIER_KEYS, SHARED_LENGTH = EARLIER_KEYS + 2 };

/* From [batch, length, heads, parts, size] to [batch, length, heads * size]. */
static value *unpacked_part(translator *t, value *packed, int number) {
  return SIZED(t, gather(t, packed, integers(t, &(int64_t){number}, 0, 1), 3), dim_of(packed, 0), dim_of(packed, 1),
               dim_times(t, dim_of(packed, 2), dim_of(packed, 4)));
}

/* Keys and values that come by heads have their bias already. */
static value *projected_part(const call *c, int which) {
  translator *t = c->t;
  const int port = c->in[QUERY]->desc.rank == 5                        ? QUERY
                   : which && c->in[KEY] && c->in[KEY]->desc.rank == 5 ? KEY
                                                                       : which;
  value *x = c->in[port], *bias = c->in[PROJECTION_BIAS];
  if (!x)
    refuse(t, GRAFT_INVALID_OP, "it lacks its key or its value");
  x = x->desc.rank == 5 ? unpacked_part(t, x, which - port) : x;
  if (bias && x->desc.rank == 3) {
    const int64_t size = pinned(t, dim_of(x, 2));
    require_rank(t, bias, 1, 1, "the bias");
    x = PLUS(x, slice(t, bias, 0, which == VALUE ? bias->count - size : which * size, 1, size));
  }
  return by_heads(t, x, int_attribute(c, "num_heads", 0), "num_heads");
}

/* A mask has the number of each sequence's keys, perhaps followed by where they start, or else a flag for each. */
static value *is_seen_by_mask(translator *t, value *mask, const value *scores) {
  const dim batch = dim_of(scores, 0);
  require_rank(t, mask, 1, 3, "the mask");
  if (mask->desc.rank > 1) {
    const dim rows = mask->desc.rank == 3 ? dim_of(mask, 1) : FIXED(1), keys = dim_of(mask, mask->desc.rank - 1);
    return ABOVE(SIZED(t, mask, dim_of(mask, 0), FIXED(1), FIXED(1), rows, keys), LIKE(mask, 0));
  }
  value *keys = positions(t, 1, dims_of(t, scores) + 4, 0), *bounds = cast(t, mask, GRAFT_S32);
  if (is_same(t, dim_of(mask, 0), batch))
    return NOT(compare(t, "greater_equal", keys, along(t, bounds, 0, 5)));
  if (!is_same(t, dim_of(mask, 0), dim_times(t, batch, FIXED(2))))
    refuse(t, GRAFT_UNSUPPORTED, "a mask with offsets is not supported");
  return combine(t, "and",
                 NOT(compare(t, "greater_equal", keys, along(t, slice_from(t, bounds, 0, FIXED(0), batch), 0, 5))),
                 compare(t, "greater_equal", keys, along(t, slice_from(t, bounds, 0, batch, batch), 0, 5)));
}

/* The parts are by heads, and keys and values have the past ones in front. `mask` and `bias` may be NULL. */
static value *attend(const call *c, value *const *parts, dim past, value *mask, value *bias, value **out_scores) {
  translator *t = c->t;
  const graft_dtype dtype = parts[QUERY]->desc.dtype;
  const int64_t heads = parts[QUERY]->desc.dims[1];
  value *scores = scaled_scores(t, parts[QUERY], parts[KEY], real_attribute(c, "scale", 0));
  const dim *dims = dims_of(t, scores);
  if (bias)
    scores = PLUS(scores, by_groups(t, cast(t, bias, scores->desc.dtype), heads));
  if (mask)
    scores = PLUS(scores, choose(t, is_seen_by_mask(t, mask, scores), LIKE(scores, 0),
                                 LIKE(scores, real_attribute(c, "mask_filter_value", -10000))));
  if (int_attribute(c, "unidirectional", 0) == 1 && !dim_is(dims[3], 1))
    scores = where_not_below(t, diagonal_of(t, dims[3], size_value(t, past, GRAFT_S32)), positions(t, 1, dims + 4, 0),
                             scores);
  *out_scores = ungrouped(t, cast(t, scores, dtype));
  return heads_joined(t, ungrouped(t, emit(t, "MatMul", dtype,
                                           IN(shares_of(t, scores, dtype), by_groups(t, parts[VALUE], heads)), NULL)));
}

static void multi_head_attention(call *c) {
  value *parts[] = {projected_part(c, QUERY), NULL, NULL};
  for (int i = KEY; i <= VALUE; i++) {
    value *earlier = c->in[EARLIER_KEYS + i - KEY], *fresh = projected_part(c, i);
    parts[i] = c->out[i] = earlier ? concat(c->t, IN(earlier, fresh), 2, 2) : fresh;
  }
  c->out[0] = attend(c, parts, c->in[EARLIER_KEYS] ? dim_of(c->in[EARLIER_KEYS], 2) : FIXED(0), c->in[PADDING_MASK],
                     c->in[SCORE_BIAS], &c->out[3]);
}

/* ---- Attention and QAttention, which have the projection too ---- */

/* `past` and the second output have the keys, and then the values. */
static void attend_to_projection(call *c, value *all, value *mask, value *past, value *bias) {
  translator *t = c->t;
  require_rank(t, all, 3, 3, "the input");
  const list sizes = list_attribute(c, "qkv_hidden_sizes");
  const int64_t width = pinned(t, dim_of(all, 2));
  value *parts[3], *present[2], *scores;
  if (past)
    require_rank(t, past, 5, 5, "past");
  for (int64_t i = QUERY, first = 0; i <= VALUE; i++) {
    const int64_t size = sizes.count == 3 ? sizes.at[i] : width / 3;
    if (size < 0 || size > width - first || (i == VALUE && first + size != width))
      refuse(t, GRAFT_INVALID_SHAPE, "the weights' %" PRId64 " columns are not those of Q, K and V", width);
    parts[i] = by_heads(t, slice(t, all, 2, first, 1, size), int_attribute(c, "num_heads", 0), "num_heads");
    if (past && i)
      parts[i] = concat(t, IN(gather(t, past, integers(t, &(int64_t){i - KEY}, 0, 1), 0), parts[i]), 2, 2);
    first += size;
  }
  c->out[0] = attend(c, parts, past ? dim_of(past, 3) : FIXED(0), mask, bias, &scores);
  if (c->output_count < 2 || c->node->outputs[1] == NO_SLOT)
    return;
  for (int i = 0; i < 2; i++) {
    const dim *dims = dims_of(t, parts[KEY + i]);
    present[i] = SIZED(t, parts[KEY + i], FIXED(1), dims[0], dims[1], dims[2], dims[3]);
  }
  c->out[1] = concat(t, present, 2, 0);
}

static void attention(call *c) {
  value *all = emit(c->t, "MatMul", c->in[0]->desc.dtype, IN(c->in[0], c->in[1], c->in[2]), NULL);
  attend_to_projection(c, all, c->in[3], c->in[4], c->in[5]);
}

static void quantized_attention(call *c) {
  translator *t = c->t;
  value *const *in = c->in;
  value *all = matmul(t, dequantize(t, in[0], widened(t, in[3]), in[6], (granularity){0}),
                      dequantize(t, in[1], widened(t, in[4]), in[7], (granularity){-1, 0}));
  attend_to_projection(c, cast(t, PLUS(all, widened(t, in[2])), in[2]->desc.dtype), in[5], in[8], NULL);
}

#define ATTENTION_ATTRIBUTES "num_heads:i! scale:f mask_filter_value:f unidirectional:i"
#define PROJECTING_ATTRIBUTES ATTENTION_ATTRIBUTES " do_rotary#0 past_present_share_buffer#0"

const converter microsoft_multi_head_converters[] = {
    {"Attention", attention, 2, .attributes = PROJECTING_ATTRIBUTES " qkv_hidden_sizes:I rotary_embedding_dim:i",
     .takes_ranges = true},
    {"MultiHeadAttention", multi_head_attention, .least_inputs = 1, .takes_ranges = true,
     .attributes = ATTENTION_ATTRIBUTES, .lacking_inputs = PORT(SHARED_LENGTH) | PORT(SHARED_LENGTH + 1)},
    {"QAttention", quantized_attention, 5, .attributes = PROJECTING_ATTRIBUTES, .gives = "2", .takes_ranges = true},
    {0},
};
