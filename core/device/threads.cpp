#include "core/device/threads.h"

#include "core/support/cgroup.h"

#include <oneapi/tbb/info.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <algorithm>
#include <atomic>
#include <pthread.h>

struct thread_arena {
  int count;
  tbb::task_arena arena;
};

namespace {

// A child of fork() has none of oneTBB's workers, and its locks may be held for ever. It works on one thread.
std::atomic<bool> is_forked{false};

void watch_forks() {
  static const int once = pthread_atfork(nullptr, nullptr, [] { is_forked = true; });
  (void)once;
}

// Starts helpers as a tree, so that many threads wake quickly.
void spread(parallel_loop *loop, tbb::task_group &group, uint32_t thread) {
  for (uint32_t child = 4 * thread + 1; child <= 4 * thread + 4 && child < loop->threads; child++)
    group.run([loop, &group, child] { spread(loop, group, child); });
  loop_work(loop, thread);
}

void run_here(parallel_loop *loop) {
  // A context of its own, so that a cancellation in the caller's oneTBB work cannot drop tasks.
  tbb::task_group_context context(tbb::task_group_context::isolated);
  tbb::task_group group(context);
  spread(loop, group, 0);
  group.wait();
}

} // namespace

uint32_t threads_available(void) {
  watch_forks();
  if (is_forked)
    return 1;
  uint64_t processors = static_cast<uint64_t>(std::max(tbb::info::default_concurrency(), 1));
  return static_cast<uint32_t>(std::min<uint64_t>({processors, cgroup_limits_of("").processors, THREADS_MAX}));
}

thread_arena *threads_create(uint32_t count) {
  watch_forks();
  try {
    return new thread_arena{static_cast<int>(count), tbb::task_arena(static_cast<int>(count))};
  } catch (...) {
    return nullptr;
  }
}

void threads_destroy(thread_arena *own) {
  if (own && (!is_forked || !own->arena.is_active()))
    delete own;
}

// The caller's arena is used unless it is wider than the engine, so its limit holds. Isolation keeps a waiting thread
// from taking up one of the caller's tasks, which might need a lock that the thread holds.
void threads_run(thread_arena *own, parallel_loop *loop) {
  try {
    if (is_forked)
      loop_work(loop, 0);
    else if (tbb::this_task_arena::max_concurrency() > own->count)
      own->arena.execute([loop] { tbb::this_task_arena::isolate([loop] { run_here(loop); }); });
    else
      tbb::this_task_arena::isolate([loop] { run_here(loop); });
  } catch (...) {
    loop_work(loop, 0); // oneTBB ran out of memory or threads: finish what is left
  }
}
