/* Builders of values that only move elements. */
#include "frontends/onnx/translate/convert.h"

static bool is_made_by(const value *x, const char *kind) {
  return !x->data && x->producer && is(x->producer->kind, kind);
}

/* Exporters flatten the leading axes around a Gemm. Multiplying with them in place lets what follows fuse. */
static value *unflatten_product(translator *t, const value *x, const graft_desc *wanted) {
  if (!is_made_by(x, "MatMul") || x->desc.rank != 2 || !is_made_by(x->producer->inputs[0], "StaticReshape"))
    return NULL;
  const operation *product = x->producer;
  value *const *in = product->inputs, *whole = in[0]->producer->inputs[0];
  graft_desc result = whole->desc;
  if (result.rank < 2 || in[0]->desc.rank != 2 || in[1]->desc.rank != 2 || (in[2] && in[2]->desc.rank > 1) ||
      result.dims[result.rank - 1] != in[0]->desc.dims[1])
    return NULL;
  result.dims[result.rank - 1] = x->desc.dims[1];
  if (!sdk_same_shape(&result, wanted))
    return NULL;
  return emit(t, "MatMul", x->desc.dtype, IN(whole, in[1], in[2]),
              ATTRS(INT("transpose_b", graft_node_int(&product->attributes, "transpose_b"))));
}

value *reshape(translator *t, value *x, int64_t rank, const int64_t *dims) {
  value *shaped = value_create(t, x->desc.dtype, rank, dims);
  if (shaped->count != x->count)
    refuse(t, GRAFT_INVALID_SHAPE, "cannot reshape %s to %s", graft_desc_format(&x->desc).text,
           graft_desc_format(&shaped->desc).text);
  if (is_made_by(x, "StaticReshape"))
    x = x->producer->inputs[0];
  if (sdk_same_shape(&x->desc, &shaped->desc))
    return x;
  shaped->data = x->data;
  shaped->base = x->base;
  if (x->data)
    return shaped;
  value *direct = unflatten_product(t, x, &shaped->desc);
  return direct ? direct
                : emit(t, "StaticReshape", x->desc.dtype, IN(x),
                       ATTRS(INTS("shape", dims, rank), INT("special_zero", false)));
}

value *along(translator *t, value *vector, int axis, int rank) {
  int64_t dims[GRAFT_MAX_RANK];
  for (int i = axis; i < rank; i++)
    dims[i - axis] = i == axis ? vector->count : 1;
  return reshape(t, vector, rank - axis, dims);
}

value *without_axes(translator *t, value *x, unsigned axes) {
  int64_t dims[GRAFT_MAX_RANK], rank = 0;
  for (int i = 0; i < x->desc.rank; i++)
    if (!(axes & 1U << i))
      dims[rank++] = x->desc.dims[i];
  return reshape(t, x, rank, dims);
}

value *transpose(translator *t, value *x, const int64_t *order) {
  return emit(t, "StaticTranspose", x->desc.dtype, IN(x), ATTRS(INTS("order", order, x->desc.rank)));
}

value *expand(translator *t, value *x, int64_t rank, const int64_t *dims) {
  value *result = emit(t, "Expand", x->desc.dtype, IN(x), ATTRS(INTS("shape", dims, rank)));
  return sdk_same_shape(&result->desc, &x->desc) ? x : result;
}

static value *gather_along(translator *t, value *x, value *indices, int axis) {
  return emit(t, "Gather", x->desc.dtype, IN(x, indices), ATTRS(INT("axis", axis)));
}

value *slice(translator *t, value *x, int axis, int64_t start, int64_t step, int64_t count) {
  int64_t starts[GRAFT_MAX_RANK] = {0}, steps[GRAFT_MAX_RANK], *indices;
  graft_desc result = x->desc;
  if (step == 1 && !start && count == result.dims[axis])
    return x;
  if (step < 0 && count > 1) {
    value *backwards = value_to_fill(t, GRAFT_S64, 1, &count, &indices);
    for (int64_t i = 0; i < count; i++)
      indices[i] = start + i * step;
    return gather_along(t, x, backwards, axis);
  }
  for (int i = 0; i < result.rank; i++)
    steps[i] = i == axis && count > 1 ? step : 1;
  starts[axis] = count ? start : 0;
  result.dims[axis] = count;
  return emit(t, "Slice", result.dtype, IN(x),
              ATTRS(INTS("starts", starts, result.rank), INTS("steps", steps, result.rank),
                    INTS("shape", result.dims, result.rank)));
}

value *concat(translator *t, value *const *parts, size_t count, int64_t axis) {
  value *group[MOST_INPUTS + 1] = {parts[0]};
  for (size_t done = 1, size; done < count;
       group[0] = emit(t, "Concat", parts[0]->desc.dtype, group, ATTRS(INT("axis", axis)))) {
    for (size = 1; size < MOST_INPUTS && done < count; size++)
      if (!(group[size] = parts[done++]))
        refuse(t, GRAFT_INVALID_OP, "an input has no name");
    group[size] = NULL;
  }
  return group[0];
}

/* One known index is a view. */
value *gather(translator *t, value *x, value *indices, int64_t axis) {
  int at = axis_in(t, axis, x->desc.rank);
  int64_t length = x->desc.dims[at], index = indices->data && indices->count == 1 ? integer_at(indices, 0) : length;
  if (x->data || indices->desc.rank > 1 || index < -length || index >= length)
    return gather_along(t, x, indices, at);
  x = slice(t, x, at, index < 0 ? index + length : index, 1, 1);
  return indices->desc.rank ? x : without_axes(t, x, 1U << at);
}

value *pad(translator *t, value *x, int axis, int64_t before, int64_t after, value *filler) {
  const int64_t sizes[] = {before, -1, after};
  value *parts[3] = {x};
  size_t count = 0;
  for (int i = 0; i < 3; i++) {
    graft_desc part = x->desc;
    part.dims[axis] = sizes[i];
    if (i == 1 || sizes[i] > 0)
      parts[count++] = i == 1 ? x : expand(t, filler, part.rank, part.dims);
  }
  return concat(t, parts, count, axis);
}

value *positions(translator *t, int64_t rank, const int64_t *dims, int axis) {
  return emit(t, "GenIndex", GRAFT_S32, IN(expand(t, scalar(t, GRAFT_F32, 0), rank, dims)), ATTRS(INT("axis", axis)));
}

value *diagonal_of(translator *t, const int64_t *dims, int64_t shift) {
  value *rows = positions(t, 2, (const int64_t[]){dims[0], 1}, 0);
  return emit(t, "Add", GRAFT_S32, IN(rows, LIKE(rows, (double)shift)), NULL);
}
