/* A small case of each kernel with a real GPU's tiles, for the tools that watch every access. */
#include "tests/support/model.h"

#define CONV " strides=2,1 pads_begin=1,1 pads_end=1,0 dilations=1,1"

static const char *const cases[][2] = {
    {"Add > bf16", "bf16[3,37] f32[]h"},
    {"Quantize scales=0.01 > s8", "f32[37]"},
    {"MatMul transpose_b=1", "f32[9,600] f32[35,600]"},
    {"MatMul transpose_b=1", "f16[2,2000] f16[3,2000]"},
    {"ReduceSum axes=0", "f32[50,35]"},
    {"Convolution weights_format=OIX" CONV, "f32[1,5,4,4] f32[6,4,3,2]c"},
    {"Convolution groups=3" CONV, "f32[1,5,4,3] f32[3,2,1,3]"},
    {"MaxPoolBackward kernel=3,2" CONV, "f32[1,5,4,3] f32[1,3,4,3]"},
    {"LayerNorm use_affine=0 keep_stats=0", "f32[2,1100]"},
    {"SoftMax", "f32[9,40]"},
    {"Gather axis=0", "u8[5,3] s64[4]=4,-1,0"},
};

static const char *use_gpu_tiles(void) {
  const char *engine = getenv("GRAFT_TEST_ENGINE") ? getenv("GRAFT_TEST_ENGINE") : "gpu_vulkan";
  OK(graft_backend_set_option(engine, "tiles", "gpu"));
  return engine;
}

TEST(each_family) {
  const char *engine = use_gpu_tiles();
  for (int i = 0; i < COUNT(cases); i++)
    model_compare(model_of(cases[i][0], cases[i][1]), engine, GRAFT_POLICY_FUSION, 1);
  model *graph = model_of("MatMul transpose_b=1", "f32[9,8] f32[40,8]");
  OP(graph, "MatMul", OP(graph, "SoftMax", 3), model_input(graph, "f32[40,6]"));
  model_compare(graph, engine, GRAFT_POLICY_FUSION, 1);
}
