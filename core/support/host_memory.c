#include "core/support/host_memory.h"

#include "core/support/cgroup.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum { HUGE_PAGE = 2 << 20 };

/* Large buffers get huge pages: kernels stride through them, and would miss the TLB on every few rows. */
static graft_status allocate(void *device, size_t bytes, graft_memory_use use, void **out_memory) {
  (void)device;
  (void)use;
  bool is_large = bytes >= HUGE_PAGE;
  if (posix_memalign(out_memory, is_large ? HUGE_PAGE : 64, bytes) != 0)
    return FAIL(GRAFT_OUT_OF_MEMORY, "cannot allocate %zu bytes", bytes);
  if (is_large)
    madvise(*out_memory, bytes - bytes % HUGE_PAGE, MADV_HUGEPAGE);
  return GRAFT_OK;
}

static void deallocate(void *device, void *memory) {
  (void)device;
  free(memory);
}

const graft_allocator host_allocator = {sizeof host_allocator, allocate, deallocate, NULL};

uint64_t host_memory_limit(void) {
  long pages = sysconf(_SC_PHYS_PAGES), page_bytes = sysconf(_SC_PAGESIZE);
  uint64_t limit = pages > 0 && page_bytes > 0 ? (uint64_t)pages * (uint64_t)page_bytes : UINT64_MAX;
  struct rlimit address_space;
  if (getrlimit(RLIMIT_AS, &address_space) == 0 && address_space.rlim_cur < limit)
    limit = address_space.rlim_cur;
  uint64_t allowed = cgroup_limits_of("").memory_bytes;
  return allowed < limit ? allowed : limit;
}
