/* Helpers for the per-thread message. */
#ifndef GRAFT_CORE_SUPPORT_ERROR_H
#define GRAFT_CORE_SUPPORT_ERROR_H

#include "base/fail.h"

#include <graft/backend.h>

#define REQUIRE(pointer)                                                                                               \
  do {                                                                                                                 \
    if (!(pointer))                                                                                                    \
      return FAIL(GRAFT_INVALID_ARGUMENT, "%s: %s is NULL", __func__, #pointer);                                       \
  } while (0)

/* Forgets the message, so that a backend that fails without one is not given an older one. */
void error_clear(void);
/* The message, or a stand-in if there is none. */
const char *error_reason(void);
/* Puts "op ID (KIND "NAME"): " before the message, and returns `status`. */
graft_status error_in_op(graft_status status, uint64_t id, const char *kind, const char *name);
/* Copies a sized struct to a caller's, which may be of an older or newer release. Both start with their size. */
graft_status sized_export(void *target, const void *source, const char *function);
/* Copies a backend's sized struct, and zeroes the slots that it lacks. */
void sized_import(void *target, size_t target_size, const void *source);

/* The same for a caller's struct, which is refused if its size is not set. `what` names it. */
graft_status sized_take(void *target, size_t target_size, const void *source, const char *what);

#endif
