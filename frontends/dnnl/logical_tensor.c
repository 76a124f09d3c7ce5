#include "frontends/dnnl/bridge.h"

#include <string.h>

static bool suits_host_scalar(int data_type, int ndims) {
  return ndims == 0 && (data_type == DNNL_F32 || data_type == DNNL_S32 || data_type == DNNL_S64);
}

dnnl_status dnnl_graph_logical_tensor_init(dnnl_desc *desc, size_t id, int data_type, int32_t ndims, int layout_type,
                                           int property) {
  REQUIRE(desc && ndims <= GRAFT_MAX_RANK && (property != DNNL_HOST_SCALAR || suits_host_scalar(data_type, ndims)));
  *desc =
      (dnnl_desc){.id = id, .ndims = ndims, .data_type = data_type, .property = property, .layout_type = layout_type};
  for (int i = 0; i < GRAFT_MAX_RANK; i++) {
    desc->dims[i] = DNNL_UNKNOWN_DIM;
    desc->layout.strides[i] = layout_type == DNNL_LAYOUT_STRIDED ? DNNL_UNKNOWN_DIM : 0;
  }
  return DNNL_SUCCESS;
}

dnnl_status dnnl_graph_logical_tensor_init_with_dims(dnnl_desc *desc, size_t id, int data_type, int32_t ndims,
                                                     const int64_t *dims, int layout_type, int property) {
  REQUIRE(ndims >= 0 && (dims || !ndims));
  dnnl_status status = dnnl_graph_logical_tensor_init(desc, id, data_type, ndims, layout_type, property);
  if (status != DNNL_SUCCESS)
    return status;
  bool is_known = true;
  for (int i = 0; i < ndims; i++) {
    desc->dims[i] = dims[i];
    is_known &= dims[i] >= 0;
  }
  int64_t stride = 1;
  for (int i = ndims - 1; i >= 0 && is_known && layout_type == DNNL_LAYOUT_STRIDED; i--) {
    desc->layout.strides[i] = stride;
    REQUIRE(!dims[i] || !__builtin_mul_overflow(stride, dims[i], &stride));
  }
  return DNNL_SUCCESS;
}

dnnl_status dnnl_graph_logical_tensor_init_with_strides(dnnl_desc *desc, size_t id, int data_type, int32_t ndims,
                                                        const int64_t *dims, const int64_t *strides, int property) {
  REQUIRE(ndims >= 0 && ((dims && strides) || !ndims));
  dnnl_status status = dnnl_graph_logical_tensor_init(desc, id, data_type, ndims, DNNL_LAYOUT_STRIDED, property);
  for (int i = 0; status == DNNL_SUCCESS && i < ndims; i++) {
    desc->dims[i] = dims[i];
    desc->layout.strides[i] = strides[i];
  }
  return status;
}

/* oneDNN counts up to the end of the outermost stride, and its callers copy that much. */
dnnl_status dnnl_graph_logical_tensor_get_mem_size(const dnnl_desc *desc, size_t *out_bytes) {
  REQUIRE(desc && out_bytes);
  graft_desc converted;
  *out_bytes = SIZE_MAX; /* oneDNN's answer for a layout that is still open */
  if (desc->layout_type == DNNL_LAYOUT_ANY || desc->layout_type == DNNL_LAYOUT_UNDEF)
    return DNNL_SUCCESS;
  TRY(desc_from_dnnl(desc, &converted));
  TRY(graft_desc_bytes(&converted, out_bytes));
  for (int i = 0; *out_bytes && converted.layout == GRAFT_LAYOUT_STRIDED && i < converted.rank; i++) {
    size_t bits;
    if (converted.dims[i] == 1 || converted.strides[i] < 0)
      continue;
    REQUIRE(
        !__builtin_mul_overflow(converted.dims[i] * converted.strides[i], graft_dtype_bits(converted.dtype), &bits));
    if ((bits + 7) / 8 > *out_bytes)
      *out_bytes = (bits + 7) / 8;
  }
  return DNNL_SUCCESS;
}

static bool is_equal(const dnnl_desc *a, const dnnl_desc *b) {
  size_t bytes = a->ndims > 0 ? (size_t)a->ndims * sizeof *a->dims : 0;
  if (a->id != b->id || a->ndims != b->ndims || a->data_type != b->data_type || a->property != b->property ||
      a->layout_type != b->layout_type || memcmp(a->dims, b->dims, bytes) != 0)
    return false;
  if (a->layout_type == DNNL_LAYOUT_OPAQUE)
    return a->layout.layout_id == b->layout.layout_id;
  return a->layout_type != DNNL_LAYOUT_STRIDED || memcmp(a->layout.strides, b->layout.strides, bytes) == 0;
}

dnnl_status dnnl_graph_logical_tensor_is_equal(const dnnl_desc *a, const dnnl_desc *b, uint8_t *out_is_equal) {
  REQUIRE(a && b && out_is_equal && a->ndims <= GRAFT_MAX_RANK);
  *out_is_equal = is_equal(a, b);
  return DNNL_SUCCESS;
}
