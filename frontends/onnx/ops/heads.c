#include "frontends/onnx/ops/heads.h"

static const int64_t swap_heads[] = {0, 2, 1, 3};

value *by_heads(translator *t, value *x, int64_t heads, const char *count_attribute) {
  require_rank(t, x, 3, 4, "an input");
  if (x->desc.rank == 4)
    return x;
  if (heads < 1)
    refuse(t, GRAFT_INVALID_OP, "an input of 3 dimensions needs %s", count_attribute);
  const dim size = FIXED(pinned(t, dim_of(x, 2)) / heads);
  return transpose(t, SIZED(t, x, dim_of(x, 0), dim_of(x, 1), FIXED(heads), size), swap_heads);
}

value *heads_joined(translator *t, value *x) {
  return SIZED(t, transpose(t, x, swap_heads), dim_of(x, 0), dim_of(x, 2), dim_times(t, dim_of(x, 1), dim_of(x, 3)));
}

value *scaled_scores(translator *t, value *queries, value *keys, double scale) {
  const int64_t groups = pinned(t, dim_of(keys, 1));
  value *scores = emit(t, "MatMul", wide_type(queries), IN(by_groups(t, queries, groups), by_groups(t, keys, groups)),
                       ATTRS(INT("transpose_b", true)));
  return TIMES(scores, LIKE(scores, scale != 0 ? scale : 1 / sqrt((double)pinned(t, dim_of(queries, 3)))));
}

value *capped(translator *t, value *scores, double cap) {
  return cap > 0 ? TIMES(apply(t, "Tanh", OVER(scores, LIKE(scores, cap))), LIKE(scores, cap)) : scores;
}

value *where_not_below(translator *t, value *a, value *b, value *scores) {
  return choose(t, compare(t, "greater_equal", a, b), scores, LIKE(scores, -INFINITY));
}

value *scores_up_to(translator *t, value *scores, value *last) {
  return where_not_below(t, last, positions(t, 1, dims_of(t, scores) + 4, 0), scores);
}

value *values_up_to(translator *t, value *values, value *last) {
  value *keys = positions(t, 2, (const dim[]){dim_of(values, 3), FIXED(1)}, 0);
  return choose(t, compare(t, "greater_equal", last, keys), values, LIKE(values, 0));
}

value *shares_of(translator *t, value *scores, graft_dtype dtype) {
  return emit(t, "SoftMax", dtype, IN(scores), ATTRS(INT("axis", -1), TEXT("mode", "inf_as_zero")));
}

static value *table_for_heads(translator *t, value *table, int64_t half) {
  require_rank(t, table, 3, 3, "a cache at the positions");
  return SIZED(t, slice(t, table, 2, 0, 1, half), dim_of(table, 0), FIXED(1), dim_of(table, 1), FIXED(half));
}

value *rotated(translator *t, value *x, rotation how) {
  const int64_t size = pinned(t, dim_of(x, 3)), half = how.half, step = 1 + how.interleaves;
  const graft_dtype dtype = x->desc.dtype;
  const dim *dims = dims_of(t, x);
  value *cosines = widened(t, table_for_heads(t, how.cosines, half));
  value *sines = widened(t, table_for_heads(t, how.sines, half));
  value *first = widened(t, slice(t, x, 3, 0, step, half));
  value *second = widened(t, slice(t, x, 3, how.interleaves ? 1 : half, step, half));
  value *parts[] = {cast(t, MINUS(TIMES(first, cosines), TIMES(second, sines)), dtype),
                    cast(t, PLUS(TIMES(first, sines), TIMES(second, cosines)), dtype)};
  for (int i = 0; i < 2 && how.interleaves; i++)
    parts[i] = SIZED(t, parts[i], dims[0], dims[1], dims[2], FIXED(half), FIXED(1));
  value *turned = SIZED(t, concat(t, parts, 2, -1), dims[0], dims[1], dims[2], FIXED(2 * half));
  return 2 * half == size ? turned : concat(t, IN(turned, slice(t, x, 3, 2 * half, 1, size - 2 * half)), 2, 3);
}
