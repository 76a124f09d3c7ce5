#include "program/datum.h"

#include "base/array.h"
#include "core/support/host_memory.h"
#include "program/padding.h"

enum { SURELY_FITS = 64 << 20 };

/* Sequences share it while each is the front of the next. */
typedef struct datum_list {
  size_t references, count, capacity;
  datum **items;
} datum_list;

static graft_status start(datum **out_datum) {
  *out_datum = calloc(1, sizeof **out_datum);
  if (!*out_datum)
    return FAIL_MEMORY();
  (*out_datum)->references = 1;
  return GRAFT_OK;
}

graft_status datum_create(graft_dtype dtype, int64_t rank, const int64_t *dims, datum **out_tensor) {
  size_t bytes;
  void *data;
  if (rank > GRAFT_MAX_RANK)
    return FAIL(GRAFT_UNSUPPORTED, "a result has more than %d dimensions, which is the limit", GRAFT_MAX_RANK);
  const graft_desc desc = graft_desc_dense(0, dtype, (int32_t)rank, dims);
  GRAFT_TRY(graft_desc_bytes(&desc, &bytes));
  if (bytes > SURELY_FITS && bytes > host_memory_limit())
    return FAIL(GRAFT_OUT_OF_MEMORY, "a result of %s would not fit in memory", graft_desc_format(&desc).text);
  GRAFT_TRY(start(out_tensor));
  if (!(data = malloc(bytes + 1))) {
    free(*out_tensor);
    *out_tensor = NULL;
    return FAIL_MEMORY();
  }
  **out_tensor = (datum){1, desc, data, .bytes = bytes};
  return GRAFT_OK;
}

graft_status datum_borrow(const graft_desc *desc, const void *data, datum **out_tensor) {
  const graft_desc dense = graft_desc_dense(0, desc->dtype, desc->rank, desc->dims);
  size_t bytes;
  GRAFT_TRY(graft_desc_bytes(&dense, &bytes));
  if (!bytes || graft_desc_same_layout(&dense, desc)) {
    GRAFT_TRY(start(out_tensor));
    **out_tensor = (datum){1, dense, (void *)data, bytes, .is_lent = true};
    return GRAFT_OK;
  }
  GRAFT_TRY(datum_create(desc->dtype, desc->rank, desc->dims, out_tensor));
  copy_elements(NULL, desc, data, desc->strides, (*out_tensor)->data, dense.strides);
  return GRAFT_OK;
}

datum *datum_retain(datum *self) {
  if (self)
    self->references++;
  return self;
}

/* The items are tensors. NOLINTNEXTLINE(misc-no-recursion) */
void datum_release(datum *self) {
  if (!self || --self->references)
    return;
  if (self->list && !--self->list->references) {
    for (size_t i = 0; i < self->list->count; i++)
      datum_release(self->list->items[i]);
    free(self->list->items);
    free(self->list);
  }
  if (!self->is_lent && !self->result)
    free(self->data);
  graft_result_destroy(self->result);
  free(self);
}

graft_status datum_create_sequence(datum **out_sequence) {
  datum_list *list = calloc(1, sizeof *list);
  graft_status status = list ? start(out_sequence) : FAIL_MEMORY();
  if (status != GRAFT_OK) {
    free(list);
    return status;
  }
  list->references = 1;
  (*out_sequence)->list = list;
  return GRAFT_OK;
}

datum *datum_item(const datum *sequence, size_t index) {
  return sequence->list->items[index];
}

static graft_status push(datum *sequence, datum *tensor) {
  datum_list *list = sequence->list;
  if (!array_reserve(&list->items, &list->capacity, list->count + 1, sizeof(datum *)))
    return FAIL_MEMORY();
  datum **place = &list->items[list->count];
  if (tensor->is_lent)
    GRAFT_TRY(datum_create(tensor->desc.dtype, tensor->desc.rank, tensor->desc.dims, place));
  else
    *place = datum_retain(tensor);
  if (tensor->is_lent && tensor->bytes)
    memcpy((*place)->data, tensor->data, tensor->bytes);
  sequence->count = ++list->count;
  return GRAFT_OK;
}

graft_status datum_append(datum **sequence, datum *tensor) {
  datum *old = *sequence, *longer = NULL;
  const bool shares = old->count == old->list->count;
  GRAFT_TRY(shares ? start(&longer) : datum_create_sequence(&longer));
  graft_status status = GRAFT_OK;
  if (shares)
    (longer->list = old->list)->references++;
  for (size_t i = 0; !shares && i < old->count && status == GRAFT_OK; i++)
    status = push(longer, datum_item(old, i));
  status = status == GRAFT_OK ? push(longer, tensor) : status;
  *sequence = status == GRAFT_OK ? longer : old;
  datum_release(status == GRAFT_OK ? old : longer);
  return status;
}
