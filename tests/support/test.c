#include "tests/support/test.h"

#include <stdarg.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

char shell_output[1 << 16];

void expect_status(graft_status found, graft_status expected, const char *text, const char *call, const char *file,
                   int line) {
  if (found == expected && strstr(graft_last_error(), text))
    return;
  ck_abort_msg("%s:%d: %.200s gave \"%s\" (%.900s), not \"%s\" (%s)", file, line, call, graft_status_name(found),
               graft_last_error(), graft_status_name(expected), text);
}

const char *format(const char *pattern, ...) {
  static char texts[32][2048];
  static unsigned next;
  char *text = texts[next++ % COUNT(texts)];
  va_list arguments;
  va_start(arguments, pattern);
  vsnprintf(text, sizeof *texts, pattern, arguments);
  va_end(arguments);
  return text;
}

const char *temporary(const char *name) {
  static char folder[256];
  if (!folder[0]) {
    snprintf(folder, sizeof folder, "%s/XXXXXX", getenv("TEST_FOLDER"));
    ck_assert(mkdtemp(folder));
  }
  return format("%s/%s", folder, name);
}

const char *write_file(const char *name, const void *data, size_t bytes) {
  FILE *file = fopen(temporary(name), "wb");
  ck_assert(file && fwrite(data, 1, bytes, file) == bytes && fclose(file) == 0);
  return temporary(name);
}

int shell(const char *command) {
  FILE *pipe = popen(format("cd '%s' && PATH='%s':$PATH && { %s; } 2>&1", temporary(""), BUILD_DIR, command), "r");
  ck_assert(pipe);
  shell_output[fread(shell_output, 1, sizeof shell_output - 1, pipe)] = 0;
  int status = pclose(pipe);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

void install_mock(const char *name) {
  ck_assert_int_eq(shell(format("cp '%s/tests/.libs/mock.so' %s.so", BUILD_DIR, name)), 0);
  setenv("GRAFT_BACKEND_PATH", temporary(""), 1);
}

#ifdef __x86_64__
static const char *const levels[] = {"", "avx2", "avx512", "avx512_vnni", "avx512_bf16", ""};

static bool processor_has(int target) {
  const bool has[] = {true,
                      __builtin_cpu_supports("avx2"),
                      __builtin_cpu_supports("avx512vl"),
                      __builtin_cpu_supports("avx512vnni"),
                      __builtin_cpu_supports("avx512bf16"),
                      __builtin_cpu_supports("avx2")};
  return has[target];
}
#else
static const char *const levels[] = {"", "neon", "neon_dotprod", "neon_i8mm", "neon_bf16", "neon_bf16"};

/* The backend itself stays below what the processor lacks. */
static bool processor_has(int target) {
  return target < TARGET_COUNT;
}
#endif

/* A level that the processor lacks is no skip: the emulation runs the same source. It repeats the lowest with more
 * threads. */
const char *use_target(int target) {
  if (getenv("GRAFT_TEST_ENGINE"))
    return target == 1 ? getenv("GRAFT_TEST_ENGINE") : NULL;
  bool is_emulated = target && !*levels[target];
  const char *file =
      is_emulated ? BUILD_DIR "/tests/emulated/.libs/emulated.so" : BUILD_DIR "/.libs/" CPU_BACKEND ".so";
  if (target && (!processor_has(1) || access(file, R_OK) != 0)) {
    printf("SKIP: a test of %s needs %s and %s\n", is_emulated ? "emulated AVX-512" : levels[target], levels[1], file);
    return NULL;
  }
  setenv("GRAFT_CPU_ISA", levels[processor_has(target) ? target : 1], 1);
  setenv("GRAFT_NUM_THREADS", format("%d", target ? target : 2), 1);
  if (is_emulated)
    setenv("GRAFT_BACKEND_PATH", BUILD_DIR "/tests/emulated/.libs", 1);
  return is_emulated ? "emulated" : target ? CPU_BACKEND : "reference";
}

bool is_sampled(void) {
  static uint64_t count;
  const char *step = getenv("GRAFT_TEST_SAMPLE");
  return !step || (++count * UINT64_C(0x9e3779b97f4a7c15) >> 40) % strtoull(step, NULL, 10) == 0;
}
