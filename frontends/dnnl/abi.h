/* The part of oneDNN 3.13's C ABI that libgraft-dnnl.so provides. Enums are passed as int. */
#ifndef GRAFT_FRONTENDS_DNNL_ABI_H
#define GRAFT_FRONTENDS_DNNL_ABI_H

#include <graft/graft.h>

typedef enum dnnl_status {
  DNNL_SUCCESS = 0,
  DNNL_OUT_OF_MEMORY = 1,
  DNNL_INVALID_ARGUMENTS = 2,
  DNNL_UNIMPLEMENTED = 3,
  DNNL_RUNTIME_ERROR = 5,
  DNNL_INVALID_GRAPH = 7,
  DNNL_INVALID_GRAPH_OP = 8,
  DNNL_INVALID_SHAPE = 9,
  DNNL_INVALID_DATA_TYPE = 10
} dnnl_status;

enum { DNNL_CPU = 1, DNNL_GPU = 2 };
enum { DNNL_POLICY_FUSION = 1, DNNL_POLICY_DEBUG = 2 };
enum { DNNL_LAYOUT_UNDEF = 0, DNNL_LAYOUT_ANY = 1, DNNL_LAYOUT_STRIDED = 2, DNNL_LAYOUT_OPAQUE = 3 };
enum { DNNL_PROPERTY_UNDEF = 0, DNNL_VARIABLE = 1, DNNL_CONSTANT = 2, DNNL_HOST_SCALAR = 3 };
enum { DNNL_F32 = 3, DNNL_S32 = 4, DNNL_S64 = 16 };
enum { DNNL_ATTR_SCALES = 0x20, DNNL_ATTR_FIRST_LIST = 0x40, DNNL_ATTR_FIRST_BOOL = 0x60 };
#define DNNL_UNKNOWN_DIM INT64_MIN
/* As a tensor's data: the library allocates it. */
#define DNNL_ALLOCATE UINTPTR_MAX

typedef struct dnnl_desc {
  size_t id;
  int ndims;
  int64_t dims[12];
  int data_type, property, layout_type;
  union {
    int64_t strides[12];
    size_t layout_id;
  } layout;
} dnnl_desc;

typedef struct dnnl_inplace_pair {
  size_t input_id, output_id;
} dnnl_inplace_pair;

typedef struct dnnl_version_info {
  int major, minor, patch;
  const char *hash;
  unsigned cpu_runtime, gpu_runtime;
} dnnl_version_info;

typedef void *dnnl_allocate_fn(size_t bytes, size_t alignment);
typedef void dnnl_deallocate_fn(void *memory);

typedef struct dnnl_allocator dnnl_allocator;
typedef struct dnnl_engine dnnl_engine;
typedef struct dnnl_stream dnnl_stream;
typedef struct dnnl_op dnnl_op;
typedef struct dnnl_graph dnnl_graph;
typedef struct dnnl_partition dnnl_partition;
typedef struct dnnl_compiled dnnl_compiled;
typedef struct dnnl_tensor dnnl_tensor;

#define DNNL_CALL GRAFT_API dnnl_status

/* settings.c */
DNNL_CALL dnnl_get_default_fpmath_mode(int *out_mode);
DNNL_CALL dnnl_set_default_fpmath_mode(int mode);
DNNL_CALL dnnl_graph_get_compiled_partition_cache_capacity(int *out_capacity);
DNNL_CALL dnnl_graph_set_compiled_partition_cache_capacity(int capacity);
DNNL_CALL dnnl_graph_set_dump_mode(unsigned modes);
DNNL_CALL dnnl_set_verbose(int level);
GRAFT_API const dnnl_version_info *dnnl_version(void);
GRAFT_API int dnnl_get_effective_cpu_isa(void);
GRAFT_API const char *dnnl_status2str(int status);
GRAFT_API const char *dnnl_engine_kind2str(int kind);

/* engine.c */
DNNL_CALL dnnl_graph_allocator_create(dnnl_allocator **out_allocator, dnnl_allocate_fn *host_allocate,
                                      dnnl_deallocate_fn *host_deallocate);
DNNL_CALL dnnl_graph_allocator_destroy(dnnl_allocator *allocator);
DNNL_CALL dnnl_engine_create(dnnl_engine **out_engine, int kind, size_t index);
DNNL_CALL dnnl_graph_make_engine_with_allocator(dnnl_engine **out_engine, int kind, size_t index,
                                                const dnnl_allocator *allocator);
