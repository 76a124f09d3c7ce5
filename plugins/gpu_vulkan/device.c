/* Opening a device: whether it will do, and its limits. */
#include "plugins/gpu_vulkan/vk.h"

enum { LARGEST_ALIGNMENT = 256 };

const char *vk_find_fault(VkPhysicalDevice physical, uint32_t *out_family) {
  enum { MOST_FAMILIES = 32 };
  VkPhysicalDeviceProperties properties;
  VkPhysicalDeviceFeatures features;
  VkQueueFamilyProperties families[MOST_FAMILIES];
  uint32_t count = MOST_FAMILIES;
  vkGetPhysicalDeviceProperties(physical, &properties);
  vkGetPhysicalDeviceFeatures(physical, &features);
  vkGetPhysicalDeviceQueueFamilyProperties(physical, &count, families);
  if (properties.apiVersion < VK_API_VERSION_1_1)
    return "it lacks Vulkan 1.1";
  if (!features.shaderStorageBufferArrayDynamicIndexing ||
      properties.limits.maxPerStageDescriptorStorageBuffers <= SLOT_COUNT)
    return "it cannot give a shader an array of storage buffers";
  for (*out_family = 0; *out_family < count; ++*out_family)
    if (families[*out_family].queueFlags & VK_QUEUE_COMPUTE_BIT)
      return NULL;
  return "it has no queue that computes";
}

static VkDeviceSize largest_buffer(VkPhysicalDevice physical) {
  VkPhysicalDeviceMaintenance4Properties buffers = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES,
                                                    .maxBufferSize = UINT64_MAX};
  VkPhysicalDeviceMaintenance3Properties memory = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES,
      .pNext = vk_has_extension(physical, VK_KHR_MAINTENANCE_4_EXTENSION_NAME) ? &buffers : NULL};
  vkGetPhysicalDeviceProperties2(
      physical,
      &(VkPhysicalDeviceProperties2){.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, .pNext = &memory});
  return buffers.maxBufferSize < memory.maxMemoryAllocationSize ? buffers.maxBufferSize
                                                                : memory.maxMemoryAllocationSize;
}

/* A tensor may have as many pieces as there are descriptors to spare for a target. */
static void find_ranges(vk_device *self) {
  const VkPhysicalDeviceLimits *given = &self->properties.limits;
  gpu_limits *limits = &self->base.limits;
  self->most_bytes = largest_buffer(self->native.physical_device);
  limits->reach_bytes = given->maxStorageBufferRange / 4 * 4;
  for (limits->piece_bytes = 1 << 30; limits->piece_bytes > limits->reach_bytes;)
    limits->piece_bytes /= 2;
  const int64_t most = self->most_bytes < INT64_MAX / 2 ? (int64_t)self->most_bytes : INT64_MAX / 2;
  const int64_t spare = sdk_min(given->maxPerStageDescriptorStorageBuffers - SLOT_COUNT, MOST_TARGET_PIECES);
  self->target_pieces =
      (uint32_t)(most - 4 <= limits->reach_bytes ? 1 : sdk_min(most / limits->piece_bytes + 1, spare));
  limits->range_bytes = sdk_max(limits->reach_bytes, self->target_pieces * limits->piece_bytes) - 2 * LARGEST_ALIGNMENT;
  limits->range_bytes = sdk_min(limits->range_bytes, most);
}

