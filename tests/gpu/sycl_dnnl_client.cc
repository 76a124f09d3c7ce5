// A client of oneDNN's SYCL interop, on oneDNN's headers. Its argument, if any, is the path of the mock of libdnnl.
#include <oneapi/dnnl/dnnl_graph_sycl.hpp>
#include <oneapi/dnnl/dnnl_sycl.hpp>

#include <graft/graft.h>

#include <dlfcn.h>

#include <atomic>
#include <cstdio>
#include <future>
#include <thread>

namespace graph = dnnl::graph;
using namespace std::chrono_literals;

static std::atomic<int> failures, allocations, frees;
static const sycl::queue *home;

#define CHECK(condition) ((condition) || (failures++, std::printf("line %d: %s\n", __LINE__, #condition)))

static void *allocate(size_t bytes, size_t alignment, const void *device, const void *context) {
  CHECK(*static_cast<const sycl::device *>(device) == home->get_device());
  CHECK(*static_cast<const sycl::context *>(context) == home->get_context());
  allocations++;
  return sycl::aligned_alloc_device(alignment, bytes, *home);
}

static void deallocate(void *pointer, const void *device, const void *context, void *event) {
  CHECK(*static_cast<const sycl::device *>(device) == home->get_device());
  static_cast<sycl::event *>(event)->wait();
  sycl::free(pointer, *static_cast<const sycl::context *>(context));
  frees++;
}

static bool has_ended(const sycl::event &event) {
  return event.get_info<sycl::info::event::command_execution_status>() == sycl::info::event_command_status::complete;
}

// Sums a ramp, into memory that the library allocates.
struct summer {
  static constexpr int64_t count = 1000;
  sycl::queue queue, reader{queue.get_context(), queue.get_device()};
  dnnl::stream stream;
  graph::compiled_partition compiled;
  std::vector<graph::tensor> in, out;
  float *data = sycl::malloc_device<float>(count, queue);

  summer(const dnnl::engine &engine, const dnnl::stream &on) : queue(dnnl::sycl_interop::get_queue(on)), stream(on) {
    using desc = graph::logical_tensor;
    const desc from(0, desc::data_type::f32, desc::dims{count}, desc::layout_type::strided);
    const desc to(1, desc::data_type::f32, desc::dims{1}, desc::layout_type::strided);
    graph::op sum(0, graph::op::kind::ReduceSum, {from}, {to});
    sum.set_attr(graph::op::attr::axes, std::vector<int64_t>{0}).set_attr(graph::op::attr::keep_dims, true);
    compiled = graph::partition(sum, engine.get_kind()).compile({from}, {to}, engine);
    in = {graph::tensor(from, engine, nullptr)};
    in[0].set_data_handle(data);
    out = {graph::tensor(to, engine)};
  }

  ~summer() {
    sycl::free(data, queue);
  }

  // The kernel stands behind a host task, so OpenCL does not know of it yet.
  sycl::event fill(
      float step, const std::function<void()> &first = [] { std::this_thread::sleep_for(100ms); }) {
    sycl::event late = queue.submit([&](sycl::handler &group) { group.host_task([first] { first(); }); });
    return queue.parallel_for(count, late, [=, data = data](sycl::id<1> i) { data[i] = step * i[0]; });
  }

  sycl::event run(const std::vector<sycl::event> &waits = {}) {
    return graph::sycl_interop::execute(compiled, stream, in, out, waits);
  }

  // It reads on another queue, which waits for nothing else.
  bool gives(float step, const std::vector<sycl::event> &waits = {}) {
    float sum = 0;
    reader.memcpy(&sum, out[0].get_data_handle(), sizeof sum, waits).wait();
    return sum == step * count * (count - 1) / 2;
  }
};

static void check_events(summer &job) {
  CHECK(job.gives(1, {job.run({job.fill(1)})}));
  graph::tensor scratchpad(job.compiled.get_scratchpad_logical_tensor(), job.stream.get_engine(), nullptr);
  CHECK(job.gives(
      2, {graph::sycl_interop::execute(job.compiled, job.stream, job.in, job.out, scratchpad, {job.fill(2)})}));
  job.run({job.fill(3)});
  job.queue.wait();
  CHECK(job.gives(3));
  job.fill(4).wait();
  CHECK(job.gives(4, {job.run({sycl::event()})}));
}

static void check_caller_goes_on(summer &job) {
  std::promise<void> go;
  job.run({job.fill(5, [held = go.get_future().share()] { CHECK(held.wait_for(20s) == std::future_status::ready); })});
  sycl::event done = job.run({job.queue.submit([](sycl::handler &group) { group.host_task([] {}); })});
  std::this_thread::sleep_for(100ms);
  CHECK(!has_ended(done));
  go.set_value();
  job.stream.wait();
  CHECK(job.gives(5, {done}));
}

static void check_order(summer &job) {
  for (int step = 6; step < 9; step++) {
    job.fill(step);
    job.compiled.execute(job.stream, job.in, job.out);
  }
  job.queue.submit([&](sycl::handler &group) { group.host_task([&job] { CHECK(job.gives(8)); }); }).wait();
}

