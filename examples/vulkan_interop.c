/* An application's own shader fills the first half of a buffer, and graft writes the absolute values to the second.
 * Nothing is copied, and one timeline semaphore orders the shader, the run and the host.
 *
 * usage: vulkan_interop ramp.spv */
#include <graft/vulkan.h>

#include <stdio.h>
#include <stdlib.h>

enum { COUNT = 256, HALF = COUNT * sizeof(float), FILLED = 1, DONE = 2 };

static void require(bool holds, const char *what) {
  if (holds)
    return;
  fprintf(stderr, "%s failed. %s\n", what, graft_last_error());
  exit(EXIT_FAILURE);
}
#define DO(call) require((call) == 0, #call)
#define INFO(Type, TYPE, ...) (&(Vk##Type){.sType = VK_STRUCTURE_TYPE_##TYPE, __VA_ARGS__})

static graft_vulkan_device gpu = {.size = sizeof gpu, .features = GRAFT_VULKAN_TIMELINES};
static VkBuffer buffer;
static VkSemaphore timeline;

static void open_device(void) {
  uint32_t count = 1;
  DO(vkCreateInstance(
      INFO(InstanceCreateInfo, INSTANCE_CREATE_INFO,
           .pApplicationInfo = INFO(ApplicationInfo, APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_2)),
      NULL, &gpu.instance));
  require(vkEnumeratePhysicalDevices(gpu.instance, &count, &gpu.physical_device) >= 0 && count, "finding a device");
  const VkDeviceCreateInfo *device = INFO(
      DeviceCreateInfo, DEVICE_CREATE_INFO,
      .pNext = INFO(PhysicalDeviceVulkan12Features, PHYSICAL_DEVICE_VULKAN_1_2_FEATURES, .timelineSemaphore = VK_TRUE),
      .queueCreateInfoCount = 1,
      .pQueueCreateInfos =
          INFO(DeviceQueueCreateInfo, DEVICE_QUEUE_CREATE_INFO, .queueCount = 1, .pQueuePriorities = &(float){1}),
      .pEnabledFeatures = &(VkPhysicalDeviceFeatures){.shaderStorageBufferArrayDynamicIndexing = VK_TRUE});
  DO(vkCreateDevice(gpu.physical_device, device, NULL, &gpu.device));
  vkGetDeviceQueue(gpu.device, gpu.queue_family, 0, &gpu.queue);
  const void *type =
      INFO(SemaphoreTypeCreateInfo, SEMAPHORE_TYPE_CREATE_INFO, .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE);
  DO(vkCreateSemaphore(gpu.device, INFO(SemaphoreCreateInfo, SEMAPHORE_CREATE_INFO, .pNext = type), NULL, &timeline));
}

static const float *make_buffer(void) {
  const VkMemoryPropertyFlags visible = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  VkPhysicalDeviceMemoryProperties types;
  VkMemoryRequirements needs;
  VkDeviceMemory memory;
  uint32_t type = 0;
  void *mapped;
  DO(vkCreateBuffer(
      gpu.device,
      INFO(BufferCreateInfo, BUFFER_CREATE_INFO, .size = 2 * HALF, .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT), NULL,
      &buffer));
  vkGetBufferMemoryRequirements(gpu.device, buffer, &needs);
  vkGetPhysicalDeviceMemoryProperties(gpu.physical_device, &types);
  while (!(needs.memoryTypeBits >> type & 1) || (types.memoryTypes[type].propertyFlags & visible) != visible)
    type++;
  DO(vkAllocateMemory(
      gpu.device, INFO(MemoryAllocateInfo, MEMORY_ALLOCATE_INFO, .allocationSize = needs.size, .memoryTypeIndex = type),
      NULL, &memory));
  DO(vkBindBufferMemory(gpu.device, buffer, memory, 0));
  DO(vkMapMemory(gpu.device, memory, 0, VK_WHOLE_SIZE, 0, &mapped));
  return mapped;
}

static VkPipeline make_pipeline(const char *path, VkPipelineLayout layout) {
  static uint32_t code[4096];
  VkComputePipelineCreateInfo *info = INFO(ComputePipelineCreateInfo, COMPUTE_PIPELINE_CREATE_INFO, .layout = layout);
  VkPipeline pipeline;
  FILE *file = fopen(path, "rb");
  require(file, "opening the shader");
  size_t bytes = fread(code, 1, sizeof code, file);
  fclose(file);
  info->stage = *INFO(PipelineShaderStageCreateInfo, PIPELINE_SHADER_STAGE_CREATE_INFO,
                      .stage = VK_SHADER_STAGE_COMPUTE_BIT, .pName = "main");
  DO(vkCreateShaderModule(gpu.device,
                          INFO(ShaderModuleCreateInfo, SHADER_MODULE_CREATE_INFO, .codeSize = bytes, .pCode = code),
                          NULL, &info->stage.module));
  DO(vkCreateComputePipelines(gpu.device, VK_NULL_HANDLE, 1, info, NULL, &pipeline));
  return pipeline;
}

