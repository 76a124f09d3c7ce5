/* A small case of each kernel with a real GPU's tiles, for the tools that watch every access. */
#include "tests/support/compiled.h"

#include <math.h>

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
    {"SoftMax", "bf16[2,131]"},
    {"Add", "f16[3,36] f16[36]"},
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
}

#define IN(text) model_input(graph, text)
#define PLAIN_3X3 "Convolution strides=1,1 pads_begin=1,1 pads_end=1,0 dilations=1,1"

static void expect_kernel(model *graph, const char *name) {
  const char *engine = use_gpu_tiles();
  model_compare(graph, engine, GRAFT_POLICY_FUSION, 0);
  const char *found = kernels_of(graph, engine);
  ck_assert_msg(strstr(found, name), "%s is not among %s", name, found);
}

/* GRAFT_TEST_BYTES and GRAFT_TEST_HALVES name the kernels that the device is known to have. */
static const char *kernel_for(const char *variable) {
  return getenv(variable) ? getenv(variable) : "";
}

/* With a window of keys, so that tiles on both sides are masked. The one query has its keys split. */
TEST_EACH(attention_skips_masked_keys, 5) {
  static const char *const given[][4] = {{"f32[70,8]", "f32[140,8]", "f32[140,6]", "s32[]h=70"},
                                         {"f32[1,8]", "f32[300,8]", "f32[300,8]", "s32[]h=170"},
                                         {"f32[2,8]", "f32[130,8]", "f32[130,4]", "s32[]h=-1"},
                                         {"f16[70,24]", "f16[140,24]", "f16[140,40]", "s32[]h=70"},
                                         {"f16[17,7]", "f16[200,7]{1,200}", "f16[200,5]{1,200}", "s32[]h=-1"}};
  model *graph = model_create();
  const int scores = OP(graph, "MatMul transpose_b=1 > f32", IN(given[_i][0]), IN(given[_i][1]));
  const int row = OP(graph, "Add", OP(graph, "GenIndex axis=0 > s32", scores), IN(given[_i][3]));
  const int key = OP(graph, "GenIndex axis=1 > s32", scores), fill = IN("f32[1]=-inf");
  int seen = OP(graph, "Select > f32", OP(graph, "GreaterEqual > boolean", row, key), scores, fill);
  if (_i % 3 == 0)
    seen = OP(graph, "Select > f32", OP(graph, "GreaterEqual > boolean", OP(graph, "Add", key, IN("s32[]h=30")), row),
              seen, fill);
  OP(graph, "MatMul", OP(graph, format("SoftMax axis=-1 mode=inf_as_zero > %.3s", given[_i][0]), seen),
     IN(given[_i][2]));
  expect_kernel(graph, _i > 2 ? kernel_for("GRAFT_TEST_HALVES") : _i ? "attention merge" : "attention");
}

/* As a padded KV cache has them: two masks on the scores, and two on the values, whose padding is NaN. */
TEST(attention_reads_a_masked_cache_in_place) {
  model *graph = model_create();
  const int values = IN("f32[40,8]");
  int masked[] = {
      OP(graph, "Multiply", OP(graph, "MatMul transpose_b=1", IN("f32[3,8]"), IN("f32[40,8]")), IN("f32[1]")), values};
  for (int side = 0; side < 2; side++)
    for (int i = 0; i < 2; i++) {
      const int index = OP(graph, "GenIndex axis=0 > s32", IN(side ? "f32[40,1]" : "f32[40]"));
      const int is_seen = OP(graph, "GreaterEqual > boolean", IN(i ? "s32[1]=30" : "s32[1]=20"), index);
      masked[side] = OP(graph, "Select > f32", is_seen, masked[side], IN(side ? "f32[1]=0" : "f32[1]=-inf"));
    }
  OP(graph, "MatMul", OP(graph, "SoftMax axis=-1", masked[0]), masked[1]);
  results_destroy(model_run(graph, "reference", GRAFT_POLICY_FUSION));
  set_element(&graph->inputs[values], 200, NAN);
  model_compare(graph, use_gpu_tiles(), GRAFT_POLICY_FUSION, 0);
  ck_assert_str_eq(kernels_of(graph, use_gpu_tiles()), "attention");
}

