/* Blocks of memory, each with one buffer, and copies: direct where memory is unified, and else through a staging one.
 */
#include "plugins/gpu_vulkan/vk.h"

enum {
  STAGING_BYTES = 16 << 20,
  MOST_UNCACHED_BYTES = 16 << 10, /* more take longer to read than a copy takes to submit */
  CACHED = VK_MEMORY_PROPERTY_HOST_CACHED_BIT,
  MAPPABLE = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
};

/* The first type that has the wanted properties, or else those but for the host's cache, or else the needed ones. */
static uint32_t find_type(const vk_device *self, uint32_t allowed, VkMemoryPropertyFlags wanted,
                          VkMemoryPropertyFlags needed) {
  const VkMemoryPropertyFlags choices[] = {wanted, wanted & ~(VkMemoryPropertyFlags)CACHED, needed};
  for (size_t i = 0; i < sizeof choices / sizeof *choices; i++)
    for (uint32_t type = 0; type < self->memory.memoryTypeCount; type++)
      if ((allowed >> type & 1) && (self->memory.memoryTypes[type].propertyFlags & choices[i]) == choices[i])
        return type;
  return (uint32_t)__builtin_ctz(allowed);
}

static graft_status fill_block(const vk_device *self, vk_block *block, size_t bytes, VkMemoryPropertyFlags wanted,
                               VkMemoryPropertyFlags needed) {
  VkDevice device = self->native.device;
  const VkBufferCreateInfo buffer = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                     .size = bytes,
                                     .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT |
                                              VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  VkMemoryRequirements needs;
  if (bytes > self->most_bytes)
    return GPU_FAIL(GRAFT_OUT_OF_MEMORY, "%zu bytes are more than the %zu that the device allows in one buffer", bytes,
                    (size_t)self->most_bytes);
  VK_TRY(vkCreateBuffer, device, &buffer, NULL, &block->buffer);
  vkGetBufferMemoryRequirements(device, block->buffer, &needs);
  const VkMemoryAllocateInfo memory = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                       .allocationSize = needs.size,
                                       .memoryTypeIndex = find_type(self, needs.memoryTypeBits, wanted, needed)};
  VK_TRY(vkAllocateMemory, device, &memory, NULL, &block->memory);
  VK_TRY(vkBindBufferMemory, device, block->buffer, block->memory, 0);
  block->is_cached = self->memory.memoryTypes[memory.memoryTypeIndex].propertyFlags & CACHED;
  if ((wanted & self->memory.memoryTypes[memory.memoryTypeIndex].propertyFlags & MAPPABLE) == MAPPABLE)
    VK_TRY(vkMapMemory, device, block->memory, 0, VK_WHOLE_SIZE, 0, (void **)&block->mapped);
  return GRAFT_OK;
}

static graft_status create_block(vk_device *self, size_t bytes, VkMemoryPropertyFlags wanted,
                                 VkMemoryPropertyFlags needed, void *out_block) {
  vk_block *block = calloc(1, sizeof *block);
  if (!block)
    return GPU_FAIL_MEMORY();
  graft_status status = fill_block(self, block, bytes, wanted, needed);
  if (status == GRAFT_OK) {
    memcpy(out_block, &block, sizeof(vk_block *));
    return GRAFT_OK;
  }
  vkDestroyBuffer(self->native.device, block->buffer, NULL);
  vkFreeMemory(self->native.device, block->memory, NULL);
  free(block);
  return status;
}

graft_status vk_allocate(gpu_device *device, size_t bytes, void **out_native) {
  vk_device *self = (vk_device *)device;
  const VkMemoryPropertyFlags local = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
  return create_block(self, bytes, self->is_unified ? local | MAPPABLE | CACHED : local, local, out_native);
}

void vk_release(gpu_device *device, void *native) {
  const vk_device *self = (const vk_device *)device;
  vk_block *block = native;
  if (block->memory) {
    vkDestroyBuffer(self->native.device, block->buffer, NULL);
    vkFreeMemory(self->native.device, block->memory, NULL);
  }
  free(block);
}

static graft_status copy_and_wait(vk_device *self, VkBuffer from, VkBuffer to, VkBufferCopy part) {
  vk_recording *recording;
  pthread_mutex_lock(&self->base.lock);
  graft_status status = vk_record_copy(self, from, to, part, &recording);
  if (status == GRAFT_OK)
    status = vk_submit_recording(self, recording, NULL, 0, NULL);
  uint64_t number = self->base.submitted;
  pthread_mutex_unlock(&self->base.lock);
  return status == GRAFT_OK ? vk_wait_for(self, number) : status;
}

static graft_status stage(vk_device *self, gpu_range range, char *host, bool is_write) {
  VkBuffer buffer = ((const vk_block *)range.block->native)->buffer;
  if (!self->staging)
    GRAFT_TRY(create_block(self, STAGING_BYTES, MAPPABLE | CACHED, MAPPABLE, &self->staging));
  if (!self->staging->mapped)
    return GPU_FAIL(GRAFT_BACKEND_ERROR, "the device has no memory that the host can reach");
  for (size_t at = 0; at < range.bytes; at += STAGING_BYTES) {
    size_t bytes = (size_t)sdk_min((int64_t)(range.bytes - at), STAGING_BYTES);
    if (is_write) {
      memcpy(self->staging->mapped, host + at, bytes);
      GRAFT_TRY(copy_and_wait(self, self->staging->buffer, buffer, (VkBufferCopy){0, range.offset + at, bytes}));
    } else {
      GRAFT_TRY(copy_and_wait(self, buffer, self->staging->buffer, (VkBufferCopy){range.offset + at, 0, bytes}));
      memcpy(host + at, self->staging->mapped, bytes);
    }
  }
  return GRAFT_OK;
}

static graft_status copy(vk_device *self, gpu_range range, char *host, bool is_write) {
  const vk_block *block = range.block->native;
  char *mapped = block->mapped;
  if (mapped && (is_write || block->is_cached || range.bytes <= MOST_UNCACHED_BYTES)) {
    memcpy(is_write ? mapped + range.offset : host, is_write ? host : mapped + range.offset, range.bytes);
    return GRAFT_OK;
  }
  pthread_mutex_lock(&self->staging_lock);
  graft_status status = stage(self, range, host, is_write);
  pthread_mutex_unlock(&self->staging_lock);
  return status;
}

graft_status vk_write(gpu_device *device, gpu_range target, const void *source) {
  return copy((vk_device *)device, target, (char *)source, true);
}

graft_status vk_read(gpu_device *device, gpu_range source, void *target) {
  return copy((vk_device *)device, source, target, false);
}
