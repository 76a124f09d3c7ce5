#include "cli/progress.h"

#include <pthread.h>
#include <stdarg.h>
#include <unistd.h>

enum { TICK_MICROSECONDS = 250000 };
static const double QUIET_SECONDS = 0.4;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* of these three */
static char work[256];
static double began;
static bool is_shown;

static void *tick(void *unused) {
  for (;;) {
    usleep(TICK_MICROSECONDS);
    pthread_mutex_lock(&lock);
    if (*work && clock_seconds() - began > QUIET_SECONDS) {
      fprintf(stderr, "\r%.68s (%.0f s)\033[K", printable(work).text, clock_seconds() - began);
      is_shown = true;
    }
    pthread_mutex_unlock(&lock);
  }
  return unused;
}

static void start_ticking(void) {
  pthread_t thread;
  if (isatty(STDERR_FILENO) && pthread_create(&thread, NULL, tick, NULL) == 0)
    pthread_detach(thread);
}

void progress_begin(const char *format, ...) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  va_list arguments;
  pthread_once(&once, start_ticking);
  pthread_mutex_lock(&lock);
  va_start(arguments, format);
  vsnprintf(work, sizeof work, format, arguments);
  va_end(arguments);
  began = clock_seconds();
  pthread_mutex_unlock(&lock);
}

void progress_end(void) {
  pthread_mutex_lock(&lock);
  if (is_shown)
    fputs("\r\033[K", stderr);
  is_shown = false;
  *work = 0;
  pthread_mutex_unlock(&lock);
}

graft_status progress_after(graft_status status) {
  progress_end();
  return status;
}
