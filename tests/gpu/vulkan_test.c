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

/* A device that stands in for a GPU counts 2^28 multiply-adds as the most for one submission. */
TEST(long_work_is_submitted_in_parts) {
  model *graph = model_of("MatMul", "f32[1100,520] f32[520,1100]");
  OK(graft_backend_set_option("gpu_vulkan", "tiles", "gpu"));
  graft_engine *engine = engine_of("gpu_vulkan");
  graft_compiled *compiled = compile_whole(graph, engine);
  graft_tensor *tensors[] = {tensor_of(engine, "f32[1100,520]", NULL), tensor_of(engine, "f32[520,1100]", NULL),
                             tensor_of(engine, "f32[1100,1100]", NULL)};
  graft_engine_info info = {.size = sizeof info};
  graft_stream *stream;
  OK(graft_engine_describe(engine, &info));
  OK(graft_stream_create(engine, &stream));
  submissions = recordings = 0;
  for (int i = 0; i < 2; i++)
    OK(graft_execute(compiled, stream, tensors, 2, tensors + 2, 1) || graft_stream_wait(stream));
  ck_assert_int_eq(recordings, strstr(info.device_name, "llvmpipe") ? 3 : 1);
  ck_assert_int_eq(submissions, 2 * recordings);
  model_compare(graph, "gpu_vulkan", GRAFT_POLICY_FUSION, 0);
}

/* Each has a tensor beyond the 128 MiB that a descriptor has to reach. */
TEST_EACH(large_tensors_are_bound_in_pieces, 2) {
  static const char *const given[][2] = {{"Gather axis=0", "f32[35000,1000]c s64[3]=34999,33554,0"},
                                         {"Add", "f32[2,4]{20000000,1} f32[4]"}};
  model *graph = model_of(given[_i][0], given[_i][1]);
  if (_i)
    OP(graph, "Abs > f32[2,4]{40000000,1}", 3);
  model_compare(graph, "gpu_vulkan", GRAFT_POLICY_FUSION, 0);
  ck_assert_str_eq(partitions_of(graph, "gpu_vulkan", GRAFT_POLICY_FUSION), _i ? "gpu_vulkan:3,4" : "gpu_vulkan:3");
}

/* Vectors are loaded and stored whole, unless a tensor starts in the middle of one. */
TEST_EACH(tensors_need_only_the_alignment_of_their_elements, 2) {
  float values[24] = {0};
  graft_engine *engine = engine_of("gpu_vulkan");
  graft_compiled *compiled = compile_whole(model_of("Abs", "f32[8]"), engine);
  graft_tensor *whole = tensor_of(engine, "f32[24]", NULL), *parts[2];
  graft_vulkan_memory memory;
  graft_stream *stream;
  const int starts[] = {_i, 13 - _i};
  for (int i = 0; i < 8; i++)
    values[starts[0] + i] = (float)(-1 - i);
  OK(graft_tensor_write(whole, values, sizeof values) || graft_vulkan_tensor_get(whole, &memory) ||
     graft_stream_create(engine, &stream));
  for (int i = 0; i < 2; i++) {
    const graft_desc desc = graft_desc_dense(1 + (uint64_t)i, GRAFT_F32, 1, (int64_t[]){8});
    OK(graft_vulkan_tensor_create(
        engine, &desc, (graft_vulkan_memory){memory.buffer, memory.offset + 4 * (size_t)starts[i], 32}, &parts[i]));
  }
  OK(graft_execute(compiled, stream, parts, 1, parts + 1, 1) || graft_stream_wait(stream) ||
     graft_tensor_read(whole, values, sizeof values));
  for (int i = -1; i <= 8; i++)
    ck_assert_float_eq(values[starts[1] + i], i < 8 ? (float)(i + 1) : 0);
}
