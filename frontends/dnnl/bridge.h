/* What the drop-in's files share. Its handles wrap graft's, and graft_last_error() explains its failures too. */
#ifndef GRAFT_FRONTENDS_DNNL_BRIDGE_H
#define GRAFT_FRONTENDS_DNNL_BRIDGE_H

#include "frontends/dnnl/abi.h"

#include <stdlib.h>

/* Each handle starts with one of these. */
enum { IS_ENGINE = 0x646e6e01, IS_STREAM, IS_OP, IS_GRAPH, IS_PARTITION, IS_COMPILED, IS_TENSOR };

struct dnnl_engine {
  uint32_t tag;
  graft_engine *engine; /* shared, and never destroyed */
};

struct dnnl_stream {
  uint32_t tag;
  graft_stream *stream;
};

struct dnnl_op {
  uint32_t tag;
  graft_op *op;
};

struct dnnl_tensor {
  uint32_t tag;
  graft_tensor *tensor; /* never constant, so it holds no packed copies */
};

/* Partitions of one filtering, which each handle for one of them keeps alive. */
typedef struct partition_set {
  _Atomic size_t references;
  graft_partition **list;
  size_t count;
} partition_set;

struct dnnl_partition {
  uint32_t tag;
  partition_set *set;
  graft_partition *partition;
  graft_partition_info info;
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

/* Copies `value` to the heap, and stores that in the handle that `out_handle` points to. */
dnnl_status handle_create(void *out_handle, const void *value, size_t bytes);
void handle_free(void *handle);

/* convert.c */
graft_status desc_from_dnnl(const dnnl_desc *desc, graft_desc *out_desc);
dnnl_desc desc_to_dnnl(const graft_desc *desc);
/* NULL for a number that is none. */
const char *op_kind_name(int kind);
const char *attr_name(int attr);

/* engine.c */
graft_status shared_engine(int kind, size_t index, graft_engine **out_engine);

/* graph.c */
void partition_set_release(partition_set *set);

/* constant_cache.c. oneDNN's contract: while the cache is on, the data at a constant input's address stays the same
 * for the life of the compiled partition. */
/* Holds the kept tensors alive during a run. */
void constant_cache_enter(void);
void constant_cache_leave(void);
/* The kept constant twin of a tensor, or the tensor itself if the cache is off or full. */
graft_tensor *constant_cache_get(const void *owner, graft_engine *engine, graft_tensor *tensor);
void constant_cache_forget(const void *owner);

#endif
