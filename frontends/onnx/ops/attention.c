/* Attention and rotary embeddings, in the forms that backends fuse. */
#include "frontends/onnx/convert.h"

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
static value *by_groups(tracer *t, value *x, int64_t groups) {
  graft_desc shape = x->desc;
  require_rank(t, x, 0, 4, "a mask");
  while (shape.rank < 4)
    sdk_insert_axis(&shape, 0);
  groups = sdk_max(sdk_min(groups, shape.dims[1]), 1);
  return SHAPED(t, x, shape.dims[0], groups, shape.dims[1] / groups, shape.dims[2], shape.dims[3]);
}

static value *ungrouped(tracer *t, value *x) {
  const int64_t *dims = x->desc.dims;
  return SHAPED(t, x, dims[0], dims[1] * dims[2], dims[3], dims[4]);
}

static value *apply_masks(const call *c, value *scores) {
  tracer *t = c->t;
  const int64_t *dims = scores->desc.dims;
  value *never = LIKE(scores, -INFINITY), *mask = c->in[3] ? by_groups(t, c->in[3], dims[1]) : NULL;
  if (mask && mask->desc.dtype == GRAFT_BOOLEAN)
    scores = choose(t, pad(t, mask, 4, 0, dims[4] - mask->desc.dims[4], LIKE(mask, 0)), scores, never);
  else if (mask)
    scores = PLUS(scores, pad(t, cast(t, mask, scores->desc.dtype), 4, 0, dims[4] - mask->desc.dims[4], never));
  if (int_attribute(c, "is_causal", 0)) {
    value *last_keys = diagonal_of(t, dims + 3, c->in[4] ? c->in[4]->desc.dims[2] : 0);
    scores = choose(t, compare(t, "greater_equal", last_keys, positions(t, 1, dims + 4, 0)), scores, never);
  }
  if (c->in[6])
    scores =
        choose(t, ABOVE(along(t, cast(t, c->in[6], GRAFT_S32), 0, 5), positions(t, 1, dims + 4, 0)), scores, never);
  return scores;
}

static void attention(call *c) {
  tracer *t = c->t;
  value *queries = by_heads(c, c->in[0], "q_num_heads"), *stages[4];
  for (int i = 1; i <= 2; i++) {
    value *fresh = by_heads(c, c->in[i], "kv_num_heads");
    c->out[i] = c->in[3 + i] ? concat(t, IN(c->in[3 + i], fresh), 2, 2) : fresh;
  }
  int64_t groups = c->out[1]->desc.dims[1];
  double cap = real_attribute(c, "softcap", 0),
         scale = real_attribute(c, "scale", 1 / sqrt((double)queries->desc.dims[3]));
  stages[0] =
      TIMES(matmul(t, by_groups(t, queries, groups), by_groups(t, c->out[1], groups), true), LIKE(queries, scale));
  stages[2] = stages[1] = apply_masks(c, stages[0]);
  if (cap > 0)
    stages[2] = TIMES(apply(t, "Tanh", OVER(stages[1], LIKE(queries, cap))), LIKE(queries, cap));
  stages[3] = emit(t, "SoftMax", c->out[2]->desc.dtype, IN(stages[2]), ATTRS(INT("axis", -1)));
  c->out[0] = like_input(c, ungrouped(t, matmul(t, stages[3], by_groups(t, c->out[2], groups), false)));
  c->out[3] = ungrouped(t, cast(t, stages[int_attribute(c, "qk_matmul_output_mode", 0) & 3], queries->desc.dtype));
}

static void rotary_embedding(call *c) {
  tracer *t = c->t;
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
    {"Attention", attention, .least_inputs = 3}, {"RotaryEmbedding", rotary_embedding, .least_inputs = 3}, {0}};
