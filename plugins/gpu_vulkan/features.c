/* A device's optional features: asking for them, and what they then offer. */
#include "plugins/gpu_vulkan/vk.h"

/* VK_KHR_cooperative_matrix, which the headers of Debian 12 lack. */
enum { MATRIX_FEATURES = 1000506000, MATRIX_PROPERTIES = 1000506001, SCOPE_SUBGROUP = 3 };
enum { COMPONENT_F16 = 0, COMPONENT_F32 = 1, COMPONENT_S8 = 3, COMPONENT_S32 = 5 };
typedef struct matrix_features {
  VkStructureType type;
  void *next;
  VkBool32 has_matrices, is_robust;
} matrix_features;
typedef struct matrix_properties { /* NOLINT(clang-analyzer-optin.performance.Padding): the layout is given */
  VkStructureType type;
  void *next;
  uint32_t rows, columns, depth, left, right, sum, result, saturates, scope;
} matrix_properties;
typedef VkResult(VKAPI_PTR *list_matrices)(VkPhysicalDevice physical, uint32_t *count, matrix_properties *list);

bool vk_has_extension(VkPhysicalDevice physical, const char *name) {
  uint32_t count = 0;
  vkEnumerateDeviceExtensionProperties(physical, NULL, &count, NULL);
  VkExtensionProperties *list = calloc(count + 1, sizeof *list);
  bool is_found = false;
  if (list && vkEnumerateDeviceExtensionProperties(physical, NULL, &count, list) >= VK_SUCCESS)
    for (uint32_t i = 0; i < count; i++)
      is_found |= strcmp(list[i].extensionName, name) == 0;
  free(list);
  return is_found;
}

/* The structs that tell what the device has also ask for it. */
typedef struct request {
  VkPhysicalDevice physical;
  VkPhysicalDeviceFeatures2 all;
  const char *extensions[16];
  uint32_t count;
} request;

/* Enables an extension if it is there. `features` is its struct, or NULL. */
static bool ask_for(request *self, const char *name, void *features) {
  if (!vk_has_extension(self->physical, name))
    return false;
  self->extensions[self->count++] = name;
  if (features) {
    memcpy((char *)features + offsetof(VkBaseOutStructure, pNext), &self->all.pNext, sizeof(void *));
    self->all.pNext = features;
  }
  return true;
}

/* An old glslang cannot build their shaders. */
static bool may_use_matrices(void) {
  return gpu_uses_matrices() && sdk_file_named("halves", "-extended.spv")->name;
}

#define FEATURES(name)                                                                                                 \
  { .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_##name##_FEATURES }

graft_status vk_create_device(graft_vulkan_device *native) {
  VkPhysicalDeviceTimelineSemaphoreFeatures timelines = FEATURES(TIMELINE_SEMAPHORE);
  VkPhysicalDevice8BitStorageFeatures bytes = FEATURES(8BIT_STORAGE);
  VkPhysicalDevice16BitStorageFeatures halves = FEATURES(16BIT_STORAGE);
  VkPhysicalDeviceShaderIntegerDotProductFeatures dots = FEATURES(SHADER_INTEGER_DOT_PRODUCT);
  VkPhysicalDeviceShaderFloat16Int8Features types = FEATURES(SHADER_FLOAT16_INT8);
  VkPhysicalDeviceVulkanMemoryModelFeatures model = FEATURES(VULKAN_MEMORY_MODEL);
  VkPhysicalDeviceSubgroupSizeControlFeatures sizes = FEATURES(SUBGROUP_SIZE_CONTROL);
  matrix_features matrices = {.type = (VkStructureType)MATRIX_FEATURES};
  request self = {native->physical_device,
                  .all = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, .pNext = &halves}};
  ask_for(&self, VK_KHR_8BIT_STORAGE_EXTENSION_NAME, &bytes);
  ask_for(&self, VK_KHR_TIMELINE_SEMAPHORE_EXTENSION_NAME, &timelines);
  ask_for(&self, VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME, &dots);
  ask_for(&self, "VK_KHR_portability_subset", NULL);
  const bool has_controls = ask_for(&self, VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME, NULL);
  if (may_use_matrices() && ask_for(&self, "VK_KHR_cooperative_matrix", &matrices)) {
    ask_for(&self, VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME, &types);
    ask_for(&self, VK_KHR_VULKAN_MEMORY_MODEL_EXTENSION_NAME, &model);
    ask_for(&self, VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME, &sizes);
  }
  vkGetPhysicalDeviceFeatures2(native->physical_device, &self.all);
  self.all.features = (VkPhysicalDeviceFeatures){.shaderStorageBufferArrayDynamicIndexing = VK_TRUE,
                                                 .shaderInt64 = self.all.features.shaderInt64};
  matrices.is_robust = VK_FALSE;
  const bool has_matrices = matrices.has_matrices && types.shaderFloat16 && types.shaderInt8 &&
                            model.vulkanMemoryModel && sizes.subgroupSizeControl && sizes.computeFullSubgroups;
  native->features =
      (self.all.features.shaderInt64 ? GRAFT_VULKAN_INT64 : 0) |
      (timelines.timelineSemaphore ? GRAFT_VULKAN_TIMELINES : 0) |
      (bytes.storageBuffer8BitAccess && halves.storageBuffer16BitAccess ? GRAFT_VULKAN_NARROW_STORAGE : 0) |
      (has_controls ? GRAFT_VULKAN_FLOAT_CONTROLS : 0) | (has_matrices ? GRAFT_VULKAN_MATRICES : 0) |
      (dots.shaderIntegerDotProduct ? GRAFT_VULKAN_DOT_PRODUCTS : 0);
  const VkDeviceQueueCreateInfo queue = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                         .queueFamilyIndex = native->queue_family,
                                         .queueCount = 1,
                                         .pQueuePriorities = &(float){0.5F}};
  const VkDeviceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                   .pNext = &self.all,
                                   .queueCreateInfoCount = 1,
                                   .pQueueCreateInfos = &queue,
                                   .enabledExtensionCount = self.count,
                                   .ppEnabledExtensionNames = self.extensions};
  VK_TRY(vkCreateDevice, native->physical_device, &info, NULL, &native->device);
  vkGetDeviceQueue(native->device, native->queue_family, 0, &native->queue);
  return GRAFT_OK;
}

