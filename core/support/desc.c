#include "core/support/desc.h"

#include <inttypes.h>
#include <stdio.h>

graft_desc graft_desc_dense(uint64_t id, graft_dtype dtype, int32_t rank, const int64_t *dims) {
  graft_desc desc;
  memset(&desc, 0xff, sizeof desc); /* GRAFT_UNKNOWN throughout */
  desc.id = id;
  desc.dtype = dtype;
  desc.property = GRAFT_VARIABLE;
  desc.layout = GRAFT_LAYOUT_STRIDED;
  desc.rank = rank;
  desc.layout_id = 0;
  for (int i = 0; dims && i < rank && i < GRAFT_MAX_RANK; i++)
    desc.dims[i] = dims[i];
  if (rank <= GRAFT_MAX_RANK && desc_shape_known(&desc))
    desc_make_dense(&desc);
  return desc;
}

void desc_make_dense(graft_desc *desc) {
  int64_t stride = 1;
  desc->layout = GRAFT_LAYOUT_STRIDED;
  desc->layout_id = 0;
  for (int i = desc->rank - 1; i >= 0; i--) {
    desc->strides[i] = stride;
    if (desc->dims[i] > 1 && __builtin_mul_overflow(stride, desc->dims[i], &stride))
      stride = INT64_MAX; /* desc_check() refuses the shape */
  }
}

bool desc_shape_known(const graft_desc *desc) {
  for (int i = 0; i < desc->rank; i++)
    if (desc->dims[i] < 0)
      return false;
  return desc->rank >= 0;
}

bool desc_strides_known(const graft_desc *desc) {
  for (int i = 0; i < desc->rank; i++)
    if (desc->strides[i] < 0)
      return false;
  return desc->layout == GRAFT_LAYOUT_STRIDED && desc_shape_known(desc);
}

bool desc_same_shape(const graft_desc *a, const graft_desc *b) {
  for (int i = 0; i < a->rank && i < b->rank; i++)
    if (a->dims[i] != b->dims[i])
      return false;
  return a->rank == b->rank;
}

bool desc_shapes_agree(const graft_desc *a, const graft_desc *b) {
  if (a->rank < 0 || b->rank < 0)
    return true;
  for (int i = 0; i < a->rank && i < b->rank; i++)
    if (a->dims[i] >= 0 && b->dims[i] >= 0 && a->dims[i] != b->dims[i])
      return false;
  return a->rank == b->rank;
}

void desc_forget_shape(graft_desc *desc) {
  desc->rank = GRAFT_UNKNOWN;
  for (int i = 0; i < GRAFT_MAX_RANK; i++)
    desc->dims[i] = desc->strides[i] = GRAFT_UNKNOWN;
}

void desc_merge_shape(graft_desc *desc, const graft_desc *other) {
  if (desc->rank < 0) {
    desc_forget_shape(desc);
    desc->rank = other->rank;
  }
  for (int i = 0; i < other->rank; i++)
    if (desc->dims[i] < 0)
      desc->dims[i] = other->dims[i];
}

int64_t desc_elements(const graft_desc *desc) {
  int64_t count = 1;
  for (int i = 0; i < desc->rank; i++)
    count *= desc->dims[i];
  return count;
}

/* The elements from the first to the last, or -1 if there are too many. Unknown parts count as small. */
static int64_t span_of(const graft_desc *desc) {
  int64_t count = 1, span = 1, reach;
  for (int i = 0; i < desc->rank; i++) {
    if (desc->dims[i] <= 1)
      continue;
    if (__builtin_mul_overflow(count, desc->dims[i], &count) || count > DESC_MAX_ELEMENTS)
      return -1;
    if (desc->layout != GRAFT_LAYOUT_STRIDED || desc->strides[i] <= 0)
      continue;
    if (__builtin_mul_overflow(desc->dims[i] - 1, desc->strides[i], &reach) || reach > DESC_MAX_ELEMENTS - span)
      return -1;
    span += reach;
  }
  return desc_strides_known(desc) ? span : count;
}

