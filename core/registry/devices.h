/* The numbering of backends' devices: those with memory of their own, then integrated ones, then emulated ones,
 * each in the order of their backends. */
#ifndef GRAFT_CORE_REGISTRY_DEVICES_H
#define GRAFT_CORE_REGISTRY_DEVICES_H

#include "core/registry/registry.h"

typedef struct device_choice {
  backend *owner;
  uint32_t index; /* the owner's own number for it */
  graft_device_info info;
} device_choice;

/* The kind of the engines on which a backend runs ops. */
graft_engine_kind devices_kind_of(const backend *owner);
graft_status devices_count(graft_engine_kind kind, size_t *out_count);
/* Among the devices of `only`, or if that is NULL of all selected backends of that kind. */
graft_status devices_choose(graft_engine_kind kind, backend *only, size_t number, device_choice *out_choice);

#endif
