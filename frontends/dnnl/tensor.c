#include "frontends/dnnl/bridge.h"

dnnl_status dnnl_graph_logical_tensor_get_mem_size(const dnnl_desc *desc, size_t *out_bytes) {
  graft_desc converted;
  TRY(desc_from_dnnl(desc, &converted));
  return to_dnnl_status(graft_desc_bytes(&converted, out_bytes));
}

static dnnl_status create(dnnl_tensor **out_tensor, const dnnl_desc *desc, graft_engine *engine, void *data) {
  graft_desc converted = {0};
  dnnl_tensor value = {.tag = IS_TENSOR};
  TRY(desc_from_dnnl(desc, &converted));
  if (converted.property == GRAFT_CONSTANT)
    converted.property = GRAFT_VARIABLE;
  TRY((uintptr_t)data == DNNL_ALLOCATE ? graft_tensor_create(engine, &converted, &value.tensor)
                                       : graft_tensor_wrap(engine, &converted, data, &value.tensor));
  dnnl_status status = handle_create(out_tensor, &value, sizeof value);
  if (status != DNNL_SUCCESS)
    graft_tensor_destroy(value.tensor);
  return status;
}

dnnl_status dnnl_graph_tensor_create(dnnl_tensor **out_tensor, const dnnl_desc *desc, dnnl_engine *engine, void *data) {
  REQUIRE(out_tensor && IS(engine, IS_ENGINE));
  return create(out_tensor, desc, engine->engine, data);
}

dnnl_status dnnl_graph_tensor_create_scalar(dnnl_tensor **out_tensor, const dnnl_desc *desc, void *data) {
  graft_engine *host;
  REQUIRE(out_tensor && desc && desc->property == DNNL_HOST_SCALAR);
  TRY(shared_engine(DNNL_CPU, 0, &host));
  return create(out_tensor, desc, host, data);
}

dnnl_status dnnl_graph_tensor_get_data_handle(const dnnl_tensor *tensor, void **out_data) {
  REQUIRE(IS(tensor, IS_TENSOR));
  return to_dnnl_status(graft_tensor_data(tensor->tensor, out_data));
}

dnnl_status dnnl_graph_tensor_destroy(dnnl_tensor *tensor) {
  if (!tensor)
    return DNNL_SUCCESS;
  REQUIRE(IS(tensor, IS_TENSOR));
  graft_tensor_destroy(tensor->tensor);
  handle_free(tensor);
  return DNNL_SUCCESS;
}
