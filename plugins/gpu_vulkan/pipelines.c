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
        i == BINDING_SOURCES ? SLOT_COUNT - 1 : 1, VK_SHADER_STAGE_COMPUTE_BIT, NULL};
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

/* GLSL cannot ask for SignedZeroInfNanPreserve, without which a compiler may assume that masks and NaNs do not occur. A
 * module has its capabilities first, then extensions, and the modes of an entry point right after that. */
static graft_status create_module(const vk_device *self, const sdk_file *file, VkShaderModule *out_module) {
  enum { HEADER_WORDS = 5, OP_EXTENSION = 10, OP_ENTRY_POINT = 15, OP_EXECUTION_MODE = 16, OP_CAPABILITY = 17 };
  enum { PRESERVE_MODE = 4461, PRESERVE_CAPABILITY = 4466 };
  static const struct {
    uint32_t words[3];
    char extension[24];
  } request = {{2 << 16 | OP_CAPABILITY, PRESERVE_CAPABILITY, 7 << 16 | OP_EXTENSION}, "SPV_KHR_float_controls"};
  uint32_t mode[] = {4 << 16 | OP_EXECUTION_MODE, 0, PRESERVE_MODE, 32};
  const uint32_t *words = (const uint32_t *)file->data, *extensions = words + HEADER_WORDS;
  VkShaderModuleCreateInfo code = {
      .sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, .codeSize = file->bytes, .pCode = words};
  char *copy = NULL;
  if (self->keeps_infinities) {
    code.codeSize += sizeof request + sizeof mode;
    code.pCode = (uint32_t *)(copy = malloc(code.codeSize));
    if (!copy)
      return GPU_FAIL_MEMORY();
    while ((*extensions & 0xffff) == OP_CAPABILITY)
      extensions += *extensions >> 16;
    const uint32_t *entry = extensions;
    while ((*entry & 0xffff) != OP_ENTRY_POINT)
      entry += *entry >> 16;
    const uint32_t *modes = entry + (*entry >> 16);
    mode[1] = entry[2];
    char *end = mempcpy(mempcpy(copy, words, (size_t)(extensions - words) * sizeof *words), &request, sizeof request);
    end = mempcpy(mempcpy(end, extensions, (size_t)(modes - extensions) * sizeof *words), mode, sizeof mode);
    memcpy(end, modes, file->bytes - (size_t)(modes - words) * sizeof *words);
  }
  const VkResult result = vkCreateShaderModule(self->native.device, &code, NULL, out_module);
  free(copy);
  return vk_check(result, "vkCreateShaderModule");
}

graft_status vk_build(gpu_device *device, const gpu_variant *variant, void **out_kernel) {
  const vk_device *self = (const vk_device *)device;
  VkSpecializationMapEntry entries[CONSTANT_COUNT];
  for (uint32_t i = 0; i < CONSTANT_COUNT; i++)
    entries[i] = (VkSpecializationMapEntry){i, i * (uint32_t)sizeof(int32_t), sizeof(int32_t)};
  const VkSpecializationInfo constants = {CONSTANT_COUNT, entries, sizeof variant->constants, variant->constants};
  VkComputePipelineCreateInfo info = {.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                                                .pName = "main",
                                                .pSpecializationInfo = &constants},
                                      .layout = self->layout};
  VkPipeline pipeline = VK_NULL_HANDLE;
  GRAFT_TRY(create_module(self, sdk_file_named(variant->family, self->shader_suffix), &info.stage.module));
  VkResult result = vkCreateComputePipelines(self->native.device, self->pipelines, 1, &info, NULL, &pipeline);
  vkDestroyShaderModule(self->native.device, info.stage.module, NULL);
  *out_kernel = pipeline;
  return vk_check(result, "building a shader");
}

void vk_destroy_kernel(gpu_device *device, void *kernel) {
  vkDestroyPipeline(((const vk_device *)device)->native.device, kernel, NULL);
}
