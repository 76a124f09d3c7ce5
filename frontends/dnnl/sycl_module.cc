#include "frontends/dnnl/sycl_module.h"

#include <graft/sycl.hpp>

#include <algorithm>
#include <list>
#include <mutex>

namespace {

namespace interop = graft::sycl_interop;
using events = std::vector<sycl::event>;

template <class Body> graft_status guarded(Body body) noexcept try { return body(); } catch (const std::bad_alloc &) {
  return graft_fail(GRAFT_OUT_OF_MEMORY, "SYCL: out of memory");
} catch (const std::exception &error) {
  return graft_fail(GRAFT_BACKEND_ERROR, "SYCL: %s", error.what());
} catch (...) {
  return graft_fail(GRAFT_BACKEND_ERROR, "SYCL: an unknown exception");
}

const sycl::device &device_at(const void *device) {
  return *static_cast<const sycl::device *>(device);
}

const sycl::context &context_at(const void *context) {
  return *static_cast<const sycl::context *>(context);
}

events events_at(const void *waits) {
  return waits ? *static_cast<const events *>(waits) : events();
}

void *allocate_usm(size_t bytes, size_t alignment, const void *device, const void *context) {
  return sycl::aligned_alloc_device(alignment, bytes, device_at(device), context_at(context));
}

void free_usm(void *pointer, const void *, const void *context, void *event) {
  static_cast<sycl::event *>(event)->wait();
  sycl::free(pointer, context_at(context));
}

class known_place : public sycl_place {
public:
  explicit known_place(const sycl_place &given)
      : sycl_place(given), own_device(device_at(given.device)), memory{context_at(given.context), {}, {}} {
    device = &own_device;
    context = &memory.context;
    memory.allocate = [this](size_t bytes, size_t alignment) {
      return (allocate ? allocate : allocate_usm)(bytes, alignment, device, context);
    };
    memory.deallocate = [this](void *pointer, sycl::event event) {
      (allocate ? deallocate : free_usm)(pointer, device, context, &event);
    };
  }

  bool is(const sycl_place &other) const {
    return own_device == device_at(other.device) && memory.context == context_at(other.context) &&
           allocate == other.allocate && deallocate == other.deallocate;
  }

  graft_status open(graft_engine **out_engine) const {
    return interop::engine_create(own_device, memory.context, &memory, out_engine);
  }

private:
  sycl::device own_device;
  mutable interop::allocator memory;
};

graft_status remember(const sycl_place *given, const sycl_place **out_place) {
  return guarded([&] {
    static std::mutex lock;
    static auto &known = *new std::list<known_place>;
    const std::lock_guard held(lock);
    auto found = std::find_if(known.begin(), known.end(), [&](const known_place &place) { return place.is(*given); });
    *out_place = found != known.end() ? &*found : &known.emplace_back(*given);
    return GRAFT_OK;
  });
}

graft_status open_engine(const sycl_place *place, graft_engine **out_engine) {
  return guarded([&] { return static_cast<const known_place *>(place)->open(out_engine); });
}

graft_status queue_create(const sycl_place *place, const void *given, void **out_queue) {
  return guarded([&] {
    const sycl::context &context = context_at(place->context);
    const sycl::device &device = device_at(place->device);
    const sycl::queue queue = given ? *static_cast<const sycl::queue *>(given)
                                    : sycl::queue(context, device, sycl::property::queue::in_order());
    if (queue.get_context() != context || queue.get_device() != device)
      return graft_fail(GRAFT_INVALID_ARGUMENT, "the queue is not one of the engine's context and device");
    *out_queue = new sycl::queue(queue);
    return GRAFT_OK;
  });
}

void queue_destroy(void *queue) {
  delete static_cast<sycl::queue *>(queue);
}

graft_status wait(void *queue, const void *waits, void *out_event) {
  return guarded([&] {
    sycl::event::wait(events_at(waits));
    static_cast<sycl::queue *>(queue)->wait();
    if (out_event)
      *static_cast<sycl::event *>(out_event) = sycl::event();
    return GRAFT_OK;
  });
}

bool is_pending(const sycl::event &event) {
  return event.get_info<sycl::info::event::command_execution_status>() != sycl::info::event_command_status::complete;
}

// A host task has no OpenCL event, nor has a command that waits for one. SYCL cannot tell which events those are, and
// DPC++ crashes if it is asked for theirs. So a run waits for an event of ours, which a host task ends.
graft_status add_gate(sycl::queue &queue, const events &waits, events &gates, events &tasks) {
  cl_context context = sycl::get_native<interop::opencl>(queue.get_context());
  cl_int error;
  cl_event made = clCreateUserEvent(context, &error);
  clReleaseContext(context);
  if (!made)
    return graft_fail(GRAFT_BACKEND_ERROR, "clCreateUserEvent failed with OpenCL error %d", error);
  const std::shared_ptr<_cl_event> gate(made, clReleaseEvent);
  gates.push_back(sycl::make_event<interop::opencl>({made}, queue.get_context()));
  tasks.push_back(queue.submit([&](sycl::handler &group) {
    group.depends_on(waits);
    group.host_task([gate] { clSetUserEventStatus(gate.get(), CL_COMPLETE); });
  }));
  return GRAFT_OK;
}

// The stream has an OpenCL queue of its own. On SYCL's, a run could get ahead of a command that it waits for.
graft_status submit(graft_engine *engine, void *given, const void *waits, void *out_event, sycl_run_fn *run,
                    void *user) {
  return guarded([&] {
    sycl::queue &queue = *static_cast<sycl::queue *>(given);
    events before = events_at(waits), gates, tasks;
    sycl::event done;
    if (queue.is_in_order() || std::any_of(before.begin(), before.end(), is_pending))
      GRAFT_TRY(add_gate(queue, before, gates, tasks));
    GRAFT_TRY(interop::submit(engine, queue.get_context(), gates, &done,
                              [&](graft_execute_options *options) { return run(user, options); }));
    tasks.push_back(done);
    done = queue.submit([&](sycl::handler &group) { group.depends_on(tasks); });
    if (out_event)
      *static_cast<sycl::event *>(out_event) = done;
    return GRAFT_OK;
  });
}

} // namespace

const sycl_module graft_dnnl_sycl = {remember, open_engine, queue_create, queue_destroy, wait, submit};
