/* What `graft conform` tries on a backend. Each case runs in a process of its own, and leaves what it allocates to that
 * process's end. */
#ifndef GRAFT_CLI_CONFORM_CONFORM_H
#define GRAFT_CLI_CONFORM_CONFORM_H

#include "cli/cli.h"
#include "cli/conform/sketch.h"
#include "cli/cost.h"

typedef struct subject {
  const char *path, *name; /* of the plugin; the name is an engine's */
  uint64_t seed;
  int seconds; /* for each case */
} subject;

/* ---- process.c ---- */

typedef enum verdict_of_case { CASE_PASSED = 90, CASE_DOES_NOT_APPLY, CASE_FAILED, CASE_HANGS } verdict_of_case;

typedef struct outcome {
  verdict_of_case verdict;
  char finding[2048];
} outcome;

/* Gives the cases a folder, which also has their saved executables. A GPU's kernels stay where GRAFT_CACHE_DIR has
 * them. */
graft_status cases_begin(const char **out_folder);
void cases_end(void);
/* The caller must not have started any backend. A case starts without saved executables, unless it is within another.
 */
outcome case_run(void (*body)(const void *context), const void *context, int seconds);
/* These are for the body. What it is doing goes with any finding, also with a crash. */
void case_doing(const char *activity);
_Noreturn void case_fail(const char *format, ...) GRAFT_PRINTF(1, 2);
_Noreturn void case_skip(void);
static inline void case_require(graft_status status, const char *what) {
  if (status != GRAFT_OK)
    case_fail("%s failed: %s", what, graft_last_error());
}
void *case_allocate(size_t bytes);
enum { FRESH_BYTE = 0x7e }; /* what malloc() gives in a case */
/* Without the CPU behind a device. `options` may be NULL. */
graft_engine *open_engine(const subject *plugin, const graft_engine_options *options);

/* ---- trial.c: a graph, with the right value for each tensor that a partition reads or writes ---- */

/* There are two sets of inputs, so that a backend that holds on to one shows. */
enum { WORLDS = 2 };

typedef struct trial {
  const subject *plugin;
  graft_engine *engine;
  const graft_graph *graph;
  const graft_view *view;
  graft_partition **partitions;
  size_t partition_count;
  char *const *given_values; /* NULL, or as in a sketch */
  const char *oracle_name;   /* "reference", or the backend itself where it has ops of its own */
  graft_program_info oracle;
  graft_context *contexts[WORLDS];
  int64_t lengths[WORLDS]; /* for `extents`, and the host scalars of s32 that mask padding */
  /* These have an entry for each tensor. */
  graft_extents *extents; /* may be NULL; only extent 1 is used, on axis 0 */
  graft_desc *descs;
  void **values[WORLDS]; /* dense */
  error_bound *bounds;
  double *magnified[WORLDS]; /* NULL until it is needed */
} trial;

/* It starts with the first three set, and perhaps `given_values` and `lengths`. Gives whether the backend claims any of
 * the graph. Only then does it have values. */
bool trial_open(trial *self, graft_policy policy);
/* A partition's view if the backend runs it, and else NULL. */
const graft_view *trial_claimed(const trial *self, size_t partition);
uint32_t trial_tensor(const trial *self, uint64_t id);
size_t bytes_of(const graft_desc *desc);
/* How a tensor of any layout is written and read. */
graft_desc host_form(const graft_desc *desc);
/* A tensor's values in that form, with NaN in its gaps and its padding. */
void *trial_values(const trial *self, int world, const graft_desc *desc);
/* Fails unless `found`, which is in that form, is right. */
void trial_compare(trial *self, int world, const graft_desc *desc, const void *found);

/* ---- rig.c: one compiled partition, with each tensor between guards ---- */

typedef struct guarded {
  graft_desc desc;
  graft_tensor *whole, *tensor;
  size_t before, bytes;
  unsigned char *initial;
  void *data;
} guarded;

typedef struct rig {
  trial *graph;
  const graft_view *view;
  const graft_compiled *compiled;
  graft_stream *stream;
  guarded *ports, scratch;
  graft_tensor **tensors;
  int world;
} rig;

enum { UNBAKED = -1 };
/* With the constants of a world, unless that is UNBAKED. Outputs that stay inside the graph may get any layout. */
graft_status rig_try_compile(trial *graph, size_t partition, int baked_world, graft_compiled **out_compiled);
/* NULL if the backend declines. */
graft_compiled *rig_compile(trial *graph, size_t partition, int baked_world);
/* With `is_at_edge`, tensors of the host end at an unmapped page, in place of a guard. */
rig rig_open(trial *graph, size_t partition, const graft_compiled *compiled, bool is_at_edge);
/* Writes the inputs, unless they have that world's values already, and spoils the outputs and the scratch memory. */
void rig_fill(rig *self, int world);
graft_status rig_submit(const rig *self, graft_execute_options options);
/* After the work has ended. */
void rig_verify(const rig *self);
void rig_run(rig *self, int world);

/* ---- graphs.c: all that is tried on a graph ---- */

/* Each partition by itself. With `has_threads`, the host's backends also get many threads. */
void check_partitions(trial *self, graft_policy policy, bool has_threads);
/* As `graft check` does. The backend has to claim all of it. */
void check_whole(trial *self, graft_policy policy);

/* A graph in a file. */
typedef struct probe {
  subject plugin;
  const char *path;
  graft_policy policy;
  bool is_guarded;
} probe;
outcome probe_run(const probe *self);

/* ---- shrink.c ---- */

/* Replaces the probe's file by the smallest graph that is found to fail too, and gives what that shows. The verdict is
 * CASE_DOES_NOT_APPLY if not even the first does. */
outcome shrink(probe *self);

/* ---- rules.c, rules_of_order.c, rules_of_memory.c, rules_of_compiling.c ---- */

typedef struct rule {
  const char *name;
  void (*check)(const subject *plugin);
} rule;
/* Ends with an entry without a name. */
extern const rule rules[];
typedef void rule_fn(const subject *plugin);
rule_fn check_concurrency, check_events, check_lifetimes, check_balance, check_errors, check_allocations, check_extents,
    check_saving, check_own_ops;

typedef struct variation {
  const char *name, *type;
  int input_style, output_style; /* 0 for dense */
  graft_policy policy;
} variation;
/* A trial that is ready to be opened. */
trial trial_of_sketch(const subject *plugin, graft_engine *engine, const sketch *drawn, int output_style);
sketch *sketch_of_form(int form, const variation *how);
/* An open trial of a form that the backend takes as one partition, and compiles. With `is_repeatable`, its first result
 * can be the first input of another run. */
trial *find_trial(const subject *plugin, graft_engine *engine, bool is_repeatable);

#endif
