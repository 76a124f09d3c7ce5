/* Attention and rotary embeddings, in the forms that backends fuse. */
#include "frontends/onnx/ops/ops.h"

static const int64_t swap_heads[] = {0, 2, 1, 3};

/* As [batch, heads, length, size]. */
static value *by_heads(const call *c, value *x, const char *count_attribute) {
  const int64_t *dims = x->desc.dims;
  int64_t heads = int_attribute(c, count_attribute, 0);
  require_rank(c->t, x, 3, 4, "an input");
  if (x->desc.rank == 4)
    return x;
  if (heads < 1)
    refuse(c->t, GRAFT_INVALID_OP, "an input of 3 dimensions needs %s", count_attribute);
  return transpose(c->t, SHAPED(c->t, x, dims[0], dims[1], heads, dims[2] / heads), swap_heads);
}

static value *like_input(const call *c, value *x) {
  const int64_t *dims = x->desc.dims;
  return c->in[0]->desc.rank == 4 ? x
                                  : SHAPED(c->t, transpose(c->t, x, swap_heads), dims[0], dims[2], dims[1] * dims[3]);
}

/* [batch, heads, rows, columns] as [batch, groups, heads of a group, rows, columns], where any axis may broadcast. */
static value *by_groups(translator *t, value *x, int64_t groups) {
  graft_desc shape = x->desc;
  require_rank(t, x, 0, 4, "a mask");
  while (shape.rank < 4)
    sdk_insert_axis(&shape, 0);
  groups = sdk_max(sdk_min(groups, shape.dims[1]), 1);
  return SHAPED(t, x, shape.dims[0], groups, shape.dims[1] / groups, shape.dims[2], shape.dims[3]);
}

static value *ungrouped(translator *t, value *x) {
  const int64_t *dims = x->desc.dims;
  return SHAPED(t, x, dims[0], dims[1] * dims[2], dims[3], dims[4]);
}

static value *shifted(translator *t, value *places, int64_t distance) {
  return emit(t, "Add", GRAFT_S32, IN(places, LIKE(places, (double)distance)), NULL); /* this one saturates */
}

static value *where_not_below(translator *t, value *a, value *b, value *scores) {
  return choose(t, compare(t, "greater_equal", a, b), scores, LIKE(scores, -INFINITY));
}

/* A mask may be shorter than the keys, and then hides the rest. */
static value *apply_mask(translator *t, value *scores, value *given) {
  value *never = LIKE(scores, -INFINITY), *mask = by_groups(t, given, scores->desc.dims[1]);
  int64_t missing = scores->desc.dims[4] - mask->desc.dims[4];
  if (mask->desc.dtype == GRAFT_BOOLEAN)
    return choose(t, pad(t, mask, 4, 0, missing, LIKE(mask, 0)), scores, never);
  return PLUS(scores, pad(t, cast(t, mask, GRAFT_F32), 4, 0, missing, never));
}

/* A query's place among the keys follows the past ones or, in a cache of fixed size, ends at the last valid one. */
static value *limit_keys(const call *c, value *scores, value *lengths) {
  translator *t = c->t;
  const int64_t *dims = scores->desc.dims;
  int64_t left = int_attribute(c, "left_window_size", -1), right = int_attribute(c, "right_window_size", -1);
  if (left < -1 || right < -1)
    refuse(t, GRAFT_INVALID_OP, "a window's size must be -1 or more");
  if (int_attribute(c, "is_causal", 0))
    right = 0;
  value *keys = positions(t, 1, dims + 4, 0);
  value *queries = diagonal_of(t, dims + 3, c->in[4] ? c->in[4]->desc.dims[2] : lengths ? -dims[3] : 0);
  if (lengths && !c->in[4])
    queries = emit(t, "Add", GRAFT_S32, IN(queries, lengths), NULL);
  if (right >= 0)
    scores = where_not_below(t, right ? shifted(t, queries, right) : queries, keys, scores);
  if (left >= 0)
    scores = where_not_below(t, shifted(t, keys, left), queries, scores);
  return lengths ? where_not_below(t, lengths, shifted(t, keys, 1), scores) : scores;
}

/* What a cache holds past its valid length may be anything, and 0 times NaN is NaN. */
static value *valid_values(translator *t, value *values, value *lengths) {
  value *keys = positions(t, 2, (const int64_t[]){values->desc.dims[3], 1}, 0);
  return choose(t, compare(t, "greater_equal", lengths, shifted(t, keys, 1)), values, LIKE(values, 0));
}

