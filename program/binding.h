/* Host memory for a program's port or constant. It is replaced, never changed, so that a run can hold it while another
 * thread binds anew. */
#ifndef GRAFT_PROGRAM_BINDING_H
#define GRAFT_PROGRAM_BINDING_H

#include "core/device/tensor.h"

typedef struct binding {
  object base;
  graft_desc desc;
  size_t bytes;
  void *data;
  bool owns_data;                    /* from malloc() */
  bool is_in_file;                   /* as in a tensor */
  bool is_of_tensor;                 /* the caller may change a constant through that, without binding it again */
  bool is_resident;                  /* `on_device` is the caller's, and `data` only room for a copy */
  mutex lock;                        /* of the two tensors, which are made on first need */
  graft_tensor *on_host, *on_device; /* a weight has both if a shape, which the host works out, depends on it */
} binding;

/* `port` is the graph's description, which gives the id, the type and the property. */
graft_status binding_create(const graft_desc *port, const char *name, graft_desc desc, const void *data,
                            binding **out_binding);
graft_status binding_of_tensor(const graft_desc *port, const char *name, graft_tensor *tensor, binding **out_binding);
/* What an output has that is not computed. */
graft_status binding_create_skip(binding **out_binding);
static inline bool binding_skips(const binding *self) {
  return self && self->desc.dtype == GRAFT_DTYPE_UNDEFINED;
}
/* These two copy between a resident binding's tensor and its `data`, and do nothing for any other, or for NULL. */
graft_status binding_fetch(const binding *self);
graft_status binding_send(const binding *self);
void binding_release(binding *self);
/* The binding's tensor on the engine. On a device, a constant is copied there once, and any other input each time. */
graft_status binding_tensor(binding *self, graft_engine *engine, bool is_input, graft_tensor **out_tensor);

#endif
