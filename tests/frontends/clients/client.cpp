// A C++ client of oneDNN Graph, on oneDNN's own headers. It prints what it sees, and that must not depend on the
// library. With WITH_POOL it runs on an asynchronous pool of its own.
#include <oneapi/dnnl/dnnl_graph.hpp>
#ifdef WITH_POOL
#include <oneapi/dnnl/dnnl_threadpool.h>
#include <oneapi/dnnl/dnnl_threadpool_iface.hpp>
#endif

#include <functional>
#include <iostream>
#include <numeric>

using namespace dnnl::graph;
using type = logical_tensor::data_type;
using layout = logical_tensor::layout_type;
using property = logical_tensor::property_type;
using sizes = std::vector<int64_t>;

namespace {

#ifdef WITH_POOL
// Runs nothing until it is waited for.
class LazyPool : public dnnl::threadpool_interop::threadpool_iface {
public:
  int get_num_threads() const override {
    return 2;
  }
  bool get_in_parallel() const override {
    return false;
  }
  uint64_t get_flags() const override {
    return ASYNCHRONOUS;
  }
  void parallel_for(int count, const std::function<void(int, int)> &task) override {
    for (int i = 0; i < count; i++)
      tasks_.emplace_back([=] { task(i, count); });
  }
  void wait() override {
    for (auto &task : tasks_)
      task();
    tasks_.clear();
  }

private:
  std::vector<std::function<void()>> tasks_;
};
#endif

dnnl::stream stream_on(const dnnl::engine &engine) {
#ifdef WITH_POOL
  static LazyPool pool;
  dnnl_stream_t handle = nullptr;
  dnnl::error::wrap_c_api(dnnl_threadpool_interop_stream_create(&handle, engine.get(), &pool), "no stream");
  return dnnl::stream(handle);
#else
  return dnnl::stream(engine);
#endif
}

std::vector<float> pattern(const logical_tensor &desc) {
  std::vector<float> values(desc.get_mem_size() / sizeof(float));
  for (size_t i = 0; i < values.size(); i++)
    values[i] = static_cast<float>(i * 7 % 11) - 5;
  return values;
}

void run(const partition &part, const std::vector<logical_tensor> &inputs, size_t output_id,
         const dnnl::engine &engine) {
  compiled_partition compiled = part.compile(inputs, {{output_id, type::f32, layout::any}}, engine);
  logical_tensor output = compiled.query_logical_tensor(output_id);
  std::vector<std::vector<float>> memory;
  std::vector<tensor> tensors;
  for (const logical_tensor &input : inputs) {
    memory.push_back(pattern(input));
    tensors.push_back(input.get_property_type() == property::host_scalar
                          ? tensor::make_scalar_tensor(input, memory.back().data())
                          : tensor(input, engine, memory.back().data()));
  }
  std::vector<float> result = pattern(output);
  dnnl::stream stream = stream_on(engine);
  compiled.execute(stream, tensors, {tensor(output, engine, result.data())});
  stream.wait();
  for (int64_t size : output.get_dims())
    std::cout << size << ' ';
  std::cout << "with squares of " << std::inner_product(result.begin(), result.end(), result.begin(), 0.0) << '\n';
}

void try_a_convolution(const dnnl::engine &engine) {
  logical_tensor image(0, type::f32), weights(1, type::f32), sums(2, type::f32), result(3, type::f32);
  op convolution(0, op::kind::Convolution, {image, weights}, {sums}, "convolution");
  convolution.set_attr<sizes>(op::attr::strides, {2, 2}).set_attr<sizes>(op::attr::dilations, {1, 1});
  convolution.set_attr<sizes>(op::attr::pads_begin, {1, 1}).set_attr<sizes>(op::attr::pads_end, {1, 1});
  convolution.set_attr<std::string>(op::attr::data_format, "NCX").set_attr<int64_t>(op::attr::groups, 1);
  convolution.set_attr<std::string>(op::attr::weights_format, "OIX");
  graph whole(dnnl::engine::kind::cpu);
  whole.add_op(convolution);
  whole.add_op(op(1, op::kind::ReLU, {sums}, {result}, "relu"));
  whole.finalize();
  std::vector<partition> parts = whole.get_partitions();
  std::cout << parts.size() << " fused, " << whole.get_partitions(partition::policy::debug).size() << " unfused\n";
  for (int64_t batch : {1, 3})
    run(parts[0],
        {{0, type::f32, {batch, 4, 9, 9}, layout::strided},
         {1, type::f32, {8, 4, 3, 3}, layout::strided, property::constant}},
        3, engine);
}

void try_a_lone_op(const dnnl::engine &engine) {
  logical_tensor a(0, type::f32), b(1, type::f32), result(2, type::f32);
  op product(0, op::kind::MatMul, {a, b}, {result}, "product");
  product.set_attr<bool>(op::attr::transpose_b, true);
  partition part(product, dnnl::engine::kind::cpu);
  run(part, {{0, type::f32, {5, 7}, layout::strided}, {1, type::f32, {3, 7}, layout::strided}}, 2, engine);
  try {
    run(part, {{0, type::f32, {5, 7}, layout::strided}, {1, type::f32, {3, 8}, layout::strided}}, 2, engine);
  } catch (const dnnl::error &failure) {
    std::cout << "mismatched sizes: status " << failure.status << '\n';
  }
}

void try_tensors(const dnnl::engine &engine) {
  float value = 2;
  tensor open(logical_tensor(0, type::f32, layout::any), engine, nullptr);
  tensor scalar = tensor::make_scalar_tensor({1, type::f32, 0, layout::strided, property::host_scalar}, &value);
  std::cout << "handles " << open.get_data_handle() << ' ' << scalar.get_data_handle() << ", id "
            << scalar.get_logical_tensor().get_id() << ", kind " << static_cast<int>(open.get_engine().get_kind())
            << '\n';
}

} // namespace

int main() try {
  dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  try_a_convolution(engine);
  try_a_lone_op(engine);
  try_tensors(engine);
} catch (const std::exception &failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
