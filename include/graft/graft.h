/* graft: the interface for applications. docs/api.md is the tour.
 *
 * Conventions
 * - A call that can fail returns a status and leaves a message for graft_last_error(). It then creates nothing.
 * - Whatever a call creates, the caller destroys; destroying NULL does nothing. Objects keep alive what they need,
 *   so they can be destroyed in any order.
 * - Threads may share an object that no call changes: a finalized graph, a partition, a compiled partition, an engine,
 *   an input tensor. They may also share a stream and a program.
 * - A struct that starts with `size` grows at its end in later releases. The others never change.
 */
#ifndef GRAFT_GRAFT_H
#define GRAFT_GRAFT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifdef __GNUC__
#define GRAFT_API __attribute__((visibility("default")))
#define GRAFT_PRINTF(format_index, first_index) __attribute__((format(printf, format_index, first_index)))
#else
#define GRAFT_API
#define GRAFT_PRINTF(format_index, first_index)
#endif

/* ---- Statuses ---- */

typedef enum graft_status {
  GRAFT_OK = 0,
  GRAFT_OUT_OF_MEMORY = 1,
  GRAFT_INVALID_ARGUMENT = 2,
  GRAFT_UNSUPPORTED = 3, /* valid, but no backend at hand runs it */
  GRAFT_INVALID_GRAPH = 4,
  GRAFT_INVALID_OP = 5,
  GRAFT_INVALID_SHAPE = 6,
  GRAFT_INVALID_TYPE = 7,
  GRAFT_INVALID_FILE = 8, /* cannot be read or written, or is malformed */
  GRAFT_NOT_FOUND = 9,
  GRAFT_BACKEND_ERROR = 10,
  GRAFT_CANCELLED = 11
} graft_status;

GRAFT_API const char *graft_version(void);
GRAFT_API const char *graft_status_name(graft_status status);
/* The message of this thread's last failure. A later call may overwrite it. */
GRAFT_API const char *graft_last_error(void);
/* Sets that message and returns `status`, for layers above graft. graft_last_error() may be an argument. */
GRAFT_API graft_status graft_fail(graft_status status, const char *format, ...) GRAFT_PRINTF(2, 3);

/* Returns a failed status to the caller. */
#define GRAFT_TRY(call)                                                                                                \
  do {                                                                                                                 \
    graft_status try_status_ = (call);                                                                                 \
    if (try_status_ != GRAFT_OK)                                                                                       \
      return try_status_;                                                                                              \
  } while (0)

/* ---- Tensor descriptions ---- */

#define GRAFT_MAX_RANK 12
/* A rank, dimension or stride that is not known yet. */
#define GRAFT_UNKNOWN (-1)

typedef enum graft_dtype {
  GRAFT_DTYPE_UNDEFINED = 0,
  GRAFT_F32 = 1,
  GRAFT_BF16 = 2,
  GRAFT_F16 = 3,
  GRAFT_S32 = 4,
  GRAFT_S64 = 5,
  GRAFT_S8 = 6,
  GRAFT_U8 = 7,
  GRAFT_BOOLEAN = 8, /* a byte; any value but 0 is true */
  GRAFT_F8_E5M2 = 9,
  GRAFT_F8_E4M3 = 10,
  GRAFT_S4 = 11, /* two to a byte, the even element in the low half */
  GRAFT_U4 = 12,
  GRAFT_F64 = 13, /* this and all that follow came with the backends' ABI 1.1 */
  GRAFT_S16 = 14,
  GRAFT_U16 = 15,
  GRAFT_U32 = 16,
  GRAFT_U64 = 17
} graft_dtype;

typedef enum graft_property {
  GRAFT_VARIABLE = 0,
  GRAFT_CONSTANT = 1,   /* the same in every run, so backends may keep a packed copy */
  GRAFT_HOST_SCALAR = 2 /* one element in host memory on any engine, read at submission */
} graft_property;

typedef enum graft_layout {
  GRAFT_LAYOUT_UNDEFINED = 0, /* on an output: the backend chooses strides */
  GRAFT_LAYOUT_ANY = 1,       /* on an output: the backend chooses strides or an opaque layout */
  GRAFT_LAYOUT_STRIDED = 2,   /* unknown strides mean dense and row-major */
  GRAFT_LAYOUT_OPAQUE = 3     /* `layout_id` names it, within this process */
} graft_layout;

typedef struct graft_desc {
  uint64_t id;
  graft_dtype dtype;
  graft_property property;
  graft_layout layout;
  int32_t rank;
  int64_t dims[GRAFT_MAX_RANK];
  int64_t strides[GRAFT_MAX_RANK]; /* in elements */
  uint64_t layout_id;
} graft_desc;

/* A dense row-major variable. `dims` may be NULL, which makes them all unknown. */
GRAFT_API graft_desc graft_desc_dense(uint64_t id, graft_dtype dtype, int32_t rank, const int64_t *dims);
/* The bytes from the first element to the end of the last. The shape and the layout must be known. */
GRAFT_API graft_status graft_desc_bytes(const graft_desc *desc, size_t *out_bytes);
/* Whether both put the same type and shape at the same places in memory. Ids and properties do not count. */
GRAFT_API bool graft_desc_same_layout(const graft_desc *a, const graft_desc *b);

