// A SYCL program's kernel feeds a run, whose event its next command waits for. Exits with 0 if all is right.
#include <graft/sycl.hpp>

#include <cstdio>

namespace interop = graft::sycl_interop;

static graft_status compile(graft_engine *engine, const graft_desc *descs, graft_compiled **out_compiled) {
  graft_op *op;
  graft_partition *partition;
  GRAFT_TRY(graft_op_create(0, "ReduceSum", nullptr, &op));
  const int64_t axis = 0;
  GRAFT_TRY(graft_op_set_ints(op, "axes", &axis, 1));
  GRAFT_TRY(graft_op_add_input(op, &descs[0]));
  GRAFT_TRY(graft_op_add_output(op, &descs[1]));
  GRAFT_TRY(graft_partition_create(op, engine, &partition));
  GRAFT_TRY(graft_partition_compile(partition, engine, &descs[0], 1, &descs[1], 1, out_compiled));
  graft_partition_destroy(partition);
  graft_op_destroy(op);
  return GRAFT_OK;
}

static graft_status sum_a_ramp(sycl::queue &queue, interop::allocator &memory, float &out_sum) {
  const int64_t count = 4000;
  const graft_desc descs[] = {graft_desc_dense(1, GRAFT_F32, 1, &count), graft_desc_dense(2, GRAFT_F32, 0, nullptr)};
  float *data = sycl::malloc_device<float>(count + 1, queue);
  graft_engine *engine;
  graft_stream *stream;
  graft_compiled *compiled;
  graft_tensor *in, *out;
  GRAFT_TRY(interop::engine_create(queue, &memory, &engine));
  GRAFT_TRY(interop::stream_create(engine, queue, &stream));
  GRAFT_TRY(compile(engine, descs, &compiled));
  GRAFT_TRY(interop::tensor_create(engine, descs[0], data, &in));
  GRAFT_TRY(interop::tensor_create(engine, descs[1], data + count, &out));
  sycl::event done, filled = queue.parallel_for(count, [=](sycl::id<1> i) { data[i] = static_cast<float>(i); });
  GRAFT_TRY(interop::execute(engine, queue.get_context(), compiled, stream, {in}, {out}, {filled}, &done));
  queue.memcpy(&out_sum, data + count, sizeof out_sum, done).wait();
  graft_tensor_destroy(in);
  graft_tensor_destroy(out);
  graft_compiled_destroy(compiled);
  graft_stream_destroy(stream);
  graft_engine_destroy(engine);
  sycl::free(data, queue);
  return GRAFT_OK;
}

int main() {
  sycl::queue queue;
  int allocations = 0, frees = 0;
  interop::allocator memory = {queue.get_context(),
                               [&](size_t bytes, size_t alignment) {
                                 allocations++;
                                 return sycl::aligned_alloc_device(alignment, bytes, queue);
                               },
                               [&](void *pointer, sycl::event event) {
                                 frees++;
                                 event.wait();
                                 sycl::free(pointer, queue);
                               }};
  float sum = 0;
  if (sum_a_ramp(queue, memory, sum) != GRAFT_OK)
    std::puts(graft_last_error());
  std::printf("sum %.0f, %d allocations, %d frees\n", sum, allocations, frees);
  return !(sum == 3999 * 2000 && allocations && allocations == frees);
}
