/* Placing buffers in one arena by their lifetimes. */
#ifndef GRAFT_CORE_PLAN_PLACEMENT_H
#define GRAFT_CORE_PLAN_PLACEMENT_H

#include "core/support/error.h"

/* As graft_host's plan_buffers(). */
graft_status placement_plan(graft_lifetime *buffers, size_t count, size_t *out_bytes);

/* Stops at SIZE_MAX, which no engine can hold. */
static inline size_t bytes_add(size_t a, size_t b) {
  return a > SIZE_MAX - b ? SIZE_MAX : a + b;
}

#endif