void vk_get_properties(const vk_device *device, void *chain) {
  vkGetPhysicalDeviceProperties2(
      device->native.physical_device,
      &(VkPhysicalDeviceProperties2){.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, .pNext = chain});
}

static bool is_side(uint32_t size) {
  return size == 8 || size == 16 || size == 32;
}

/* The first sizes that suit the shaders, as a driver lists its best ones first. */
static gpu_matrix find_matrix(const vk_device *self, uint32_t operand, uint32_t sum) {
  enum { MOST = 256 };
  const list_matrices list =
      (list_matrices)vkGetInstanceProcAddr(self->native.instance, "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR");
  matrix_properties all[MOST];
  uint32_t count = MOST;
  for (uint32_t i = 0; i < MOST; i++)
    all[i] = (matrix_properties){.type = (VkStructureType)MATRIX_PROPERTIES};
  if (!list || list(self->native.physical_device, &count, all) < VK_SUCCESS)
    count = 0;
  for (const matrix_properties *each = all; each < all + count; each++)
    if (each->left == operand && each->right == operand && each->sum == sum && each->result == sum &&
        !each->saturates && each->scope == SCOPE_SUBGROUP && is_side(each->rows) && is_side(each->columns) &&
        is_side(each->depth))
      return (gpu_matrix){(int32_t)each->rows, (int32_t)each->columns, (int32_t)each->depth};
  return (gpu_matrix){0};
}

void vk_find_narrow_kernels(vk_device *device) {
  enum { WARP = 32 };
  VkPhysicalDeviceShaderIntegerDotProductProperties dots = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_PROPERTIES};
  VkPhysicalDeviceSubgroupSizeControlProperties sizes = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES};
  gpu_limits *limits = &device->base.limits;
  if (device->native.features & GRAFT_VULKAN_DOT_PRODUCTS) {
    vk_get_properties(device, &dots);
    limits->has_dot_products = dots.integerDotProduct4x8BitPackedSignedAccelerated || limits->kind != GPU_CLASS_GPU;
  }
  if (!(device->native.features & GRAFT_VULKAN_MATRICES) || !may_use_matrices())
    return;
  vk_get_properties(device, &sizes);
  if (!(sizes.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT))
    return;
  limits->matrix_threads = (int32_t)sdk_max(sizes.minSubgroupSize, sdk_min(sizes.maxSubgroupSize, WARP));
  limits->halves = find_matrix(device, COMPONENT_F16, COMPONENT_F32);
  limits->bytes = find_matrix(device, COMPONENT_S8, COMPONENT_S32);
}