TEST_EACH(winograd_keeps_infinities, 2) {
  model *graph = model_of(PLAIN_3X3, _i ? "f32[1,7,9,48] f32[3,3,48,52]c=0.5,1,2" : "f32[1,7,9,48] f32[3,3,48,52]c");
  if (_i) {
    results_destroy(model_run(graph, "reference", GRAFT_POLICY_FUSION));
    set_element(&graph->inputs[1], 1000, INFINITY);
  }
  expect_kernel(graph, "winograd");
}

TEST_EACH(few_rows_read_runs_of_weights, 4) {
  static const char *const given[][4] = {
      {"f32[1,1088]", "DynamicDequantize qtype=per_group group_shape=1,32 > f32", "u4[9,1088]c", "f32[9,34]c"},
      {"f32[3,64]", "DynamicDequantize qtype=per_group group_shape=1,4 > f32", "s8[9,64]c", "f32[9,16]c"},
      {"f32[4,600]", "DynamicDequantize qtype=per_group group_shape=4,1 > f32", "s4[600,40]c", "f32[150,40]c"},
      {"f16[2,72]", "Multiply", "f16[72,8]c", "f16[8]c"}};
  model *graph = model_create();
  const int weights = OP(graph, given[_i][1], IN(given[_i][2]), IN(given[_i][3]));
  OP(graph, _i < 2 ? "MatMul transpose_b=1" : "MatMul", IN(given[_i][0]), weights);
  expect_kernel(graph, "matmul");
}

TEST_EACH(products_of_bytes, 5) {
  static const char *const given[][5] = {
      {"MatMul", "u8[37,600]", "zps=131", "s8[600,44]c", "zps=0"},
      {"MatMul transpose_b=1", "s8[2,9,72]", "zps=-7", "u8[2,35,72]", "zps=200"},
      {"MatMul transpose_a=1", "u8[40,20]", "zps=0", "u8[40,3]c", "qtype=per_channel axis=1 zps=0,255,9 scales=1,2,3"},
      {PLAIN_3X3, "u8[1,5,6,16]", "zps=250", "s8[3,3,16,12]c", "zps=3"},
      {"MatMul", "u8[2,4000]", "zps=0", "u8[4000,16]c", "zps=0"}};
  model *graph = model_create();
  int operands[2];
  for (int i = 0; i < 2; i++) {
    const char *attributes = given[_i][2 + 2 * i];
    operands[i] =
        OP(graph, format("Dequantize %s %s> f32", attributes, strstr(attributes, "scales") ? "" : "scales=0.5 "),
           IN(given[_i][1 + 2 * i]));
  }
  OP(graph, given[_i][0], operands[0], operands[1]);
  expect_kernel(graph, _i < 4 ? kernel_for("GRAFT_TEST_BYTES") : "matmul");
}

TEST_EACH(products_of_halves, 5) {
  static const char *const given[][2] = {{"MatMul", "f16[37,600] f16[600,48]c"},
                                         {"MatMul transpose_a=1 transpose_b=1", "f16[2,24,16] f16[2,35,24]"},
                                         {"MatMul", "f16[9,21] f16[21,19] f16[19]"},
                                         {PLAIN_3X3, "f16[1,5,6,16] f16[3,3,16,12]c"},
                                         {"MatMul", "f32[20,40] f32[40,24]"}};
  model *graph = model_of(given[_i][0], given[_i][1]);
  graph->drawn.math_mode = _i == 4 ? GRAFT_MATH_F16 : GRAFT_MATH_STRICT;
  expect_kernel(graph, kernel_for("GRAFT_TEST_HALVES"));
}

TEST(strict_f32_is_not_narrowed) {
  model *graph = model_of("MatMul", "f32[20,40] f32[40,24]");
  expect_kernel(graph, "matmul");
  ck_assert(!strstr(kernels_of(graph, use_gpu_tiles()), "halves"));
}