typedef struct graft_desc_text {
  char text[288];
} graft_desc_text;
/* The type and shape for people, as in "f32[2,?,4]". */
GRAFT_API graft_desc_text graft_desc_format(const graft_desc *desc);

GRAFT_API const char *graft_dtype_name(graft_dtype dtype);
/* GRAFT_DTYPE_UNDEFINED for a name that is no type's. */
GRAFT_API graft_dtype graft_dtype_from_name(const char *name);
/* 0 for a value that is no type. */
GRAFT_API unsigned graft_dtype_bits(graft_dtype dtype);

/* ---- Ops ---- */

typedef struct graft_op graft_op;

/* graft's op kinds in alphabetical order, and then those of the backends that have started; NULL past the last. */
GRAFT_API const char *graft_op_kind_name(size_t index);
/* What a backend has registered for an op of its own, as graft/backend.h defines it. NULL for any other kind. */
GRAFT_API const struct graft_op_schema *graft_op_kind_schema(const char *kind);
/* `kind` is a name from docs/ops.md. `name` shows in messages, and may be NULL. */
GRAFT_API graft_status graft_op_create(uint64_t id, const char *kind, const char *name, graft_op **out_op);
GRAFT_API void graft_op_destroy(graft_op *op);
GRAFT_API graft_status graft_op_add_input(graft_op *op, const graft_desc *desc);
GRAFT_API graft_status graft_op_add_output(graft_op *op, const graft_desc *desc);
/* A scalar is a list of one. Integers also set a float attribute, and 0 or 1 a boolean one. */
GRAFT_API graft_status graft_op_set_ints(graft_op *op, const char *attr, const int64_t *values, size_t count);
GRAFT_API graft_status graft_op_set_floats(graft_op *op, const char *attr, const float *values, size_t count);
GRAFT_API graft_status graft_op_set_string(graft_op *op, const char *attr, const char *value);

/* Checks the op's ports and attributes, as adding it to a graph does. */
GRAFT_API graft_status graft_op_check(const graft_op *op);
/* The same, and fills `out_outputs`, one for each output, with the shapes that follow if all of the inputs' are known.
 */
GRAFT_API graft_status graft_op_infer(const graft_op *op, graft_desc *out_outputs, size_t output_count);

/* ---- Graphs ---- */

typedef struct graft_graph graft_graph;

/* The lowest precision to which a backend may round the f32 operands of a product. */
typedef enum graft_math_mode {
  GRAFT_MATH_STRICT = 0,
  GRAFT_MATH_BF16 = 1,
  GRAFT_MATH_F16 = 2,
  GRAFT_MATH_ANY = 3,
  GRAFT_MATH_TF32 = 4,
  GRAFT_MATH_INT8 = 5 /* as ANY, and a MatMul with constant weights may round both operands to bytes, block by block */
} graft_math_mode;
/* As "bf16". NULL for a number that is no mode. */
GRAFT_API const char *graft_math_mode_name(graft_math_mode mode);

GRAFT_API graft_status graft_graph_create(graft_graph **out_graph);
/* Reads a JSON graph. It comes back finalized. An ONNX model gives GRAFT_UNSUPPORTED: only a program can hold one. */
GRAFT_API graft_status graft_graph_load(const char *path, graft_graph **out_graph);
GRAFT_API graft_status graft_graph_parse_json(const char *text, size_t bytes, graft_graph **out_graph);
GRAFT_API void graft_graph_destroy(graft_graph *graph);
GRAFT_API graft_status graft_graph_set_math_mode(graft_graph *graph, graft_math_mode mode, bool apply_to_int);
/* Checks and copies the op. Ops may come in any order; tensor ids connect them. A refused op changes nothing. */
GRAFT_API graft_status graft_graph_add_op(graft_graph *graph, const graft_op *op);
/* Keeps a tensor as an output although ops read it, as an End op does. A tensor that no op reads is one anyway. */
GRAFT_API graft_status graft_graph_mark_output(graft_graph *graph, uint64_t tensor_id);
/* Sorts the ops, and infers and checks the shapes that are known. The graph cannot change afterwards. */
GRAFT_API graft_status graft_graph_finalize(graft_graph *graph);

/* ---- Reading a graph ---- */

typedef enum graft_attr_type {
  GRAFT_ATTR_BOOL = 0,
  GRAFT_ATTR_INT = 1,
  GRAFT_ATTR_INTS = 2,
  GRAFT_ATTR_FLOAT = 3,
  GRAFT_ATTR_FLOATS = 4,
  GRAFT_ATTR_STRING = 5
} graft_attr_type;

typedef struct graft_attr {
  const char *name;
  graft_attr_type type;
  size_t count;
  const void *data; /* int64_t (booleans too), float, or a terminated string */
} graft_attr;

/* An op in a view. It has every attribute of its kind, set or defaulted; a list that was not set is empty. */
typedef struct graft_node {
  size_t size;
  uint64_t id;
  const char *kind;
  const char *name;
  uint32_t input_count, output_count, attr_count;
  const uint32_t *inputs, *outputs; /* indices into the view's `tensors` */
  const graft_attr *attrs;
} graft_node;