GRAFT_API size_t dnnl_engine_get_count(int kind);
DNNL_CALL dnnl_engine_get_kind(dnnl_engine *engine, int *out_kind);
DNNL_CALL dnnl_engine_destroy(dnnl_engine *engine);

/* ocl_interop.c. OpenCL's handles are pointers. */
typedef void *dnnl_ocl_allocate_fn(size_t bytes, size_t alignment, void *device, void *context);
typedef void dnnl_ocl_deallocate_fn(void *pointer, void *device, void *context, void *event);
DNNL_CALL dnnl_graph_ocl_interop_allocator_create(dnnl_allocator **out_allocator, dnnl_ocl_allocate_fn *allocate,
                                                  dnnl_ocl_deallocate_fn *deallocate);
DNNL_CALL dnnl_graph_ocl_interop_make_engine_with_allocator(dnnl_engine **out_engine, void *device, void *context,
                                                            const dnnl_allocator *allocator);
DNNL_CALL dnnl_graph_ocl_interop_make_engine_from_cache_blob_with_allocator(dnnl_engine **out_engine, void *device,
                                                                            void *context,
                                                                            const dnnl_allocator *allocator,
                                                                            size_t blob_bytes, const uint8_t *blob);
DNNL_CALL dnnl_graph_ocl_interop_compiled_partition_execute(const dnnl_compiled *compiled, dnnl_stream *stream,
                                                            size_t input_count, const dnnl_tensor **inputs,
                                                            size_t output_count, const dnnl_tensor **outputs,
                                                            void *const *waits, int wait_count, void **out_event);
DNNL_CALL dnnl_graph_ocl_interop_compiled_partition_execute_v2(const dnnl_compiled *compiled, dnnl_stream *stream,
                                                               size_t input_count, const dnnl_tensor **inputs,
                                                               size_t output_count, const dnnl_tensor **outputs,
                                                               const dnnl_tensor *scratchpad, void *const *waits,
                                                               int wait_count, void **out_event);
DNNL_CALL dnnl_ocl_interop_engine_create(dnnl_engine **out_engine, void *device, void *context);
DNNL_CALL dnnl_ocl_interop_engine_get_context(dnnl_engine *engine, void **out_context);
DNNL_CALL dnnl_ocl_interop_get_device(dnnl_engine *engine, void **out_device);
DNNL_CALL dnnl_ocl_interop_stream_create(dnnl_stream **out_stream, dnnl_engine *engine, void *queue);
DNNL_CALL dnnl_ocl_interop_stream_get_command_queue(dnnl_stream *stream, void **out_queue);

/* sycl_interop.c. SYCL's objects are passed by address, and `waits` is a std::vector of events. */
typedef void *dnnl_sycl_allocate_fn(size_t bytes, size_t alignment, const void *device, const void *context);
typedef void dnnl_sycl_deallocate_fn(void *pointer, const void *device, const void *context, void *event);
DNNL_CALL dnnl_graph_sycl_interop_allocator_create(dnnl_allocator **out_allocator, dnnl_sycl_allocate_fn *allocate,
                                                   dnnl_sycl_deallocate_fn *deallocate);
DNNL_CALL dnnl_graph_sycl_interop_make_engine_with_allocator(dnnl_engine **out_engine, const void *device,
                                                             const void *context, const dnnl_allocator *allocator);
DNNL_CALL dnnl_graph_sycl_interop_compiled_partition_execute(const dnnl_compiled *compiled, dnnl_stream *stream,
                                                             size_t input_count, const dnnl_tensor **inputs,
                                                             size_t output_count, const dnnl_tensor **outputs,
                                                             const void *waits, void *out_event);
DNNL_CALL dnnl_graph_sycl_interop_compiled_partition_execute_v2(const dnnl_compiled *compiled, dnnl_stream *stream,
                                                                size_t input_count, const dnnl_tensor **inputs,
                                                                size_t output_count, const dnnl_tensor **outputs,
                                                                const dnnl_tensor *scratchpad, const void *waits,
                                                                void *out_event);
DNNL_CALL dnnl_sycl_interop_engine_create(dnnl_engine **out_engine, const void *device, const void *context);
DNNL_CALL dnnl_sycl_interop_engine_get_context(dnnl_engine *engine, void **out_context);
DNNL_CALL dnnl_sycl_interop_engine_get_device(dnnl_engine *engine, void **out_device);
DNNL_CALL dnnl_sycl_interop_stream_create(dnnl_stream **out_stream, dnnl_engine *engine, void *queue);
DNNL_CALL dnnl_sycl_interop_stream_get_queue(dnnl_stream *stream, void **out_queue);

