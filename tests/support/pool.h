/* A thread pool as an application would bring one. Its queue is a stack, so it keeps no order. */
#ifndef GRAFT_TESTS_SUPPORT_POOL_H
#define GRAFT_TESTS_SUPPORT_POOL_H

#include "tests/support/test.h"

#include <pthread.h>

typedef struct test_pool {
  graft_thread_pool table;
  pthread_t threads[8];
  pthread_mutex_t lock; /* of all that follows */
  pthread_cond_t changed;
  struct pool_task *tasks;
  int call_count;
  bool is_held, is_closing;
} test_pool;

void pool_open(test_pool *self, uint32_t thread_count, bool is_asynchronous);
/* While it is held, no task starts. */
void pool_hold(test_pool *self, bool is_held);
/* Finishes the queue first. */
void pool_close(test_pool *self);
graft_engine *pool_engine(const test_pool *self);

#endif
