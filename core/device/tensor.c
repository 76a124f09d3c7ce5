#include "core/device/tensor.h"

#include "core/device/stream.h"
#include "core/graph/layout.h"
#include "core/support/host_memory.h"

#include <inttypes.h>

static graft_status check_alignment(const graft_engine *engine, const graft_desc *desc, const void *data) {
  size_t element_bytes = (graft_dtype_bits(desc->dtype) + 7) / 8;
  if ((engine->devices && desc->property != GRAFT_HOST_SCALAR) || !((uintptr_t)data & (element_bytes - 1)))
    return GRAFT_OK;
  return FAIL(GRAFT_INVALID_ARGUMENT, "the data of tensor %" PRIu64 " is not aligned to its %zu-byte elements",
              desc->id, element_bytes);
}

graft_status graft_tensor_wrap(graft_engine *engine, const graft_desc *desc, void *data, graft_tensor **out_tensor) {
  REQUIRE_HANDLE(engine, TAG_ENGINE);
  REQUIRE(desc);
  REQUIRE(out_tensor);
  graft_desc full = *desc;
  size_t bytes;
  GRAFT_TRY(desc_complete(&full));
  GRAFT_TRY(graft_desc_bytes(&full, &bytes));
  GRAFT_TRY(check_alignment(engine, &full, data));
  graft_tensor *tensor = object_create(sizeof *tensor, TAG_TENSOR);
  if (!tensor)
    return FAIL_MEMORY();
  tensor->engine = object_retain(engine);
  tensor->desc = full;
  tensor->bytes = bytes;
  tensor->data = data;
  *out_tensor = tensor;
  return GRAFT_OK;
}

graft_status graft_tensor_create(graft_engine *engine, const graft_desc *desc, graft_tensor **out_tensor) {
  REQUIRE(out_tensor);
  graft_tensor *tensor;
  GRAFT_TRY(graft_tensor_wrap(engine, desc, NULL, &tensor));
  graft_status status = desc->property == GRAFT_HOST_SCALAR
                            ? host_allocator.allocate(NULL, tensor->bytes, GRAFT_MEMORY_PERSISTENT, &tensor->data)
                            : engine_allocate(engine, tensor->bytes, GRAFT_MEMORY_PERSISTENT, &tensor->data);
  if (status != GRAFT_OK) {
    graft_tensor_destroy(tensor);
    return FAIL(status, "tensor %" PRIu64 ": %s", desc->id, graft_last_error());
  }
  tensor->owns_data = true;
  *out_tensor = tensor;
  return GRAFT_OK;
}

graft_status tensor_wrap_file(graft_engine *engine, const graft_desc *desc, const void *data,
                              graft_tensor **out_tensor) {
  GRAFT_TRY(graft_tensor_wrap(engine, desc, NULL, out_tensor));
  (*out_tensor)->data = (void *)data;
  (*out_tensor)->is_in_file = true;
  return GRAFT_OK;
}

graft_status tensor_aligned_data(graft_tensor *tensor, void **out_data) {
  graft_status status = GRAFT_OK;
  mutex_lock(&tensor->lock);
  if (!tensor->aligned_copy && check_alignment(tensor->engine, &tensor->desc, tensor->data) != GRAFT_OK) {
    void *copy;
    status = engine_allocate(tensor->engine, tensor->bytes, GRAFT_MEMORY_PERSISTENT, &copy);
    if (copy)
      tensor->aligned_copy = memcpy(copy, tensor->data, tensor->bytes);
  }
  *out_data = tensor->aligned_copy ? tensor->aligned_copy : tensor->data;
  mutex_unlock(&tensor->lock);
  return status;
}

graft_status graft_tensor_retain(graft_tensor *tensor) {
  REQUIRE_HANDLE(tensor, TAG_TENSOR);
  object_retain(tensor);
  return GRAFT_OK;
}

void graft_tensor_destroy(graft_tensor *tensor) {
  if (!object_release(tensor, TAG_TENSOR))
    return;
  packed_drop_all(tensor);
  if (tensor->owns_data && tensor->desc.property == GRAFT_HOST_SCALAR)
    host_allocator.deallocate(NULL, tensor->data);
  else if (tensor->owns_data)
    engine_free(tensor->engine, tensor->data);
  engine_free(tensor->engine, tensor->aligned_copy);
  graft_engine_destroy(tensor->engine);
  free(tensor);
}

