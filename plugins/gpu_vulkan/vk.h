/* What the files of the Vulkan backend share. A device has one queue, so its submissions end in order. */
#ifndef GRAFT_GPU_VULKAN_VK_H
#define GRAFT_GPU_VULKAN_VK_H

#include "sdk/gpu/driver.h"

#include <graft/vulkan.h>

#include <stdio.h>
#include <stdlib.h>

enum { BINDING_PARAMETERS, BINDING_TARGET, BINDING_SOURCES, BINDING_FAULTS, BINDING_COUNT };
enum { MOST_TARGET_PIECES = 15 };

typedef struct vk_block {
  VkBuffer buffer;
  VkDeviceMemory memory; /* null for the caller's buffer */
  char *mapped;          /* unless NULL, the host reaches it directly */
  bool is_cached;        /* by the host, which is else very slow to read it */
} vk_block;

/* A command buffer and its descriptors. One with a key is submitted again for a batch with the same buffers. */
typedef struct vk_recording {
  struct vk_recording *next;
  VkCommandBuffer commands;
  VkDescriptorPool descriptors;
  uint64_t last_submission;
  size_t key_length;
  uint64_t key[];
} vk_recording;

typedef struct vk_fence {
  struct vk_fence *next;
  VkFence fence;
  uint64_t number; /* of its submission */
  int waiters;
} vk_fence;

/* One of the device's submissions, or else the caller's semaphore. */
typedef struct vk_event {
  struct vk_device *device;
  uint64_t number;
  graft_vulkan_timeline timeline;
} vk_event;

typedef struct vk_device {
  gpu_device base;
  graft_vulkan_device native;
  bool owns_device, is_unified;
  uint32_t target_pieces;  /* the descriptors of that binding */
  VkDeviceSize most_bytes; /* of one buffer */
  const char *shader_suffix;
  VkPhysicalDeviceProperties properties;
  VkPhysicalDeviceFloatControlsProperties controls; /* zeros without that extension */
  VkPhysicalDeviceMemoryProperties memory;
  PFN_vkWaitSemaphores wait_semaphores;
  VkDescriptorSetLayout set_layout;
  VkPipelineLayout layout;
  VkPipelineCache pipelines;
  pthread_mutex_t staging_lock;
  vk_block *staging;
  /* Under the device's lock. */
  VkCommandPool command_pool;
  vk_recording *recordings; /* the latest used first */
  vk_fence *fences;
  uint64_t finished;
  bool is_lost;
} vk_device;

static inline uint32_t vk_descriptor_count(const vk_device *device, uint32_t binding) {
  return binding == BINDING_SOURCES ? SLOT_COUNT - 1 : binding == BINDING_TARGET ? device->target_pieces : 1;
}

typedef struct vk_stream {
  gpu_stream base;
  uint64_t last_submission;
} vk_stream;

/* backend.c */
/* Sets the message for a failed result, and gives its status. */
graft_status vk_check(VkResult result, const char *what);
#define VK_TRY(function, ...) GRAFT_TRY(vk_check(function(__VA_ARGS__), #function))
void vk_describe(VkPhysicalDevice physical, graft_device_info *out_info);

/* device.c */
/* Gives the reason if the backend cannot use the device, and else NULL and a family of queues that compute. */
const char *vk_find_fault(VkPhysicalDevice physical, uint32_t *out_family);
/* If `native` has no VkDevice, it makes one. */
graft_status vk_open(const graft_vulkan_device *native, void **out_device);
void vk_close(void *device);

/* features.c */
bool vk_has_extension(VkPhysicalDevice physical, const char *name);
/* Makes the VkDevice and takes its queue, with all the features that graft can use. */
graft_status vk_create_device(graft_vulkan_device *native);
void vk_get_properties(const vk_device *device, void *chain);
/* Sets the limits for cooperative matrices and dot products. */
void vk_find_narrow_kernels(vk_device *device);

/* spirv.c */
/* An embedded shader with the variant's chains. The caller frees it; NULL for lack of memory. */
uint32_t *vk_write_module(const vk_device *device, const gpu_variant *variant, size_t *out_bytes);

/* pipelines.c */
graft_status vk_start_pipelines(vk_device *device);
graft_status vk_build(gpu_device *device, const gpu_variant *variant, void **out_kernel);
void vk_destroy_kernel(gpu_device *device, void *kernel);
void vk_save_pipelines(gpu_device *device);

/* memory.c */
graft_status vk_allocate(gpu_device *device, size_t bytes, void **out_native);
void vk_release(gpu_device *device, void *native);
graft_status vk_write(gpu_device *device, gpu_range target, const void *source);
graft_status vk_read(gpu_device *device, gpu_range source, void *target);

/* record.c. The caller holds the device's lock. */
graft_status vk_record_batch(vk_device *device, const gpu_batch *batch, vk_recording **out_recording);
graft_status vk_record_scalars(vk_device *device, const gpu_batch *batch, vk_recording **out_recording);
graft_status vk_record_copy(vk_device *device, VkBuffer from, VkBuffer to, VkBufferCopy part,
                            vk_recording **out_recording);
/* Frees the recordings that have ended and will not be used again, and those beyond the `kept` latest. */
void vk_drop_recordings(vk_device *device, size_t kept);

/* queue.c */
/* The caller holds the device's lock. `recording` and `signalled` may be NULL. */
graft_status vk_submit_recording(vk_device *device, vk_recording *recording, void *const *waits, size_t wait_count,
                                 const graft_vulkan_timeline *signalled);
graft_status vk_wait_for(vk_device *device, uint64_t submission);
graft_status vk_submit(gpu_stream *stream, const gpu_batch *batch);
uint64_t vk_finished(gpu_device *device);
graft_status vk_wait(gpu_stream *stream);
graft_status vk_stream_create(void *device, void **out_stream);
graft_status vk_event_wait(void *event);

/* interop.c */
extern const graft_interop vk_interop;

#endif
