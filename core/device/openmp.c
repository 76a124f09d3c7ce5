/* A pool on a host's OpenMP runtime. */
#include "base/os/mutex.h"
#include "core/support/error.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct region {
  graft_pool_task_fn *task;
  void *context;
  size_t count;
  pthread_t caller;
  atomic_size_t next;
} region;

/* The caller has the first task each time, and so keeps its data in its cache. */
static void work(void *data) {
  region *self = data;
  if (pthread_equal(pthread_self(), self->caller))
    self->task(self->context, 0);
  for (size_t index; (index = self->next++) < self->count;)
    self->task(self->context, index);
}

/* The team has the host's own size, since GCC's runtime ends the threads that a smaller one leaves out. It also waits
 * for ever for those that a fork has left behind. */
static void parallel_for(void *user, size_t count, graft_pool_task_fn *task, void *context) {
  region self = {task, context, count, pthread_self(), 1};
  if (fork_generation())
    work(&self);
  else
    ((graft_openmp_fn *)user)(work, &self, 0, 0);
}

graft_status graft_thread_pool_of_openmp(graft_openmp_fn *parallel, uint32_t thread_count,
                                         graft_thread_pool *out_pool) {
  REQUIRE(parallel);
  const graft_thread_pool pool = {sizeof pool, (void *)parallel, parallel_for, .thread_count = thread_count};
  return sized_export(out_pool, &pool, __func__);
}