graft_status desc_check(const graft_desc *desc) {
  uint64_t id = desc->id;
  if (!graft_dtype_bits(desc->dtype))
    return FAIL(GRAFT_INVALID_TYPE, "tensor %" PRIu64 " has no valid data type", id);
  if ((unsigned)desc->property > GRAFT_HOST_SCALAR || (unsigned)desc->layout > GRAFT_LAYOUT_OPAQUE)
    return FAIL(GRAFT_INVALID_ARGUMENT, "tensor %" PRIu64 " has no valid property or layout", id);
  if (desc->rank < GRAFT_UNKNOWN || desc->rank > GRAFT_MAX_RANK)
    return FAIL(GRAFT_INVALID_SHAPE, "tensor %" PRIu64 " has rank %d, not 0 to %d", id, desc->rank, GRAFT_MAX_RANK);
  for (int i = 0; i < desc->rank; i++) {
    if (desc->dims[i] < GRAFT_UNKNOWN)
      return FAIL(GRAFT_INVALID_SHAPE, "tensor %" PRIu64 " has the negative dimension %" PRId64, id, desc->dims[i]);
    if (desc->layout == GRAFT_LAYOUT_STRIDED && desc->strides[i] < GRAFT_UNKNOWN)
      return FAIL(GRAFT_INVALID_SHAPE, "tensor %" PRIu64 " has the negative stride %" PRId64, id, desc->strides[i]);
    if (desc->property == GRAFT_HOST_SCALAR && desc->dims[i] != 1)
      return FAIL(GRAFT_INVALID_SHAPE, "tensor %" PRIu64 " is a host scalar, but has the shape %s", id,
                  graft_desc_format(desc).text);
  }
  if (span_of(desc) < 0)
    return FAIL(GRAFT_INVALID_SHAPE, "the size of tensor %" PRIu64 " overflows: %s", id, desc_format_layout(desc).text);
  return GRAFT_OK;
}

graft_status desc_complete(graft_desc *desc) {
  GRAFT_TRY(desc_check(desc));
  if (!desc_shape_known(desc))
    return FAIL(GRAFT_INVALID_SHAPE, "tensor %" PRIu64 " needs a known shape, not %s", desc->id,
                graft_desc_format(desc).text);
  if (desc->layout == GRAFT_LAYOUT_OPAQUE)
    return GRAFT_OK;
  if (desc->layout != GRAFT_LAYOUT_STRIDED && desc->rank > 0)
    return FAIL(GRAFT_INVALID_ARGUMENT, "tensor %" PRIu64 " needs a strided or opaque layout", desc->id);
  if (desc_strides_known(desc))
    return GRAFT_OK;
  graft_desc given = *desc;
  desc_make_dense(desc);
  for (int i = 0; i < desc->rank; i++)
    if (given.strides[i] >= 0 && given.strides[i] != desc->strides[i] && desc->dims[i] > 1)
      return FAIL(GRAFT_INVALID_SHAPE, "tensor %" PRIu64 " has some unknown strides, and the others are not dense: %s",
                  desc->id, desc_format_layout(&given).text);
  return GRAFT_OK;
}

bool desc_may_overlap(const graft_desc *desc) {
  if (desc->layout != GRAFT_LAYOUT_STRIDED || desc_elements(desc) == 0)
    return false;
  for (int i = 0; i < desc->rank; i++) {
    int64_t inner_reach = 0;
    for (int j = 0; j < desc->rank; j++)
      if (j != i && desc->strides[j] <= desc->strides[i])
        inner_reach += (desc->dims[j] - 1) * desc->strides[j];
    if (desc->dims[i] > 1 && desc->strides[i] <= inner_reach)
      return true;
  }
  return false;
}

bool desc_has_gaps(const graft_desc *desc, size_t bytes) {
  return bytes * 8 > (size_t)desc_elements(desc) * graft_dtype_bits(desc->dtype);
}

graft_status desc_strided_bytes(const graft_desc *desc, size_t *out_bytes) {
  graft_desc full = *desc;
  GRAFT_TRY(desc_complete(&full));
  int64_t span = desc_elements(&full) ? span_of(&full) : 0;
  *out_bytes = ((size_t)span * graft_dtype_bits(full.dtype) + 7) / 8;
  return GRAFT_OK;
}

static int format_list(char *text, int rank, const int64_t *values) {
  if (rank < 0 || rank > GRAFT_MAX_RANK)
    return snprintf(text, 6, "[...]");
  int at = 0;
  text[at++] = '[';
  for (int i = 0; i < rank; i++) {
    if (i)
      text[at++] = ',';
    at += values[i] == GRAFT_UNKNOWN ? snprintf(text + at, 2, "?") : snprintf(text + at, 21, "%" PRId64, values[i]);
  }
  return at + snprintf(text + at, 2, "]");
}

graft_desc_text graft_desc_format(const graft_desc *desc) {
  graft_desc_text out = {""};
  if (desc)
    format_list(out.text + snprintf(out.text, 16, "%s", graft_dtype_name(desc->dtype)), desc->rank, desc->dims);
  return out;
}

desc_layout_text desc_format_layout(const graft_desc *desc) {
  desc_layout_text out;
  char *end = out.text + snprintf(out.text, sizeof out.text, "%s", graft_desc_format(desc).text);
  if (desc->layout == GRAFT_LAYOUT_OPAQUE)
    snprintf(end, 48, " in the opaque layout %#" PRIx64, desc->layout_id);
  else if (desc->layout == GRAFT_LAYOUT_STRIDED && desc->rank > 0)
    format_list(end + snprintf(end, 16, " with strides "), desc->rank, desc->strides);
  return out;
}