static void bind_shader(VkCommandBuffer commands, const char *path) {
  const VkDescriptorSetLayoutBinding binding = {0, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT,
                                                NULL};
  const VkDescriptorPoolSize size = {binding.descriptorType, 1};
  VkDescriptorSetLayout set_layout;
  VkPipelineLayout layout;
  VkDescriptorPool pool;
  VkDescriptorSet set;
  DO(vkCreateDescriptorSetLayout(
      gpu.device,
      INFO(DescriptorSetLayoutCreateInfo, DESCRIPTOR_SET_LAYOUT_CREATE_INFO, .bindingCount = 1, .pBindings = &binding),
      NULL, &set_layout));
  DO(vkCreatePipelineLayout(
      gpu.device,
      INFO(PipelineLayoutCreateInfo, PIPELINE_LAYOUT_CREATE_INFO, .setLayoutCount = 1, .pSetLayouts = &set_layout),
      NULL, &layout));
  DO(vkCreateDescriptorPool(gpu.device,
                            INFO(DescriptorPoolCreateInfo, DESCRIPTOR_POOL_CREATE_INFO, .maxSets = 1,
                                 .poolSizeCount = 1, .pPoolSizes = &size),
                            NULL, &pool));
  DO(vkAllocateDescriptorSets(gpu.device,
                              INFO(DescriptorSetAllocateInfo, DESCRIPTOR_SET_ALLOCATE_INFO, .descriptorPool = pool,
                                   .descriptorSetCount = 1, .pSetLayouts = &set_layout),
                              &set));
  const VkDescriptorBufferInfo range = {buffer, 0, HALF};
  vkUpdateDescriptorSets(gpu.device, 1,
                         INFO(WriteDescriptorSet, WRITE_DESCRIPTOR_SET, .dstSet = set, .descriptorCount = 1,
                              .descriptorType = binding.descriptorType, .pBufferInfo = &range),
                         0, NULL);
  vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, make_pipeline(path, layout));
  vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1, &set, 0, NULL);
}

static void submit_shader(const char *path) {
  VkCommandPool pool;
  VkCommandBuffer commands;
  DO(vkCreateCommandPool(gpu.device,
                         INFO(CommandPoolCreateInfo, COMMAND_POOL_CREATE_INFO, .queueFamilyIndex = gpu.queue_family),
                         NULL, &pool));
  DO(vkAllocateCommandBuffers(
      gpu.device,
      INFO(CommandBufferAllocateInfo, COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = pool, .commandBufferCount = 1),
      &commands));
  DO(vkBeginCommandBuffer(commands, INFO(CommandBufferBeginInfo, COMMAND_BUFFER_BEGIN_INFO, .flags = 0)));
  bind_shader(commands, path);
  vkCmdDispatch(commands, COUNT / 64, 1, 1);
  DO(vkEndCommandBuffer(commands));
  const void *values = INFO(TimelineSemaphoreSubmitInfo, TIMELINE_SEMAPHORE_SUBMIT_INFO, .signalSemaphoreValueCount = 1,
                            .pSignalSemaphoreValues = &(uint64_t){FILLED});
  DO(vkQueueSubmit(gpu.queue, 1,
                   INFO(SubmitInfo, SUBMIT_INFO, .pNext = values, .commandBufferCount = 1, .pCommandBuffers = &commands,
                        .signalSemaphoreCount = 1, .pSignalSemaphores = &timeline),
                   VK_NULL_HANDLE));
}

static void run_graft(void) {
  graft_engine *engine;
  graft_stream *stream;
  graft_op *op;
  graft_partition *partition;
  graft_compiled *compiled;
  graft_desc descs[2];
  graft_tensor *tensors[2];
  graft_event *events[2];
  DO(graft_vulkan_engine_create(&gpu, &engine));
  DO(graft_stream_create(engine, &stream));
  for (uint64_t i = 0; i < 2; i++) {
    descs[i] = graft_desc_dense(i, GRAFT_F32, 1, (int64_t[]){COUNT});
    DO(graft_vulkan_tensor_create(engine, &descs[i], (graft_vulkan_memory){buffer, i * HALF, HALF}, &tensors[i]));
    DO(graft_vulkan_event_create(engine, timeline, i ? DONE : FILLED, &events[i]));
  }
  DO(graft_op_create(0, "Abs", NULL, &op) || graft_op_add_input(op, &descs[0]) || graft_op_add_output(op, &descs[1]));
  DO(graft_partition_create(op, engine, &partition));
  DO(graft_partition_compile(partition, engine, &descs[0], 1, &descs[1], 1, &compiled));
  const graft_execute_options options = {.size = sizeof options, .waits = &events[0], .wait_count = 1};
  DO(graft_execute_with(compiled, stream, &tensors[0], 1, &tensors[1], 1, &options));
  DO(graft_stream_signal(stream, events[1]));
}

int main(int argc, char **argv) {
  require(argc == 2, "naming ramp.spv");
  open_device();
  const float *data = make_buffer();
  submit_shader(argv[1]);
  run_graft();
  DO(vkWaitSemaphores(gpu.device,
                      INFO(SemaphoreWaitInfo, SEMAPHORE_WAIT_INFO, .semaphoreCount = 1, .pSemaphores = &timeline,
                           .pValues = &(uint64_t){DONE}),
                      UINT64_MAX));
  printf("%g became %g\n", data[COUNT - 1], data[2 * COUNT - 1]);
  DO(vkDeviceWaitIdle(gpu.device));
  return data[2 * COUNT - 1] == COUNT - 1 ? EXIT_SUCCESS : EXIT_FAILURE;
}
