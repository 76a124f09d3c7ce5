/* A mutex that survives fork(): in the child it is free, whichever thread held it in the parent. */
#ifndef GRAFT_BASE_OS_MUTEX_H
#define GRAFT_BASE_OS_MUTEX_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

/* Zeroed, it is ready, and it needs no clean-up. */
typedef struct mutex {
  pthread_mutex_t native;
  atomic_uint generation;
} mutex;

/* How many forks lie between the process that loaded this library and the present one. */
unsigned fork_generation(void);
/* True if a thread that the fork left behind held it, so that what it guards may be half changed. */
bool mutex_lock(mutex *self);
void mutex_unlock(mutex *self);

#endif
