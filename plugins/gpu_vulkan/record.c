/* Command buffers: recorded once for an executable and its buffers, with a barrier only where data depends. */
#include "plugins/gpu_vulkan/vk.h"

enum { KEPT_RECORDINGS = 64, TRACKED_RANGES = 256 };

/* What the commands since the last barrier have touched. */
typedef struct hazards {
  size_t count;
  VkDescriptorBufferInfo ranges[TRACKED_RANGES];
  bool is_written[TRACKED_RANGES];
} hazards;

static void add_barrier(VkCommandBuffer commands, VkPipelineStageFlags from, VkPipelineStageFlags to,
                        VkAccessFlags before, VkAccessFlags after) {
  const VkMemoryBarrier barrier = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, before, after};
  vkCmdPipelineBarrier(commands, from, to, 0, 1, &barrier, 0, NULL, 0, NULL);
}

/* Between this command buffer and any other, or the host. */
static void add_full_barrier(VkCommandBuffer commands) {
  add_barrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
              VK_PIPELINE_STAGE_ALL_COMMANDS_BIT | VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_MEMORY_WRITE_BIT,
              VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT | VK_ACCESS_HOST_READ_BIT);
}

static bool overlap(const VkDescriptorBufferInfo *a, const VkDescriptorBufferInfo *b) {
  return a->buffer == b->buffer && a->offset < b->offset + b->range && b->offset < a->offset + a->range;
}

/* Range 0 is written, and so are any faults, which a launch has after its slots. */
static void order_launch(VkCommandBuffer commands, hazards *seen, const VkDescriptorBufferInfo *ranges,
                         uint32_t slot_count, bool may_fault) {
  bool depends = seen->count + SLOT_COUNT + 1 > TRACKED_RANGES || (may_fault && seen->count);
  for (size_t old = 0; old < seen->count; old++)
    for (uint32_t i = 0; i < slot_count; i++)
      depends |= (!i || seen->is_written[old]) && overlap(&ranges[i], &seen->ranges[old]);
  if (depends) {
    add_barrier(commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
                VK_ACCESS_SHADER_WRITE_BIT, VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT);
    seen->count = 0;
  }
  for (uint32_t i = 0; i < slot_count; i++) {
    seen->ranges[seen->count] = ranges[i];
    seen->is_written[seen->count++] = !i;
  }
}

/* A descriptor starts at the device's alignment, and the shader skips the rest. */
static VkDescriptorBufferInfo describe_range(const vk_device *self, gpu_range range, int32_t *out_shift) {
  size_t shift = range.offset % (size_t)sdk_max((int64_t)self->properties.limits.minStorageBufferOffsetAlignment, 4);
  *out_shift = (int32_t)shift;
  return (VkDescriptorBufferInfo){((const vk_block *)range.block->native)->buffer, range.offset - shift,
                                  (shift + range.bytes + 3) / 4 * 4};
}

/* As much from that piece on as a descriptor reaches. A last piece may be empty, as a launch allows for any shift. */
static VkDescriptorBufferInfo piece_of(const vk_device *self, VkDescriptorBufferInfo whole, uint32_t piece) {
  const gpu_limits *limits = &self->base.limits;
  const VkDeviceSize start = piece * (VkDeviceSize)limits->piece_bytes, skipped = start < whole.range ? start : 0;
  return (VkDescriptorBufferInfo){whole.buffer, whole.offset + skipped,
                                  (VkDeviceSize)sdk_min((int64_t)(whole.range - skipped), limits->reach_bytes)};
}

