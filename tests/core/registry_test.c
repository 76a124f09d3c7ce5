#include "tests/support/compiled.h"

#include <graft/backend.h>

#include <sys/stat.h>
#include <unistd.h>

static graft_backend_info backend_named(const char *name) {
  size_t count = 0;
  graft_backend_count(&count);
  for (size_t i = 0; i < count; i++) {
    graft_backend_info info = {.size = sizeof info};
    OK(graft_backend_describe(i, &info));
    if (strcmp(info.name, name) == 0)
      return info;
  }
  return (graft_backend_info){0};
}

static const char *backends_in_use(void) {
  const char *names = "";
  size_t count;
  OK(graft_backend_count(&count));
  for (size_t i = 0; i < count; i++) {
    graft_backend_info info = {.size = sizeof info};
    OK(graft_backend_describe(i, &info));
    if (!info.skip_reason && !strstr(CPU_BACKEND " gpu_ocl gpu_vulkan", info.name)) /* which not every machine has */
      names = format("%s%s ", names, info.name);
  }
  return names;
}

static void expect_abs(const char *value) {
  model *graph = model_of("Abs", "f32[2]=-3");
  model_expect(graph, "cpu", 2, value, 0);
  model_destroy(graph);
}

static const struct {
  const char *filter, *order, *result;
} filters[] = {{"", "vendor reference fake ", "103"},
               {"reference,vendor", "reference vendor fake ", "3"},
               {"-vendor", "reference fake ", "3"},
               {"fake, vendor,vendor", "vendor fake ", "103"},
               {"vendor,-fake,-absent", "vendor ", "103"}};

TEST_EACH(filter_selects_and_orders, COUNT(filters)) {
  install_mock("vendor");
  setenv("GRAFT_BACKENDS", filters[_i].filter, 1);
  ck_assert_str_eq(backends_in_use(), filters[_i].order);
  expect_abs(filters[_i].result);
}

TEST(filter_applies_before_loading) {
  write_file("junk.so", "junk", 4);
  install_mock("vendor");
  setenv("GRAFT_BACKENDS", "reference", 1);
  ck_assert_str_eq(backend_named("junk").skip_reason, "left out by GRAFT_BACKENDS");
  expect_abs("3");
  ck_assert_int_eq(shell(format("grep -c vendor.so /proc/%d/maps", getpid())), 1);
}

TEST(engine_by_name_overrides_the_filter) {
  setenv("GRAFT_BACKENDS", "-reference", 1);
  model *graph = model_of("Abs", "f32[2]");
  ck_assert_str_eq(partitions_of(graph, "reference", GRAFT_POLICY_FUSION), "reference:2");
  model_destroy(graph);
}

static const struct {
  const char *make, *reason;
} broken[] = {{"echo hello > bad.so", "not a shared object"},
              {": > bad.so", "not a shared object"},
              {"head -c 5000 vendor.so > bad.so", "cut short"},
              {"mkdir bad.so", "not a regular file"},
              {"mkfifo bad.so", "not a regular file"},
              {"ln -s nowhere bad.so", "cannot be read"},
              {"cp " BUILD_DIR "/lib/.libs/libgraft-dnnl.so bad.so", "does not export graft_backend_query"}};

TEST_EACH(file_that_is_no_plugin_is_skipped, COUNT(broken)) {
  install_mock("vendor");
  ck_assert_int_eq(shell(broken[_i].make), 0);
  CONTAINS(backend_named("bad").skip_reason, broken[_i].reason);
  expect_abs("103");
}

static const struct {
  const char *name, *reason;
} faulty[] = {{"major", "built for ABI 2.1"},
              {"unwilling", "does not work with ABI 1.1"},
              {"failing", "the driver is missing"},
              {"badpattern", "pass layer: a pattern has 1 to"}};

TEST_EACH(faulty_plugin_is_skipped, COUNT(faulty)) {
  install_mock(faulty[_i].name);
  expect_abs("3");
  CONTAINS(backend_named(faulty[_i].name).skip_reason, faulty[_i].reason);
}

TEST_EACH(faulty_plugin_is_an_error_if_asked_for, COUNT(faulty)) {
  install_mock(faulty[_i].name);
  setenv("GRAFT_BACKENDS", format("%s,reference", faulty[_i].name), 1);
  model *graph = model_of("Abs", "f32[2]");
  graft_graph *built = model_graph(graph);
  graft_program *program;
  REFUSED(graft_program_create(built, NULL, GRAFT_POLICY_FUSION, &program), GRAFT_BACKEND_ERROR, faulty[_i].reason);
  graft_graph_destroy(built);
  model_destroy(graph);
}

TEST(missing_backend_is_an_error) {
  size_t count;
  graft_engine *engine;
  setenv("GRAFT_BACKENDS", "cpu_avz", 1);
  REFUSED(graft_backend_count(&count), GRAFT_NOT_FOUND, "no backend is named \"cpu_avz\"");
  REFUSED(graft_engine_open("tpu:1", &engine), GRAFT_NOT_FOUND, "reference");
}

TEST_EACH(vtables_of_other_lengths_work, 2) {
  const char *name = _i ? "longer" : "shorter";
  install_mock(name);
  expect_abs("103");
  ck_assert_str_eq(backend_named(name).summary, _i ? "a mock" : "");
  ck_assert_uint_eq(backend_named(name).abi_minor, GRAFT_ABI_MINOR + _i);
}

TEST(first_file_of_a_name_wins) {
  install_mock("reference");
  ck_assert_str_eq(backend_named("reference").file, temporary("reference.so"));
  ck_assert_str_eq(backends_in_use(), "reference fake ");
  expect_abs("103");
}

TEST(working_directory_is_never_searched) {
  install_mock("decoy");
  ck_assert_int_eq(chdir(temporary("")), 0);
  setenv("GRAFT_BACKEND_PATH", ":/nowhere::", 1);
  ck_assert_ptr_null(backend_named("decoy").name);
}

TEST(cpu_run_starts_no_device_backend) {
  install_mock("device");
  expect_abs("3");
  ck_assert_ptr_null(getenv("MOCK_WAS_STARTED"));
}

TEST(bad_settings_are_named) {
  graft_engine *engine;
  setenv("GRAFT_NUM_THREADS", "2x", 1);
  setenv("GRAFT_BACKENDS", "reference", 1);
  REFUSED(graft_engine_open("cpu", &engine), GRAFT_INVALID_ARGUMENT, "GRAFT_NUM_THREADS is \"2x\"");
  REFUSED(graft_engine_open("cpu:x", &engine), GRAFT_INVALID_ARGUMENT, "is not cpu, gpu[:N], npu[:N] or BACKEND[:N]");
  REFUSED(graft_engine_open("gpu", &engine), GRAFT_NOT_FOUND, "there is no GPU 0");
}

TEST(older_caller_gets_the_part_that_it_knows) {
  graft_backend_info info = {.size = offsetof(graft_backend_info, file), .priority = -7};
  OK(graft_backend_describe(0, &info));
  ck_assert_ptr_nonnull(info.name);
  ck_assert_int_eq(info.priority, -7);
  info.size = 0;
  REFUSED(graft_backend_describe(0, &info), GRAFT_INVALID_ARGUMENT, "size");
}
