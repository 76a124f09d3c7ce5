/* The part of ONNX Runtime's C ABI that the provider uses, as of version 23. Later versions only add to the tables. */
#ifndef GRAFT_FRONTENDS_ORT_ABI_H
#define GRAFT_FRONTENDS_ORT_ABI_H

#include <graft/graft.h>

enum { ORT_VERSION = 23 };
enum { ORT_FAIL = 1, ORT_INVALID_ARGUMENT = 2, ORT_EP_FAIL = 11 };
enum { ORT_LOG_INFO = 1, ORT_DEVICE_CPU = 0, ORT_TYPE_TENSOR = 1 };
enum { ORT_INT = 1, ORT_INTS, ORT_FLOAT, ORT_FLOATS, ORT_STRING, ORT_STRINGS, ORT_GRAPH, ORT_TENSOR };

typedef struct ort_status ort_status; /* NULL is success */
typedef struct ort_attribute ort_attribute;
typedef struct ort_device ort_device;
typedef struct ort_graph ort_graph;
typedef struct ort_kernel_context ort_kernel_context;
typedef struct ort_logger ort_logger;
typedef struct ort_node ort_node;
typedef struct ort_pairs ort_pairs;
typedef struct ort_run_options ort_run_options;
typedef struct ort_session_options ort_session_options;
typedef struct ort_support ort_support;
typedef struct ort_tensor_type ort_tensor_type;
typedef struct ort_type ort_type;
typedef struct ort_value ort_value;
typedef struct ort_value_info ort_value_info;

typedef struct ort_base {
  void *const *(*table)(uint32_t version);
  const char *(*version)(void);
} ort_base;

typedef struct ort_fusion_options {
  uint32_t version;
  bool drops_constants;
} ort_fusion_options;

typedef struct ort_compute_info {
  uint32_t version;
  ort_status *(*create_state)(struct ort_compute_info *self, void *context, void **out_state);
  ort_status *(*compute)(struct ort_compute_info *self, void *state, ort_kernel_context *context);
  void (*release_state)(struct ort_compute_info *self, void *state);
} ort_compute_info;

typedef struct ort_provider {
  uint32_t version;
  const char *(*name)(const struct ort_provider *self);
  ort_status *(*get_capability)(struct ort_provider *self, const ort_graph *graph, ort_support *support);
  ort_status *(*compile)(struct ort_provider *self, const ort_graph **graphs, const ort_node **fused, size_t count,
                         ort_compute_info **out_infos, ort_node **out_context_nodes);
  void (*release_infos)(struct ort_provider *self, ort_compute_info **infos, size_t count);
  void *for_layouts_and_dynamic_options[3];
  ort_status *(*on_run_start)(struct ort_provider *self, const ort_run_options *options);
  ort_status *(*on_run_end)(struct ort_provider *self, const ort_run_options *options, bool synchronises);
  void *unused[32];
} ort_provider;

typedef struct ort_factory {
  uint32_t version;
  const char *(*name)(const struct ort_factory *self);
  const char *(*vendor)(const struct ort_factory *self);
  ort_status *(*list_devices)(struct ort_factory *self, const ort_device *const *devices, size_t count, void **out_list,
                              size_t capacity, size_t *out_count);
  ort_status *(*create)(struct ort_factory *self, const ort_device *const *devices, const ort_pairs *const *metadata,
                        size_t count, const ort_session_options *options, const ort_logger *logger,
                        ort_provider **out_provider);
  void (*release)(struct ort_factory *self, ort_provider *provider);
  uint32_t (*vendor_id)(const struct ort_factory *self);
  const char *(*own_version)(const struct ort_factory *self);
  void *for_compiled_models_and_allocators[3];
  ort_status *(*create_data_transfer)(struct ort_factory *self, void **out_transfer);
  bool (*is_stream_aware)(const struct ort_factory *self);
  void *unused[32];
} ort_factory;