/* A graph or a partition, read-only. It lives as long as the object that it shows. */
typedef struct graft_view {
  size_t size;
  uint32_t node_count, tensor_count, input_count, output_count;
  const graft_node *const *nodes; /* producers before their readers; End ops are not among them */
  const graft_desc *tensors;
  const uint32_t *inputs, *outputs; /* the ports, as indices into `tensors` */
  graft_math_mode math_mode;        /* has GRAFT_MATH_INT8 as GRAFT_MATH_ANY, which every backend knows */
  bool math_applies_to_int;
  graft_math_mode full_math_mode; /* as it was set; since ABI 1.1 */
} graft_view;

GRAFT_API graft_status graft_graph_view(const graft_graph *graph, const graft_view **out_view);

/* Writes the JSON format. The file appears whole or not at all. */
GRAFT_API graft_status graft_view_save(const graft_view *view, const char *path);

/* ---- Backends ---- */

typedef enum graft_engine_kind {
  GRAFT_ENGINE_CPU = 1,
  GRAFT_ENGINE_GPU = 2,
  GRAFT_ENGINE_NPU = 4 /* any other accelerator; since the backends' ABI 1.1 */
} graft_engine_kind;
/* As "npu". NULL for a number that is no kind. */
GRAFT_API const char *graft_engine_kind_name(graft_engine_kind kind);

/* The caller sets `size`; strings live as long as the process. */
typedef struct graft_backend_info {
  size_t size;
  const char *name;
  const char *file;
  const char *skip_reason; /* NULL if the backend is in use */
  const char *summary;     /* what it says of itself, or "" */
  int32_t priority;
  uint32_t abi_major, abi_minor;
  uint32_t engine_kinds; /* graft_engine_kind values, or-ed */
  uint32_t device_count; /* its own devices; 0 for a backend of the host engine */
  uint32_t option_count;
} graft_backend_info;

typedef struct graft_option_info {
  size_t size;
  const char *name, *purpose;
  const char *variable; /* of the environment, which gives its first value */
  char value[128];
} graft_option_info;

typedef struct graft_device_info {
  size_t size;
  char name[128];
  uint64_t memory_bytes;
  bool is_software;   /* emulated on the CPU; such devices are numbered last */
  bool is_integrated; /* since ABI 1.1: it shares the host's memory, and is numbered after those that do not */
  char revision[127]; /* since ABI 1.1: of its chip, firmware and driver, as far as compiled code depends on them */
} graft_device_info;

/* Counts the files that discovery found, skipped ones too. If GRAFT_BACKENDS names a backend that is missing or
 * broken, this fails, and still gives the count. */
GRAFT_API graft_status graft_backend_count(size_t *out_count);
/* In the order in which backends are asked, then the skipped files. This initialises the backend. */
GRAFT_API graft_status graft_backend_describe(size_t index, graft_backend_info *out_info);
GRAFT_API graft_status graft_backend_describe_device(size_t index, uint32_t device, graft_device_info *out_info);
GRAFT_API graft_status graft_backend_describe_option(size_t index, uint32_t option, graft_option_info *out_info);
/* Holds for what is compiled from now on, and so empties the cache of compiled partitions. */
GRAFT_API graft_status graft_backend_set_option(const char *backend, const char *name, const char *value);

/* ---- Engines, streams and events ---- */

typedef struct graft_engine graft_engine;
typedef struct graft_stream graft_stream;
typedef struct graft_event graft_event;

GRAFT_API graft_status graft_engine_count(graft_engine_kind kind, size_t *out_count);
GRAFT_API graft_status graft_engine_create(graft_engine_kind kind, size_t index, graft_engine **out_engine);
/* `spec` is "cpu", "gpu[:N]", "npu[:N]" or "BACKEND[:N]". The last uses that backend whether GRAFT_BACKENDS selects it
 * or not: a device of its own, or else the host with no other backend. */
GRAFT_API graft_status graft_engine_open(const char *spec, graft_engine **out_engine);

typedef enum graft_memory_use {
  GRAFT_MEMORY_PERSISTENT = 0, /* tensors and packed constants */
  GRAFT_MEMORY_TEMPORARY = 1   /* scratch memory, whose content ends with each run */
} graft_memory_use;

/* The caller's source of tensors, packed constants and scratch memory. Any thread may call it. */
typedef struct graft_host_allocator {
  size_t size;
  void *user;
  /* NULL is a failure. `bytes` is never 0, and `alignment` is 64. */
  void *(*allocate)(void *user, size_t bytes, size_t alignment, graft_memory_use use);
  void (*deallocate)(void *user, void *memory);
} graft_host_allocator;

typedef void graft_pool_task_fn(void *context, size_t index);

