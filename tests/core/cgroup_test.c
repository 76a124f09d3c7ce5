/* The limits of a container, read from a folder that stands for its /proc and /sys. */
#include "core/support/cgroup.h"
#include "tests/support/test.h"

#define NONE UINT64_MAX

typedef struct layout {
  const char *groups; /* /proc/self/cgroup */
  const char *files;  /* words of PATH=CONTENT under /sys/fs/cgroup, with _ for a space after the = */
  cgroup_limits right;
} layout;

static const layout layouts[] = {
    {"0::/", "cpu.max=max_100000 memory.max=max", {NONE, NONE}},
    {"0::/", "cpu.max=200000_100000 memory.max=4096", {4096, 2}},
    {"0::/", "cpu.max=250000_100000", {NONE, 3}},
    {"0::/", "cpu.max=1000_100000", {NONE, 1}},
    /* A systemd unit, whose slice has the lower limit of one kind. */
    {"0::/a.slice/b.service",
     "a.slice/memory.max=500 a.slice/cpu.max=800000_100000 a.slice/b.service/memory.max=900 "
     "a.slice/b.service/cpu.max=200000_50000 other/memory.max=1",
     {500, 4}},
    /* Version 1. */
    {"5:cpuset:/c\\n4:cpu,cpuacct:/job/step\\n3:memory:/job",
     "cpu,cpuacct/job/cpu.cfs_quota_us=300000 cpu,cpuacct/job/cpu.cfs_period_us=100000 "
     "cpu,cpuacct/job/step/cpu.cfs_quota_us=-1 cpu,cpuacct/job/step/cpu.cfs_period_us=100000 "
     "memory/memory.limit_in_bytes=9223372036854771712 memory/job/memory.limit_in_bytes=700",
     {700, 3}},
    /* A container that sees the host's path, with its own group mounted as the top. */
    {"3:memory:/docker/abc/worker",
     "memory/memory.limit_in_bytes=800 memory/worker/memory.limit_in_bytes=300",
     {300, NONE}},
};

TEST_EACH(least_limit_on_the_way_to_the_top_holds, COUNT(layouts)) {
  ck_assert_int_eq(shell(format("mkdir -p proc/self && printf '%s\\n' >proc/self/cgroup && for each in %s; do "
                                "path=sys/fs/cgroup/${each%%=*}; mkdir -p ${path%%/*}; "
                                "echo ${each#*=} | tr _ ' ' >$path; done",
                                layouts[_i].groups, layouts[_i].files)),
                   0);
  cgroup_limits found = cgroup_limits_of(temporary(""));
  ck_assert_uint_eq(found.memory_bytes, layouts[_i].right.memory_bytes);
  ck_assert_uint_eq(found.processors, layouts[_i].right.processors);
}
