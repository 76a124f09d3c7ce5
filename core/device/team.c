#include "core/device/team.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* A helper yields this often, waiting for the next loop, before it sleeps. */
enum { PATIENCE = 200 };

typedef struct job {
  struct job *next;
  team *home;
  team_job_fn *run;
  void *context;
  uint64_t number;
  atomic_uint references; /* the queue's, and one for each of the pool's calls */
} job;

struct team {
  atomic_uint references;
  graft_thread_pool pool;
  pid_t process;
  pthread_mutex_t lock; /* of all that follows */
  pthread_cond_t changed;
  job *first, **last;
  uint64_t submitted, finished;
  atomic_uint news; /* counts the changes */
  bool has_driver;
  parallel_loop *loop;
  uint32_t joined;     /* the threads that have entered the loop */
  atomic_uint helping; /* those that are still in it, but for the driver */
  uint64_t failed;     /* the first job that failed, or 0 */
  graft_status status;
  char message[512];
};

graft_status team_create(const graft_thread_pool *pool, team **out_team) {
  team *self = calloc(1, sizeof *self);
  if (!self)
    return FAIL_MEMORY();
  self->references = 1;
  self->pool = *pool;
  self->process = getpid();
  self->last = &self->first;
  pthread_mutex_init(&self->lock, NULL);
  pthread_cond_init(&self->changed, NULL);
  *out_team = self;
  return GRAFT_OK;
}

team *team_retain(team *self) {
  self->references++;
  return self;
}

void team_release(team *self) {
  if (!self || --self->references || self->process != getpid())
    return;
  pthread_mutex_destroy(&self->lock);
  pthread_cond_destroy(&self->changed);
  free(self);
}

static void job_release(job *self) {
  if (--self->references == 0)
    free(self);
}

static void announce(team *self) {
  self->news++;
  pthread_cond_broadcast(&self->changed);
}

/* These three are entered and left with the lock held. */
static void drive(team *self) {
  job *next = self->first;
  self->first = next->next;
  if (!self->first)
    self->last = &self->first;
  self->has_driver = true;
  pthread_mutex_unlock(&self->lock);
  graft_status status = next->run(next->context);
  job_release(next);
  pthread_mutex_lock(&self->lock);
  self->has_driver = false;
  self->finished++;
  if (status != GRAFT_OK && !self->failed) {
    self->failed = self->finished;
    self->status = status;
    snprintf(self->message, sizeof self->message, "%s", graft_last_error());
  }
  announce(self);
}

static void help_or_wait(team *self) {
  unsigned seen = self->news;
  parallel_loop *loop = self->loop && self->joined < self->loop->threads ? self->loop : NULL;
  uint32_t thread = loop ? self->joined++ : 0;
  self->helping += loop != NULL;
  pthread_mutex_unlock(&self->lock);
  if (loop) {
    loop_work(loop, thread);
    self->helping--;
  }
  for (int i = 0; i < PATIENCE && self->news == seen; i++)
    sched_yield();
  pthread_mutex_lock(&self->lock);
  while (self->news == seen)
    pthread_cond_wait(&self->changed, &self->lock);
}

static void work_until(team *self, uint64_t number) {
  while (self->finished < number)
    if (self->has_driver)
      help_or_wait(self);
    else
      drive(self);
}

static void arrive(void *context, size_t index) {
  (void)index;
  job *own = context;
  team *self = own->home;
  pthread_mutex_lock(&self->lock);
  work_until(self, own->number);
  pthread_mutex_unlock(&self->lock);
  job_release(own);
  team_release(self);
}

static graft_status check_process(const team *self) {
  if (self->process == getpid())
    return GRAFT_OK;
  return FAIL(GRAFT_INVALID_ARGUMENT, "the stream's thread pool was left behind by fork(): create a new stream");
}

graft_status team_submit(team *self, team_job_fn *run, void *context, uint64_t *out_number) {
  GRAFT_TRY(check_process(self));
  job *added = malloc(sizeof *added);
  if (!added)
    return FAIL_MEMORY();
  *added = (job){.home = self, .run = run, .context = context};
  atomic_init(&added->references, 1 + self->pool.thread_count);
  self->references += self->pool.thread_count;
  pthread_mutex_lock(&self->lock);
  *out_number = added->number = ++self->submitted;
  *self->last = added;
  self->last = &added->next;
  pthread_mutex_unlock(&self->lock);
  self->pool.parallel_for(self->pool.user, self->pool.thread_count, arrive, added);
  return GRAFT_OK;
}

/* One of the pool's own threads may be the only one that could do the work, so it does. */
graft_status team_wait(team *self, uint64_t number) {
  GRAFT_TRY(check_process(self));
  pthread_mutex_lock(&self->lock);
  uint64_t last = number < self->submitted ? number : self->submitted;
  bool is_pending = self->finished < last;
  pthread_mutex_unlock(&self->lock);
  bool is_inside = is_pending && self->pool.is_inside && self->pool.is_inside(self->pool.user);
  if (is_pending && !is_inside && self->pool.wait)
    self->pool.wait(self->pool.user);
  pthread_mutex_lock(&self->lock);
  if (is_inside)
    work_until(self, last);
  while (self->finished < last)
    pthread_cond_wait(&self->changed, &self->lock);
  graft_status status = self->failed && self->failed <= last ? FAIL(self->status, "%s", self->message) : GRAFT_OK;
  if (status != GRAFT_OK && number == UINT64_MAX)
    self->failed = 0;
  pthread_mutex_unlock(&self->lock);
  return status;
}

void team_run(team *self, parallel_loop *loop) {
  pthread_mutex_lock(&self->lock);
  self->loop = loop;
  self->joined = 1;
  announce(self);
  pthread_mutex_unlock(&self->lock);
  loop_work(loop, 0);
  pthread_mutex_lock(&self->lock);
  self->loop = NULL;
  pthread_mutex_unlock(&self->lock);
  while (self->helping)
    sched_yield();
}