graft_status graft_tensor_describe(const graft_tensor *tensor, graft_desc *out_desc) {
  REQUIRE_HANDLE(tensor, TAG_TENSOR);
  REQUIRE(out_desc);
  *out_desc = tensor->desc;
  return GRAFT_OK;
}

graft_status graft_tensor_data(const graft_tensor *tensor, void **out_data) {
  REQUIRE_HANDLE(tensor, TAG_TENSOR);
  REQUIRE(out_data);
  *out_data = tensor->data;
  return GRAFT_OK;
}

graft_status graft_tensor_set_data(graft_tensor *tensor, void *data) {
  REQUIRE_HANDLE(tensor, TAG_TENSOR);
  if (tensor->owns_data)
    return FAIL(GRAFT_INVALID_ARGUMENT, "%s: tensor %" PRIu64 " owns its memory", __func__, tensor->desc.id);
  GRAFT_TRY(check_alignment(tensor->engine, &tensor->desc, data));
  packed_drop_all(tensor);
  tensor->data = data;
  return GRAFT_OK;
}

graft_status graft_tensor_mark_changed(graft_tensor *tensor) {
  REQUIRE_HANDLE(tensor, TAG_TENSOR);
  packed_drop_all(tensor);
  return GRAFT_OK;
}

/* Moves the tensor's bytes as they are. `host` is only read if `is_write`. */
static graft_status copy_raw(const graft_tensor *tensor, void *host, bool is_write) {
  const graft_engine *engine = tensor->engine;
  graft_buffer buffer = {tensor->data, 0};
  if (!tensor_is_on_host(tensor))
    return is_write ? engine->devices->write(engine->device, buffer, host, tensor->bytes)
                    : engine->devices->read(engine->device, buffer, host, tensor->bytes);
  memmove(is_write ? tensor->data : host, is_write ? host : tensor->data, tensor->bytes);
  return GRAFT_OK;
}

static graft_status copy_opaque(const graft_tensor *tensor, void *host, bool is_write) {
  void *staging;
  GRAFT_TRY(host_allocator.allocate(NULL, tensor->bytes, GRAFT_MEMORY_TEMPORARY, &staging));
  graft_status status =
      is_write ? layout_convert(&tensor->desc, true, host, staging) : copy_raw(tensor, staging, false);
  if (status == GRAFT_OK)
    status = is_write ? copy_raw(tensor, staging, true) : layout_convert(&tensor->desc, false, staging, host);
  host_allocator.deallocate(NULL, staging);
  return status;
}

static graft_status copy(const graft_tensor *tensor, void *host, size_t bytes, bool is_write) {
  graft_desc plain = tensor->desc;
  size_t needed;
  if (plain.layout == GRAFT_LAYOUT_OPAQUE)
    desc_make_dense(&plain);
  GRAFT_TRY(desc_strided_bytes(&plain, &needed));
  if (bytes != needed)
    return FAIL(GRAFT_INVALID_ARGUMENT, "tensor %" PRIu64 " takes %zu bytes, not %zu", plain.id, needed, bytes);
  if (!bytes)
    return GRAFT_OK;
  if (!host || !tensor->data)
    return FAIL(GRAFT_INVALID_ARGUMENT, "a copy of tensor %" PRIu64 " has NULL for its memory", plain.id);
  if (tensor->desc.property != GRAFT_HOST_SCALAR)
    GRAFT_TRY(stream_wait_all(tensor->engine));
  return tensor->desc.layout == GRAFT_LAYOUT_OPAQUE ? copy_opaque(tensor, host, is_write)
                                                    : copy_raw(tensor, host, is_write);
}

graft_status graft_tensor_write(graft_tensor *tensor, const void *source, size_t bytes) {
  REQUIRE_HANDLE(tensor, TAG_TENSOR);
  GRAFT_TRY(copy(tensor, (void *)source, bytes, true));
  packed_drop_all(tensor);
  return GRAFT_OK;
}

graft_status graft_tensor_read(const graft_tensor *tensor, void *target, size_t bytes) {
  REQUIRE_HANDLE(tensor, TAG_TENSOR);
  return copy(tensor, target, bytes, false);
}
