/* What the benchmarks that call graft directly share. */
#ifndef GRAFT_BENCH_TIMING_H
#define GRAFT_BENCH_TIMING_H

#include <graft/graft.h>

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static inline void require_zero(int result, const char *call) {
  if (!result)
    return;
  fprintf(stderr, "%s failed. %s\n", call, graft_last_error());
  exit(EXIT_FAILURE);
}
#define DO(call) require_zero(call, #call)

static inline double milliseconds_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e3 + (double)now.tv_nsec * 1e-6;
}

static inline int compare_doubles(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static inline double median_of(double *samples, size_t count) {
  qsort(samples, count, sizeof *samples, compare_doubles);
  return samples[count / 2];
}

#endif