/* The caller's threads, in place of oneTBB's. */
typedef struct graft_thread_pool {
  size_t size;
  void *user;
  /* Calls `task` once for each index below `count`, which is at most `thread_count`, on any threads and in any order.
   */
  void (*parallel_for)(void *user, size_t count, graft_pool_task_fn *task, void *context);
  /* Whether the calling thread is one of the pool's. Optional if graft is never called from those. */
  bool (*is_inside)(void *user);
  /* Optional: called before graft waits for an asynchronous pool from outside. */
  void (*wait)(void *user);
  uint32_t thread_count;
  bool is_asynchronous; /* parallel_for() may return before its tasks have ended, and then executions do too */
} graft_thread_pool;

/* The type of GOMP_parallel(), which the OpenMP runtimes of GCC, LLVM and Intel all have. */
typedef void graft_openmp_fn(void (*region)(void *), void *data, unsigned thread_count, unsigned flags);
/* The threads of a host's OpenMP runtime. They spin after the host's own loops, and would slow any others. */
GRAFT_API graft_status graft_thread_pool_of_openmp(graft_openmp_fn *parallel, uint32_t thread_count,
                                                   graft_thread_pool *out_pool);

/* What is zero has its default. The first three are for a CPU engine. The tables are copied; what `user` points to has
 * to last until all that was created on the engine is destroyed. */
typedef struct graft_engine_options {
  size_t size;
  const graft_host_allocator *allocator;
  const graft_thread_pool *pool;
  size_t thread_count;  /* the pool's by default, or else that of GRAFT_NUM_THREADS or the processors */
  bool has_no_fallback; /* ops that a device's backend declines are an error, and do not run on the CPU */
} graft_engine_options;
GRAFT_API graft_status graft_engine_open_with(const char *spec, const graft_engine_options *options,
                                              graft_engine **out_engine);
GRAFT_API void graft_engine_destroy(graft_engine *engine);

typedef struct graft_engine_info {
  size_t size;
  graft_engine_kind kind;
  uint32_t thread_count;
  uint64_t memory_bytes;
  const char *device_name; /* lives as long as the engine */
  const char *backend;     /* that owns the device; NULL on the host */
} graft_engine_info;
GRAFT_API graft_status graft_engine_describe(const graft_engine *engine, graft_engine_info *out_info);

/* Gives the device memory that the engine keeps for later use back to the driver. */
GRAFT_API graft_status graft_engine_trim(graft_engine *engine);

/* Asks the engine's backends whether they take an op of this kind whose data has this type, at unknown shapes. Gives
 * GRAFT_UNSUPPORTED if none does, and GRAFT_INVALID_TYPE if the kind has no such form. */
GRAFT_API graft_status graft_engine_query_op(graft_engine *engine, const char *kind, graft_dtype dtype);

/* A stream runs its work in order, and owns the scratch memory for it. Use one per thread to run side by side. */
GRAFT_API graft_status graft_stream_create(graft_engine *engine, graft_stream **out_stream);
/* A CPU stream on another pool than the engine's. It uses no more threads than the engine has. */
GRAFT_API graft_status graft_stream_create_on_pool(graft_engine *engine, const graft_thread_pool *pool,
                                                   graft_stream **out_stream);
/* Waits for the stream first. */
GRAFT_API void graft_stream_destroy(graft_stream *stream);
/* Also reports a failure of work that ran after its submission had returned. */
GRAFT_API graft_status graft_stream_wait(graft_stream *stream);

typedef struct graft_timing {
  size_t size;
  uint64_t partition_id;
  const char *backend;
  const char *kernel; /* NULL for the whole partition, which is reported after its kernels */
  double seconds;
  size_t op_count; /* the ops whose results the kernel stores, if its backend tells */
  const uint64_t *op_ids;
} graft_timing;
typedef void graft_timing_fn(void *user, const graft_timing *timing);
/* Times all work on the stream, which makes each partition wait for its end. NULL stops that. The callback runs
 * during the execution, and must not use the stream. */
GRAFT_API graft_status graft_stream_observe(graft_stream *stream, graft_timing_fn *callback, void *user);

GRAFT_API graft_status graft_event_wait(const graft_event *event);
GRAFT_API void graft_event_destroy(graft_event *event);

/* ---- Tensors ---- */

typedef struct graft_tensor graft_tensor;

/* Allocates on the engine. The content is undefined. */
GRAFT_API graft_status graft_tensor_create(graft_engine *engine, const graft_desc *desc, graft_tensor **out_tensor);
/* Borrows `data`: a host pointer, or on a device the backend's memory handle. It may be NULL until the first run. */
GRAFT_API graft_status graft_tensor_wrap(graft_engine *engine, const graft_desc *desc, void *data,
                                         graft_tensor **out_tensor);
/* Makes the tensor last for one more graft_tensor_destroy(). */
GRAFT_API graft_status graft_tensor_retain(graft_tensor *tensor);
/* Also frees the packed copies of a constant. */
GRAFT_API void graft_tensor_destroy(graft_tensor *tensor);
GRAFT_API graft_status graft_tensor_describe(const graft_tensor *tensor, graft_desc *out_desc);
GRAFT_API graft_status graft_tensor_data(const graft_tensor *tensor, void **out_data);
/* Points a wrapped tensor at other memory. */
GRAFT_API graft_status graft_tensor_set_data(graft_tensor *tensor, void *data);
/* Call this after changing a constant's memory behind graft's back, so that packed copies are made anew. */
GRAFT_API graft_status graft_tensor_mark_changed(graft_tensor *tensor);
/* Copy from and to host memory, after waiting for the streams of the tensor's engine. The host side has the tensor's
 * strides, or is dense and row-major for an opaque layout; `bytes` must be its size. */
