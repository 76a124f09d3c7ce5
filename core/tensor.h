/* A tensor, and the packed copies that backends keep of a constant one. */
#ifndef GRAFT_CORE_TENSOR_H
#define GRAFT_CORE_TENSOR_H

#include "core/engine.h"

struct graft_tensor {
  object base;
  graft_engine *engine;
  graft_desc desc;
  size_t bytes;
  void *data;
  bool owns_data;
  pthread_mutex_t lock; /* of `packed` */
  struct packed_copy *packed;
};

/* A host scalar stays in host memory on any engine. */
static inline bool tensor_is_on_host(const graft_tensor *tensor) {
  return !tensor->engine->devices || tensor->desc.property == GRAFT_HOST_SCALAR;
}

typedef struct pack_request {
  const backend *owner;
  const void *format;
  size_t format_bytes, bytes;
  graft_fill_fn *fill;
  void *context;
  const graft_run *run;
} pack_request;

/* packed.c */
graft_status packed_get(graft_tensor *tensor, const pack_request *request, void **out_memory);
void packed_drop_all(graft_tensor *tensor);

#endif
