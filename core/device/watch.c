#include "core/device/watch.h"

#include "core/support/trace.h"

static const double ASKING_SECONDS = 0.05;

static bool needs_clock(const run_watch *self) {
  return self->given.timeout_seconds > 0 || self->given.should_stop;
}

void watch_start(run_watch *self, const graft_run_options *given) {
  self->is_cancelled = false;
  self->given = *given;
  self->start = self->last_asked = needs_clock(self) ? trace_clock() : 0;
}

graft_status watch_check(run_watch *self) {
  const double now = needs_clock(self) ? trace_clock() : 0, timeout = self->given.timeout_seconds;
  if (timeout > 0 && now - self->start > timeout)
    return FAIL(GRAFT_CANCELLED, "the run took longer than its timeout of %g s", timeout);
  if (self->given.should_stop && now - self->last_asked >= ASKING_SECONDS) {
    if (self->given.should_stop(self->given.user))
      self->is_cancelled = true;
    self->last_asked = trace_clock();
  }
  return self->is_cancelled ? FAIL(GRAFT_CANCELLED, "the run was cancelled") : GRAFT_OK;
}
