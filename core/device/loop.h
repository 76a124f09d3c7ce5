/* A parallel loop, for any source of threads. Each thread starts on its own share, which keeps data in its cache from
 * loop to loop, and then helps the others. So any one of them can finish the loop. */
#ifndef GRAFT_CORE_DEVICE_LOOP_H
#define GRAFT_CORE_DEVICE_LOOP_H

#include <graft/backend.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { THREADS_MAX = 512 };

typedef struct loop_share {
  size_t next, end; /* `next` is atomic */
} __attribute__((aligned(64))) loop_share;

typedef struct parallel_loop {
  graft_task_fn *task;
  void *context;
  uint32_t threads;
  loop_share shares[THREADS_MAX];
} parallel_loop;

/* Uses no more threads than there are tasks. */
void loop_start(parallel_loop *loop, size_t count, uint32_t threads, graft_task_fn *task, void *context);
/* Returns when each task has been taken. No two callers at once have the same `thread`. */
void loop_work(parallel_loop *loop, uint32_t thread);

#ifdef __cplusplus
}
#endif
#endif
