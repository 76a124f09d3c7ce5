/* Runs the tests. CK_RUN_SUITE=registry and CK_RUN_CASE=NAME select some. */
#include "tests/support/test.h"

static struct {
  const TTest *test;
  int count;
} tests[512];
static int test_count;

void test_register(const TTest *test, int count) {
  if (test_count == COUNT(tests))
    abort();
  tests[test_count].test = test;
  tests[test_count++].count = count;
}

int main(void) {
  static char names[COUNT(tests)][64];
  static const char *const settings[] = {"GRAFT_BACKENDS",
                                         "GRAFT_BACKEND_PATH",
                                         "GRAFT_CPU_ISA",
                                         "GRAFT_CPU_WINOGRAD",
                                         "GRAFT_NUM_THREADS",
                                         "GRAFT_VERBOSE",
                                         "GRAFT_DUMP",
                                         "GRAFT_COMPILED_CACHE_CAPACITY",
                                         "GRAFT_CONSTANT_CACHE_CAPACITY"};
  char folder[] = "/tmp/graft-tests-XXXXXX";
  if (!mkdtemp(folder))
    return EXIT_FAILURE;
  setenv("TEST_FOLDER", folder, 1);
  for (int i = 0; i < COUNT(settings); i++)
    unsetenv(settings[i]);
  SRunner *runner = srunner_create(NULL);
  Suite *suite = NULL;
  for (int i = 0; i < test_count; i++) {
    const char *file = strrchr(tests[i].test->file, '/') + 1;
    snprintf(names[i], sizeof *names, "%.*s", (int)(strrchr(file, '_') - file), file);
    if (!i || strcmp(names[i], names[i - 1]) != 0) {
      suite = suite_create(names[i]);
      srunner_add_suite(runner, suite);
    }
    TCase *group = tcase_create(tests[i].test->name);
    tcase_set_timeout(group, getenv("GRAFT_RANDOM_GRAPHS") || getenv("GRAFT_TEST_ENGINE") ? 0 : 300);
    tcase_add_loop_test(group, tests[i].test, 0, tests[i].count);
    suite_add_tcase(suite, group);
  }
  srunner_run_all(runner, CK_ENV);
  int failed = srunner_ntests_failed(runner), total = srunner_ntests_run(runner);
  srunner_free(runner);
  printf("%d passed, %d failed\n", total - failed, failed);
  return system(format("rm -rf %s", folder)) || failed || !total ? EXIT_FAILURE : EXIT_SUCCESS;
}
