/* What the process's control groups allow it, as in a container or a systemd unit. */
#ifndef GRAFT_CORE_SUPPORT_CGROUP_H
#define GRAFT_CORE_SUPPORT_CGROUP_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* UINT64_MAX where there is no limit. */
typedef struct cgroup_limits {
  uint64_t memory_bytes;
  uint64_t processors; /* the quota of processor time, rounded up */
} cgroup_limits;

/* The least over the process's own groups and all above them, of version 1 or 2. `root` is the folder that holds proc
 * and sys, so "" for this system. */
cgroup_limits cgroup_limits_of(const char *root);

#ifdef __cplusplus
}
#endif
#endif
