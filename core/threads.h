/* The host engine's threads. This is the core's only use of oneTBB and of C++. */
#ifndef GRAFT_CORE_THREADS_H
#define GRAFT_CORE_THREADS_H

#include <graft/backend.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { THREADS_MAX = 512 };

typedef struct thread_pool thread_pool;

/* The processors that the process may use. */
uint32_t threads_available(void);
/* NULL for lack of memory. */
thread_pool *threads_create(uint32_t count);
void threads_destroy(thread_pool *pool);
/* As graft_host's parallel_for(). Without a pool, the calling thread does all the work. */
void threads_run(thread_pool *pool, size_t count, graft_task_fn *task, void *context);

#ifdef __cplusplus
}
#endif
#endif
