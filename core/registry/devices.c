#include "core/registry/devices.h"

static graft_status describe(backend *owner, uint32_t index, device_choice *out) {
  *out = (device_choice){owner, index, {.size = sizeof out->info}};
  GRAFT_TRY(owner->offers.devices.describe(owner->state, index, &out->info));
  out->info.size = sizeof out->info;
  out->info.name[sizeof out->info.name - 1] = out->info.revision[sizeof out->info.revision - 1] = 0;
  return GRAFT_OK;
}

const char *graft_engine_kind_name(graft_engine_kind kind) {
  return kind == GRAFT_ENGINE_CPU ? "cpu" : kind == GRAFT_ENGINE_GPU ? "gpu" : kind == GRAFT_ENGINE_NPU ? "npu" : NULL;
}

graft_engine_kind devices_kind_of(const backend *owner) {
  const uint32_t kinds = owner->vtable.engine_kinds;
  return kinds & GRAFT_ENGINE_CPU ? GRAFT_ENGINE_CPU : kinds & GRAFT_ENGINE_NPU ? GRAFT_ENGINE_NPU : GRAFT_ENGINE_GPU;
}

enum { DISCRETE, INTEGRATED, EMULATED, CLASS_COUNT };

static size_t class_of(const graft_device_info *info) {
  return info->is_software ? EMULATED : info->is_integrated ? INTEGRATED : DISCRETE;
}

/* Counts the devices, and stops after the one that is wanted. */
static graft_status walk(graft_engine_kind kind, backend *only, size_t wanted, size_t *out_count,
                         device_choice *out_last) {
  backend *const *list = &only;
  size_t count = 1;
  if (!only)
    GRAFT_TRY(registry_selected(&list, &count));
  *out_count = 0;
  for (size_t i = 0; i < CLASS_COUNT * count; i++) {
    backend *owner = list[i % count];
    bool is_ready = only && owner->stage == BACKEND_READY;
    if (!only && (owner->vtable.engine_kinds & kind))
      GRAFT_TRY(registry_try(owner, &is_ready));
    for (uint32_t index = 0; is_ready && index < owner->offers.devices.count; index++) {
      GRAFT_TRY(describe(owner, index, out_last));
      if (class_of(&out_last->info) == i / count && (*out_count)++ == wanted)
        return GRAFT_OK;
    }
  }
  return GRAFT_OK;
}

graft_status devices_count(graft_engine_kind kind, size_t *out_count) {
  device_choice last;
  return walk(kind, NULL, SIZE_MAX, out_count, &last);
}

graft_status devices_choose(graft_engine_kind kind, backend *only, size_t number, device_choice *out_choice) {
  size_t count;
  GRAFT_TRY(walk(kind, only, number, &count, out_choice));
  if (number < count)
    return GRAFT_OK;
  if (only)
    return FAIL(GRAFT_NOT_FOUND, "there is no device %zu: backend %s has %zu", number, only->name, count);
  backend *const *list;
  size_t backend_count;
  GRAFT_TRY(registry_selected(&list, &backend_count));
  graft_fail(GRAFT_NOT_FOUND, "there is no %s %zu: the selected backends have %zu",
             kind == GRAFT_ENGINE_GPU ? "GPU" : "NPU", number, count);
  for (size_t i = 0; i < backend_count; i++)
    if (list[i]->stage == BACKEND_BROKEN && list[i]->skip_reason)
      graft_fail(GRAFT_NOT_FOUND, "%s; %s: %s", graft_last_error(), list[i]->name, list[i]->skip_reason);
  return GRAFT_NOT_FOUND;
}
