#include "frontends/dnnl/bridge.h"

#include <string.h>

dnnl_status to_dnnl_status(graft_status status) {
  switch (status) {
  case GRAFT_OK:
    return DNNL_SUCCESS;
  case GRAFT_OUT_OF_MEMORY:
    return DNNL_OUT_OF_MEMORY;
  case GRAFT_INVALID_ARGUMENT:
  case GRAFT_NOT_FOUND:
    return DNNL_INVALID_ARGUMENTS;
  case GRAFT_UNSUPPORTED:
    return DNNL_UNIMPLEMENTED;
  case GRAFT_INVALID_GRAPH:
    return DNNL_INVALID_GRAPH;
  case GRAFT_INVALID_OP:
    return DNNL_INVALID_GRAPH_OP;
  case GRAFT_INVALID_SHAPE:
    return DNNL_INVALID_SHAPE;
  case GRAFT_INVALID_TYPE:
    return DNNL_INVALID_DATA_TYPE;
  default:
    return DNNL_RUNTIME_ERROR;
  }
}

graft_status handle_create(void *out_handle, const void *value, size_t bytes) {
  void *handle = malloc(bytes);
  if (!handle)
    return FAIL_MEMORY();
  memcpy(handle, value, bytes);
  memcpy(out_handle, &handle, sizeof handle);
  return GRAFT_OK;
}

void handle_free(void *handle) {
  *(volatile uint32_t *)handle = 0;
  free(handle);
}
