#include "base/shape.h"

int64_t sdk_count(const graft_desc *desc, int first, int end) {
  int64_t count = 1;
  for (int i = first; i < end; i++)
    count *= desc->dims[i];
  return count;
}

int64_t sdk_elements(const graft_desc *desc) {
  return sdk_count(desc, 0, desc->rank);
}

bool sdk_same_shape(const graft_desc *a, const graft_desc *b) {
  return a->rank == b->rank && memcmp(a->dims, b->dims, (size_t)a->rank * sizeof *a->dims) == 0;
}

int64_t sdk_offset(const graft_desc *desc, int first, int end, int64_t number) {
  int64_t offset = 0;
  for (int i = end - 1; i >= first && number; i--) {
    offset += number % desc->dims[i] * desc->strides[i];
    number /= desc->dims[i];
  }
  return offset;
}

bool sdk_flattens(const graft_desc *desc, int first, int end, int64_t *out_stride) {
  int64_t count = 1;
  *out_stride = 1;
  for (int i = end - 1; i >= first; i--) {
    if (desc->dims[i] <= 1)
      continue;
    if (count == 1)
      *out_stride = desc->strides[i];
    if (desc->strides[i] != count * *out_stride)
      return false;
    count *= desc->dims[i];
  }
  return true;
}

void sdk_make_dense(graft_desc *desc) {
  int64_t stride = 1;
  desc->layout = GRAFT_LAYOUT_STRIDED;
  for (int i = desc->rank - 1; i >= 0; i--) {
    desc->strides[i] = stride;
    stride *= sdk_max(desc->dims[i], 1);
  }
}

/* Axes of size 1 and broadcast ones say nothing of the order, so they count as the slowest. */
static int64_t weight_of(const graft_desc *desc, int axis) {
  return desc->dims[axis] > 1 && desc->strides[axis] ? desc->strides[axis] : INT64_MAX;
}

void sdk_memory_order(const graft_desc *desc, int *out_order) {
  for (int axis = 0; axis < desc->rank; axis++) {
    int at = axis;
    for (; at && weight_of(desc, out_order[at - 1]) < weight_of(desc, axis); at--)
      out_order[at] = out_order[at - 1];
    out_order[at] = axis;
  }
}

void sdk_make_dense_like(graft_desc *desc, const graft_desc *model) {
  int order[GRAFT_MAX_RANK] = {0};
  int64_t stride = 1;
  sdk_memory_order(model, order);
  desc->layout = GRAFT_LAYOUT_STRIDED;
  for (int i = model->rank - 1; i >= 0; i--) {
    desc->strides[order[i]] = stride;
    stride *= sdk_max(desc->dims[order[i]], 1);
  }
}

void sdk_permute(graft_desc *desc, const int *order) {
  graft_desc before = *desc;
  for (int i = 0; i < desc->rank; i++) {
    desc->dims[i] = before.dims[order[i]];
    desc->strides[i] = before.strides[order[i]];
  }
}

void sdk_insert_axis(graft_desc *desc, int at) {
  for (int i = desc->rank++; i > at; i--) {
    desc->dims[i] = desc->dims[i - 1];
    desc->strides[i] = desc->strides[i - 1];
  }
  desc->dims[at] = 1;
  desc->strides[at] = 0;
}

void sdk_remove_axis(graft_desc *desc, int at) {
  for (int i = at; i + 1 < desc->rank; i++) {
    desc->dims[i] = desc->dims[i + 1];
    desc->strides[i] = desc->strides[i + 1];
  }
  desc->rank--;
}

void sdk_move_axis(graft_desc *desc, int from, int to) {
  int64_t dim = desc->dims[from], stride = desc->strides[from];
  sdk_remove_axis(desc, from);
  sdk_insert_axis(desc, to);
  desc->dims[to] = dim;
  desc->strides[to] = stride;
}

void sdk_broadcast(graft_desc *desc, const graft_desc *to) {
  while (desc->rank < to->rank)
    sdk_insert_axis(desc, 0);
  for (int i = 0; i < to->rank; i++) {
    if (desc->dims[i] == 1)
      desc->strides[i] = 0;
    desc->dims[i] = to->dims[i];
  }
}

void sdk_broadcast_along(graft_desc *vector, const graft_desc *to, int axis) {
  for (int i = axis + 1; i < to->rank; i++)
    sdk_insert_axis(vector, vector->rank);
  sdk_broadcast(vector, to);
}

bool sdk_reshape(graft_desc *desc, const graft_desc *to) {
  graft_desc result = *desc;
  result.rank = to->rank;
  memcpy(result.dims, to->dims, sizeof result.dims);
  sdk_make_dense(&result);
  int end = desc->rank, axis = to->rank;
  /* From the back, takes the shortest runs of old and new axes that have the same size. */
  while (end > 0 && sdk_elements(desc) > 1) {
    int first = end - 1, new_end = axis;
    int64_t old_count = desc->dims[first], new_count = 1, stride;
    while (old_count != new_count)
      if (old_count < new_count)
        old_count *= desc->dims[--first];
      else
        new_count *= result.dims[--axis];
    if (!sdk_flattens(desc, first, end, &stride))
      return false;
    for (int i = new_end - 1; i >= axis; i--) {
      result.strides[i] = stride;
      stride *= result.dims[i];
    }
    end = first;
  }
  *desc = result;
  return true;
}
