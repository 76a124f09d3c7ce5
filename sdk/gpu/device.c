/* A device's kernels, each built once. */
#include "base/disk_cache.h"
#include "sdk/gpu/builder.h"

#include <stdlib.h>

const graft_host *gpu_host;

typedef struct gpu_built {
  struct gpu_built *next;
  gpu_variant variant;
  void *kernel;
} gpu_built;

static graft_status find_or_build(gpu_device *device, const gpu_variant *variant, void **out_kernel, bool *out_is_new) {
  gpu_built *found = device->built;
  while (found && (memcmp(found->variant.constants, variant->constants, sizeof variant->constants) != 0 ||
                   strcmp(found->variant.family, variant->family) != 0))
    found = found->next;
  *out_is_new = !found;
  if (!found) {
    found = malloc(sizeof *found);
    graft_status status = found ? device->driver->build(device, variant, &found->kernel) : GPU_FAIL_MEMORY();
    if (status != GRAFT_OK) {
      free(found);
      return status;
    }
    found->variant = *variant;
    found->next = device->built;
    device->built = found;
  }
  *out_kernel = found->kernel;
  return GRAFT_OK;
}

graft_status gpu_kernel(gpu_device *device, const gpu_variant *variant, void **out_kernel, bool *out_is_new) {
  pthread_mutex_lock(&device->build_lock);
  graft_status status = find_or_build(device, variant, out_kernel, out_is_new);
  pthread_mutex_unlock(&device->build_lock);
  return status;
}

void gpu_device_start(gpu_device *device, const gpu_driver *driver) {
  device->driver = driver;
  pthread_mutex_init(&device->lock, NULL);
  pthread_mutex_init(&device->build_lock, NULL);
}

void gpu_device_end(gpu_device *device) {
  for (gpu_built *built = device->built, *next; built; built = next) {
    next = built->next;
    if (built->kernel)
      device->driver->destroy_kernel(device, built->kernel);
    free(built);
  }
  gpu_trim(device);
  pthread_mutex_destroy(&device->lock);
  pthread_mutex_destroy(&device->build_lock);
}

static sdk_disk_key disk_key(const gpu_cache_key *key) {
  static const sdk_shelf kernels = {"v1", 256, sdk_fnv1a};
  return (sdk_disk_key){&kernels, key->device->identity, key->kind, key->bytes, key->length};
}

void *gpu_cache_load(const gpu_cache_key *key, size_t *out_bytes) {
  const sdk_disk_key name = disk_key(key);
  return sdk_disk_load(&name, out_bytes);
}

void gpu_cache_store(const gpu_cache_key *key, const void *data, size_t bytes) {
  const sdk_disk_key name = disk_key(key);
  sdk_disk_store(&name, data, bytes);
}
