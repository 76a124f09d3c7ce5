/* What the drop-in's files share. Its handles wrap graft's, and graft_last_error() explains its failures too. */
#ifndef GRAFT_FRONTENDS_DNNL_BRIDGE_H
#define GRAFT_FRONTENDS_DNNL_BRIDGE_H

#include "base/os/mutex.h"
#include "frontends/dnnl/abi.h"
#include "frontends/dnnl/sycl_module.h"

#include <stdlib.h>

/* Each handle starts with one of these. They are odd, which tells them from libdnnl's. */
enum {
  IS_ENGINE = 0x646e6e01,
  IS_STREAM = 0x646e6e03,
  IS_OP = 0x646e6e05,
  IS_GRAPH = 0x646e6e07,
  IS_PARTITION = 0x646e6e09,
  IS_COMPILED = 0x646e6e0b,
  IS_TENSOR = 0x646e6e0d,
  IS_ALLOCATOR = 0x646e6e0f
};

/* The start of the record of an engine or a stream. The caller's handle is libdnnl's object, or else the record. */
typedef struct handle_record {
  uint32_t tag;
  void *native;
} handle_record;

struct dnnl_allocator {
  uint32_t tag;
  dnnl_allocate_fn *allocate; /* both are NULL for the default */
  dnnl_deallocate_fn *deallocate;
  dnnl_ocl_allocate_fn *ocl_allocate; /* likewise */
  dnnl_ocl_deallocate_fn *ocl_deallocate;
  dnnl_sycl_allocate_fn *sycl_allocate; /* likewise */
  dnnl_sycl_deallocate_fn *sycl_deallocate;
};

struct dnnl_engine {
  handle_record head;
  _Atomic size_t references; /* streams and tensors hold one too */
  int kind;
  dnnl_allocator allocator;
  mutex lock;                   /* for opening `engine` */
  graft_engine *_Atomic engine; /* shared and never destroyed, unless it is on the caller's device */
  bool owns_engine;
  const sycl_place *_Atomic sycl; /* NULL unless it is open on a SYCL device */
};

static inline dnnl_engine *engine_handle(dnnl_engine *record) {
  return record && record->head.native ? record->head.native : record;
}

struct dnnl_stream {
  handle_record head;
  dnnl_engine *engine;
  __typeof__(dnnl_stream_wait) *wait_native;
  graft_thread_pool pool; /* unless its size is 0 */
  mutex lock;             /* for adding a part */
  struct stream_part *_Atomic parts;
  void *sycl_queue; /* on a SYCL engine, unless libdnnl holds it */
};

/* oneDNN judges an op only when it joins a graph, so until then it is kept as it was given. */
typedef struct given_attr {
  int name;
  graft_attr_type type; /* a list type, or a string */
  size_t count;
  void *data;
} given_attr;

typedef struct desc_list {
  dnnl_desc *items;
  size_t count;
} desc_list;

struct dnnl_op {
  uint32_t tag;
  int kind;
  size_t id;
  char *name;
  desc_list inputs, outputs;
  given_attr *attrs;
  size_t attr_count;
};

struct dnnl_tensor {
  uint32_t tag;
  dnnl_desc desc;
  dnnl_engine *engine; /* its record; NULL for a host scalar */
  void *data;
  graft_tensor *tensor; /* never constant; NULL if `desc` leaves the shape or the layout open */
  bool owns_data;
};

struct dnnl_partition {
  uint32_t tag;
  _Atomic size_t references; /* each of its handles is this one object */
  size_t id;
  int engine_kind;
  graft_partition *partition; /* NULL for an End op */
  bool is_supported;
  size_t *op_ids, op_count;
  desc_list inputs, outputs;         /* as the caller described them */
  mutex lock;                        /* of `constants` */
  struct known_constant **constants; /* a list for each input */
};

dnnl_status to_dnnl_status(graft_status status);

#define TRY(call)                                                                                                      \
  do {                                                                                                                 \
    graft_status try_status = (call);                                                                                  \
    if (try_status != GRAFT_OK)                                                                                        \
      return to_dnnl_status(try_status);                                                                               \
  } while (0)
