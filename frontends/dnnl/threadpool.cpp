#include "frontends/dnnl/threadpool.h"

#include <algorithm>
#include <functional>

// The order of these slots is oneDNN's ABI.
namespace dnnl::threadpool_interop {
struct threadpool_iface {
  virtual int get_num_threads() const = 0;
  virtual bool get_in_parallel() const = 0;
  virtual void parallel_for(int count, const std::function<void(int, int)> &task) = 0;
  virtual uint64_t get_flags() const = 0;
  virtual void wait() = 0;
  virtual ~threadpool_iface() = default;
};
} // namespace dnnl::threadpool_interop

namespace {

constexpr uint64_t asynchronous_flag = 1;

dnnl::threadpool_interop::threadpool_iface *pool_of(void *user) {
  return static_cast<dnnl::threadpool_interop::threadpool_iface *>(user);
}

void forward_parallel_for(void *user, size_t count, graft_pool_task_fn *task, void *context) {
  pool_of(user)->parallel_for(static_cast<int>(count),
                              [task, context](int index, int) { task(context, static_cast<size_t>(index)); });
}

bool forward_is_inside(void *user) {
  return pool_of(user)->get_in_parallel();
}

void forward_wait(void *user) {
  pool_of(user)->wait();
}

} // namespace

graft_thread_pool threadpool_adapt(void *threadpool) {
  return {sizeof(graft_thread_pool),
          threadpool,
          forward_parallel_for,
          forward_is_inside,
          forward_wait,
          static_cast<uint32_t>(std::max(pool_of(threadpool)->get_num_threads(), 1)),
          (pool_of(threadpool)->get_flags() & asynchronous_flag) != 0};
}
