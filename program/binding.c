#include "program/binding.h"

#include "core/support/desc.h"

graft_status binding_create(const graft_desc *port, const char *name, graft_desc desc, const void *data,
                            binding **out_binding) {
  size_t bytes;
  desc.id = port->id;
  desc.property = port->property;
  if (desc.dtype != port->dtype)
    return FAIL(GRAFT_INVALID_TYPE, "tensor %s is %s, and is given %s", name, graft_dtype_name(port->dtype),
                graft_dtype_name(desc.dtype));
  if (desc.layout == GRAFT_LAYOUT_OPAQUE)
    return FAIL(GRAFT_INVALID_ARGUMENT, "tensor %s is given an opaque layout, and a program takes strided ones", name);
  GRAFT_TRY(desc_complete(&desc));
  GRAFT_TRY(desc_strided_bytes(&desc, &bytes));
  binding *self = object_create(sizeof *self, TAG_BINDING);
  if (!self)
    return FAIL_MEMORY();
  self->desc = desc;
  self->bytes = bytes;
  self->data = (void *)data;
  *out_binding = self;
  return GRAFT_OK;
}

graft_status binding_of_tensor(const graft_desc *port, const char *name, graft_tensor *tensor, binding **out_binding) {
  const bool is_resident = !tensor_is_on_host(tensor);
  void *room = is_resident ? malloc(tensor->bytes + 1) : NULL;
  const graft_status status = is_resident && !room
                                  ? FAIL_MEMORY()
                                  : binding_create(port, name, tensor->desc, room ? room : tensor->data, out_binding);
  if (status != GRAFT_OK) {
    free(room);
    return status;
  }
  (*out_binding)->is_of_tensor = true;
  (*out_binding)->is_resident = (*out_binding)->owns_data = is_resident;
  *(tensor->engine->devices ? &(*out_binding)->on_device : &(*out_binding)->on_host) = object_retain(tensor);
  return GRAFT_OK;
}

graft_status binding_create_skip(binding **out_binding) {
  *out_binding = object_create(sizeof(binding), TAG_BINDING);
  return *out_binding ? GRAFT_OK : FAIL_MEMORY();
}

graft_status binding_fetch(const binding *self) {
  return self && self->is_resident ? graft_tensor_read(self->on_device, self->data, self->bytes) : GRAFT_OK;
}

graft_status binding_send(const binding *self) {
  return self && self->is_resident ? graft_tensor_write(self->on_device, self->data, self->bytes) : GRAFT_OK;
}

void binding_release(binding *self) {
  if (!object_release(self, TAG_BINDING))
    return;
  graft_tensor_destroy(self->on_host);
  graft_tensor_destroy(self->on_device);
  if (self->owns_data)
    free(self->data);
  free(self);
}

static graft_status update_tensor(binding *self, graft_engine *engine, bool is_input, graft_tensor **tensor) {
  if (self->is_resident)
    return GRAFT_OK;
  if (!engine->devices && self->is_in_file)
    return *tensor ? GRAFT_OK : tensor_wrap_file(engine, &self->desc, self->data, tensor);
  if (!engine->devices || self->desc.property == GRAFT_HOST_SCALAR)
    return *tensor ? GRAFT_OK : graft_tensor_wrap(engine, &self->desc, self->data, tensor);
  bool is_new = !*tensor;
  if (is_new)
    GRAFT_TRY(graft_tensor_create(engine, &self->desc, tensor));
  /* An output with gaps is copied back whole, so its gaps have to make the round trip. */
  bool is_stale = is_input ? is_new || self->desc.property != GRAFT_CONSTANT : desc_has_gaps(&self->desc, self->bytes);
  graft_status status = is_stale ? graft_tensor_write(*tensor, self->data, self->bytes) : GRAFT_OK;
  if (status != GRAFT_OK && is_new) {
    graft_tensor_destroy(*tensor);
    *tensor = NULL;
  }
  return status;
}

graft_status binding_tensor(binding *self, graft_engine *engine, bool is_input, graft_tensor **out_tensor) {
  graft_tensor **tensor = engine->devices ? &self->on_device : &self->on_host;
  mutex_lock(&self->lock);
  graft_status status = update_tensor(self, engine, is_input, tensor);
  *out_tensor = *tensor;
  mutex_unlock(&self->lock);
  return status;
}
