/* What both GPU backends have to do around their kernels. */
#include "tests/support/compiled.h"

static const char *const backends[] = {"gpu_ocl", "gpu_vulkan"};
#define EXAMPLE SOURCE_DIR "/examples/dense_relu.json"

static void compare(const char *engine, const char *op, const char *inputs) {
  model *graph = model_of(op, inputs);
  model_compare(graph, engine, GRAFT_POLICY_FUSION, 0);
  model_destroy(graph);
}

static void save(model *graph) {
  graft_graph *whole = model_graph(graph);
  const graft_view *view;
  OK(graft_graph_view(whole, &view));
  OK(graft_view_save(view, temporary("graph.json")));
  graft_graph_destroy(whole);
  model_destroy(graph);
}

TEST_EACH(launch_may_have_more_than_65535_workgroups, 2) {
  compare(backends[_i], "Abs", "f32[4500001]");
}

TEST_EACH(sums_may_be_longer_than_a_shaders_loops, 2) {
  compare(backends[_i], "ReduceSum axes=1", "f32[3,300000]=1,0.5");
  compare(backends[_i], "MatMul", "f32[5,150000]=1,0.5 f32[150000,3]=0.25");
  compare(backends[_i], "MatMul", "f32[1,150000]=1,0.5 f32[150000,3]=0.25");
  compare(backends[_i], "SoftMax", "f32[1,200000]");
}

/* The lengths differ, and are no multiple of a tile. */
TEST_EACH(attention_is_one_kernel, 4) {
  model *graph = model_of("MatMul transpose_b=1", "f32[2,37,24] f32[2,70,24]");
  int is_seen =
      OP(graph, "GreaterEqual > boolean", OP(graph, "GenIndex axis=1 > s32", 3), OP(graph, "GenIndex axis=2 > s32", 3));
  int scores = OP(graph, "Select > f32", is_seen, 3, model_input(graph, "f32[]=-inf"));
  OP(graph, "MatMul", OP(graph, "SoftMax axis=-1", scores), model_input(graph, "f32[2,70,40]"));
  OK(graft_backend_set_option(backends[_i / 2], "tiles", _i % 2 ? "gpu" : "device"));
  model_compare(graph, backends[_i / 2], GRAFT_POLICY_FUSION, 0);
  save(graph);
  ck_assert_int_eq(shell(format("graft bench graph.json --engine %s --kernels --seconds 0", backends[_i / 2])), 0);
  CONTAINS(shell_output, "attention 2x[37,70,24]");
  ck_assert(!strstr(shell_output, "softmax"));
}

TEST_EACH(index_out_of_range_is_reported_by_the_wait, 2) {
  model *graph = model_of("Gather axis=0", "f32[3] s64[2]");
  graft_engine *engine = engine_of(backends[_i]);
  graft_compiled *compiled = compile_whole(graph, engine);
  graft_tensor *tensors[] = {tensor_of(engine, "f32[3]", NULL), tensor_of(engine, "s64[2]", NULL),
                             tensor_of(engine, "f32[2]", NULL)};
  graft_stream *stream;
  float values[] = {5, 6, 7};
  OK(graft_stream_create(engine, &stream));
  OK(graft_tensor_write(tensors[0], values, sizeof values));
  OK(graft_tensor_write(tensors[1], (int64_t[]){1, -5000000000}, 16));
  OK(graft_execute(compiled, stream, tensors, 2, tensors + 2, 1));
  REFUSED(graft_stream_wait(stream), GRAFT_INVALID_ARGUMENT,
          "op 3: index -5000000000 is out of range for an axis of 3");
  OK(graft_tensor_write(tensors[1], (int64_t[]){1, -1}, 16));
  OK(graft_execute(compiled, stream, tensors, 2, tensors + 2, 1));
  OK(graft_tensor_read(tensors[2], values, 8));
  ck_assert(values[0] == 6 && values[1] == 7);
}

