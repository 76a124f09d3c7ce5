/* The backend's entry, and the devices of its own instance. */
#include "plugins/gpu_vulkan/vk.h"

enum { MOST_DEVICES = 64 };

static VkInstance instance;
static VkPhysicalDevice devices[MOST_DEVICES];

graft_status vk_check(VkResult result, const char *what) {
  if (result >= VK_SUCCESS)
    return GRAFT_OK;
  if (result == VK_ERROR_OUT_OF_HOST_MEMORY || result == VK_ERROR_OUT_OF_DEVICE_MEMORY)
    return GPU_FAIL(GRAFT_OUT_OF_MEMORY, "%s: the %s is out of memory", what,
                    result == VK_ERROR_OUT_OF_HOST_MEMORY ? "host" : "device");
  if (result == VK_ERROR_DEVICE_LOST)
    return GPU_FAIL(GRAFT_BACKEND_ERROR, "%s: the device is lost; destroy the engine, and open a new one", what);
  return GPU_FAIL(GRAFT_BACKEND_ERROR, "%s failed with Vulkan error %d", what, result);
}

void vk_describe(VkPhysicalDevice physical, graft_device_info *out_info) {
  VkPhysicalDeviceProperties properties;
  VkPhysicalDeviceMemoryProperties memory;
  vkGetPhysicalDeviceProperties(physical, &properties);
  vkGetPhysicalDeviceMemoryProperties(physical, &memory);
  snprintf(out_info->name, sizeof out_info->name, "%.127s", properties.deviceName);
  out_info->is_software = properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
  if (GRAFT_HAS(graft_device_info, out_info, is_integrated))
    out_info->is_integrated = properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
  out_info->memory_bytes = 0;
  for (uint32_t i = 0; i < memory.memoryHeapCount; i++)
    if ((memory.memoryHeaps[i].flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) &&
        memory.memoryHeaps[i].size > out_info->memory_bytes)
      out_info->memory_bytes = memory.memoryHeaps[i].size;
}

static graft_status describe(void *state, uint32_t index, graft_device_info *out_info) {
  (void)state;
  vk_describe(devices[index], out_info);
  return GRAFT_OK;
}

static graft_status open_device(void *state, uint32_t index, void **out_device) {
  (void)state;
  graft_vulkan_device native = {.size = sizeof native, .instance = instance, .physical_device = devices[index]};
  vk_find_fault(devices[index], &native.queue_family);
  return vk_open(&native, out_device);
}

/* Discrete GPUs come before integrated ones. */
static graft_status list_devices(uint32_t *out_count) {
  VkPhysicalDevice found[MOST_DEVICES];
  uint32_t count = MOST_DEVICES, family;
  const char *fault = "there is none";
  if (vkEnumeratePhysicalDevices(instance, &count, found) < VK_SUCCESS)
    count = 0;
  for (uint32_t i = 0; i < 2 * count; i++) {
    VkPhysicalDeviceProperties properties;
    VkPhysicalDevice next = found[i < count ? i : i - count];
    vkGetPhysicalDeviceProperties(next, &properties);
    if ((properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU) == (i < count) &&
        !(fault = vk_find_fault(next, &family)))
      devices[(*out_count)++] = next;
  }
  return *out_count ? GRAFT_OK : GPU_FAIL(GRAFT_NOT_FOUND, "no Vulkan device will do: %s", fault);
}

static graft_status init(const graft_host *host, graft_registrar *registrar, void **out_state) {
  const VkApplicationInfo application = {
      .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .pEngineName = "graft", .apiVersion = VK_API_VERSION_1_1};
  VkInstanceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                               .flags = VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR,
                               .pApplicationInfo = &application,
                               .enabledExtensionCount = 1,
                               .ppEnabledExtensionNames =
                                   &(const char *){VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME}};
  graft_devices table = {.size = sizeof table,
                         .describe = describe,
                         .open = open_device,
                         .close = vk_close,
                         .event_wait = vk_event_wait,
                         .event_destroy = free};
  gpu_host = host;
  *out_state = NULL;
  VkResult result = vkCreateInstance(&info, NULL, &instance);
  if (result == VK_ERROR_EXTENSION_NOT_PRESENT) { /* such a loader lists portability drivers unasked */
    info.flags = info.enabledExtensionCount = 0;
    result = vkCreateInstance(&info, NULL, &instance);
  }
  if (result == VK_ERROR_INCOMPATIBLE_DRIVER)
    return host->fail(GRAFT_NOT_FOUND, "no Vulkan driver is installed");
  GRAFT_TRY(vk_check(result, "vkCreateInstance"));
  graft_status status = list_devices(&table.count);
  if (status == GRAFT_OK)
    status = gpu_register(host, registrar, table);
  if (status != GRAFT_OK)
    vkDestroyInstance(instance, NULL);
  return status;
}

static const char *summary(void *state) {
  (void)state;
  return "shaders for any Vulkan 1.1 device";
}

static const void *extension(void *state, const char *name) {
  (void)state;
  return strcmp(name, "interop") == 0 ? &vk_interop : NULL;
}

const graft_backend *graft_backend_query(uint32_t abi_major, uint32_t abi_minor) {
  static const graft_backend backend = {.size = sizeof backend,
                                        .abi_major = GRAFT_ABI_MAJOR,
                                        .abi_minor = GRAFT_ABI_MINOR,
                                        .name = GRAFT_VULKAN,
                                        .priority = GRAFT_PRIORITY_PORTABLE + 10,
                                        .engine_kinds = GRAFT_ENGINE_GPU,
                                        .init = init,
                                        .summary = summary,
                                        .extension = extension};
  (void)abi_minor;
  return abi_major == GRAFT_ABI_MAJOR ? &backend : NULL;
}