static void check_engine(const dnnl::engine &engine, sycl::queue queue) {
  CHECK(dnnl::sycl_interop::get_device(engine) == queue.get_device());
  CHECK(dnnl::sycl_interop::get_context(engine) == queue.get_context());
  summer job(engine, dnnl::sycl_interop::make_stream(engine, queue));
  CHECK(job.queue == queue);
  CHECK(sycl::get_pointer_type(job.out[0].get_data_handle(), queue.get_context()) == sycl::usm::alloc::device);
  check_events(job);
  check_caller_goes_on(job);
  if (queue.is_in_order())
    check_order(job);
}

static void check_refusals(const dnnl::engine &engine, const sycl::device &device, const sycl::context &context) {
  dnnl::engine host(dnnl::engine::kind::cpu, 0);
  dnnl::stream plain(host);
  sycl::queue foreign(sycl::context(device), device);
  summer job(engine, dnnl::stream(engine));
  const_dnnl_graph_tensor_t in = job.in[0].get(), out = job.out[0].get();
  dnnl_engine_t no_engine;
  dnnl_stream_t no_stream;
  void *nothing;
  auto execute = [&](dnnl_stream_t stream, size_t inputs) {
    return dnnl_graph_sycl_interop_compiled_partition_execute(job.compiled.get(), stream, inputs, &in, 1, &out, nullptr,
                                                              nullptr);
  };
  for (dnnl_status_t status :
       {dnnl_graph_sycl_interop_allocator_create(nullptr, allocate, deallocate),
        dnnl_graph_sycl_interop_make_engine_with_allocator(&no_engine, &device, &context, nullptr),
        dnnl_sycl_interop_engine_create(&no_engine, nullptr, &context),
        dnnl_sycl_interop_engine_get_device(host.get(), &nothing),
        dnnl_sycl_interop_stream_create(&no_stream, host.get(), &foreign),
        dnnl_sycl_interop_stream_create(&no_stream, engine.get(), &foreign), execute(nullptr, 1),
        execute(plain.get(), 1), execute(job.stream.get(), 0)})
    CHECK(status == dnnl_invalid_arguments);
  job.fill(1);
  CHECK(execute(job.stream.get(), 1) == dnnl_success);
  job.stream.wait();
  CHECK(job.gives(1));
}

static void check_throwing_allocator(const sycl::device &device, const sycl::context &context) {
  auto refuse = [](size_t, size_t, const void *, const void *) -> void * { throw std::bad_alloc(); };
  try {
    auto engine = graph::sycl_interop::make_engine_with_allocator(
        device, context, graph::sycl_interop::make_allocator(refuse, deallocate));
    graph::tensor({0, graph::logical_tensor::data_type::f32, {4, 4}, graph::logical_tensor::layout_type::strided},
                  engine);
    CHECK(false);
  } catch (const dnnl::error &error) {
    CHECK(error.status == dnnl_out_of_memory);
  }
}

// libdnnl also makes engines behind the drop-in's back. Its GPUs are shared, and its CPU runs on the host.
static void check_unseen_engines(void *mock, const sycl::device &device, const sycl::context &context) {
  auto *create =
      reinterpret_cast<decltype(&dnnl_sycl_interop_engine_create)>(dlsym(mock, "dnnl_sycl_interop_engine_create"));
  sycl::queue queue(context, device);
  for (int kind : {dnnl_gpu, dnnl_cpu}) {
    dnnl_engine_t made;
    if (kind == dnnl_cpu && !device.is_cpu())
      continue;
    *static_cast<int *>(dlsym(mock, "mock_engine_kind")) = kind;
    CHECK(create(&made, &device, &context) == dnnl_success);
    dnnl::engine engine(made);
    summer job(engine, dnnl::sycl_interop::make_stream(engine, queue));
    check_events(job);
  }
  CHECK(*static_cast<int *>(dlsym(mock, "mock_live_objects")) == 0);
}

static void check_all(void *mock) {
  const sycl::device device(
      [](const sycl::device &one) { return one.get_backend() == sycl::backend::opencl ? 1 : -1; });
  const sycl::context context(device);
  const sycl::queue any_order(context, device), in_order(context, device, sycl::property::queue::in_order());
  home = &any_order;
  for (const sycl::queue &queue : {any_order, in_order}) {
    auto engine = graph::sycl_interop::make_engine_with_allocator(
        device, context, graph::sycl_interop::make_allocator(allocate, deallocate));
    CHECK(engine.get_kind() == dnnl::engine::kind::gpu);
    check_engine(engine, queue);
    check_engine(dnnl::sycl_interop::make_engine(device, context), queue);
  }
  CHECK(allocations > 0 && allocations == frees);
  check_throwing_allocator(device, context);
  if (mock)
    check_unseen_engines(mock, device, context);
  else
    check_refusals(dnnl::sycl_interop::make_engine(device, context), device, context);
}

int main(int count, char **arguments) try {
  void *mock = count > 1 ? dlopen(arguments[1], RTLD_NOW) : nullptr;
  CHECK(mock || count == 1);
  check_all(mock);
  return failures != 0;
} catch (const std::exception &error) {
  std::printf("%s: %s\n", error.what(), graft_last_error());
  return 1;
}
