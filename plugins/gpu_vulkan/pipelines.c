/* A kernel is a pipeline: an embedded shader, specialised by its constants. */
#include "plugins/gpu_vulkan/vk.h"

static gpu_cache_key cache_key(const vk_device *self) {
  return (gpu_cache_key){&self->base, "vk", self->properties.pipelineCacheUUID, VK_UUID_SIZE};
}

/* Null if the driver refuses the entry. */
static VkPipelineCache load_pipelines(const vk_device *self) {
  gpu_cache_key key = cache_key(self);
  VkPipelineCacheCreateInfo info = {.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO};
  VkPipelineCache cache = VK_NULL_HANDLE;
  void *data = gpu_cache_load(&key, &info.initialDataSize);
  info.pInitialData = data;
  if (vkCreatePipelineCache(self->native.device, &info, NULL, &cache) != VK_SUCCESS)
    cache = VK_NULL_HANDLE;
  free(data);
  return cache;
}

graft_status vk_start_pipelines(vk_device *device) {
  VkDescriptorSetLayoutBinding bindings[BINDING_COUNT];
  for (uint32_t i = 0; i < BINDING_COUNT; i++)
    bindings[i] = (VkDescriptorSetLayoutBinding){
        i, i == BINDING_PARAMETERS ? VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER : VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
        vk_descriptor_count(device, i), VK_SHADER_STAGE_COMPUTE_BIT, NULL};
  const VkDescriptorSetLayoutCreateInfo set = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                               .bindingCount = BINDING_COUNT,
                                               .pBindings = bindings};
  VK_TRY(vkCreateDescriptorSetLayout, device->native.device, &set, NULL, &device->set_layout);
  const VkPushConstantRange shifts = {VK_SHADER_STAGE_COMPUTE_BIT, 0, SLOT_COUNT * sizeof(int32_t)};
  const VkPipelineLayoutCreateInfo layout = {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                             .setLayoutCount = 1,
                                             .pSetLayouts = &device->set_layout,
                                             .pushConstantRangeCount = 1,
                                             .pPushConstantRanges = &shifts};
  VK_TRY(vkCreatePipelineLayout, device->native.device, &layout, NULL, &device->layout);
  device->pipelines = load_pipelines(device);
  return GRAFT_OK;
}

/* What other processes have stored meanwhile is merged in first. */
void vk_save_pipelines(gpu_device *device) {
  vk_device *self = (vk_device *)device;
  VkDevice native = self->native.device;
  gpu_cache_key key = cache_key(self);
  VkPipelineCache merged = self->pipelines ? load_pipelines(self) : VK_NULL_HANDLE;
  size_t bytes = 0;
  if (merged && vkMergePipelineCaches(native, merged, 1, &self->pipelines) == VK_SUCCESS)
    vkGetPipelineCacheData(native, merged, &bytes, NULL);
  void *data = bytes ? malloc(bytes) : NULL;
  if (data && vkGetPipelineCacheData(native, merged, &bytes, data) == VK_SUCCESS)
    gpu_cache_store(&key, data, bytes);
  free(data);
  vkDestroyPipelineCache(native, merged, NULL);
}

static graft_status create_module(const vk_device *self, const gpu_variant *variant, VkShaderModule *out_module) {
  VkShaderModuleCreateInfo code = {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO};
  uint32_t *words = vk_write_module(self, variant, &code.codeSize);
  if (!words)
    return GPU_FAIL_MEMORY();
  code.pCode = words;
  const VkResult result = vkCreateShaderModule(self->native.device, &code, NULL, out_module);
  free(words);
  return vk_check(result, "vkCreateShaderModule");
}

graft_status vk_build(gpu_device *device, const gpu_variant *variant, void **out_kernel) {
  const vk_device *self = (const vk_device *)device;
  VkSpecializationMapEntry entries[C_STEPS];
  for (uint32_t i = 0; i < C_STEPS; i++)
    entries[i] = (VkSpecializationMapEntry){i, i * (uint32_t)sizeof(int32_t), sizeof(int32_t)};
  const VkSpecializationInfo constants = {C_STEPS, entries, C_STEPS * sizeof(int32_t), variant->constants};
  VkComputePipelineCreateInfo info = {.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                                                .pName = "main",
                                                .pSpecializationInfo = &constants},
                                      .layout = self->layout};
  VkPipeline pipeline = VK_NULL_HANDLE;
  VkPipelineShaderStageRequiredSubgroupSizeCreateInfo size = {
      VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO, NULL,
      (uint32_t)device->limits.matrix_threads};
  if ((variant->constants[C_MATRIX] & 255) > 1) {
    info.stage.pNext = &size;
    info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
  }
  GRAFT_TRY(create_module(self, variant, &info.stage.module));
  VkResult result = vkCreateComputePipelines(self->native.device, self->pipelines, 1, &info, NULL, &pipeline);
  vkDestroyShaderModule(self->native.device, info.stage.module, NULL);
  *out_kernel = pipeline;
  return vk_check(result, "building a shader");
}

void vk_destroy_kernel(gpu_device *device, void *kernel) {
  vkDestroyPipeline(((const vk_device *)device)->native.device, kernel, NULL);
}
