#include "plugins/cpu/backend.h"
#include "tests/kernels/check.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { TRIALS = 100 };

processor cpu;

static unsigned seed;
static bool is_timing;
static double best_seconds;

int64_t random_within(int64_t low, int64_t high) {
  return low + rand_r(&seed) % (high - low + 1);
}

int64_t choose(int64_t typical, int64_t low, int64_t high) {
  return is_timing ? typical : random_within(low, high);
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* The time of a call is that of the best batch, as noise only ever slows one down. */
bool repeat_call(int64_t done) {
  enum { BATCH = 64 };
  static double start, batch_start;
  if (!is_timing || done % BATCH)
    return is_timing || !done;
  double time = now();
  best_seconds = done ? fmin(best_seconds, (time - batch_start) / BATCH) : INFINITY;
  start = done ? start : time;
  batch_start = time;
  return time - start < 0.05;
}

typedef enum verdict { PASSED, FAILED, ABSENT, VERDICT_COUNT } verdict;

static verdict run_check(const kernel_check *check, unsigned first_seed, bool times) {
  printf("%-12s %-24s ", cpu.isa, check->name);
  fflush(stdout); /* so that a crash has a name */
  for (unsigned trial = 0; trial < TRIALS; trial++) {
    seed = first_seed + trial;
    bool exists = check->run(check->variant), is_right = end_trial(true);
    if (!is_right)
      printf("FAILED, with the seed %u\n", first_seed + trial);
    else if (!exists)
      puts("is not in this instruction set");
    if (!is_right || !exists)
      return is_right ? ABSENT : FAILED;
  }
  if (times) {
    is_timing = true;
    check->run(check->variant);
    end_trial(false);
    is_timing = false;
  }
  printf(times ? "ok %10.0f ns\n" : "ok\n", best_seconds * 1e9);
  return PASSED;
}

int main(int count, char **words) {
  const kernel_check *const tables[] = {gemm_checks, weight_only_checks, conv_checks,
                                        norm_checks, elementwise_checks, recurrent_checks};
  const char *only = "", *only_level = NULL;
  unsigned first_seed = 1;
  bool times = false;
  int tally[VERDICT_COUNT] = {0};
  for (int i = 1; i < count; i++)
    if (strcmp(words[i], "--time") == 0) {
      times = true;
    } else if (strcmp(words[i], "--seed") == 0 && i + 1 < count) {
      first_seed = (unsigned)strtoul(words[++i], NULL, 10);
    } else if (strcmp(words[i], "--level") == 0 && i + 1 < count) {
      only_level = words[++i];
    } else if (*words[i] != '-') {
      only = words[i];
    } else {
      fprintf(stderr, "usage: %s [--time] [--seed N] [--level ISA] [PART OF A KERNEL'S NAME]\n", words[0]);
      return 2;
    }
  for (int level = 0; cpu_levels[level]; level++) {
    if ((only_level && strcmp(only_level, cpu_levels[level]) != 0) || !cpu_open_level(level, &cpu))
      continue;
    cpu.isa = cpu_levels[level];
    for (size_t i = 0; i < sizeof tables / sizeof(kernel_check *); i++)
      for (const kernel_check *check = tables[i]; check->name; check++)
        if (strstr(check->name, only))
          tally[run_check(check, first_seed, times)]++;
  }
  printf("%d passed, %d failed\n", tally[PASSED], tally[FAILED]);
  return tally[FAILED] || !tally[PASSED];
}