/* Vulkan does not tell a device's compute units. llvmpipe ends a thread's loops after 65,535 rounds in all. */
static void find_limits(vk_device *self) {
  VkPhysicalDeviceSubgroupProperties subgroups = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES};
  VkPhysicalDeviceProperties2 all = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, .pNext = &subgroups};
  vkGetPhysicalDeviceProperties2(self->native.physical_device, &all);
  vkGetPhysicalDeviceMemoryProperties(self->native.physical_device, &self->memory);
  self->properties = all.properties;
  self->controls.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES;
  if (self->native.features & GRAFT_VULKAN_FLOAT_CONTROLS)
    vk_get_properties(self, &self->controls);
  const VkPhysicalDeviceLimits *limits = &all.properties.limits;
  bool is_software = all.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
  bool is_discrete = all.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
  self->base.limits =
      (gpu_limits){.kind = is_software ? GPU_CLASS_LANE_CPU : GPU_CLASS_GPU,
                   .compute_units = is_software   ? 2
                                    : is_discrete ? 64
                                                  : 16,
                   .threads = sdk_min(limits->maxComputeWorkGroupInvocations, limits->maxComputeWorkGroupSize[0]),
                   .shared_bytes = limits->maxComputeSharedMemorySize,
                   .work = gpu_work_limit(is_software, !is_discrete),
                   .loop_count = is_software ? 60000 : INT32_MAX,
                   .block_bytes = 64 << 20,
                   .has_int64 = self->native.features & GRAFT_VULKAN_INT64};
  bool has_sums = (subgroups.supportedStages & VK_SHADER_STAGE_COMPUTE_BIT) &&
                  (subgroups.supportedOperations & VK_SUBGROUP_FEATURE_ARITHMETIC_BIT);
  const bool is_extended = gpu_uses_extensions() && has_sums && (self->native.features & GRAFT_VULKAN_NARROW_STORAGE);
  self->shader_suffix = is_extended ? "-extended.spv" : "-basic.spv";
  find_ranges(self);
  if (is_extended)
    vk_find_narrow_kernels(self);
  self->is_unified = gpu_uses_extensions() && !is_discrete;
  snprintf(self->base.identity, sizeof self->base.identity, "Vulkan %x:%x, %.255s, %x", all.properties.vendorID,
           all.properties.deviceID, all.properties.deviceName, all.properties.driverVersion);
}

static graft_status start(vk_device *self) {
  self->owns_device = !self->native.device;
  if (self->owns_device)
    GRAFT_TRY(vk_create_device(&self->native));
  VkDevice device = self->native.device;
  find_limits(self);
  if (self->native.features & GRAFT_VULKAN_TIMELINES)
    self->wait_semaphores = (PFN_vkWaitSemaphores)vkGetDeviceProcAddr(device, "vkWaitSemaphoresKHR");
  if (!self->wait_semaphores && (self->native.features & GRAFT_VULKAN_TIMELINES))
    self->wait_semaphores = (PFN_vkWaitSemaphores)vkGetDeviceProcAddr(device, "vkWaitSemaphores");
  const VkCommandPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                        .queueFamilyIndex = self->native.queue_family};
  VK_TRY(vkCreateCommandPool, device, &pool, NULL, &self->command_pool);
  return vk_start_pipelines(self);
}

/* After a loss nothing runs any more, so all counts as finished. */
void vk_close(void *device) {
  vk_device *self = device;
  VkDevice native = self->native.device;
  vk_wait_for(self, self->base.submitted);
  self->finished = self->base.submitted;
  vk_drop_recordings(self, 0);
  gpu_device_end(&self->base);
  for (vk_fence *fence = self->fences, *next; fence; fence = next) {
    next = fence->next;
    vkDestroyFence(native, fence->fence, NULL);
    free(fence);
  }
  if (self->staging)
    vk_release(&self->base, self->staging);
  if (native) {
    vkDestroyCommandPool(native, self->command_pool, NULL);
    vkDestroyPipelineCache(native, self->pipelines, NULL);
    vkDestroyPipelineLayout(native, self->layout, NULL);
    vkDestroyDescriptorSetLayout(native, self->set_layout, NULL);
  }
  if (self->owns_device)
    vkDestroyDevice(native, NULL);
  pthread_mutex_destroy(&self->staging_lock);
  free(self);
}

graft_status vk_open(const graft_vulkan_device *native, void **out_device) {
  static const gpu_driver driver = {.allocate = vk_allocate,
                                    .release = vk_release,
                                    .write = vk_write,
                                    .read = vk_read,
                                    .build = vk_build,
                                    .destroy_kernel = vk_destroy_kernel,
                                    .save_kernels = vk_save_pipelines,
                                    .submit = vk_submit,
                                    .finished = vk_finished,
                                    .wait = vk_wait,
                                    .stream_create = vk_stream_create,
                                    .stream_destroy = free};
  vk_device *self = calloc(1, sizeof *self);
  if (!self)
    return GPU_FAIL_MEMORY();
  self->native = *native;
  gpu_device_start(&self->base, &driver);
  pthread_mutex_init(&self->staging_lock, NULL);
  graft_status status = start(self);
  if (status == GRAFT_OK)
    *out_device = self;
  else
    vk_close(self);
  return status;
}
