/* The numbering of backends' devices: real ones first, in the order of their backends, then emulated ones. */
#ifndef GRAFT_CORE_REGISTRY_DEVICES_H
#define GRAFT_CORE_REGISTRY_DEVICES_H

#include "core/registry/registry.h"

typedef struct device_choice {
  backend *owner;
  uint32_t index; /* the owner's own number for it */
  graft_device_info info;
} device_choice;

graft_status devices_count(size_t *out_count);
/* Among the devices of `only`, or of all selected backends if that is NULL. */
graft_status devices_choose(backend *only, size_t number, device_choice *out_choice);

#endif
