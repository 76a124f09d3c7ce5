// A client that fills its tensors with oneDNN's memory and reorder, and runs primitives between its graphs, all on one
// engine and one stream. It prints what it sees, and that must not depend on the library that runs the graphs.
#include <oneapi/dnnl/dnnl.hpp>
#include <oneapi/dnnl/dnnl_graph.hpp>

#include <cstdlib>
#include <iostream>
#include <numeric>

using dnnl::memory;
using dnnl::graph::logical_tensor;
using tag = memory::format_tag;

namespace {

constexpr memory::dim ROWS = 50, DEPTH = 40, COLUMNS = 70;

memory matrix(memory::dim rows, memory::dim columns, tag order, const dnnl::engine &engine) {
  return {{{rows, columns}, memory::data_type::f32, order}, engine};
}

memory reordered_pattern(memory::dim rows, memory::dim columns, dnnl::stream &stream) {
  memory source = matrix(rows, columns, tag::ba, stream.get_engine());
  memory target = matrix(rows, columns, tag::ab, stream.get_engine());
  for (memory::dim i = 0; i < rows * columns; i++)
    static_cast<float *>(source.get_data_handle())[i] = static_cast<float>(i * 7 % 11) - 5;
  dnnl::reorder(source, target).execute(stream, source, target);
  stream.wait();
  return target;
}

logical_tensor describe(size_t id, const memory &data, logical_tensor::property_type property) {
  return {id, logical_tensor::data_type::f32, data.get_desc().get_dims(), logical_tensor::layout_type::strided,
          property};
}

void multiply(const memory &left, const memory &right, const memory &result, dnnl::stream &stream) {
  dnnl::engine engine = result.get_engine();
  logical_tensor a = describe(0, left, logical_tensor::property_type::variable);
  logical_tensor b = describe(1, right, logical_tensor::property_type::constant);
  logical_tensor c = describe(2, result, logical_tensor::property_type::variable);
  dnnl::graph::partition(dnnl::graph::op(0, dnnl::graph::op::kind::MatMul, {a, b}, {c}), engine.get_kind())
      .compile({a, b}, {c}, engine)
      .execute(stream, {{a, engine, left.get_data_handle()}, {b, engine, right.get_data_handle()}},
               {{c, engine, result.get_data_handle()}});
}

void compute_on(const dnnl::engine &engine) {
  dnnl::stream stream(engine);
  memory result = matrix(ROWS, COLUMNS, tag::ab, engine);
  multiply(reordered_pattern(ROWS, DEPTH, stream), reordered_pattern(DEPTH, COLUMNS, stream), result, stream);
  dnnl::eltwise_forward({engine, dnnl::prop_kind::forward_inference, dnnl::algorithm::eltwise_relu, result.get_desc(),
                         result.get_desc(), 0.0F})
      .execute(stream, {{DNNL_ARG_SRC, result}, {DNNL_ARG_DST, result}});
  stream.wait();
  const auto *values = static_cast<const float *>(result.get_data_handle());
  std::cout << "the same engine: " << (stream.get_engine().get() == engine.get()) << ", with a sum of "
            << std::accumulate(values, values + ROWS * COLUMNS, 0.0) << '\n';
}

} // namespace

int main() try {
  compute_on(dnnl::engine(dnnl::engine::kind::cpu, 0));
  dnnl::graph::allocator plain([](size_t bytes, size_t) { return std::malloc(bytes); }, std::free);
  compute_on(dnnl::graph::make_engine_with_allocator(dnnl::engine::kind::cpu, 0, plain));
} catch (const std::exception &failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
