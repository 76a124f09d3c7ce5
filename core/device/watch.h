/* What may end a run early: a cancellation, a timeout, or the caller's function. Zeroed, nothing does. */
#ifndef GRAFT_CORE_DEVICE_WATCH_H
#define GRAFT_CORE_DEVICE_WATCH_H

#include "core/support/error.h"

#include <stdatomic.h>

typedef struct run_watch {
  atomic_bool is_cancelled; /* any thread may set it */
  graft_run_options given;
  double start, last_asked;
} run_watch;

void watch_start(run_watch *self, const graft_run_options *given);
graft_status watch_check(run_watch *self);

#endif