#define REQUIRE(condition)                                                                                             \
  do {                                                                                                                 \
    if (!(condition)) {                                                                                                \
      graft_fail(GRAFT_INVALID_ARGUMENT, "%s: needs %s", __func__, #condition);                                        \
      return DNNL_INVALID_ARGUMENTS;                                                                                   \
    }                                                                                                                  \
  } while (0)
#define IS(handle, kind) ((handle) && (handle)->tag == (kind))
#define IS_RECORD(record, kind) ((record) && (record)->head.tag == (kind))
#define FAIL_MEMORY() (graft_fail(GRAFT_OUT_OF_MEMORY, "%s: out of memory", __func__), GRAFT_OUT_OF_MEMORY)

/* Copies `value` to the heap, and stores that in the handle that `out_handle` points to. */
graft_status handle_create(void *out_handle, const void *value, size_t bytes);
void handle_free(void *handle);

/* convert.c */
graft_status desc_from_dnnl(const dnnl_desc *desc, graft_desc *out_desc);
dnnl_desc desc_to_dnnl(const graft_desc *desc);
/* NULL for a number that is none. */
const char *op_kind_name(int kind);
const char *attr_name(int attr);

/* libdnnl.c */
/* NULL if no real libdnnl is loaded, or if that lacks the function. */
void *libdnnl_symbol(const char *name);
#define LIBDNNL(function) ((__typeof__(function) *)libdnnl_symbol(#function))
#define ALSO_IN_LIBDNNL(function, ...) (LIBDNNL(function) ? LIBDNNL(function)(__VA_ARGS__) : DNNL_SUCCESS)
/* Returns if a call of libdnnl's fails. */
#define FORWARD(call)                                                                                                  \
  do {                                                                                                                 \
    dnnl_status native_status = (call);                                                                                \
    if (native_status != DNNL_SUCCESS) {                                                                               \
      graft_fail(GRAFT_BACKEND_ERROR, "%s: libdnnl answers %s", __func__, dnnl_status2str(native_status));             \
      return native_status;                                                                                            \
    }                                                                                                                  \
  } while (0)
bool is_libdnnl_handle(const void *handle);
/* The record for an object of libdnnl's, or NULL. Adding gives the one that is there already, if any. */
void *record_find(const void *native);
void *record_add(handle_record *record);
void record_remove(const handle_record *record);

/* allocator.c. `allocator` may be NULL, here and below. */
graft_status shared_engine(int kind, size_t index, const dnnl_allocator *allocator, graft_engine **out_engine);

/* engine.c */
graft_status engine_create_record(dnnl_engine *native, int kind, const dnnl_allocator *allocator,
                                  dnnl_engine **out_record);
/* Records an engine that libdnnl has just made, or else destroys it. */
dnnl_status engine_adopt(dnnl_engine **made, int kind, const dnnl_allocator *allocator);
/* Gives the caller a new record whose opening ended with `status`, or else releases it. */
dnnl_status engine_hand_out(dnnl_engine *record, graft_status status, dnnl_engine **out_engine);
graft_status engine_record_of(dnnl_engine *handle, dnnl_engine **out_record);
/* The same, with its graft engine open. */
graft_status engine_open(dnnl_engine *handle, dnnl_engine **out_record);
void engine_release(dnnl_engine *record);

/* stream.c. Engines are records here. */
/* Records a stream that libdnnl has just made, or else destroys it. */
dnnl_status stream_adopt(dnnl_stream **made, dnnl_engine *engine, graft_thread_pool pool);
graft_status stream_record_of(const dnnl_stream *handle, dnnl_stream **out_record);
/* The stream's part for work that was compiled on this engine. */
graft_status stream_for(dnnl_stream *record, graft_engine *engine, graft_stream **out_stream);
/* Before and after an execution. On an asynchronous pool, libdnnl's work and graft's know nothing of each other. */
graft_status stream_keep_order(const dnnl_stream *record);
/* Takes over a stream of the engine, also on failure. */
graft_status stream_wrap(dnnl_engine *engine, graft_stream *made, dnnl_stream **out_stream);
/* Likewise a SYCL queue. */
graft_status stream_wrap_queue(dnnl_engine *engine, void *sycl_queue, dnnl_stream **out_stream);
graft_status stream_own_part(dnnl_stream *handle, graft_stream **out_stream);

/* ocl_interop.c, which is built with HAS_OPENCL */
graft_status ocl_open_engine(dnnl_engine *record, void *device, void *context);
/* A stream on the queue of a stream of libdnnl's. */
graft_status ocl_share_queue(dnnl_stream *native, graft_engine *engine, graft_stream **out_stream);

/* sycl_interop.c */
graft_status sycl_open_engine(dnnl_engine *record, const void *device, const void *context);
/* On a copy of the queue `given`, or without that on a new one. */
graft_status sycl_create_stream(dnnl_engine *engine, const void *given, dnnl_stream **out_stream);
graft_status sycl_wait_for_queue(void *queue);
void sycl_destroy_queue(void *queue);

/* tensor.c. On an OpenCL engine, the caller's data is a USM or SVM pointer. */
graft_status tensor_around(graft_engine *engine, const graft_desc *desc, void *data, graft_tensor **out_tensor);

/* execute.c */
graft_status execute(const dnnl_compiled *compiled, dnnl_stream *stream, size_t input_count, const dnnl_tensor **inputs,
                     size_t output_count, const dnnl_tensor **outputs, graft_execute_options *options);

/* op.c */
graft_status op_clone(const dnnl_op *op, dnnl_op **out_op);
/* Without `has_shapes`, only the types of its tensors are given. */
graft_status op_convert(const dnnl_op *op, bool has_shapes, graft_op **out_op);
/* Whether the op is valid on its own. */
dnnl_status op_check(const dnnl_op *op);
bool op_is_end(const dnnl_op *op);

/* partition.c */
/* Takes over `made`, which is NULL for an End op. `ops` are its ops, in order. */
graft_status partition_wrap(graft_partition *made, const dnnl_op *const *ops, size_t op_count, int engine_kind,
                            dnnl_partition **out_partition);
void partition_release(dnnl_partition *partition);

/* constant_cache.c. oneDNN's contract: while the cache is on, the data at a constant input's address stays the same. */
/* A constant tensor for this address, which the caller destroys, or NULL if the cache is off. */
graft_tensor *constant_cache_get(dnnl_partition *partition, size_t port, graft_engine *engine, const graft_desc *desc,
                                 void *data);
void constant_cache_forget(dnnl_partition *partition);

/* settings.c */
/* The value of ONEDNN_name, or else of DNNL_name, or else "". */
const char *setting(const char *name);
void settings_apply(void);

#endif