GRAFT_API graft_status graft_tensor_write(graft_tensor *tensor, const void *source, size_t bytes);
GRAFT_API graft_status graft_tensor_read(const graft_tensor *tensor, void *target, size_t bytes);

/* ---- A device's own objects ---- */

/* These are for a backend's interop header, such as graft/ocl.h, which defines what `native` points to. They fail if
 * the engine belongs to another backend. An imported object stays the caller's. */
GRAFT_API graft_status graft_engine_import(const char *backend, const void *native, graft_engine **out_engine);
GRAFT_API graft_status graft_stream_import(graft_engine *engine, const char *backend, const void *native,
                                           graft_stream **out_stream);
GRAFT_API graft_status graft_event_import(graft_engine *engine, const char *backend, const void *native,
                                          graft_event **out_event);
GRAFT_API graft_status graft_tensor_import(graft_engine *engine, const char *backend, const graft_desc *desc,
                                           const void *native, graft_tensor **out_tensor);
/* `object` is an engine, a stream, an event or a tensor. What comes out lives as long as that does. */
GRAFT_API graft_status graft_export(const void *object, const char *backend, void *out_native);
/* Has an imported event set when the work that the stream has so far has ended. */
GRAFT_API graft_status graft_stream_signal(graft_stream *stream, const graft_event *event);

/* ---- Partitions ---- */

typedef struct graft_partition graft_partition;

typedef enum graft_policy {
  GRAFT_POLICY_FUSION = 0, /* the largest partitions */
  GRAFT_POLICY_DEBUG = 1   /* one for each op */
} graft_policy;

/* Gives the partitions in an order in which they can run. To keep one longer than the list, take it out and leave
 * NULL in its place. */
GRAFT_API graft_status graft_graph_partition(const graft_graph *graph, graft_engine *engine, graft_policy policy,
                                             graft_partition ***out_list, size_t *out_count);
GRAFT_API void graft_partition_list_destroy(graft_partition **list, size_t count);
/* A partition of one op, without a graph. */
GRAFT_API graft_status graft_partition_create(const graft_op *op, graft_engine *engine,
                                              graft_partition **out_partition);
GRAFT_API void graft_partition_destroy(graft_partition *partition);

/* Why a backend that is asked before the owner did not take an op. */
typedef struct graft_decline {
  uint64_t op_id;
  const char *backend;
  const char *reason;
} graft_decline;

/* The caller sets `size`. What the pointers show lives as long as the partition. */
typedef struct graft_partition_info {
  size_t size;
  uint64_t id; /* unique in the process */
  const char *backend;
  const char *pattern;
  graft_engine_kind engine_kind;
  bool is_supported; /* if not, the caller has to run these ops itself */
  const graft_view *view;
  size_t decline_count;
  const graft_decline *declines;
  bool falls_back; /* it runs on the CPU, with copies, in a program on a device */
} graft_partition_info;
GRAFT_API graft_status graft_partition_describe(const graft_partition *partition, graft_partition_info *out_info);
/* The larger partition that a later backend would have made around this one's first op. The caller sets `size`. */
typedef struct graft_displacement {
  size_t size;
  const char *backend, *pattern; /* NULL if there is none */
  uint32_t op_count;
} graft_displacement;
GRAFT_API graft_status graft_partition_displaces(const graft_partition *partition, graft_displacement *out_info);
/* Fills `out_outputs`, one for each output port, with the dense results that these inputs would give. */
GRAFT_API graft_status graft_partition_infer(const graft_partition *partition, const graft_desc *inputs,
                                             size_t input_count, graft_desc *out_outputs, size_t output_count);

/* ---- Compilation and execution ---- */

typedef struct graft_compiled graft_compiled;

/* Ports are matched by id, and their order here is the order of the tensors at execution. Inputs need known shapes,
 * which may differ from the graph's, and a strided or opaque layout. Outputs may leave shape and layout open. */
GRAFT_API graft_status graft_partition_compile(const graft_partition *partition, graft_engine *engine,
                                               const graft_desc *inputs, size_t input_count, const graft_desc *outputs,
                                               size_t output_count, graft_compiled **out_compiled);

/* A graph may be compiled once for a range of lengths, with the longest as its shapes. A number n above 0 says that on
 * this axis of a tensor only as many places matter as a run's extent n says. The rest is padding: a backend may leave
 * that unwritten, and finds anything there, NaN too. Before an op sums over padding, a mask fills that with what is
 * neutral there: a Select that lacks an extent of its second input. So a backend that ignores all this is right too. */
typedef struct graft_extents {
  uint8_t of_axis[GRAFT_MAX_RANK];
} graft_extents;

