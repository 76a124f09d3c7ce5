/* What the Vulkan backend asks of its driver, and what it does when the device is lost. */
#include "tests/support/compiled.h"

#include <graft/vulkan.h>

#include <dlfcn.h>

static int submissions, recordings, barriers;
static bool is_lost;

/* The backend finds these three before the loader's. */
GRAFT_API VkResult vkQueueSubmit(VkQueue queue, uint32_t submitCount, const VkSubmitInfo *pSubmits, VkFence fence) {
  submissions++;
  return is_lost ? VK_ERROR_DEVICE_LOST
                 : ((PFN_vkQueueSubmit)dlsym(RTLD_NEXT, __func__))(queue, submitCount, pSubmits, fence);
}

GRAFT_API VkResult vkEndCommandBuffer(VkCommandBuffer commandBuffer) {
  recordings++;
  return ((PFN_vkEndCommandBuffer)dlsym(RTLD_NEXT, __func__))(commandBuffer);
}

GRAFT_API void vkCmdPipelineBarrier(VkCommandBuffer commandBuffer, VkPipelineStageFlags srcStageMask,
                                    VkPipelineStageFlags dstStageMask, VkDependencyFlags dependencyFlags,
                                    uint32_t memoryBarrierCount, const VkMemoryBarrier *pMemoryBarriers,
                                    uint32_t bufferMemoryBarrierCount,
                                    const VkBufferMemoryBarrier *pBufferMemoryBarriers,
                                    uint32_t imageMemoryBarrierCount,
                                    const VkImageMemoryBarrier *pImageMemoryBarriers) {
  barriers += srcStageMask == VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;
  ((PFN_vkCmdPipelineBarrier)dlsym(RTLD_NEXT, __func__))(
      commandBuffer, srcStageMask, dstStageMask, dependencyFlags, memoryBarrierCount, pMemoryBarriers,
      bufferMemoryBarrierCount, pBufferMemoryBarriers, imageMemoryBarrierCount, pImageMemoryBarriers);
}

/* Two reductions that do not depend on each other, and their sum. */
TEST(run_is_recorded_once_and_a_lost_device_is_an_error) {
  model *graph = model_of("ReduceMax axes=0", "f32[8]");
  OP(graph, "Add", 2, OP(graph, "ReduceMin axes=0", 1));
  graph->drawn.is_marked[2] = graph->drawn.is_marked[3] = true;
  graft_engine *engine = engine_of("gpu_vulkan");
  graft_compiled *compiled = compile_whole(graph, engine);
  graft_tensor *tensors[4];
  graft_stream *stream;
  for (int i = 0; i < 4; i++)
    tensors[i] = tensor_of(engine, i ? "f32[]" : "f32[8]", NULL);
  OK(graft_stream_create(engine, &stream));
  submissions = recordings = 0;
  for (int i = 0; i < 5; i++)
    OK(graft_execute(compiled, stream, tensors, 1, tensors + 1, 3));
  OK(graft_stream_wait(stream));
  ck_assert_int_eq(submissions, 5);
  ck_assert_int_eq(recordings, 1);
  ck_assert_int_eq(barriers, 1);
  is_lost = true;
  REFUSED(graft_execute(compiled, stream, tensors, 1, tensors + 1, 3), GRAFT_BACKEND_ERROR, "the device is lost");
  REFUSED(graft_stream_wait(stream), GRAFT_BACKEND_ERROR, "the device is lost");
  for (int i = 0; i < 4; i++)
    graft_tensor_destroy(tensors[i]);
  graft_stream_destroy(stream);
  graft_compiled_destroy(compiled);
  graft_engine_destroy(engine);
  is_lost = false;
  model_compare(graph, "gpu_vulkan", GRAFT_POLICY_FUSION, 0);
}
