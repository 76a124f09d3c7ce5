/* Attention as exporters spell it out would copy the KV cache for each token: they repeat the keys and values of a
 * group for each of its heads, and multiply the keys by a number. This takes the heads of a group as one more axis,
 * along which the keys broadcast, and multiplies the queries. */
#include "frontends/onnx/translate/convert.h"

enum { DEEPEST = 12 };

static const int64_t grouped_transposition[] = {0, 1, 2, 4, 3};

value *by_groups(translator *t, value *x, int64_t groups) {
  dim dims[] = {FIXED(1), FIXED(1), FIXED(1), FIXED(1), FIXED(1)};
  require_rank(t, x, 0, 4, "a mask");
  for (int i = 0; i < x->desc.rank; i++)
    dims[i + 5 - x->desc.rank] = dim_of(x, i);
  const int64_t heads = pinned(t, dims[2]);
  dims[0] = dims[1];
  dims[1] = FIXED(sdk_max(sdk_min(groups, heads), 1));
  dims[2] = FIXED(heads / dims[1].number);
  return reshape_to(t, x, 5, dims);
}

value *ungrouped(translator *t, value *x) {
  const dim *dims = dims_of(t, x);
  return reshape_to(t, x, 4, (const dim[]){dims[0], dim_times(t, dims[1], dims[2]), dims[3], dims[4]});
}

/* [batch, groups, 1, length, size], if x is that with each group repeated. */
static value *before_repeating(const value *x) {
  const value *spread = x->reshaped;
  if (x->desc.rank != 4 || !spread || spread->desc.rank != 5 || !is_made_by(spread, "Expand"))
    return NULL;
  value *once = spread->producer->inputs[0];
  bool fits = once->desc.rank == 5 && dim_is(dim_of(once, 2), 1) && !dim_of(x, 1).formula && x->count;
  for (int i = 0; fits && i < 5; i++)
    fits = i == 2 || (is_identical(dim_of(once, i), dim_of(spread, i)) &&
                      (i == 1 || is_identical(dim_of(once, i), dim_of(x, i - (i > 2)))));
  return fits ? once : NULL;
}

static bool swaps_last_axes(const value *x) {
  if (x->desc.rank != 4 || !is_made_by(x, "StaticTranspose"))
    return false;
  for (int i = 0; i < 4; i++)
    if (graft_node_int_at(&x->producer->attributes, "order", (size_t)i, -1) != (i < 2 ? i : 5 - i))
      return false;
  return true;
}

/* Whether its op gives the same if the axis of the heads is split. */
static bool treats_heads_alike(const value *x) {
  static const char *const kinds[] = {"Add",  "Cast",     "Clamp",   "Compare", "Divide",   "MatMul",  "Maximum",
                                      "Tanh", "Multiply", "Minimum", "Select",  "Subtract", "TypeCast"};
  if (x->desc.rank != 4 || x->data || !x->producer)
    return false;
  for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
    if (is(x->producer->kind, kinds[i]))
      return true;
  return swaps_last_axes(x) || (is_made_by(x, "SoftMax") && graft_node_axis(&x->producer->attributes, "axis", 4) == 3);
}

typedef struct grouping {
  translator *t;
  int64_t heads, groups;
} grouping;

static value *emit_again(const grouping *self, const value *x, value *const *inputs) {
  const operation *op = x->producer;
  if (swaps_last_axes(x))
    return transpose(self->t, inputs[0], grouped_transposition);
  if (is_made_by(x, "SoftMax"))
    return emit(self->t, op->kind, x->desc.dtype, inputs, ATTRS(INT("axis", -1)));
  return emit(self->t, op->kind, x->desc.dtype, inputs, op->attributes.attrs);
}

/* The value by groups, if it comes from repeated ones; or else NULL. NOLINTNEXTLINE(misc-no-recursion) */
static value *regroup(const grouping *self, value *x, int depth) {
  value *once = before_repeating(x), *inputs[4] = {0};
  if (x->desc.rank != 4 || !dim_is(dim_of(x, 1), self->heads))
    return NULL;
  if (once)
    return dim_is(dim_of(once, 1), self->groups) ? once : NULL;
  if (x->grouped)
    return x->grouped != x && dim_is(dim_of(x->grouped, 1), self->groups) ? x->grouped : NULL;
  x->grouped = x;
  const uint32_t count = depth < DEEPEST && treats_heads_alike(x) ? x->producer->input_count : 0;
  bool has_any = false, are_matrices = true;
  for (uint32_t i = 0; i < count; i++) {
    has_any |= (inputs[i] = regroup(self, x->producer->inputs[i], depth + 1)) != NULL;
    are_matrices &= x->producer->inputs[i]->desc.rank >= 2;
  }
  if (!has_any || (is_made_by(x, "MatMul") && !are_matrices))
    return NULL;
  for (uint32_t i = 0; i < count; i++)
    inputs[i] = inputs[i] ? inputs[i] : by_groups(self->t, x->producer->inputs[i], self->groups);
  return x->grouped = emit_again(self, x, inputs);
}

static bool is_factor(const value *x) {
  return x->data && x->count == 1 && x->desc.rank <= 2 && fabs(real_at(x, 0)) <= 1;
}

/* In f32, whose range leaves room for that. */
static void move_factor(translator *t, value **queries, value **keys) {
  const bool is_swapped = swaps_last_axes(*keys);
  const value *scaled = is_swapped ? (*keys)->producer->inputs[0] : *keys;
  if (!is_made_by(scaled, "Multiply") || scaled->desc.rank != 4 || scaled->desc.dtype != GRAFT_F32 ||
      (*queries)->desc.rank != 4 || (*queries)->count * 4 > scaled->count || !is_factor(scaled->producer->inputs[1]))
    return;
  value *const *in = scaled->producer->inputs;
  *queries = real_at(in[1], 0) == 1 ? *queries : TIMES(*queries, in[1]);
  *keys = is_swapped ? swap_last_axes(t, in[0]) : in[0];
}

value *attention_product(translator *t, value *a, value *b) {
  move_factor(t, &a, &b);
  value *result = matmul(t, a, b);
  const value *once = before_repeating(b);
  value *grouped = once ? regroup(&(grouping){t, b->desc.dims[1], once->desc.dims[1]}, result, 0) : NULL;
  return grouped ? ungrouped(t, grouped) : result;
}