/* What is zero is not used. None of it is needed after the call. */
typedef struct graft_compile_options {
  size_t size;
  /* For each input: NULL, or the values in host memory that a constant has in every run, for a backend to bake in. */
  const void *const *constants;
  const graft_extents *extents; /* for each tensor of the partition's view */
} graft_compile_options;
GRAFT_API graft_status graft_partition_compile_with(const graft_partition *partition, graft_engine *engine,
                                                    const graft_desc *inputs, size_t input_count,
                                                    const graft_desc *outputs, size_t output_count,
                                                    const graft_compile_options *options,
                                                    graft_compiled **out_compiled);
GRAFT_API void graft_compiled_destroy(graft_compiled *compiled);
/* A port as compiled, with its final shape and layout. */
GRAFT_API graft_status graft_compiled_query(const graft_compiled *compiled, uint64_t tensor_id, graft_desc *out_desc);

/* An input and an output that may be given the same memory. */
typedef struct graft_inplace_pair {
  uint64_t input_id, output_id;
} graft_inplace_pair;

typedef struct graft_compiled_info {
  size_t size;
  size_t scratch_bytes;
  size_t constant_bytes; /* of the packed copies that the first run makes */
  size_t inplace_count;
  const graft_inplace_pair *inplace;
} graft_compiled_info;
GRAFT_API graft_status graft_compiled_describe(const graft_compiled *compiled, graft_compiled_info *out_info);

/* Submits a run, which has ended after graft_stream_wait(). Each tensor must have the layout of its port. A packed
 * copy of an input is kept if both the port and the tensor are constant. */
GRAFT_API graft_status graft_execute(const graft_compiled *compiled, graft_stream *stream, graft_tensor *const *inputs,
                                     size_t input_count, graft_tensor *const *outputs, size_t output_count);

/* What is zero is not used. */
typedef struct graft_execute_options {
  size_t size;
  graft_event *const *waits; /* the run starts after these */
  size_t wait_count;
  graft_event **out_event; /* gets an event for the end of the run */
  /* In place of the stream's own: 64-byte aligned memory of the engine, which is this run's until its work ends.
   * graft_compiled_describe() tells how much it needs. */
  void *scratch;
  size_t scratch_bytes;
  /* If it was compiled with extents: number 1, 2 and so on, each from 1 to its axes' size. They last until the end. */
  const int64_t *extents;
} graft_execute_options;
GRAFT_API graft_status graft_execute_with(const graft_compiled *compiled, graft_stream *stream,
                                          graft_tensor *const *inputs, size_t input_count, graft_tensor *const *outputs,
                                          size_t output_count, const graft_execute_options *options);

/* ---- Caches ---- */

/* The process has one of each. They evict what was used least recently, and never free what a run still uses. */
typedef enum graft_cache {
  GRAFT_CACHE_COMPILED = 0,      /* counts compiled partitions */
  GRAFT_CACHE_CPU_CONSTANTS = 1, /* these two count the bytes of packed copies */
  GRAFT_CACHE_GPU_CONSTANTS = 2
} graft_cache;

typedef struct graft_cache_info {
  size_t size;
  size_t capacity, used, entry_count;
  uint64_t hits, misses, evictions; /* since the process began */
} graft_cache_info;

/* Evicts what no longer fits. 0 turns the cache off. */
GRAFT_API graft_status graft_cache_set_capacity(graft_cache cache, size_t capacity);
/* Empties the cache. After GRAFT_CACHE_COMPILED, programs compile anew too. */
GRAFT_API graft_status graft_cache_clear(graft_cache cache);
GRAFT_API graft_status graft_cache_describe(graft_cache cache, graft_cache_info *out_info);

/* ---- Traces and dumps ---- */

typedef enum graft_trace_event {
  GRAFT_TRACE_COMPILE = 0,
  GRAFT_TRACE_EXECUTE = 1,
  GRAFT_TRACE_KERNEL = 2 /* a part of an execution, reported before the whole */
} graft_trace_event;

/* What it points to ends with the call. */
typedef struct graft_trace {
  size_t size;
  graft_trace_event event;
  bool is_cache_hit;
  uint64_t partition_id;
  const char *backend;
  const char *kernel;     /* or, for a whole partition, its pattern */
  const graft_view *view; /* the partition as compiled */
  double start, seconds;  /* on CLOCK_MONOTONIC */
  const char *line;       /* as GRAFT_VERBOSE prints it */
  bool is_on_disk;        /* the executable has been saved or, in a hit, loaded */
  const char *save_error; /* unless NULL, why it could not be saved */
} graft_trace;
typedef void graft_trace_fn(void *user, const graft_trace *record);

/* Sets the process's one listener, or none. It is called for one record at a time, and must not compile or run. */
GRAFT_API void graft_trace_listen(graft_trace_fn *callback, void *user);
/* Overrides GRAFT_VERBOSE: 0, 1 for partitions, or 2 for kernels too. */
GRAFT_API graft_status graft_trace_set_verbosity(int level);

typedef enum graft_dump_kind { GRAFT_DUMP_PARTITIONS = 1, GRAFT_DUMP_GRAPHS = 2 } graft_dump_kind;
/* Overrides GRAFT_DUMP. `kinds` are or-ed. NULL keeps the folder, which is GRAFT_DUMP's or else the working one. */
GRAFT_API graft_status graft_dump_set(const char *folder, unsigned kinds);

