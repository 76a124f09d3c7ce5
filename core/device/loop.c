#include "core/device/loop.h"

void loop_start(parallel_loop *loop, size_t count, uint32_t threads, graft_task_fn *task, void *context) {
  size_t start = 0;
  loop->task = task;
  loop->context = context;
  loop->threads = count < threads ? (uint32_t)count : threads;
  for (uint32_t i = 0; i < loop->threads; i++) {
    loop->shares[i].next = start;
    start += count / loop->threads + (i < count % loop->threads);
    loop->shares[i].end = start;
  }
}

void loop_work(parallel_loop *loop, uint32_t thread) {
  for (uint32_t i = 0; i < loop->threads; i++) {
    loop_share *share = &loop->shares[(thread + i) % loop->threads];
    while (__atomic_load_n(&share->next, __ATOMIC_RELAXED) < share->end) {
      size_t index = __atomic_fetch_add(&share->next, 1, __ATOMIC_RELAXED);
      if (index < share->end)
        loop->task(loop->context, index, thread);
    }
  }
}
