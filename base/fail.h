/* Failing with a message, in a form whose value compilers and analysers can see. */
#ifndef GRAFT_BASE_FAIL_H
#define GRAFT_BASE_FAIL_H

#include <graft/graft.h>

#define FAIL(status, ...) (graft_fail(status, __VA_ARGS__), status)
#define FAIL_MEMORY() FAIL(GRAFT_OUT_OF_MEMORY, "%s: out of memory", __func__)

#endif
