/* A compiled partition: steps that run in order, each on all threads. */
#ifndef GRAFT_CPU_RUNTIME_EXECUTABLE_H
#define GRAFT_CPU_RUNTIME_EXECUTABLE_H

#include "plugins/cpu/runtime/processor.h"
#include "plugins/cpu/runtime/worker.h"
#include "sdk/schedule/schedule.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct execution execution;

enum { STEP_OPS = 4 };

/* The start of each kind of step. */
typedef struct step {
  struct step *next;
  graft_status (*run)(const struct step *self, execution *now);
  char name[72];
  uint32_t ops[STEP_OPS]; /* whose results it stores, numbered as in ir_node, and then zeros */
} step;

#define NAME_STEP(self, ...) snprintf((self).base.name, sizeof(self).base.name, __VA_ARGS__)

/* A task should take about this many elements, to outweigh its start. */
enum { TASK_ELEMENTS = 16384 };

/* The scratch memory holds the temporaries, the buffers' addresses, and then an area for each thread: its worker, its
 * slots, and the current step's own part. */
typedef struct executable {
  sdk_arena arena; /* has the steps and all that they point to */
  step *first;
  const sdk_buffer *buffers;
  size_t table_offset, threads_offset, thread_bytes;
  int slot_count;
  uint32_t thread_count;
} executable;

struct execution {
  const executable *code;
  const graft_run *run;
  char **buffers;
  char *threads;
};

static inline int64_t extent_in(const execution *now, uint8_t number) {
  return now->run->extents[number - 1];
}

enum { WORKER_BYTES = 64 };

typedef void task_fn(const void *context, int64_t task, worker *thread);
void run_tasks(const execution *now, int64_t count, task_fn *task, const void *context);
graft_status run_steps(const step *first, execution *now);
graft_status executable_run(const void *state, const graft_run *run);

typedef struct builder {
  ir_graph ir;
  executable *code;
  step **link;
  int64_t threads, scratch_bytes; /* the most that a step needs for one thread */
  int64_t constant_bytes;
  struct weight_only_step *open_merge;     /* the latest step that others may be merged into */
  const struct blocks_step *latest_blocks; /* whose result the next product may share */
} builder;

/* builder.c */
/* Appends a copy of a step of `bytes` bytes, which needs `scratch_bytes` for each thread. */
graft_status add_step(builder *build, const step *added, size_t bytes, int64_t scratch_bytes);
/* The same for a step that is not appended, because another one runs it. */
graft_status keep_step(builder *build, const step *kept, size_t bytes, int64_t scratch_bytes, step **out_copy);
/* Notes that the step stores the node that is being emitted. */
void credit_step(const builder *build, step *self);
/* Reserves an aligned part of a thread's scratch memory, and gives its offset. */
int64_t carve(int64_t *total, int64_t count, int64_t item_bytes);

#endif
