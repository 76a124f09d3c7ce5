/* graft conform. Each case runs in a process of its own, and leaves what it allocates to that process's end. */
#ifndef GRAFT_CLI_CONFORM_CONFORM_H
#define GRAFT_CLI_CONFORM_CONFORM_H

#include "cli/cli.h"
#include "cli/conform/notation.h"
#include "cli/cost.h"

/* How a case's process ends. Any other way is a finding too. */
enum { CASE_PASSED = 90, CASE_FAILED, CASE_DOES_NOT_APPLY };

typedef struct subject {
  const char *path, *name;
  uint64_t seed;
} subject;

/* main.c */
_Noreturn void case_fail(const char *format, ...) GRAFT_PRINTF(1, 2);
_Noreturn void case_skip(void);
void case_require(graft_status status, const char *what);
void *case_allocate(size_t bytes);

/* trial.c: one form's graph, with the reference's value for each tensor. */
enum { TRIAL_TENSORS = 24 };

typedef struct variation {
  const char *name, *type;
  int input_style, output_style; /* 0 for dense */
  graft_policy policy;
} variation;

typedef struct trial {
  graft_graph *graph;
  const graft_view *view;
  graft_desc descs[TRIAL_TENSORS]; /* by id */
  void *values[TRIAL_TENSORS];     /* of an input as it is laid out, and else dense */
  error_bound bounds[TRIAL_TENSORS];
  graft_partition **partitions;
  size_t partition_count;
} trial;

/* Gives whether the backend claims any of it. Only then does it have values. */
bool trial_open(trial *self, graft_engine *engine, int form, const variation *how, uint64_t seed);
/* A partition's view if the backend runs it, and else NULL. */
const graft_view *trial_claimed(const trial *self, size_t partition);
/* NULL if the backend declines. With `is_free`, an output that stays inside the graph may get any layout, which is
 * noted. */
graft_compiled *trial_compile(trial *self, graft_engine *engine, size_t partition, bool is_free);
/* Runs each of the backend's partitions in guarded memory, and compares. */
void trial_check(trial *self, graft_engine *engine, const variation *how);

/* rules.c */
typedef struct rule {
  const char *name;
  void (*check)(const subject *plugin);
} rule;
/* Ends with an entry without a name. */
extern const rule rules[];
graft_engine *open_engine(const subject *plugin, const graft_host_allocator *allocator);

#endif