static graft_status bind_ranges(const vk_device *self, const vk_recording *recording, const gpu_launch *launch,
                                const VkDescriptorBufferInfo *parameters, const VkDescriptorBufferInfo *ranges) {
  const VkDescriptorSetAllocateInfo request = {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, NULL,
                                               recording->descriptors, 1, &self->set_layout};
  VkDescriptorBufferInfo targets[MOST_TARGET_PIECES], others[SLOT_COUNT + 1];
  for (uint32_t i = 0; i < self->target_pieces; i++)
    targets[i] = piece_of(self, ranges[0], i < launch->target_pieces ? i : 0);
  for (uint32_t i = 1; i <= SLOT_COUNT; i++)
    others[i] = piece_of(self, ranges[i], i < launch->slot_count ? launch->pieces[i] : 0);
  const VkDescriptorBufferInfo *firsts[BINDING_COUNT] = {parameters, targets, others + 1, others + SLOT_COUNT};
  VkWriteDescriptorSet writes[BINDING_COUNT];
  VkDescriptorSet set;
  VK_TRY(vkAllocateDescriptorSets, self->native.device, &request, &set);
  for (uint32_t i = 0; i < BINDING_COUNT; i++)
    writes[i] = (VkWriteDescriptorSet){.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                       .dstSet = set,
                                       .dstBinding = i,
                                       .descriptorCount = vk_descriptor_count(self, i),
                                       .descriptorType = i == BINDING_PARAMETERS ? VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER
                                                                                 : VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                       .pBufferInfo = firsts[i]};
  vkUpdateDescriptorSets(self->native.device, BINDING_COUNT, writes, 0, NULL);
  vkCmdBindDescriptorSets(recording->commands, VK_PIPELINE_BIND_POINT_COMPUTE, self->layout, 0, 1, &set, 0, NULL);
  return GRAFT_OK;
}

/* Every descriptor has to be valid: spare sources get the parameters, and spare faults the target. */
static graft_status record_launch(const vk_device *self, const vk_recording *recording, const gpu_batch *batch,
                                  const gpu_launch *launch, hazards *seen) {
  VkDescriptorBufferInfo ranges[SLOT_COUNT + 1];
  const VkDescriptorBufferInfo parameters = {((const vk_block *)batch->parameters.block->native)->buffer,
                                             batch->parameters.offset + launch->parameters_at,
                                             PARAMETER_COUNT * sizeof(int32_t)};
  int32_t shifts[SLOT_COUNT + 1] = {0};
  for (uint32_t i = 0; i < SLOT_COUNT; i++)
    ranges[i] =
        i < launch->slot_count ? describe_range(self, batch->buffers[launch->slots[i]], &shifts[i]) : parameters;
  ranges[SLOT_COUNT] = launch->may_fault ? describe_range(self, batch->faults, &shifts[SLOT_COUNT])
                                         : describe_range(self, batch->buffers[launch->slots[0]], &shifts[SLOT_COUNT]);
  order_launch(recording->commands, seen, ranges, launch->slot_count, launch->may_fault);
  vkCmdBindPipeline(recording->commands, VK_PIPELINE_BIND_POINT_COMPUTE, launch->kernel);
  GRAFT_TRY(bind_ranges(self, recording, launch, &parameters, ranges));
  vkCmdPushConstants(recording->commands, self->layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, SLOT_COUNT * sizeof *shifts,
                     shifts);
  int64_t lines = sdk_ceil_div(launch->groups, self->properties.limits.maxComputeWorkGroupCount[0]);
  vkCmdDispatch(recording->commands, (uint32_t)sdk_ceil_div(launch->groups, lines), (uint32_t)lines, 1);
  return GRAFT_OK;
}

/* The recording is in the device's list from the start, and gets its key's length only when it is complete. */
static graft_status begin(vk_device *self, size_t key_length, vk_recording **out_recording) {
  const VkCommandBufferAllocateInfo request = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, NULL, self->command_pool,
                                               VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
  const VkCommandBufferBeginInfo start = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                          .flags = key_length ? VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT
                                                              : VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
  vk_finished(&self->base);
  vk_drop_recordings(self, KEPT_RECORDINGS);
  vk_recording *recording = *out_recording = calloc(1, sizeof *recording + key_length * sizeof *recording->key);
  if (!recording)
    return GPU_FAIL_MEMORY();
  recording->next = self->recordings;
  self->recordings = recording;
  VK_TRY(vkAllocateCommandBuffers, self->native.device, &request, &recording->commands);
  VK_TRY(vkBeginCommandBuffer, recording->commands, &start);
  add_full_barrier(recording->commands);
  return GRAFT_OK;
}