/* Each function has its place in OrtApi, its name there, its result and its parameters. */
#define ORT_FUNCTIONS(X)                                                                                               \
  X(0, CreateStatus, ort_status *, int, const char *)                                                                  \
  X(2, GetErrorMessage, const char *, const ort_status *)                                                              \
  X(39, CreateRunOptions, ort_status *, ort_run_options **)                                                            \
  X(46, RunOptionsSetTerminate, ort_status *, ort_run_options *)                                                       \
  X(47, RunOptionsUnsetTerminate, ort_status *, ort_run_options *)                                                     \
  X(51, GetTensorMutableData, ort_status *, const ort_value *, void **)                                                \
  X(55, CastTypeInfoToTensorInfo, ort_status *, const ort_type *, const ort_tensor_type **)                            \
  X(56, GetOnnxTypeFromTypeInfo, ort_status *, const ort_type *, int *)                                                \
  X(60, GetTensorElementType, ort_status *, const ort_tensor_type *, int *)                                            \
  X(61, GetDimensionsCount, ort_status *, const ort_tensor_type *, size_t *)                                           \
  X(62, GetDimensions, ort_status *, const ort_tensor_type *, int64_t *, size_t)                                       \
  X(65, GetTensorTypeAndShape, ort_status *, const ort_value *, ort_tensor_type **)                                    \
  X(90, KernelContext_GetInput, ort_status *, const ort_kernel_context *, size_t, const ort_value **)                  \
  X(91, KernelContext_GetOutput, ort_status *, ort_kernel_context *, size_t, const int64_t *, size_t, ort_value **)    \
  X(93, ReleaseStatus, void, ort_status *)                                                                             \
  X(96, ReleaseValue, void, ort_value *)                                                                               \
  X(97, ReleaseRunOptions, void, ort_run_options *)                                                                    \
  X(99, ReleaseTensorTypeAndShapeInfo, void, ort_tensor_type *)                                                        \
  X(247, Logger_LogMessage, ort_status *, const ort_logger *, int, const char *, const char *, int, const char *)      \
  X(272, ReadOpAttr, ort_status *, const ort_attribute *, int, void *, size_t, size_t *)                               \
  X(274, KernelContext_ParallelFor, ort_status *, const ort_kernel_context *, graft_pool_task_fn *, size_t, size_t,    \
    void *)                                                                                                            \
  X(289, GetValueInfoName, ort_status *, const ort_value_info *, const char **)                                        \
  X(290, GetValueInfoTypeInfo, ort_status *, const ort_value_info *, const ort_type **)                                \
  X(298, GetKeyValuePairs, void, const ort_pairs *, const char *const **, const char *const **, size_t *)              \
  X(300, ReleaseKeyValuePairs, void, ort_pairs *)                                                                      \
  X(307, HardwareDevice_Type, int, const ort_device *)                                                                 \
  X(317, GetEpApi, void *const *, void)                                                                                \
  X(318, GetTensorSizeInBytes, ort_status *, const ort_value *, size_t *)                                              \
  X(323, ValueInfo_GetValueProducer, ort_status *, const ort_value_info *, const ort_node **, size_t *)                \
  X(326, ValueInfo_GetInitializerValue, ort_status *, const ort_value_info *, const ort_value **)                      \
  X(331, ValueInfo_IsConstantInitializer, ort_status *, const ort_value_info *, bool *)                                \
  X(336, Graph_GetNumOperatorSets, ort_status *, const ort_graph *, size_t *)                                          \
  X(337, Graph_GetOperatorSets, ort_status *, const ort_graph *, const char **, int64_t *, size_t)                     \
  X(344, Graph_GetNumNodes, ort_status *, const ort_graph *, size_t *)                                                 \
  X(345, Graph_GetNodes, ort_status *, const ort_graph *, const ort_node **, size_t)                                   \
  X(346, Graph_GetParentNode, ort_status *, const ort_graph *, const ort_node **)                                      \
  X(348, Node_GetId, ort_status *, const ort_node *, size_t *)                                                         \
  X(349, Node_GetName, ort_status *, const ort_node *, const char **)                                                  \
  X(350, Node_GetOperatorType, ort_status *, const ort_node *, const char **)                                          \
  X(351, Node_GetDomain, ort_status *, const ort_node *, const char **)                                                \
  X(353, Node_GetNumInputs, ort_status *, const ort_node *, size_t *)                                                  \
  X(354, Node_GetInputs, ort_status *, const ort_node *, const ort_value_info **, size_t)                              \
  X(355, Node_GetNumOutputs, ort_status *, const ort_node *, size_t *)                                                 \
  X(356, Node_GetOutputs, ort_status *, const ort_node *, const ort_value_info **, size_t)                             \
  X(357, Node_GetNumImplicitInputs, ort_status *, const ort_node *, size_t *)                                          \
  X(358, Node_GetImplicitInputs, ort_status *, const ort_node *, const ort_value_info **, size_t)                      \
  X(359, Node_GetNumAttributes, ort_status *, const ort_node *, size_t *)                                              \
  X(360, Node_GetAttributes, ort_status *, const ort_node *, const ort_attribute **, size_t)                           \
  X(362, OpAttr_GetTensorAttributeAsOrtValue, ort_status *, const ort_attribute *, ort_value **)                       \
  X(363, OpAttr_GetType, ort_status *, const ort_attribute *, int *)                                                   \
  X(364, OpAttr_GetName, ort_status *, const ort_attribute *, const char **)                                           \
  X(368, Node_GetEpName, ort_status *, const ort_node *, const char **)                                                \
  X(379, GetSessionOptionsConfigEntries, ort_status *, const ort_session_options *, ort_pairs **)

/* Likewise in OrtEpApi. */
#define ORT_PROVIDER_FUNCTIONS(X)                                                                                      \
  X(0, CreateEpDevice, ort_status *, ort_factory *, const ort_device *, const ort_pairs *, const ort_pairs *, void **) \
  X(2, EpGraphSupportInfo_AddNodesToFuse, ort_status *, ort_support *, const ort_node *const *, size_t,                \
    const ort_fusion_options *)

#endif
