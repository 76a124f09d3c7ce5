// graft on the caller's SYCL objects, over graft/ocl.h. The queue's backend has to be OpenCL; its device may be a GPU
// or a CPU. Link with -lOpenCL too. docs/gpu.md is the tour.
#ifndef GRAFT_SYCL_HPP
#define GRAFT_SYCL_HPP

#include <sycl/sycl.hpp>

#include <graft/ocl.h>

#include <functional>
#include <memory>
#include <vector>

namespace graft::sycl_interop {

constexpr auto opencl = sycl::backend::opencl;

// The caller's source of device memory, as USM. It has to outlive all that is created on the engine.
struct allocator {
  sycl::context context;
  std::function<void *(size_t bytes, size_t alignment)> allocate;
  // The memory is in use until the event has ended.
  std::function<void(void *pointer, sycl::event event)> deallocate;
};

namespace detail {

inline graft_status check(const sycl::device &device) {
  return device.get_backend() == opencl ? GRAFT_OK
                                        : graft_fail(GRAFT_UNSUPPORTED, "the SYCL device's backend is not OpenCL");
}

// No exception may pass through graft's C.
inline void *allocate(void *user, size_t bytes, size_t alignment, cl_device_id, cl_context) noexcept try {
  return static_cast<allocator *>(user)->allocate(bytes, alignment);
} catch (...) {
  return nullptr;
}

inline void deallocate(void *user, void *pointer, cl_device_id, cl_context, cl_event event) noexcept try {
  auto *self = static_cast<allocator *>(user);
  self->deallocate(pointer, event ? sycl::make_event<opencl>({event}, self->context) : sycl::event());
} catch (...) { // the memory is lost
}

using event_handle = std::unique_ptr<graft_event, decltype(&graft_event_destroy)>;

// An event of another backend is waited for here.
inline graft_status import(graft_engine *engine, sycl::event event, std::vector<event_handle> &imported) {
  std::vector<cl_event> natives;
  if (event.get_backend() == opencl &&
      event.get_info<sycl::info::event::command_execution_status>() != sycl::info::event_command_status::complete)
    natives = sycl::get_native<opencl>(event);
  if (natives.empty())
    event.wait();
  graft_status status = GRAFT_OK;
  for (cl_event native : natives) {
    graft_event *made = nullptr;
    if (status == GRAFT_OK)
      status = graft_ocl_event_create(engine, native, &made);
    imported.emplace_back(made, graft_event_destroy);
    clReleaseEvent(native);
  }
  return status;
}

} // namespace detail

// `memory` may be null.
inline graft_status engine_create(const sycl::device &device, const sycl::context &context, allocator *memory,
                                  graft_engine **out_engine) {
  GRAFT_TRY(detail::check(device));
  const graft_ocl_allocator table = {sizeof table, memory, detail::allocate, detail::deallocate};
  cl_context native_context = sycl::get_native<opencl>(context);
  cl_device_id native_device = sycl::get_native<opencl>(device);
  graft_status status = graft_ocl_engine_create(native_device, native_context, memory ? &table : nullptr, out_engine);
  clReleaseDevice(native_device);
  clReleaseContext(native_context);
  return status;
}

// An engine on the queue's device and context.
inline graft_status engine_create(const sycl::queue &queue, allocator *memory, graft_engine **out_engine) {
  return engine_create(queue.get_device(), queue.get_context(), memory, out_engine);
}

inline graft_status stream_create(graft_engine *engine, const sycl::queue &queue, graft_stream **out_stream) {
  GRAFT_TRY(detail::check(queue.get_device()));
  cl_command_queue native = sycl::get_native<opencl>(queue);
  graft_status status = graft_ocl_stream_create(engine, native, out_stream);
  clReleaseCommandQueue(native);
  return status;
}

inline graft_status tensor_create(graft_engine *engine, const graft_desc &desc, void *usm, graft_tensor **out_tensor) {
  return graft_ocl_tensor_from_pointer(engine, &desc, usm, out_tensor);
}

// Calls `run` with options for graft_execute_with() that make it start after `waits`. `context` is the engine's, and
// `out_event` may be null. With DPC++, no event in `waits` may be a host task's that has not ended, or wait for one.
template <class Run>
graft_status submit(graft_engine *engine, const sycl::context &context, const std::vector<sycl::event> &waits,
                    sycl::event *out_event, Run run) {
  std::vector<detail::event_handle> imported;
  std::vector<graft_event *> events;
  for (const sycl::event &event : waits)
    GRAFT_TRY(detail::import(engine, event, imported));
  for (const detail::event_handle &event : imported)
    events.push_back(event.get());
  graft_event *done = nullptr;
  graft_execute_options options = {sizeof options, events.data(), events.size(), &done, nullptr, 0, nullptr};
  GRAFT_TRY(run(&options));
  detail::event_handle held(done, graft_event_destroy);
  cl_event native = nullptr;
  GRAFT_TRY(graft_ocl_event_get(done, &native));
  if (out_event)
    *out_event = native ? sycl::make_event<opencl>({native}, context) : sycl::event();
  return GRAFT_OK;
}

// The same for a plain run.
inline graft_status execute(graft_engine *engine, const sycl::context &context, const graft_compiled *compiled,
                            graft_stream *stream, const std::vector<graft_tensor *> &inputs,
                            const std::vector<graft_tensor *> &outputs, const std::vector<sycl::event> &waits,
                            sycl::event *out_event) {
  return submit(engine, context, waits, out_event, [&](const graft_execute_options *options) {
    return graft_execute_with(compiled, stream, inputs.data(), inputs.size(), outputs.data(), outputs.size(), options);
  });
}

} // namespace graft::sycl_interop

#endif
