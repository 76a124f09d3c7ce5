#include "base/os/mutex.h"

static unsigned generation;
static pthread_mutex_t renewal = PTHREAD_MUTEX_INITIALIZER;

static void enter_child(void) {
  generation++;
  pthread_mutex_init(&renewal, NULL);
}

__attribute__((constructor)) static void watch_forks(void) {
  pthread_atfork(NULL, NULL, enter_child);
}

unsigned fork_generation(void) {
  return generation;
}

/* The first thread to use the mutex in this process renews it, and leaves with it locked. */
static bool try_renewal(mutex *self, bool *out_was_held) {
  pthread_mutex_lock(&renewal);
  bool is_first = self->generation != generation;
  if (is_first) {
    *out_was_held = pthread_mutex_trylock(&self->native) != 0;
    if (*out_was_held) {
      pthread_mutex_init(&self->native, NULL);
      pthread_mutex_lock(&self->native);
    }
    self->generation = generation;
  }
  pthread_mutex_unlock(&renewal);
  return is_first;
}

bool mutex_lock(mutex *self) {
  bool was_held = false;
  if (self->generation == generation || !try_renewal(self, &was_held))
    pthread_mutex_lock(&self->native);
  return was_held;
}

void mutex_unlock(mutex *self) {
  pthread_mutex_unlock(&self->native);
}