/* ---- Programs: a whole graph, with host memory bound by name ---- */

typedef struct graft_program graft_program;
/* One thread's bindings, outputs and stream for running a program. */
typedef struct graft_context graft_context;

/* The file is a JSON graph or an ONNX model. `engine` may be NULL for the CPU. The call fails on a graph's ops that no
 * backend takes and on ONNX ops that graft lacks, and the message lists them. What happens to the file after the call
 * changes no result. */
GRAFT_API graft_status graft_program_load(const char *path, graft_engine *engine, graft_program **out_program);
GRAFT_API graft_status graft_program_load_with(const char *path, graft_engine *engine, graft_policy policy,
                                               graft_program **out_program);

/* Memory that stands for a file of a model's external data. */
typedef struct graft_external_data {
  const char *location; /* as the model names the file */
  const void *data;
  size_t bytes;
} graft_external_data;

/* What is zero has its default. */
typedef struct graft_load_options {
  size_t size;
  graft_policy policy;
  const void *content; /* unless NULL, the file's, which is copied; the path then only names it in messages */
  size_t content_bytes;
  const graft_external_data *external; /* these come before files */
  size_t external_count;
  bool borrows_external; /* that memory is not copied, and stays as it is for as long as the program lives */
  /* A KV cache of fixed size keeps what it has past each sequence's end, and so can be updated where it is. */
  bool keeps_unused_rows;
} graft_load_options;
GRAFT_API graft_status graft_program_open(const char *path, graft_engine *engine, const graft_load_options *options,
                                          graft_program **out_program);
GRAFT_API graft_status graft_program_create(const graft_graph *graph, graft_engine *engine, graft_policy policy,
                                            graft_program **out_program);
GRAFT_API void graft_program_destroy(graft_program *program);

typedef struct graft_program_info {
  size_t size;
  const graft_view *view;
  const char *const *input_names;  /* one for each input port of the view; in a graph, that is the id in decimal */
  const char *const *output_names; /* likewise */
  size_t partition_count;
  const graft_partition *const *partitions;
  const char *const *input_forms, *const *output_forms; /* as in "s64[batch,length]" or "sequence(f32[3])" */
  /* Inputs for which the model has a default, or that are optionals. The view does not count them, but they follow the
   * others in its `inputs`, in `input_names` and in `input_forms`. */
  size_t optional_input_count;
  size_t metadata_count; /* an ONNX model's producer and the like, and then its own entries */
  const char *const *metadata_keys, *const *metadata_values;
} graft_program_info;
/* An ONNX model has ops only once its shapes are known. Its view has just the ports, and it has no partitions. */
GRAFT_API graft_status graft_program_describe(const graft_program *program, graft_program_info *out_info);

/* The ONNX ops that graft has, one for each index, and then NULL. `out_domain` may be NULL, and is "" for ONNX's own.
 */
GRAFT_API const char *graft_onnx_op_name(size_t index, const char **out_domain);

/* For which shapes an ONNX model is compiled. */
typedef enum graft_shape_policy {
  GRAFT_SHAPES_AUTO = 0,  /* a range for each length that has changed, and exact shapes again for those that settle */
  GRAFT_SHAPES_EXACT = 1, /* each set of shapes by itself */
  GRAFT_SHAPES_RANGES = 2 /* a range for each length that the model leaves open, from the first run on */
} graft_shape_policy;
GRAFT_API graft_status graft_program_set_shape_policy(graft_program *program, graft_shape_policy policy);
/* For an ONNX model that has not run yet; it is strict by default. A graph has a mode of its own. */
GRAFT_API graft_status graft_program_set_math_mode(graft_program *program, graft_math_mode mode);

/* Binds an input for all contexts, which then share its packed copies. `data` is borrowed, and `desc` gives its type,
 * shape and strides. If the graph calls the input constant, bind it again after changing the data. */
GRAFT_API graft_status graft_program_bind(graft_program *program, const char *name, graft_desc desc, const void *data);

GRAFT_API graft_status graft_context_create(graft_program *program, graft_context **out_context);
GRAFT_API void graft_context_destroy(graft_context *context);
/* Binds an input for this context alone. */
GRAFT_API graft_status graft_context_bind(graft_context *context, const char *name, graft_desc desc, const void *data);
/* Takes that back. The input then has the program's binding, or else the model's default, or else is missing. */
GRAFT_API graft_status graft_context_unbind(graft_context *context, const char *name);
/* For an input that is an ONNX sequence. The tensors are copied. */
GRAFT_API graft_status graft_context_bind_sequence(graft_context *context, const char *name, size_t count,
                                                   const graft_desc *descs, const void *const *data);
/* Has an output written to the caller's memory. Others go to dense buffers of the context. */
GRAFT_API graft_status graft_context_bind_output(graft_context *context, const char *name, graft_desc desc, void *data);
/* These two take a strided tensor of the program's engine, and retain it. On a device, its data stays there, unless
 * the port is padded for a range of sizes, or the model's shapes or steps depend on values. */