TEST_EACH(declined_op_runs_on_the_cpu_unless_that_is_forbidden, 2) {
  model *graph = model_of("Abs", "f32[2,3]=-1,2,-3");
  int result = OP(graph, "Square", OP(graph, "ReduceSum > f32[2]", 2, model_input(graph, "s32[1]=1")));
  setenv("GRAFT_BACKENDS", format("%s," CPU_BACKEND ",reference", backends[_i]), 1);
  model_expect(graph, "gpu", result, "36", 0);
  save(graph);
  ck_assert_int_eq(shell("graft explain graph.json --engine gpu"), 0);
  CONTAINS(shell_output, "partition 1: reference, pattern single_op, 1 op, ON THE CPU");
  CONTAINS(shell_output, format("%s declined: it needs a reduction's axes as an attribute", backends[_i]));
  ck_assert_int_eq(shell("graft run graph.json --engine gpu --no-fallback"), 4);
  CONTAINS(shell_output, "(ReduceSum");
}

TEST(tensor_beyond_the_largest_range_goes_to_the_cpu) {
  setenv("GRAFT_BACKENDS", "gpu_vulkan," CPU_BACKEND ",reference", 1);
  model *graph = model_of("Abs", "f32[2]{40000000}=-1,-2");
  model_expect(graph, "gpu", 2, "1,2", 0);
  save(graph);
  ck_assert_int_eq(shell("graft explain graph.json --engine gpu"), 0);
  if (!strstr(shell_output, "partition 0: gpu_vulkan")) /* a real GPU may reach that far */
    CONTAINS(shell_output, "gpu_vulkan declined: a tensor has 152 MiB");
}

TEST(tensor_of_the_other_backend_is_refused) {
  model *graph = model_of("Abs", "f32[2]");
  graft_engine *engine = engine_of("gpu_vulkan");
  graft_tensor *tensors[] = {tensor_of(engine_of("gpu_ocl"), "f32[2]", NULL), tensor_of(engine, "f32[2]", NULL)};
  graft_stream *stream;
  OK(graft_stream_create(engine, &stream));
  REFUSED(graft_execute(compile_whole(graph, engine), stream, tensors, 1, tensors + 1, 1), GRAFT_INVALID_ARGUMENT,
          "one of gpu_ocl, and not this one of gpu_vulkan");
}

TEST(missing_drivers_are_named) {
  ck_assert_int_eq(shell("OCL_ICD_VENDORS=$PWD VK_ICD_FILENAMES=none.json graft run " EXAMPLE " --engine gpu"), 3);
  CONTAINS(shell_output, "gpu_ocl: no OpenCL driver is installed; gpu_vulkan: no Vulkan driver is installed");
}

TEST(tuning_stores_a_tile_that_later_runs_use) {
  setenv("GRAFT_CACHE_DIR", temporary("cache"), 1);
  setenv("GRAFT_GPU_VULKAN_TILES", "gpu", 1);
  save(model_of("MatMul", "f32[40,24] f32[24,36]"));
  ck_assert_int_eq(shell("graft tune graph.json --engine gpu_vulkan && ls cache/v1/*.tile"), 0);
  ck_assert_int_eq(shell("touch -d 2001-01-01 cache/v1/*.tile && graft check graph.json --engine gpu_vulkan"), 0);
  ck_assert_int_eq(shell("find cache -name '*.tile' -newermt 2002-01-01 | grep ."), 0);
}

TEST_EACH(cache_is_bounded_and_need_not_be_writable, 2) {
  const char *run = format("graft check " EXAMPLE " --engine %s", backends[_i]);
  ck_assert_int_eq(shell(format("touch file && GRAFT_CACHE_DIR=file/cache %s", run)), 0);
  ck_assert_int_eq(
      shell(format(
          "mkdir -p c/v1 && touch c/v1/mine && GRAFT_CACHE_DIR=c GRAFT_DISK_CACHE_CAPACITY=0 %s >log && ls c/v1", run)),
      0);
  ck_assert_str_eq(shell_output, "mine\n");
}
