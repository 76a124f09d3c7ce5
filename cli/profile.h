/* The time of each partition and kernel of a prepared runner. */
#ifndef GRAFT_CLI_PROFILE_H
#define GRAFT_CLI_PROFILE_H

#include "cli/job.h"

enum { PROFILED_RUNS = 25, KERNEL_OPS = 8 };

/* For each run. One in a loop has the sum of its rounds. */
typedef struct samples {
  double seconds[PROFILED_RUNS];
  double median; /* once the profile is whole */
} samples;

typedef struct kernel_profile {
  char name[96];
  uint64_t op_ids[KERNEL_OPS];
  size_t op_count;
  samples times;
} kernel_profile;

typedef struct partition_profile {
  graft_partition_info info; /* with the backend that ran it, which is not the owner if that declined at compilation */
  samples times;
  size_t rounds, runs; /* the first, in the last run */
  kernel_profile *kernels;
  size_t kernel_count, kernel_capacity, next_kernel;
} partition_profile;

/* Zeroed, it is safe to free. It holds while the context is not prepared again. */
typedef struct profile {
  partition_profile *partitions; /* in the order of the context's */
  size_t count, capacity, latest, run;
} profile;

/* Runs at least once, and for about that long. */
graft_status profile_take(profile *self, runner *ran, double seconds);
void profile_free(profile *self);
/* Sorts the values. */
double quantile(double *values, size_t count, double fraction);

#endif