/* Scores are in f32 for any type, which also meets any softmax_precision that graft has a type for. */
static void attention(call *c) {
  enum { SCALED, CAPPED, MASKED, SHARES, STAGES };
  translator *t = c->t;
  value *queries = by_heads(c, c->in[0], "q_num_heads"), *stages[STAGES];
  value *lengths = c->in[6] ? along(t, cast(t, c->in[6], GRAFT_S32), 0, 5) : NULL;
  for (int i = 1; i <= 2; i++) {
    value *fresh = by_heads(c, c->in[i], "kv_num_heads");
    c->out[i] = c->in[3 + i] ? concat(t, IN(c->in[3 + i], fresh), 2, 2) : fresh;
  }
  int64_t groups = c->out[1]->desc.dims[1], shown = int_attribute(c, "qk_matmul_output_mode", SCALED);
  double cap = real_attribute(c, "softcap", 0),
         scale = real_attribute(c, "scale", 1 / sqrt((double)queries->desc.dims[3]));
  if (shown < 0 || shown >= STAGES)
    refuse(t, GRAFT_UNSUPPORTED, "qk_matmul_output_mode %" PRId64 " is not supported", shown);
  value *scores = emit(t, "MatMul", GRAFT_F32, IN(by_groups(t, queries, groups), by_groups(t, c->out[1], groups)),
                       ATTRS(INT("transpose_b", true)));
  scores = stages[SCALED] = TIMES(scores, LIKE(scores, scale));
  scores = stages[CAPPED] =
      cap > 0 ? TIMES(apply(t, "Tanh", OVER(scores, LIKE(scores, cap))), LIKE(scores, cap)) : scores;
  scores = stages[MASKED] = limit_keys(c, c->in[3] ? apply_mask(t, scores, c->in[3]) : scores, lengths);
  value *values = by_groups(t, c->out[2], groups);
  stages[SHARES] =
      emit(t, "SoftMax", values->desc.dtype, IN(scores), ATTRS(INT("axis", -1), TEXT("mode", "inf_as_zero")));
  value *mixed = emit(t, "MatMul", queries->desc.dtype,
                      IN(stages[SHARES], lengths ? valid_values(t, values, lengths) : values), NULL);
  c->out[0] = like_input(c, ungrouped(t, mixed));
  c->out[3] = ungrouped(t, cast(t, stages[shown], queries->desc.dtype));
}

static void rotary_embedding(call *c) {
  translator *t = c->t;
  value *x = by_heads(c, c->in[0], "num_heads"), *tables[2];
  int64_t size = x->desc.dims[3], given = int_attribute(c, "rotary_embedding_dim", 0),
          half = (given > 0 ? given : size) / 2;
  bool interleaves = int_attribute(c, "interleaved", 0);
  for (int i = 0; i < 2; i++) {
    tables[i] = c->in[3] ? gather(t, c->in[1 + i], c->in[3], 0) : c->in[1 + i];
    require_rank(t, tables[i], 3, 3, "a cache at the positions");
    tables[i] =
        SHAPED(t, slice(t, tables[i], 2, 0, 1, half), tables[i]->desc.dims[0], 1, tables[i]->desc.dims[1], half);
  }
  value *first = slice(t, x, 3, 0, 1 + interleaves, half),
        *second = slice(t, x, 3, interleaves ? 1 : half, 1 + interleaves, half);
  value *parts[] = {MINUS(TIMES(first, tables[0]), TIMES(second, tables[1])),
                    PLUS(TIMES(first, tables[1]), TIMES(second, tables[0]))};
  const int64_t *dims = parts[0]->desc.dims;
  for (int i = 0; i < 2 && interleaves; i++)
    parts[i] = SHAPED(t, parts[i], dims[0], dims[1], dims[2], half, 1);
  value *turned = SHAPED(t, concat(t, parts, 2, -1), dims[0], dims[1], dims[2], 2 * half);
  c->out[0] = like_input(
      c, 2 * half == size ? turned : concat(t, IN(turned, slice(t, x, 3, 2 * half, 1, size - 2 * half)), 2, 3));
}

const converter attention_converters[] = {
    {"Attention", attention, .least_inputs = 3,
     .attributes = "is_causal:i kv_num_heads:i q_num_heads:i qk_matmul_output_mode:i scale:f softcap:f "
                   "softmax_precision:i left_window_size:i right_window_size:i"},
    {"RotaryEmbedding", rotary_embedding, .least_inputs = 3,
     .attributes = "interleaved:i num_heads:i rotary_embedding_dim:i", .computes_wide = true},
    {0},
};
