/* Builders of values that only move elements. */
#include "frontends/onnx/translate/convert.h"

value *transpose(translator *t, value *x, const int64_t *order) {
  return emit(t, "StaticTranspose", x->desc.dtype, IN(x), ATTRS(INTS("order", order, x->desc.rank)));
}

value *swap_last_axes(translator *t, value *x) {
  int64_t order[GRAFT_MAX_RANK];
  for (int i = 0; i < x->desc.rank; i++)
    order[i] = i < x->desc.rank - 2 ? i : 2 * x->desc.rank - 3 - i;
  return x->desc.rank < 2 ? x : transpose(t, x, order);
}

value *with_axis_moved(translator *t, value *x, int from, int to) {
  graft_desc order = x->desc;
  for (int i = 0; i < order.rank; i++)
    order.dims[i] = i;
  sdk_move_axis(&order, from, to);
  return from == to ? x : transpose(t, x, order.dims);
}

value *expand_to(translator *t, value *x, int64_t rank, const dim *dims) {
  const value *wanted = value_of_dims(t, x->desc.dtype, rank, dims);
  const int64_t whole_rank = sdk_max(rank, x->desc.rank);
  dim whole[GRAFT_MAX_RANK];
  for (int64_t i = 1; i <= whole_rank; i++) {
    const dim own = i <= x->desc.rank ? dim_of(x, x->desc.rank - (int)i) : FIXED(1);
    const dim given = i <= rank ? dims[rank - i] : FIXED(1);
    whole[whole_rank - i] = dim_is(own, 1) ? given : own;
    if (!dim_is(own, 1) && !dim_is(given, 1) && !is_same(t, own, given) && (own.formula || given.formula))
      pin(t, symbols_of(x) | symbols_of(wanted));
  }
  value *result = emit_sized(t, "Expand", x->desc.dtype, IN(x), ATTRS(INTS("shape", wanted->desc.dims, rank)), whole);
  return have_same_dims(result, x) ? x : result;
}

value *expand(translator *t, value *x, int64_t rank, const int64_t *dims) {
  return expand_to(t, x, rank, fixed_dims(t, dims, rank));
}

value *expand_like(translator *t, value *x, const value *model) {
  return expand_to(t, x, model->desc.rank, dims_of(t, model));
}

value *gather_within(translator *t, value *x, value *indices, int axis) {
  dim *dims = dims_of(t, x);
  dims[axis] = dim_of(indices, 0);
  return emit_sized(t, "Gather", x->desc.dtype, IN(x, indices), ATTRS(INT("axis", axis)), dims);
}

static value *emit_slice(translator *t, value *x, int axis, int64_t start, int64_t step, dim count) {
  int64_t starts[GRAFT_MAX_RANK] = {0}, steps[GRAFT_MAX_RANK];
  graft_desc result = x->desc;
  dim *dims = dims_of(t, x);
  result.dims[axis] = capacity_of(t, dims[axis] = count);
  for (int i = 0; i < result.rank; i++)
    steps[i] = i == axis && result.dims[axis] > 1 ? step : 1;
  starts[axis] = result.dims[axis] ? start : 0;
  return emit_sized(t, "Slice", result.dtype, IN(x),
                    ATTRS(INTS("starts", starts, result.rank), INTS("steps", steps, result.rank),
                          INTS("shape", result.dims, result.rank)),
                    dims);
}

value *slice_from(translator *t, value *x, int axis, dim start, dim count) {
  if (dim_is(start, 0) && is_identical(count, dim_of(x, axis)))
    return x;
  if (dim_is(count, 0) || (!start.formula && start.number + capacity_of(t, count) <= x->desc.dims[axis]))
    return emit_slice(t, x, axis, start.number, 1, count);
  return gather_within(t, x, counting_from(t, size_value(t, start, GRAFT_S32), count), axis);
}

value *slice(translator *t, value *x, int axis, int64_t start, int64_t step, int64_t count) {
  int64_t *indices;
  const int64_t length = pinned(t, dim_of(x, axis));
  if (step == 1 && !start && count == length)
    return x;
  if (step >= 0 || count <= 1)
    return emit_slice(t, x, axis, start, step, FIXED(count));
  value *backwards = value_to_fill(t, GRAFT_S64, 1, &count, &indices);
  for (int64_t i = 0; i < count; i++)
    indices[i] = start + i * step;
  return gather_within(t, x, backwards, axis);
}

static bool is_padded_along(translator *t, const value *x, int64_t axis) {
  return x->axes && dim_of(x, axis_in(t, axis, x->desc.rank)).formula;
}

value *concat(translator *t, value *const *parts, size_t count, int64_t axis) {
  value *group[MOST_INPUTS + 1] = {parts[0]};
  for (size_t i = 1; i < count; i++)
    if (!parts[i])
      refuse(t, GRAFT_INVALID_OP, "an input has no name");
  for (size_t done = 1, size; done < count;) {
    for (size = 1; size < MOST_INPUTS && done < count && !is_padded_along(t, group[size - 1], axis); size++)
      group[size] = parts[done++];
    group[size] = NULL;
    group[0] = size > 1 ? emit(t, "Concat", parts[0]->desc.dtype, group, ATTRS(INT("axis", axis)))
                        : append_rows(t, group[0], parts[done++], axis_in(t, axis, group[0]->desc.rank));
  }
  return group[0];
}

/* One known index is a view. */
value *gather(translator *t, value *x, value *indices, int64_t axis) {
  const int at = axis_in(t, axis, x->desc.rank);
  const dim length = dim_of(x, at);
  if (!x->data && indices->desc.rank <= 1 && indices->data && indices->count == 1) {
    const int64_t index = integer_at(indices, 0);
    if (is_at_least(t, length, FIXED(index < 0 ? -sdk_max(index, -INT64_MAX) : sdk_min(index, INT64_MAX - 1) + 1))) {
      x = slice_from(t, x, at, index < 0 ? dim_plus(t, length, FIXED(index)) : FIXED(index), FIXED(1));
      return indices->desc.rank ? x : without_axes(t, x, 1U << at);
    }
  }
  return emit(t, "Gather", x->desc.dtype, IN(x, indices), ATTRS(INT("axis", at)));
}

value *pad_by(translator *t, value *x, int axis, dim before, dim after, value *filler) {
  const dim sizes[] = {before, FIXED(-1), after};
  value *parts[3] = {x};
  size_t count = 0;
  for (int i = 0; i < 3; i++) {
    dim *dims = dims_of(t, x);
    dims[axis] = sizes[i];
    if (i == 1 || is_at_least(t, sizes[i], FIXED(1)))
      parts[count++] = i == 1 ? x : expand_to(t, filler, x->desc.rank, dims);
  }
  return concat(t, parts, count, axis);
}

value *pad(translator *t, value *x, int axis, int64_t before, int64_t after, value *filler) {
  return pad_by(t, x, axis, FIXED(before), FIXED(after), filler);
}

value *positions(translator *t, int64_t rank, const dim *dims, int axis) {
  return emit(t, "GenIndex", GRAFT_S32, IN(expand_to(t, scalar(t, GRAFT_F32, 0), rank, dims)),
              ATTRS(INT("axis", axis)));
}

value *shifted(translator *t, value *places, value *distance) {
  return emit(t, "Add", GRAFT_S32, IN(places, distance), NULL);
}

value *counting_from(translator *t, value *start, dim count) {
  return shifted(t, positions(t, 1, &count, 0), start);
}

value *diagonal_of(translator *t, dim rows, value *shift) {
  return shifted(t, positions(t, 2, (const dim[]){rows, FIXED(1)}, 0), shift);
}