/* stream.c */
DNNL_CALL dnnl_stream_create(dnnl_stream **out_stream, dnnl_engine *engine, unsigned flags);
DNNL_CALL dnnl_threadpool_interop_stream_create(dnnl_stream **out_stream, dnnl_engine *engine, void *threadpool);
DNNL_CALL dnnl_threadpool_interop_stream_get_threadpool(dnnl_stream *stream, void **out_threadpool);
DNNL_CALL dnnl_threadpool_interop_set_max_concurrency(int count);
DNNL_CALL dnnl_threadpool_interop_get_max_concurrency(int *out_count);
DNNL_CALL dnnl_stream_get_engine(const dnnl_stream *stream, dnnl_engine **out_engine);
DNNL_CALL dnnl_stream_wait(dnnl_stream *stream);
DNNL_CALL dnnl_stream_destroy(dnnl_stream *stream);

/* logical_tensor.c */
DNNL_CALL dnnl_graph_logical_tensor_init(dnnl_desc *desc, size_t id, int data_type, int32_t ndims, int layout_type,
                                         int property);
DNNL_CALL dnnl_graph_logical_tensor_init_with_dims(dnnl_desc *desc, size_t id, int data_type, int32_t ndims,
                                                   const int64_t *dims, int layout_type, int property);
DNNL_CALL dnnl_graph_logical_tensor_init_with_strides(dnnl_desc *desc, size_t id, int data_type, int32_t ndims,
                                                      const int64_t *dims, const int64_t *strides, int property);
DNNL_CALL dnnl_graph_logical_tensor_get_mem_size(const dnnl_desc *desc, size_t *out_bytes);
DNNL_CALL dnnl_graph_logical_tensor_is_equal(const dnnl_desc *a, const dnnl_desc *b, uint8_t *out_is_equal);

/* tensor.c */
DNNL_CALL dnnl_graph_tensor_create(dnnl_tensor **out_tensor, const dnnl_desc *desc, dnnl_engine *engine, void *data);
DNNL_CALL dnnl_graph_tensor_create_scalar(dnnl_tensor **out_tensor, const dnnl_desc *desc, void *data);
DNNL_CALL dnnl_graph_tensor_get_data_handle(const dnnl_tensor *tensor, void **out_data);
DNNL_CALL dnnl_graph_tensor_set_data_handle(dnnl_tensor *tensor, void *data);
DNNL_CALL dnnl_graph_tensor_get_engine(const dnnl_tensor *tensor, dnnl_engine **out_engine);
DNNL_CALL dnnl_graph_tensor_get_logical_tensor(const dnnl_tensor *tensor, dnnl_desc *out_desc);
DNNL_CALL dnnl_graph_tensor_destroy(dnnl_tensor *tensor);

/* op.c */
DNNL_CALL dnnl_graph_op_create(dnnl_op **out_op, size_t id, int kind, const char *name);
DNNL_CALL dnnl_graph_op_destroy(dnnl_op *op);
DNNL_CALL dnnl_graph_op_add_input(dnnl_op *op, const dnnl_desc *desc);
DNNL_CALL dnnl_graph_op_add_output(dnnl_op *op, const dnnl_desc *desc);
DNNL_CALL dnnl_graph_op_set_attr_f32(dnnl_op *op, int attr, const float *values, size_t count);
DNNL_CALL dnnl_graph_op_set_attr_s64(dnnl_op *op, int attr, const int64_t *values, size_t count);
DNNL_CALL dnnl_graph_op_set_attr_bool(dnnl_op *op, int attr, const uint8_t *values, size_t count);
DNNL_CALL dnnl_graph_op_set_attr_str(dnnl_op *op, int attr, const char *value, size_t length);
DNNL_CALL dnnl_graph_op_get_id(const dnnl_op *op, size_t *out_id);
DNNL_CALL dnnl_graph_op_get_kind(const dnnl_op *op, int *out_kind);

