#include "frontends/ort/host.h"

#include <string.h>

ort_functions ort;

#define TAKE(place, name, ...) memcpy(&ort.name, &table[place], sizeof *table);

ort_status *host_connect(const ort_base *base) {
  void *const *table = base->table(ORT_VERSION);
  if (!table) {
    memcpy(&ort.CreateStatus, base->table(1), sizeof *table);
    return ort.CreateStatus(ORT_EP_FAIL, "graft needs ONNX Runtime 1.24 or later");
  }
  ORT_FUNCTIONS(TAKE)
  table = ort.GetEpApi();
  ORT_PROVIDER_FUNCTIONS(TAKE)
  return NULL;
}

graft_status from_host(ort_status *status) {
  if (!status)
    return GRAFT_OK;
  graft_fail(GRAFT_BACKEND_ERROR, "%s", ort.GetErrorMessage(status));
  ort.ReleaseStatus(status);
  return GRAFT_BACKEND_ERROR;
}

/* After ORT_EP_FAIL, Python's sessions run again on the CPU's provider, which is right unless the input is at fault. */
ort_status *to_host(graft_status status) {
  if (status == GRAFT_OK)
    return NULL;
  const bool is_callers = status == GRAFT_INVALID_ARGUMENT || status == GRAFT_INVALID_SHAPE;
  const int code = status == GRAFT_CANCELLED ? ORT_FAIL : is_callers ? ORT_INVALID_ARGUMENT : ORT_EP_FAIL;
  graft_fail(status, "graft: %s", graft_last_error());
  return ort.CreateStatus(code, graft_last_error());
}

graft_status host_ports(sdk_arena *memory, const ort_node *node, port_side side, value_list *out_list) {
  __typeof__(ort.Node_GetNumInputs) count[] = {ort.Node_GetNumInputs, ort.Node_GetNumOutputs,
                                               ort.Node_GetNumImplicitInputs};
  __typeof__(ort.Node_GetInputs) list[] = {ort.Node_GetInputs, ort.Node_GetOutputs, ort.Node_GetImplicitInputs};
  GRAFT_TRY(from_host(count[side](node, &out_list->count)));
  GRAFT_TRY(ALLOCATE_IN(memory, out_list->at, out_list->count));
  return from_host(list[side](node, out_list->at, out_list->count));
}

graft_status host_nodes(sdk_arena *memory, const ort_graph *graph, node_list *out_list) {
  ORT_TRY(Graph_GetNumNodes(graph, &out_list->count));
  GRAFT_TRY(ALLOCATE_IN(memory, out_list->at, out_list->count));
  return from_host(ort.Graph_GetNodes(graph, out_list->at, out_list->count));
}

graft_status host_opset(sdk_arena *memory, const ort_graph *graph, int64_t *out_opset) {
  size_t count;
  const char **domains;
  int64_t *versions;
  ORT_TRY(Graph_GetNumOperatorSets(graph, &count));
  GRAFT_TRY(ALLOCATE_IN(memory, domains, count));
  GRAFT_TRY(ALLOCATE_IN(memory, versions, count));
  ORT_TRY(Graph_GetOperatorSets(graph, domains, versions, count));
  *out_opset = 0;
  for (size_t i = 0; i < count; i++)
    if (!*domains[i] || strcmp(domains[i], "ai.onnx") == 0)
      *out_opset = versions[i];
  return GRAFT_OK;
}

graft_status host_element(const ort_value_info *info, int *out_element) {
  const ort_type *type;
  const ort_tensor_type *tensor;
  int kind = 0;
  *out_element = 0;
  ORT_TRY(GetValueInfoTypeInfo(info, &type));
  if (type)
    ORT_TRY(GetOnnxTypeFromTypeInfo(type, &kind));
  if (kind != ORT_TYPE_TENSOR)
    return GRAFT_OK;
  ORT_TRY(CastTypeInfoToTensorInfo(type, &tensor));
  return from_host(ort.GetTensorElementType(tensor, out_element));
}

static graft_status read_type(const ort_tensor_type *type, host_tensor *out_tensor) {
  ORT_TRY(GetTensorElementType(type, &out_tensor->element));
  ORT_TRY(GetDimensionsCount(type, &out_tensor->rank));
  if (out_tensor->rank > GRAFT_MAX_RANK)
    return FAIL(GRAFT_UNSUPPORTED, "a tensor has %zu dimensions, and the limit is %d", out_tensor->rank,
                GRAFT_MAX_RANK);
  return from_host(ort.GetDimensions(type, out_tensor->dims, out_tensor->rank));
}

graft_status host_read_tensor(const ort_value *value, host_tensor *out_tensor) {
  ort_tensor_type *type;
  ORT_TRY(GetTensorMutableData(value, &out_tensor->data));
  ORT_TRY(GetTensorTypeAndShape(value, &type));
  const graft_status status = read_type(type, out_tensor);
  ort.ReleaseTensorTypeAndShapeInfo(type);
  return status;
}
