/* What the interpreted ops do with tensors. */
#include "frontends/onnx/interpret/interpret.h"

graft_status require_tensor(const datum *given, const char *role) {
  if (given && !given->list)
    return GRAFT_OK;
  return FAIL(GRAFT_INVALID_TYPE, "%s is %s, and must be a tensor", role, given ? "a sequence" : "missing");
}

static graft_status require_one(const datum *given, const char *role) {
  GRAFT_TRY(require_tensor(given, role));
  if (sdk_elements(&given->desc) != 1)
    return FAIL(GRAFT_INVALID_SHAPE, "%s must be one number, and is %s", role, graft_desc_format(&given->desc).text);
  return GRAFT_OK;
}

graft_status read_integer(const datum *given, const char *role, int64_t *out_number) {
  if (!given)
    return GRAFT_OK;
  GRAFT_TRY(require_one(given, role));
  if (!sdk_is_integer(given->desc.dtype))
    return FAIL(GRAFT_INVALID_TYPE, "%s is %s, and must be an integer", role, graft_dtype_name(given->desc.dtype));
  *out_number = sdk_load_integer(given->desc.dtype, given->data, 0);
  return GRAFT_OK;
}

graft_status read_real(const datum *given, const char *role, double *out_number) {
  if (!given)
    return GRAFT_OK;
  GRAFT_TRY(require_one(given, role));
  *out_number = sdk_load(given->desc.dtype, given->data, 0);
  return GRAFT_OK;
}

graft_status make_scalar(graft_dtype dtype, int64_t number, datum **out_tensor) {
  GRAFT_TRY(datum_create(dtype, 0, NULL, out_tensor));
  sdk_store_integer(dtype, (*out_tensor)->data, 0, number);
  return GRAFT_OK;
}

graft_status find_axis(int64_t axis, int64_t rank, int *out_axis) {
  if (axis < -rank || axis >= rank)
    return FAIL(GRAFT_INVALID_SHAPE, "axis %" PRId64 " is out of range for rank %" PRId64, axis, rank);
  *out_axis = (int)(axis < 0 ? axis + rank : axis);
  return GRAFT_OK;
}

graft_dtype result_dtype(const host_call *c, size_t port) {
  const int32_t slot = c->node->outputs[port];
  return slot == NO_SLOT ? GRAFT_F32 : element_dtype(c->run->owner->slots[slot].type.element);
}

static void move(const datum *from, int64_t source, datum *to, int64_t target, int64_t count) {
  const graft_dtype dtype = from->desc.dtype;
  const int64_t bytes = sdk_bits(dtype) / 8;
  if (bytes && count)
    memcpy((char *)to->data + target * bytes, (const char *)from->data + source * bytes, (size_t)(count * bytes));
  for (int64_t i = 0; i < count && !bytes; i++)
    sdk_store_integer(dtype, to->data, target + i, sdk_load_integer(dtype, from->data, source + i));
}

/* The places before an axis. There are none to go through if the tensor is empty, whatever its sizes. */
static int64_t outer_count(const graft_desc *desc, int axis) {
  return sdk_elements(desc) ? sdk_count(desc, 0, axis) : 0;
}

graft_status cut(const datum *x, int axis, int64_t first, int64_t count, bool keeps_axis, datum **out_tensor) {
  graft_desc shape = x->desc;
  const int64_t inner = sdk_count(&shape, axis + 1, shape.rank), length = shape.dims[axis];
  shape.dims[axis] = count;
  const int64_t outer = outer_count(&shape, axis);
  if (!keeps_axis)
    sdk_remove_axis(&shape, axis);
  GRAFT_TRY(datum_create(shape.dtype, shape.rank, shape.dims, out_tensor));
  for (int64_t i = 0; i < outer; i++)
    move(x, (i * length + first) * inner, *out_tensor, i * count * inner, count * inner);
  return GRAFT_OK;
}

graft_status pick(const datum *x, int axis, const int64_t *places, int64_t count, datum **out_tensor) {
  graft_desc shape = axis < 0 ? graft_desc_dense(0, x->desc.dtype, 1, &(int64_t){sdk_elements(&x->desc)}) : x->desc;
  axis = (int)sdk_max(axis, 0);
  const int64_t inner = sdk_count(&shape, axis + 1, shape.rank), length = shape.dims[axis];
  shape.dims[axis] = count;
  GRAFT_TRY(datum_create(shape.dtype, shape.rank, shape.dims, out_tensor));
  for (int64_t i = 0, outer = outer_count(&shape, axis); i < outer; i++)
    for (int64_t n = 0; n < count; n++)
      move(x, (i * length + places[n]) * inner, *out_tensor, (i * count + n) * inner, inner);
  return GRAFT_OK;
}

static graft_desc shape_to_join(const datum *item, int axis, bool is_new_axis) {
  graft_desc shape = item->desc;
  if (is_new_axis)
    sdk_insert_axis(&shape, axis);
  return shape;
}

graft_status join(const datum *sequence, int64_t given_axis, bool is_new_axis, bool reverses, datum **out_tensor) {
  const graft_desc *first = &datum_item(sequence, 0)->desc;
  int axis;
  if (first->rank + is_new_axis > GRAFT_MAX_RANK)
    return FAIL(GRAFT_UNSUPPORTED, "a result has more than %d dimensions, which is the limit", GRAFT_MAX_RANK);
  GRAFT_TRY(find_axis(given_axis, first->rank + is_new_axis, &axis));
  graft_desc whole = shape_to_join(datum_item(sequence, 0), axis, is_new_axis);
  for (size_t i = 1; i < sequence->count; i++) {
    const graft_desc *other = &datum_item(sequence, i)->desc;
    graft_desc grown = other->rank == first->rank ? shape_to_join(datum_item(sequence, i), axis, is_new_axis) : *other;
    whole.dims[axis] = grown.dims[axis] = sdk_min(whole.dims[axis] + grown.dims[axis], INT64_C(1) << 61);
    if (other->rank != first->rank || other->dtype != first->dtype || !sdk_same_shape(&grown, &whole))
      return FAIL(GRAFT_INVALID_SHAPE, "%s and %s cannot be joined", graft_desc_format(first).text,
                  graft_desc_format(other).text);
  }
  GRAFT_TRY(datum_create(whole.dtype, whole.rank, whole.dims, out_tensor));
  const int64_t outer = outer_count(&whole, axis), row = sdk_count(&whole, axis, whole.rank);
  for (int64_t n = 0, done = 0; n < (int64_t)sequence->count && outer; n++) {
    const datum *item = datum_item(sequence, reverses ? sequence->count - 1 - (size_t)n : (size_t)n);
    const int64_t length = sdk_elements(&item->desc) / outer;
    for (int64_t i = 0; i < outer; i++)
      move(item, i * length, *out_tensor, i * row + done, length);
    done += length;
  }
  return GRAFT_OK;
}
