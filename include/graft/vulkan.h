/* graft on the caller's Vulkan objects. docs/gpu.md is the tour. It needs the backend gpu_vulkan.
 *
 * The objects stay the caller's, and have to outlive graft's handles and the work that uses them. */
#ifndef GRAFT_VULKAN_H
#define GRAFT_VULKAN_H

#include <graft/graft.h>

#include <vulkan/vulkan.h>

#ifdef __cplusplus
extern "C" {
#endif

#define GRAFT_VULKAN "gpu_vulkan"

/* What a device was created with. shaderStorageBufferArrayDynamicIndexing is required. */
enum {
  GRAFT_VULKAN_INT64 = 1,          /* shaderInt64; without it, ops on indices and integers go to the CPU */
  GRAFT_VULKAN_NARROW_STORAGE = 2, /* storageBuffer8BitAccess and storageBuffer16BitAccess */
  GRAFT_VULKAN_TIMELINES = 4,      /* timelineSemaphore */
  /* VK_KHR_shader_float_controls; without it, a driver may assume that no value is infinite */
  GRAFT_VULKAN_FLOAT_CONTROLS = 8,
  /* cooperativeMatrix, vulkanMemoryModel, shaderFloat16, shaderInt8, subgroupSizeControl and computeFullSubgroups */
  GRAFT_VULKAN_MATRICES = 16,
  GRAFT_VULKAN_DOT_PRODUCTS = 32 /* shaderIntegerDotProduct */
};

/* The instance has Vulkan 1.1 or later, and the queue can compute. The caller must not use the queue while another
 * thread is in a call of graft on this engine. */
typedef struct graft_vulkan_device {
  size_t size;
  VkInstance instance;
  VkPhysicalDevice physical_device;
  VkDevice device;
  VkQueue queue;
  uint32_t queue_family;
  uint32_t features; /* of those above, or-ed */
} graft_vulkan_device;

/* The buffer has the usage STORAGE_BUFFER and, for graft_tensor_read() and graft_tensor_write(), both TRANSFER ones.
 * `bytes` are there from `offset` on; a tensor takes whole words of four. */
typedef struct graft_vulkan_memory {
  VkBuffer buffer;
  VkDeviceSize offset, bytes;
} graft_vulkan_memory;

typedef struct graft_vulkan_timeline {
  VkSemaphore semaphore;
  uint64_t value;
} graft_vulkan_timeline;

static inline graft_status graft_vulkan_engine_create(const graft_vulkan_device *device, graft_engine **out_engine) {
  return graft_engine_import(GRAFT_VULKAN, device, out_engine);
}

static inline graft_status graft_vulkan_tensor_create(graft_engine *engine, const graft_desc *desc,
                                                      graft_vulkan_memory memory, graft_tensor **out_tensor) {
  return graft_tensor_import(engine, GRAFT_VULKAN, desc, &memory, out_tensor);
}

/* A timeline semaphore's value, for the `waits` of graft_execute_with() or for graft_stream_signal(). */
static inline graft_status graft_vulkan_event_create(graft_engine *engine, VkSemaphore semaphore, uint64_t value,
                                                     graft_event **out_event) {
  graft_vulkan_timeline native = {semaphore, value};
  return graft_event_import(engine, GRAFT_VULKAN, &native, out_event);
}

/* These two give objects that live as long as graft's. The caller sets the device's `size`. */
static inline graft_status graft_vulkan_engine_get(const graft_engine *engine, graft_vulkan_device *out_device) {
  return graft_export(engine, GRAFT_VULKAN, out_device);
}

static inline graft_status graft_vulkan_tensor_get(const graft_tensor *tensor, graft_vulkan_memory *out_memory) {
  return graft_export(tensor, GRAFT_VULKAN, out_memory);
}

#ifdef __cplusplus
}
#endif
#endif
