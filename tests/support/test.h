/* What all tests share. Check runs each test in a process of its own, so a test may set the environment. */
#ifndef GRAFT_TESTS_SUPPORT_TEST_H
#define GRAFT_TESTS_SUPPORT_TEST_H

#include <graft/graft.h>

#include <check.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

/* Defines a test that runs `count` times, with _i from 0. Its file is its suite, and its name its case. */
#define TEST_EACH(name, count)                                                                                         \
  static void name##_body(int _i);                                                                                     \
  __attribute__((constructor)) static void name##_register(void) {                                                     \
    static const TTest test = {#name, name##_body, __FILE__, __LINE__};                                                \
    test_register(&test, count);                                                                                       \
  }                                                                                                                    \
  static void name##_body(int _i __attribute__((unused)))
#define TEST(name) TEST_EACH(name, 1)
void test_register(const TTest *test, int count);

#define OK(call) expect_status(call, GRAFT_OK, "", #call, __FILE__, __LINE__)
/* The call must fail with this status, and a message that has this text. */
#define REFUSED(call, status, text) expect_status(call, status, text, #call, __FILE__, __LINE__)
void expect_status(graft_status found, graft_status expected, const char *text, const char *call, const char *file,
                   int line);
#define CONTAINS(whole, part) ck_assert_msg(strstr(whole, part), "\"%s\" is not in: %.1500s", part, whole)

/* Text that lasts for the next few calls. */
const char *format(const char *pattern, ...) GRAFT_PRINTF(1, 2);
/* A path in a folder of this test's own. */
const char *temporary(const char *name);
const char *write_file(const char *name, const void *data, size_t bytes);
/* Runs a shell command in that folder, and gives its exit code. `shell_output` has what it printed. */
int shell(const char *command);
extern char shell_output[];

#ifdef __x86_64__
#define CPU_BACKEND "cpu_avx"
#else
#define CPU_BACKEND "cpu_neon"
#endif

/* Puts the mock backend on the search path under this name, which decides how it behaves. */
void install_mock(const char *name);

/* The engines that every op is tried on: reference, then each instruction set, and on x86 emulated AVX-512. */
enum { TARGET_COUNT = 6 };
/* Sets the environment, and gives the engine's name. NULL, with a notice, if this machine or build lacks it.
 * GRAFT_TEST_ENGINE names an engine that takes the place of them all. */
const char *use_target(int target);
/* Whether to try the next case: each, or about one in GRAFT_TEST_SAMPLE, as a GPU's kernels are slow to build. */
bool is_sampled(void);

#endif
