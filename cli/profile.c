#include "cli/profile.h"

#include "base/array.h"

static int compare_doubles(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double quantile(double *values, size_t count, double fraction) {
  qsort(values, count, sizeof *values, compare_doubles);
  return count ? values[(size_t)(fraction * (double)(count - 1) + 0.5)] : 0;
}

static void record_kernel(partition_profile *owner, const graft_timing *timing, size_t run) {
  if (owner->next_kernel == owner->kernel_count) {
    if (!array_reserve(&owner->kernels, &owner->kernel_capacity, owner->kernel_count + 1, sizeof *owner->kernels))
      return;
    kernel_profile *added = &owner->kernels[owner->kernel_count++];
    *added = (kernel_profile){0};
    snprintf(added->name, sizeof added->name, "%s", timing->kernel);
    for (; added->op_count < timing->op_count && added->op_count < KERNEL_OPS; added->op_count++)
      added->op_ids[added->op_count] = timing->op_ids[added->op_count];
  }
  owner->kernels[owner->next_kernel++].times.seconds[run] += timing->seconds;
}

/* Partitions mostly come in their order, so the search starts at the latest. */
static partition_profile *find(profile *self, uint64_t id) {
  for (size_t i = 0; i < self->count; i++, self->latest++)
    if (self->partitions[self->latest %= self->count].info.id == id)
      return &self->partitions[self->latest];
  if (!array_reserve(&self->partitions, &self->capacity, self->count + 1, sizeof *self->partitions))
    return NULL;
  self->partitions[self->count] = (partition_profile){.info = {.size = sizeof(graft_partition_info), .id = id}};
  return &self->partitions[self->latest = self->count++];
}

static void record(void *user, const graft_timing *timing) {
  profile *self = user;
  partition_profile *found = find(self, timing->partition_id);
  if (found && timing->kernel) {
    record_kernel(found, timing, self->run);
  } else if (found) {
    found->info.backend = timing->backend;
    found->times.seconds[self->run] += timing->seconds;
    found->next_kernel = 0;
    found->runs += found->rounds++ == 0;
  }
}

static graft_status observe_runs(profile *self, graft_context *context, double seconds) {
  for (const double end = clock_seconds() + seconds; self->run < PROFILED_RUNS && (!self->run || clock_seconds() < end);
       self->run++) {
    for (size_t i = 0; i < self->count; i++)
      self->partitions[i].rounds = 0;
    GRAFT_TRY(graft_context_run(context));
  }
  return GRAFT_OK;
}

/* Of the runs that it took part in, which are the slowest. */
static void find_median(samples *times, size_t runs) {
  qsort(times->seconds, PROFILED_RUNS, sizeof *times->seconds, compare_doubles);
  times->median = quantile(times->seconds + PROFILED_RUNS - runs, runs, 0.5);
}

/* The parts of a model that is interpreted may be compiled anew in any run. So only now are the partitions known. */
static graft_status keep_current(profile *self, profile *seen, const graft_context_info *prepared) {
  if (!(self->partitions = array_create(prepared->partition_count, sizeof *self->partitions)))
    return FAIL_MEMORY();
  for (size_t i = 0; i < prepared->partition_count; i++) {
    graft_partition_info info = {.size = sizeof info};
    GRAFT_TRY(graft_partition_describe(prepared->partitions[i], &info));
    partition_profile *found = find(seen, info.id), *kept = &self->partitions[self->count];
    if (!found)
      return FAIL_MEMORY();
    info.backend = found->info.backend ? found->info.backend : info.backend;
    *kept = *found;
    kept->info = info;
    found->kernels = NULL;
    self->count++;
    find_median(&kept->times, kept->runs);
    for (size_t k = 0; k < kept->kernel_count; k++)
      find_median(&kept->kernels[k].times, kept->runs);
  }
  return GRAFT_OK;
}

graft_status profile_take(profile *self, runner *ran, double seconds) {
  profile seen = {0};
  GRAFT_TRY(graft_context_observe(ran->context, record, &seen));
  graft_status status = observe_runs(&seen, ran->context, seconds);
  graft_context_observe(ran->context, NULL, NULL);
  if (status == GRAFT_OK)
    status = graft_context_describe(ran->context, &ran->prepared);
  if (status == GRAFT_OK)
    status = keep_current(self, &seen, &ran->prepared);
  profile_free(&seen);
  return status;
}

void profile_free(profile *self) {
  for (size_t i = 0; i < self->count; i++)
    free(self->partitions[i].kernels);
  free(self->partitions);
}
