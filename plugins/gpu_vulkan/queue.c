/* Submissions, and waiting for them. Each has a fence, as Vulkan 1.1 need not have timeline semaphores. */
#include "plugins/gpu_vulkan/vk.h"

static graft_status note_loss(vk_device *self, VkResult result, const char *what) {
  self->is_lost |= result == VK_ERROR_DEVICE_LOST;
  return vk_check(self->is_lost ? VK_ERROR_DEVICE_LOST : result, what);
}

uint64_t vk_finished(gpu_device *device) {
  vk_device *self = (vk_device *)device;
  for (const vk_fence *fence = self->fences; fence; fence = fence->next)
    if (fence->number > self->finished && vkGetFenceStatus(self->native.device, fence->fence) == VK_SUCCESS)
      self->finished = fence->number;
  return self->finished;
}

static graft_status take_fence(vk_device *self, vk_fence **out_fence) {
  const VkFenceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
  uint64_t finished = vk_finished(&self->base);
  vk_fence *fence = self->fences;
  while (fence && (fence->number > finished || fence->waiters))
    fence = fence->next;
  if ((*out_fence = fence))
    return vk_check(vkResetFences(self->native.device, 1, &fence->fence), "vkResetFences");
  if (!(fence = calloc(1, sizeof *fence)))
    return GPU_FAIL_MEMORY();
  graft_status status = vk_check(vkCreateFence(self->native.device, &info, NULL, &fence->fence), "vkCreateFence");
  if (status != GRAFT_OK) {
    free(fence);
    return status;
  }
  fence->next = self->fences;
  *out_fence = self->fences = fence;
  return GRAFT_OK;
}

/* The device's own events are earlier in the queue, and each command buffer starts with a barrier. */
graft_status vk_submit_recording(vk_device *device, vk_recording *recording, void *const *waits, size_t wait_count,
                                 const graft_vulkan_timeline *signalled) {
  enum { MOST_WAITS = 64 };
  VkSemaphore semaphores[MOST_WAITS];
  uint64_t values[MOST_WAITS];
  VkPipelineStageFlags stages[MOST_WAITS];
  uint32_t count = 0;
  for (size_t i = 0; i < wait_count; i++) {
    const vk_event *event = waits[i];
    if (!event->timeline.semaphore)
      continue;
    if (count == MOST_WAITS)
      return GPU_FAIL(GRAFT_INVALID_ARGUMENT, "a run waits for at most %d semaphores", MOST_WAITS);
    semaphores[count] = event->timeline.semaphore;
    values[count] = event->timeline.value;
    stages[count++] = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
  }
  const VkTimelineSemaphoreSubmitInfo timelines = {VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
                                                   NULL,
                                                   count,
                                                   values,
                                                   signalled != NULL,
                                                   signalled ? &signalled->value : NULL};
  const VkSubmitInfo info = {VK_STRUCTURE_TYPE_SUBMIT_INFO,
                             count || signalled ? &timelines : NULL,
                             count,
                             semaphores,
                             stages,
                             recording != NULL,
                             recording ? &recording->commands : NULL,
                             signalled != NULL,
                             signalled ? &signalled->semaphore : NULL};
  vk_fence *fence;
  GRAFT_TRY(note_loss(device, VK_SUCCESS, "a submission"));
  GRAFT_TRY(take_fence(device, &fence));
  GRAFT_TRY(note_loss(device, vkQueueSubmit(device->native.queue, 1, &info, fence->fence), "a submission"));
  fence->number = ++device->base.submitted;
  if (recording)
    recording->last_submission = fence->number;
  return GRAFT_OK;
}

graft_status vk_submit(gpu_stream *stream, const gpu_batch *batch) {
  vk_device *device = (vk_device *)stream->device;
  vk_recording *recording;
  if (batch->scalar_count) {
    GRAFT_TRY(vk_record_scalars(device, batch, &recording));
    GRAFT_TRY(vk_submit_recording(device, recording, batch->waits, batch->wait_count, NULL));
    ((vk_stream *)stream)->last_submission = device->base.submitted;
  }
  GRAFT_TRY(vk_record_batch(device, batch, &recording));
  vk_event *event = batch->out_event ? calloc(1, sizeof *event) : NULL;
  graft_status status = batch->out_event && !event
                            ? GPU_FAIL_MEMORY()
                            : vk_submit_recording(device, recording, batch->waits, batch->wait_count, NULL);
  if (status != GRAFT_OK) {
    free(event);
    return status;
  }
  ((vk_stream *)stream)->last_submission = device->base.submitted;
  if (event) {
    *event = (vk_event){.device = device, .number = device->base.submitted};
    *batch->out_event = event;
  }
  return GRAFT_OK;
}

/* The lock is free during the wait, and the count of waiters keeps the fence from being used again. */
graft_status vk_wait_for(vk_device *device, uint64_t submission) {
  VkResult result = VK_SUCCESS;
  pthread_mutex_lock(&device->base.lock);
  vk_fence *fence = submission > device->finished && !device->is_lost ? device->fences : NULL;
  while (fence && fence->number != submission)
    fence = fence->next;
  if (fence) {
    fence->waiters++;
    pthread_mutex_unlock(&device->base.lock);
    result = vkWaitForFences(device->native.device, 1, &fence->fence, VK_TRUE, UINT64_MAX);
    pthread_mutex_lock(&device->base.lock);
    fence->waiters--;
    vk_finished(&device->base);
  }
  graft_status status = note_loss(device, result, "work on the device");
  pthread_mutex_unlock(&device->base.lock);
  return status;
}

graft_status vk_wait(gpu_stream *stream) {
  return vk_wait_for((vk_device *)stream->device, ((vk_stream *)stream)->last_submission);
}

graft_status vk_event_wait(void *event) {
  const vk_event *self = event;
  const VkSemaphoreWaitInfo info = {
      VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO, NULL, 0, 1, &self->timeline.semaphore, &self->timeline.value};
  if (!self->timeline.semaphore)
    return vk_wait_for(self->device, self->number);
  return vk_check(self->device->wait_semaphores(self->device->native.device, &info, UINT64_MAX),
                  "waiting for a semaphore");
}

graft_status vk_stream_create(void *device, void **out_stream) {
  vk_stream *self = calloc(1, sizeof *self);
  if (!self)
    return GPU_FAIL_MEMORY();
  self->base.device = device;
  *out_stream = self;
  return GRAFT_OK;
}
