#include "tests/support/compiled.h"

static const char *device_name(const char *spec) {
  graft_engine *engine = engine_of(spec);
  graft_engine_info info = {.size = sizeof info};
  OK(graft_engine_describe(engine, &info));
  const char *name = format("%s", info.device_name);
  graft_engine_destroy(engine);
  return name;
}

TEST(software_devices_come_last_and_are_never_the_default) {
  size_t count;
  install_mock("a_soft_device");
  install_mock("b_device");
  setenv("GRAFT_BACKENDS", "-gpu_ocl,-gpu_vulkan", 1);
  OK(graft_engine_count(GRAFT_ENGINE_GPU, &count));
  ck_assert_uint_eq(count, 3);
  ck_assert_str_eq(device_name("gpu"), "silicon");
  ck_assert_str_eq(device_name("gpu:1"), "emulator");
  ck_assert_str_eq(device_name("b_device:1"), "emulator");
  model *graph = model_of("Abs", "f32[2]=-1");
  model_expect(graph, "cpu", 2, "1", 0);
  model_expect(graph, "a_soft_device", 2, "101", 0);
  model_destroy(graph);
  ck_assert_int_eq(shell("graft backends"), 0);
  CONTAINS(shell_output, "a_soft_device:0  emulator, 1 MiB (software)");
}

TEST(only_the_devices_backend_claims) {
  install_mock("device");
  model *graph = model_of("Abs", "f32[2]=-1");
  OP(graph, "Add", OP(graph, "Abs", 2), 2);
  model_expect(graph, "gpu", 4, "402", 0);
  OP(graph, "ReLU", 4);
  ck_assert_str_eq(partitions_of(graph, "gpu", GRAFT_POLICY_FUSION), "device:2 device:3 device:4 fake:5");
  model_destroy(graph);
}

TEST(submission_is_asynchronous_and_takes_host_scalars_at_once) {
  install_mock("device");
  model *graph = model_of("Add", "f32[2] f32[]h");
  graft_engine *engine = engine_of("gpu"), *host = engine_of("cpu");
  graft_compiled *compiled = compile_whole(graph, engine);
  graft_stream *streams[2];
  graft_event *event;
  float scalar = 5, values[] = {1, 2}, *device_memory;
  graft_tensor *first[] = {tensor_of(engine, "f32[2]", NULL), tensor_of(host, "f32[]h", &scalar)};
  graft_tensor *second[] = {tensor_of(engine, "f32[2]", NULL), first[1]}, *on_host = tensor_of(host, "f32[2]", values);
  OK(graft_stream_create(engine, &streams[0]));
  OK(graft_stream_create(engine, &streams[1]));
  OK(graft_tensor_write(first[0], values, sizeof values));
  OK(graft_tensor_write(second[0], values, sizeof values));
  OK(graft_execute_with(compiled, streams[0], first, 2, second, 1,
                        &(graft_execute_options){.size = sizeof(graft_execute_options), .out_event = &event}));
  scalar = 1000;
  OK(graft_tensor_data(second[0], (void **)&device_memory));
  ck_assert_float_eq(device_memory[1], 2);
  OK(graft_execute_with(
      compiled, streams[1], second, 2, first, 1,
      &(graft_execute_options){.size = sizeof(graft_execute_options), .waits = &event, .wait_count = 1}));
  scalar = 0;
  OK(graft_tensor_read(first[0], values, sizeof values));
  ck_assert_float_eq(values[1], 2 + 105 + 1100);
  OK(graft_event_wait(event));
  REFUSED(graft_execute(compiled, streams[0], first, 2, &on_host, 1), GRAFT_INVALID_ARGUMENT,
          "memory of another engine");
  graft_event_destroy(event);
  graft_tensor *all[] = {first[0], first[1], second[0], on_host};
  for (int i = 0; i < 4; i++)
    graft_tensor_destroy(all[i]);
  graft_stream_destroy(streams[0]);
  graft_stream_destroy(streams[1]);
  graft_compiled_destroy(compiled);
  graft_engine_destroy(engine);
  graft_engine_destroy(host);
  model_destroy(graph);
}

TEST(device_refuses_what_it_cannot_hold_and_may_outlive_main) {
  static graft_engine *volatile engine;
  graft_tensor *tensor;
  graft_desc desc = desc_of(4, "f32[1024,1024]");
  install_mock("device");
  engine = engine_of("gpu");
  REFUSED(graft_tensor_create(engine, &desc, &tensor), GRAFT_OUT_OF_MEMORY,
          "tensor 4: a buffer needs 4 MiB of memory, and silicon has 1 MiB");
}
