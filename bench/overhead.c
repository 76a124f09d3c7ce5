/* What the host spends around the kernels.
 *
 * usage: overhead               partitioning of a chain of 10,000 and of 100,000 ops
 *        overhead FILE ENGINE   submitting a run of a JSON graph that the engine takes as one partition */
#include "bench/timing.h"
#include "cli/conform/notation.h"

#include <string.h>

enum { ROUNDS = 9, MOST_PORTS = 1024 };

static double partitioning(graft_engine *engine, uint64_t length) {
  graft_graph *graph;
  graft_partition **list;
  size_t count;
  double times[ROUNDS];
  DO(graft_graph_create(&graph));
  for (uint64_t id = 1; id <= length; id++) {
    graft_desc inputs[] = {desc_of(id - 1, "f32[8]"), desc_of(id / 2, "f32[8]")};
    graft_op *op;
    DO(op_of(id, "Add", inputs, 2, &op) || graft_graph_add_op(graph, op));
    graft_op_destroy(op);
  }
  DO(graft_graph_finalize(graph));
  for (int i = 0; i < ROUNDS; i++) {
    double began = milliseconds_now();
    DO(graft_graph_partition(graph, engine, GRAFT_POLICY_FUSION, &list, &count));
    times[i] = milliseconds_now() - began;
    graft_partition_list_destroy(list, count);
  }
  graft_graph_destroy(graph);
  return median_of(times, ROUNDS);
}

static graft_tensor *zeros(graft_engine *engine, const graft_desc *desc) {
  graft_tensor *tensor;
  size_t bytes;
  DO(graft_desc_bytes(desc, &bytes));
  DO(graft_tensor_create(engine, desc, &tensor));
  void *data = calloc(bytes + 1, 1);
  DO(graft_tensor_write(tensor, data, bytes));
  free(data);
  return tensor;
}

static double submission(graft_engine *engine, const char *path) {
  static graft_desc descs[MOST_PORTS];
  static graft_tensor *tensors[MOST_PORTS];
  graft_graph *graph;
  const graft_view *view;
  graft_partition **list;
  graft_compiled *compiled;
  graft_stream *stream;
  size_t count;
  double times[ROUNDS];
  DO(graft_graph_load(path, &graph));
  DO(graft_graph_view(graph, &view));
  DO(graft_stream_create(engine, &stream));
  DO(graft_graph_partition(graph, engine, GRAFT_POLICY_FUSION, &list, &count) || count != 1);
  const uint32_t inputs = view->input_count, outputs = view->output_count;
  DO(inputs + outputs > MOST_PORTS);
  for (uint32_t i = 0; i < inputs + outputs; i++) {
    descs[i] = view->tensors[i < inputs ? view->inputs[i] : view->outputs[i - inputs]];
    tensors[i] = zeros(engine, &descs[i]);
  }
  DO(graft_partition_compile(list[0], engine, descs, inputs, descs + inputs, outputs, &compiled));
  for (int i = 0; i < ROUNDS; i++) {
    double began = milliseconds_now();
    DO(graft_execute(compiled, stream, tensors, inputs, tensors + inputs, outputs));
    times[i] = milliseconds_now() - began;
    DO(graft_stream_wait(stream));
  }
  return median_of(times, ROUNDS);
}

int main(int argc, char **argv) {
  graft_engine *engine;
  DO(graft_engine_open(argc > 2 ? argv[2] : "cpu", &engine));
  if (argc > 1) {
    printf("submitting a run takes %.3f ms\n", submission(engine, argv[1]));
    return EXIT_SUCCESS;
  }
  double small = partitioning(engine, 10000), large = partitioning(engine, 100000);
  printf("partitioning takes %.2f ms for 10,000 ops, and %.2f ms for 100,000\n", small, large);
  return EXIT_SUCCESS;
}
