/* The host engine's memory. */
#ifndef GRAFT_CORE_SUPPORT_HOST_MEMORY_H
#define GRAFT_CORE_SUPPORT_HOST_MEMORY_H

#include "core/support/error.h"

extern const graft_allocator host_allocator;
/* The least of the machine's memory and the limits on this process. */
uint64_t host_memory_limit(void);

#endif
