#include "frontends/dnnl/bridge.h"

#include <string.h>

/* graft/ocl.h's graft_ocl_memory, which needs OpenCL's headers. */
typedef struct ocl_memory {
  void *buffer, *pointer;
  size_t offset;
} ocl_memory;

static bool is_opencl(const graft_engine *engine) {
  graft_engine_info info = {.size = sizeof info};
  return graft_engine_describe(engine, &info) == GRAFT_OK && info.backend && strcmp(info.backend, "gpu_ocl") == 0;
}

graft_status tensor_around(graft_engine *engine, const graft_desc *desc, void *data, graft_tensor **out_tensor) {
  if (data && desc->property != GRAFT_HOST_SCALAR && is_opencl(engine))
    return graft_tensor_import(engine, "gpu_ocl", desc, &(ocl_memory){.pointer = data}, out_tensor);
  return graft_tensor_wrap(engine, desc, data, out_tensor);
}

static bool is_complete(const graft_desc *desc) {
  for (int i = 0; i < desc->rank && i < GRAFT_MAX_RANK; i++)
    if (desc->dims[i] == GRAFT_UNKNOWN)
      return false;
  return desc->rank == 0 || (desc->rank > 0 && desc->layout != GRAFT_LAYOUT_UNDEFINED);
}

/* Replaces the graft tensor, as runs that are under way may hold the old one. */
static graft_status attach(dnnl_tensor *self, graft_engine *engine, void *data) {
  graft_desc desc;
  graft_tensor *fresh = NULL;
  bool allocates = (uintptr_t)data == DNNL_ALLOCATE;
  GRAFT_TRY(desc_from_dnnl(&self->desc, &desc));
  if (desc.property == GRAFT_CONSTANT)
    desc.property = GRAFT_VARIABLE;
  if (allocates) {
    GRAFT_TRY(graft_tensor_create(engine, &desc, &fresh));
    ocl_memory memory;
    graft_tensor_data(fresh, &data);
    if (is_opencl(engine) && graft_export(fresh, "gpu_ocl", &memory) == GRAFT_OK)
      data = memory.pointer;
  } else if (is_complete(&desc)) {
    GRAFT_TRY(tensor_around(engine, &desc, data, &fresh));
  }
  graft_tensor_destroy(self->tensor);
  self->tensor = fresh;
  self->data = data;
  self->owns_data = allocates;
  return GRAFT_OK;
}

static graft_status create(dnnl_tensor **out_tensor, dnnl_tensor value, graft_engine *engine, void *data) {
  GRAFT_TRY(attach(&value, engine, data));
  graft_status status = handle_create(out_tensor, &value, sizeof value);
  if (status != GRAFT_OK)
    graft_tensor_destroy(value.tensor);
  return status;
}

dnnl_status dnnl_graph_tensor_create(dnnl_tensor **out_tensor, const dnnl_desc *desc, dnnl_engine *engine, void *data) {
  REQUIRE(out_tensor && desc);
  TRY(engine_open(engine, &engine));
  TRY(create(out_tensor, (dnnl_tensor){.tag = IS_TENSOR, .desc = *desc, .engine = engine}, engine->engine, data));
  engine->references++;
  return DNNL_SUCCESS;
}

/* The value is copied now. */
dnnl_status dnnl_graph_tensor_create_scalar(dnnl_tensor **out_tensor, const dnnl_desc *desc, void *data) {
  graft_engine *host;
  graft_desc converted;
  REQUIRE(out_tensor && desc && desc->property == DNNL_HOST_SCALAR && data);
  TRY(desc_from_dnnl(desc, &converted));
  TRY(shared_engine(DNNL_CPU, 0, NULL, &host));
  /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
  TRY(create(out_tensor, (dnnl_tensor){.tag = IS_TENSOR, .desc = *desc}, host, (void *)DNNL_ALLOCATE));
  memcpy((*out_tensor)->data, data, (graft_dtype_bits(converted.dtype) + 7) / 8);
  return DNNL_SUCCESS;
}

dnnl_status dnnl_graph_tensor_get_data_handle(const dnnl_tensor *tensor, void **out_data) {
  REQUIRE(IS(tensor, IS_TENSOR) && out_data);
  *out_data = tensor->engine ? tensor->data : NULL;
  return DNNL_SUCCESS;
}

dnnl_status dnnl_graph_tensor_set_data_handle(dnnl_tensor *tensor, void *data) {
  REQUIRE(IS(tensor, IS_TENSOR) && tensor->engine);
  if (data == tensor->data)
    return DNNL_SUCCESS;
  if (!tensor->tensor || tensor->owns_data || tensor->engine->kind == DNNL_GPU || (uintptr_t)data == DNNL_ALLOCATE)
    return to_dnnl_status(attach(tensor, tensor->engine->engine, data));
  TRY(graft_tensor_set_data(tensor->tensor, data));
  tensor->data = data;
  return DNNL_SUCCESS;
}

dnnl_status dnnl_graph_tensor_get_engine(const dnnl_tensor *tensor, dnnl_engine **out_engine) {
  REQUIRE(IS(tensor, IS_TENSOR) && out_engine);
  *out_engine = engine_handle(tensor->engine);
  return DNNL_SUCCESS;
}

dnnl_status dnnl_graph_tensor_get_logical_tensor(const dnnl_tensor *tensor, dnnl_desc *out_desc) {
  REQUIRE(IS(tensor, IS_TENSOR) && out_desc);
  *out_desc = tensor->desc;
  return DNNL_SUCCESS;
}

dnnl_status dnnl_graph_tensor_destroy(dnnl_tensor *tensor) {
  if (!tensor)
    return DNNL_SUCCESS;
  REQUIRE(IS(tensor, IS_TENSOR));
  graft_tensor_destroy(tensor->tensor);
  engine_release(tensor->engine);
  handle_free(tensor);
  return DNNL_SUCCESS;
}