/* graph.c */
DNNL_CALL dnnl_graph_graph_create_with_fpmath_mode(dnnl_graph **out_graph, int engine_kind, int mode);
DNNL_CALL dnnl_graph_graph_create(dnnl_graph **out_graph, int engine_kind);
DNNL_CALL dnnl_graph_graph_destroy(dnnl_graph *graph);
DNNL_CALL dnnl_graph_graph_set_fpmath_mode(dnnl_graph *graph, int mode, int apply_to_int);
DNNL_CALL dnnl_graph_graph_get_fpmath_mode(dnnl_graph *graph, int *out_mode, int *out_apply_to_int);
DNNL_CALL dnnl_graph_add_op(dnnl_graph *graph, dnnl_op *op);
DNNL_CALL dnnl_graph_graph_finalize(dnnl_graph *graph);
DNNL_CALL dnnl_graph_graph_is_finalized(dnnl_graph *graph, uint8_t *out_is_finalized);
DNNL_CALL dnnl_graph_graph_filter(dnnl_graph *graph, int policy);
DNNL_CALL dnnl_graph_graph_get_partition_num(const dnnl_graph *graph, size_t *out_count);
DNNL_CALL dnnl_graph_graph_get_partitions(dnnl_graph *graph, size_t count, dnnl_partition **out_partitions);

/* partition.c */
DNNL_CALL dnnl_graph_partition_create_with_op(dnnl_partition **out_partition, const dnnl_op *op, int engine_kind);
DNNL_CALL dnnl_graph_partition_destroy(dnnl_partition *partition);
DNNL_CALL dnnl_graph_partition_get_id(const dnnl_partition *partition, size_t *out_id);
DNNL_CALL dnnl_graph_partition_get_engine_kind(const dnnl_partition *partition, int *out_kind);
DNNL_CALL dnnl_graph_partition_is_supported(const dnnl_partition *partition, uint8_t *out_is_supported);
DNNL_CALL dnnl_graph_partition_get_op_num(const dnnl_partition *partition, size_t *out_count);
DNNL_CALL dnnl_graph_partition_get_ops(dnnl_partition *partition, size_t count, size_t *out_ids);
DNNL_CALL dnnl_graph_partition_get_input_ports_num(const dnnl_partition *partition, size_t *out_count);
DNNL_CALL dnnl_graph_partition_get_output_ports_num(const dnnl_partition *partition, size_t *out_count);
DNNL_CALL dnnl_graph_partition_get_input_ports(const dnnl_partition *partition, size_t count, dnnl_desc *out_descs);
DNNL_CALL dnnl_graph_partition_get_output_ports(const dnnl_partition *partition, size_t count, dnnl_desc *out_descs);

/* compiled.c */
DNNL_CALL dnnl_graph_compiled_partition_create(dnnl_compiled **out_compiled, dnnl_partition *partition);
DNNL_CALL dnnl_graph_compiled_partition_destroy(dnnl_compiled *compiled);
DNNL_CALL dnnl_graph_partition_compile(dnnl_partition *partition, dnnl_compiled *compiled, size_t input_count,
                                       const dnnl_desc **inputs, size_t output_count, const dnnl_desc **outputs,
                                       dnnl_engine *engine);
DNNL_CALL dnnl_graph_compiled_partition_query_logical_tensor(const dnnl_compiled *compiled, size_t id,
                                                             dnnl_desc *out_desc);
DNNL_CALL dnnl_graph_compiled_partition_get_inplace_ports(const dnnl_compiled *compiled, size_t *out_count,
                                                          const dnnl_inplace_pair **out_pairs);
DNNL_CALL dnnl_graph_compiled_partition_get_scratchpad_logical_tensor(const dnnl_compiled *compiled,
                                                                      dnnl_desc *out_desc);

/* execute.c */
DNNL_CALL dnnl_graph_compiled_partition_execute_v2(const dnnl_compiled *compiled, dnnl_stream *stream,
                                                   size_t input_count, const dnnl_tensor **inputs, size_t output_count,
                                                   const dnnl_tensor **outputs, const dnnl_tensor *scratchpad);
DNNL_CALL dnnl_graph_compiled_partition_execute(const dnnl_compiled *compiled, dnnl_stream *stream, size_t input_count,
                                                const dnnl_tensor **inputs, size_t output_count,
                                                const dnnl_tensor **outputs);

/* constant_cache.c */
DNNL_CALL dnnl_graph_set_constant_tensor_cache_capacity(int engine_kind, size_t mebibytes);
DNNL_CALL dnnl_graph_get_constant_tensor_cache_capacity(int engine_kind, size_t *out_mebibytes);
DNNL_CALL dnnl_graph_set_constant_tensor_cache(int flag);
DNNL_CALL dnnl_graph_get_constant_tensor_cache(int *out_flag);

#endif