static graft_status end(const vk_recording *recording) {
  add_full_barrier(recording->commands);
  return vk_check(vkEndCommandBuffer(recording->commands), "vkEndCommandBuffer");
}

static graft_status record(const vk_device *self, vk_recording *recording, const gpu_batch *batch) {
  uint32_t count = (uint32_t)batch->launch_count + 1;
  const VkDescriptorPoolSize sizes[] = {
      {VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, count},
      {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, count * (SLOT_COUNT + self->target_pieces)}};
  const VkDescriptorPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                           .maxSets = count,
                                           .poolSizeCount = 2,
                                           .pPoolSizes = sizes};
  hazards seen;
  seen.count = 0;
  VK_TRY(vkCreateDescriptorPool, self->native.device, &pool, NULL, &recording->descriptors);
  for (size_t i = 0; i < batch->launch_count; i++)
    GRAFT_TRY(record_launch(self, recording, batch, batch->launches[i], &seen));
  return end(recording);
}

static size_t key_length_of(const gpu_batch *batch) {
  return batch->executable && batch->launch_count ? 2 * (batch->buffer_count + 3) : 0;
}

/* Pairs of words: two that tell the launches, and the places of the faults and of each buffer. */
static uint64_t key_word(const gpu_batch *batch, size_t at) {
  const uint64_t first[] = {batch->executable, batch->part, batch->launch_count, (uintptr_t)batch->launches[0]};
  if (at < 4)
    return first[at];
  const gpu_range *range = at < 6 ? &batch->faults : &batch->buffers[at / 2 - 3];
  return at % 2 ? range->offset : range->block ? range->block->serial : 0;
}

static bool has_key(const vk_recording *recording, const gpu_batch *batch) {
  size_t at = 0;
  if (recording->key_length != key_length_of(batch))
    return false;
  while (at < recording->key_length && recording->key[at] == key_word(batch, at))
    at++;
  return at && at == recording->key_length;
}

graft_status vk_record_batch(vk_device *device, const gpu_batch *batch, vk_recording **out_recording) {
  for (vk_recording **link = &device->recordings, *found; (found = *link); link = &found->next)
    if (has_key(found, batch)) {
      *link = found->next;
      found->next = device->recordings;
      *out_recording = device->recordings = found;
      return GRAFT_OK;
    }
  GRAFT_TRY(begin(device, key_length_of(batch), out_recording));
  vk_recording *made = *out_recording;
  GRAFT_TRY(record(device, made, batch));
  for (; made->key_length < key_length_of(batch); made->key_length++)
    made->key[made->key_length] = key_word(batch, made->key_length);
  return GRAFT_OK;
}

/* They change from run to run, and so stay out of the recording that is kept. */
graft_status vk_record_scalars(vk_device *device, const gpu_batch *batch, vk_recording **out_recording) {
  GRAFT_TRY(begin(device, 0, out_recording));
  for (const gpu_scalar *scalar = batch->scalars; scalar < batch->scalars + batch->scalar_count; scalar++)
    vkCmdUpdateBuffer((*out_recording)->commands, ((const vk_block *)scalar->place.block->native)->buffer,
                      scalar->place.offset, sizeof scalar->bits, &scalar->bits);
  return end(*out_recording);
}

graft_status vk_record_copy(vk_device *device, VkBuffer from, VkBuffer to, VkBufferCopy part,
                            vk_recording **out_recording) {
  GRAFT_TRY(begin(device, 0, out_recording));
  vkCmdCopyBuffer((*out_recording)->commands, from, to, 1, &part);
  return end(*out_recording);
}

void vk_drop_recordings(vk_device *device, size_t kept) {
  for (vk_recording **link = &device->recordings, *recording; (recording = *link);) {
    bool is_kept = recording->key_length && kept;
    kept -= is_kept;
    if (is_kept || recording->last_submission > device->finished) {
      link = &recording->next;
      continue;
    }
    *link = recording->next;
    vkFreeCommandBuffers(device->native.device, device->command_pool, 1, &recording->commands);
    vkDestroyDescriptorPool(device->native.device, recording->descriptors, NULL);
    free(recording);
  }
}
