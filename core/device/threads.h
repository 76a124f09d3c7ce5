/* The host engine's own threads. This is the core's only use of oneTBB and of C++. */
#ifndef GRAFT_CORE_DEVICE_THREADS_H
#define GRAFT_CORE_DEVICE_THREADS_H

#include "core/device/loop.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct thread_arena thread_arena;

/* The processors that the process may use. */
uint32_t threads_available(void);
/* NULL for lack of memory. No thread is started before the first loop. */
thread_arena *threads_create(uint32_t count);
void threads_destroy(thread_arena *own);
/* Finishes a loop that has been started. */
void threads_run(thread_arena *own, parallel_loop *loop);

#ifdef __cplusplus
}
#endif
#endif