GRAFT_API graft_status graft_context_bind_tensor(graft_context *context, const char *name, graft_tensor *tensor);
GRAFT_API graft_status graft_context_bind_output_tensor(graft_context *context, const char *name, graft_tensor *tensor);
/* An ONNX model's runs then compute only these outputs, or all again if there are no names. Any other loses its
 * binding, and has no type and no data. A graph always computes all. */
GRAFT_API graft_status graft_context_select_outputs(graft_context *context, const char *const *names, size_t count);
/* After each run that succeeds, the input is that run's output, in place of what was bound. Binding the input again or
 * unbinding it drops that value, until the next run. A KV cache that is carried stays in the context's memory, on the
 * device if there is one, and grows there; its output may have gaps. */
GRAFT_API graft_status graft_context_carry(graft_context *context, const char *output, const char *input);
/* Drops all carried values, so that the inputs have their bindings again. */
GRAFT_API graft_status graft_context_reset(graft_context *context);
/* Cuts each carried value that grew in the last run to `length`, along the axis on which it grew. */
GRAFT_API graft_status graft_context_truncate(graft_context *context, int64_t length);
/* Lets the outputs of KV caches have gaps. One that is bound as its input again then grows in place, as if carried. */
GRAFT_API graft_status graft_context_allow_gaps(graft_context *context);
/* Compiles for the bound shapes, and refuses a run that would not fit in memory. graft_context_run() does this too;
 * here the bound data may still be NULL, and no buffer is allocated. But a model whose shapes or steps depend on values
 * needs the data, and is run for this. */
GRAFT_API graft_status graft_context_prepare(graft_context *context);
/* Returns when the outputs are ready. */
GRAFT_API graft_status graft_context_run(graft_context *context);

/* What is zero is not used. */
typedef struct graft_run_options {
  size_t size;
  void *user;
  /* These two end the run as graft_context_cancel() does. The function is asked about every 50 ms. */
  double timeout_seconds;
  bool (*should_stop)(void *user);
  /* Gives dense memory for each output that is a tensor and not bound, once its shape is known. It may be an input's.
   */
  graft_status (*place_output)(void *user, size_t index, const graft_desc *desc, void **out_data);
} graft_run_options;
GRAFT_API graft_status graft_context_run_with(graft_context *context, const graft_run_options *options);
/* Any thread may call this. A run that is under way ends with GRAFT_CANCELLED before its next kernel on the CPU, or its
 * next partition on a device, and the context stays usable. */
GRAFT_API graft_status graft_context_cancel(graft_context *context);
/* The same seed gives the same numbers to the random ops of the runs that follow. Without one, an op's own `seed`
 * counts, or else the system's entropy. */
GRAFT_API graft_status graft_context_seed(graft_context *context, uint64_t seed);
/* An output as last prepared, and its data. Either out-parameter may be NULL. The data holds until the next run or, if
 * it is bound as an input, until the first run after that binding has been replaced. */
GRAFT_API graft_status graft_context_output(const graft_context *context, const char *name, graft_desc *out_desc,
                                            const void **out_data);
/* For an output that is an ONNX sequence: its length, and the tensor at `index`, unless both of those pointers are
 * NULL. Like the call above, it gives GRAFT_NOT_FOUND for an optional without a value. */
GRAFT_API graft_status graft_context_output_sequence(const graft_context *context, const char *name, size_t index,
                                                     size_t *out_count, graft_desc *out_desc, const void **out_data);
/* The same as graft_context_output() for each of the program's outputs, in their order. */
GRAFT_API graft_status graft_context_outputs(const graft_context *context, graft_desc *out_descs,
                                             const void **out_data);

/* A hold on the memory of an output that is not bound. */
typedef struct graft_result graft_result;
/* The data that graft_context_output() gives now stays as it is until the result is destroyed, which any thread may do,
 * also after the context. Later runs write elsewhere, or after the end of a KV cache. */
GRAFT_API graft_status graft_context_keep_output(graft_context *context, const char *name, graft_result **out_result);
/* For a KV cache that grows in place, the largest shape that it can reach there. GRAFT_NOT_FOUND for any other. */
GRAFT_API graft_status graft_result_capacity(const graft_result *result, graft_desc *out_desc);
GRAFT_API void graft_result_destroy(graft_result *result);

/* What the pointers show holds until the context is prepared again. A model that runs in parts has a view with just its
 * ports, and the partitions of all parts that have run. */
typedef struct graft_context_info {
  size_t size;
  const graft_view *view; /* the whole graph, with the shapes that were bound, or the largest of its range */
  size_t partition_count;
  const graft_partition *const *partitions; /* as compiled, so after any backend has declined the shapes */
  size_t scratch_bytes;
  const uint64_t *output_ids; /* in the view, for each output of the program */
  const char *range; /* for people: a line for each length that was to vary, with its range or what pinned it */
} graft_context_info;
GRAFT_API graft_status graft_context_describe(const graft_context *context, graft_context_info *out_info);
/* As graft_stream_observe(). */
GRAFT_API graft_status graft_context_observe(graft_context *context, graft_timing_fn *callback, void *user);

#ifdef __cplusplus
}
#endif
#endif
