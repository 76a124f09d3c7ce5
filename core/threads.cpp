#include "core/threads.h"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <algorithm>
#include <atomic>
#include <pthread.h>

struct thread_pool {
  uint32_t count;
  tbb::task_arena arena;
};

namespace {

// A child of fork() has none of oneTBB's workers, and its locks may be held for ever. It works on one thread.
std::atomic<bool> is_forked{false};

void watch_forks() {
  static const int once = pthread_atfork(nullptr, nullptr, [] { is_forked = true; });
  (void)once;
}

struct alignas(64) Share {
  std::atomic<size_t> next;
  size_t end;
};

// Each thread starts on its own share, which keeps data in its cache from call to call, and then helps the others.
class Loop {
public:
  Loop(size_t count, uint32_t threads, graft_task_fn *task, void *context)
      : threads_(threads), task_(task), context_(context) {
    size_t start = 0;
    for (uint32_t i = 0; i < threads; i++) {
      shares_[i].next.store(start, std::memory_order_relaxed);
      start += count / threads + (i < count % threads);
      shares_[i].end = start;
    }
  }

  void work(uint32_t thread) {
    for (uint32_t i = 0; i < threads_; i++) {
      Share &share = shares_[(thread + i) % threads_];
      while (share.next.load(std::memory_order_relaxed) < share.end) {
        size_t index = share.next.fetch_add(1, std::memory_order_relaxed);
        if (index < share.end)
          task_(context_, index, thread);
      }
    }
  }

  // Starts helpers as a tree, so that many threads wake quickly.
  void spread(tbb::task_group &group, uint32_t thread) {
    for (uint32_t child = 4 * thread + 1; child <= 4 * thread + 4 && child < threads_; child++)
      group.run([this, &group, child] { spread(group, child); });
    work(thread);
  }

private:
  Share shares_[THREADS_MAX];
  uint32_t threads_;
  graft_task_fn *task_;
  void *context_;
};

} // namespace

uint32_t threads_available(void) {
  return is_forked ? 1 : static_cast<uint32_t>(std::clamp<int>(tbb::info::default_concurrency(), 1, THREADS_MAX));
}

thread_pool *threads_create(uint32_t count) {
  watch_forks();
  try {
    if (is_forked)
      return new thread_pool{count, tbb::task_arena(1)};
    // oneTBB prints a warning if an arena asks for more workers than it allows.
    size_t allowed = tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism);
    return new thread_pool{count, tbb::task_arena(static_cast<int>(std::min<size_t>(count, allowed)))};
  } catch (...) {
    return nullptr;
  }
}

void threads_destroy(thread_pool *pool) {
  if (pool && (!is_forked || !pool->arena.is_active()))
    delete pool;
}

void threads_run(thread_pool *pool, size_t count, graft_task_fn *task, void *context) {
  if (!pool || pool->count == 1 || count <= 1 || is_forked) {
    for (size_t i = 0; i < count; i++)
      task(context, i, 0);
    return;
  }
  Loop loop(count, static_cast<uint32_t>(std::min<size_t>(pool->count, count)), task, context);
  try {
    pool->arena.execute([&] {
      // Isolated, so that a cancellation in the caller's own oneTBB work cannot drop tasks.
      tbb::task_group_context isolated(tbb::task_group_context::isolated);
      tbb::task_group group(isolated);
      loop.spread(group, 0);
      group.wait();
    });
  } catch (...) {
    loop.work(0); // oneTBB ran out of memory or threads: finish what is left
  }
}
