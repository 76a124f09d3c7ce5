#include "tests/support/pool.h"

typedef struct pool_task {
  struct pool_task *next;
  graft_pool_task_fn *run;
  void *context;
  size_t index, *remaining; /* that is NULL if nobody waits */
} pool_task;

static _Thread_local const test_pool *home;

static void *serve(void *argument) {
  test_pool *self = argument;
  home = self;
  pthread_mutex_lock(&self->lock);
  while (self->tasks || !self->is_closing) {
    pool_task *task = self->tasks;
    if (!task || self->is_held) {
      pthread_cond_wait(&self->changed, &self->lock);
      continue;
    }
    self->tasks = task->next;
    pthread_mutex_unlock(&self->lock);
    task->run(task->context, task->index);
    pthread_mutex_lock(&self->lock);
    if (task->remaining && --*task->remaining == 0)
      pthread_cond_broadcast(&self->changed);
    free(task);
  }
  pthread_mutex_unlock(&self->lock);
  return NULL;
}

static void parallel_for(void *user, size_t count, graft_pool_task_fn *run, void *context) {
  test_pool *self = user;
  size_t remaining = count;
  if (count > self->table.thread_count)
    abort();
  pthread_mutex_lock(&self->lock);
  self->call_count++;
  for (size_t i = 0; i < count; i++) {
    pool_task *task = malloc(sizeof *task);
    if (!task)
      abort();
    *task = (pool_task){self->tasks, run, context, i, self->table.is_asynchronous ? NULL : &remaining};
    self->tasks = task;
  }
  pthread_cond_broadcast(&self->changed);
  while (remaining && !self->table.is_asynchronous)
    pthread_cond_wait(&self->changed, &self->lock);
  pthread_mutex_unlock(&self->lock);
}

static bool is_inside(void *user) {
  return home == user;
}

void pool_open(test_pool *self, uint32_t thread_count, bool is_asynchronous) {
  *self =
      (test_pool){.table = {sizeof self->table, self, parallel_for, is_inside, NULL, thread_count, is_asynchronous}};
  pthread_mutex_init(&self->lock, NULL);
  pthread_cond_init(&self->changed, NULL);
  for (uint32_t i = 0; i < thread_count; i++)
    ck_assert_int_eq(pthread_create(&self->threads[i], NULL, serve, self), 0);
}

void pool_hold(test_pool *self, bool is_held) {
  pthread_mutex_lock(&self->lock);
  self->is_held = is_held;
  pthread_cond_broadcast(&self->changed);
  pthread_mutex_unlock(&self->lock);
}

void pool_close(test_pool *self) {
  pthread_mutex_lock(&self->lock);
  self->is_closing = true;
  pthread_cond_broadcast(&self->changed);
  pthread_mutex_unlock(&self->lock);
  for (uint32_t i = 0; i < self->table.thread_count; i++)
    pthread_join(self->threads[i], NULL);
}

graft_engine *pool_engine(const test_pool *self) {
  graft_engine *engine;
  OK(graft_engine_open_with("cpu", &(graft_engine_options){sizeof(graft_engine_options), .pool = &self->table},
                            &engine));
  return engine;
}
