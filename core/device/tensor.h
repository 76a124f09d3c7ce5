/* A tensor, and the packed copies that backends keep of a constant one. */
#ifndef GRAFT_CORE_DEVICE_TENSOR_H
#define GRAFT_CORE_DEVICE_TENSOR_H

#include "core/device/engine.h"

struct graft_tensor {
  object base;
  graft_engine *engine;
  graft_desc desc;
  size_t bytes;
  void *data;
  bool owns_data;
  bool is_in_file;      /* `data` is a read-only mapping, at any alignment */
  mutex lock;           /* of the two that follow */
  cache_owner *version; /* of a constant's data, once it has packed copies */
  void *aligned_copy;
};

/* A host scalar stays in host memory on any engine. */
static inline bool tensor_is_on_host(const graft_tensor *tensor) {
  return !tensor->engine->devices || tensor->desc.property == GRAFT_HOST_SCALAR;
}

/* tensor.c */
graft_status tensor_wrap_file(graft_engine *engine, const graft_desc *desc, const void *data,
                              graft_tensor **out_tensor);
/* The data of a tensor in a file, or a copy of it that is aligned to its elements. */
graft_status tensor_aligned_data(graft_tensor *tensor, void **out_data);

typedef struct pack_request {
  const graft_tensor *tensor;
  cache_owner *version;
  const backend *packer;
  const void *format;
  size_t format_bytes, bytes;
  graft_fill_fn *fill;
  void *context;
  const graft_run *run;
} pack_request;

/* packed.c */
/* The caller releases the version. */
graft_status packed_version(graft_tensor *tensor, cache_owner **out_version);
/* The memory holds until the entry is released. Both are NULL if no copy is kept. */
graft_status packed_get(const pack_request *request, cache_entry **out_entry, void **out_memory);
void packed_drop_all(graft_tensor *tensor);

#endif
