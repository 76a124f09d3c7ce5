/* Times the graphs of graphs.c on each library that is named, which may be graft's drop-in or oneDNN. Each figure comes
 * from a process of its own, so that one library's idle threads cannot slow another. */
#include "bench/bench.h"
#include "bench/timing.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { MOST = 32, SAMPLES = 41, TYPE_F32 = 3 };

static void *library;

static void require(bool holds, const char *what) {
  if (holds)
    return;
  fprintf(stderr, "bench: %s failed\n", what);
  _exit(EXIT_FAILURE);
}

static void *symbol(const char *name) {
  void *found = dlsym(library, name);
  require(found, name);
  return found;
}

#define FUNCTION(name) ((__typeof__(dnnl_##name) *)symbol("dnnl_" #name))
#define CALL(name, ...) require(FUNCTION(name)(__VA_ARGS__) == DNNL_SUCCESS, "dnnl_" #name)

typedef struct bench_step {
  dnnl_compiled *compiled;
  size_t counts[2];
  const dnnl_tensor *ports[2][MOST]; /* the inputs and the outputs */
} bench_step;

struct bench_graph {
  size_t tensor_count, op_count, step_count;
  dnnl_desc descs[MOST];
  dnnl_tensor *tensors[MOST];
  dnnl_op *ops[MOST];
  bench_step steps[MOST];
};

size_t bench_tensor(bench_graph *self, int property, const int64_t *dims) {
  require(++self->tensor_count < MOST, "adding a tensor");
  dnnl_desc *desc = &self->descs[self->tensor_count];
  *desc = (dnnl_desc){
      .id = self->tensor_count, .data_type = TYPE_F32, .property = property, .layout_type = DNNL_LAYOUT_STRIDED};
  while (dims[desc->ndims])
    desc->ndims++;
  for (int64_t i = desc->ndims - 1, stride = 1; i >= 0; stride *= dims[i--]) {
    desc->dims[i] = dims[i];
    desc->layout.strides[i] = stride;
  }
  return desc->id;
}

size_t bench_op(bench_graph *self, int kind, size_t result, const size_t *inputs) {
  dnnl_op **op = &self->ops[self->op_count++];
  CALL(graph_op_create, op, result, kind, "op");
  for (; *inputs; inputs++)
    CALL(graph_op_add_input, *op, &self->descs[*inputs]);
  CALL(graph_op_add_output, *op, &self->descs[result]);
  return result;
}

void bench_ints(bench_graph *self, int attr, int64_t value, size_t count) {
  CALL(graph_op_set_attr_s64, self->ops[self->op_count - 1], attr, (int64_t[]){value, value, value}, count);
}

void bench_flag(bench_graph *self, int attr, bool value) {
  CALL(graph_op_set_attr_bool, self->ops[self->op_count - 1], attr, (uint8_t[]){value}, 1);
}

/* The data is small and positive, so that it neither overflows nor becomes subnormal. */
static const dnnl_tensor *tensor_at(bench_graph *self, size_t id, dnnl_engine *engine) {
  size_t bytes;
  if (self->tensors[id])
    return self->tensors[id];
  CALL(graph_logical_tensor_get_mem_size, &self->descs[id], &bytes);
  float *data = aligned_alloc(64, bytes / 64 * 64 + 64);
  require(data, "allocating a tensor");
  for (size_t i = 0; i < bytes / sizeof *data; i++)
    data[i] = (float)(i * 37 % 101 + 1) / 4096;
  CALL(graph_tensor_create, &self->tensors[id], &self->descs[id], engine, data);
  return self->tensors[id];
}

static void compile_step(bench_graph *self, dnnl_partition *partition, dnnl_engine *engine, bench_step *step) {
  dnnl_desc ports[2][MOST];
  const dnnl_desc *descs[2][MOST];
  CALL(graph_partition_get_input_ports_num, partition, &step->counts[0]);
  CALL(graph_partition_get_output_ports_num, partition, &step->counts[1]);
  CALL(graph_partition_get_input_ports, partition, step->counts[0], ports[0]);
  CALL(graph_partition_get_output_ports, partition, step->counts[1], ports[1]);
  for (int side = 0; side < 2; side++)
    for (size_t i = 0; i < step->counts[side]; i++) {
      descs[side][i] = &self->descs[ports[side][i].id];
      step->ports[side][i] = tensor_at(self, ports[side][i].id, engine);
    }
  CALL(graph_compiled_partition_create, &step->compiled, partition);
  CALL(graph_partition_compile, partition, step->compiled, step->counts[0], descs[0], step->counts[1], descs[1],
       engine);
}

static void compile_graph(bench_graph *self, dnnl_engine *engine) {
  dnnl_graph *graph;
  dnnl_partition *partitions[MOST];
  CALL(graph_graph_create, &graph, DNNL_CPU);
  for (size_t i = 0; i < self->op_count; i++)
    CALL(graph_add_op, graph, self->ops[i]);
  CALL(graph_graph_finalize, graph);
  CALL(graph_graph_filter, graph, DNNL_POLICY_FUSION);
  CALL(graph_graph_get_partition_num, graph, &self->step_count);
  CALL(graph_graph_get_partitions, graph, self->step_count, partitions);
  for (size_t i = 0; i < self->step_count; i++)
    compile_step(self, partitions[i], engine, &self->steps[i]);
}

static double microseconds_per_run(bench_graph *self, dnnl_stream *stream, int runs) {
  __typeof__(dnnl_graph_compiled_partition_execute) *execute = FUNCTION(graph_compiled_partition_execute);
  __typeof__(dnnl_stream_wait) *wait_for = FUNCTION(stream_wait);
  struct timespec start, end;
  clock_gettime(CLOCK_MONOTONIC, &start);
  for (int run = 0; run < runs; run++) {
    for (bench_step *step = self->steps; step < self->steps + self->step_count; step++)
      require(!execute(step->compiled, stream, step->counts[0], step->ports[0], step->counts[1], step->ports[1]),
              "a run");
    require(!wait_for(stream), "a wait");
  }
  clock_gettime(CLOCK_MONOTONIC, &end);
  return ((double)(end.tv_sec - start.tv_sec) * 1e6 + (double)(end.tv_nsec - start.tv_nsec) * 1e-3) / runs;
}

static void print_median(const bench_case *timed, const char *path) {
  static bench_graph graph;
  dnnl_engine *engine;
  dnnl_stream *stream;
  double samples[SAMPLES];
  library = dlopen(path, RTLD_NOW);
  require(library, path);
  CALL(graph_set_constant_tensor_cache_capacity, DNNL_CPU, 1024);
  CALL(engine_create, &engine, DNNL_CPU, 0);
  CALL(stream_create, &stream, engine, 1);
  timed->build(&graph);
  compile_graph(&graph, engine);
  microseconds_per_run(&graph, stream, 1);
  int runs = 1 + (int)(10000 / microseconds_per_run(&graph, stream, 3)); /* about 10 ms for each sample */
  for (int i = 0; i < SAMPLES; i++)
    samples[i] = microseconds_per_run(&graph, stream, runs);
  printf(" %12.2f", median_of(samples, SAMPLES));
  fflush(stdout);
}

int main(int argc, char **argv) {
  require(argc > 1, "naming a library (usage: bench LIBRARY...)");
  bool has_failed = false; /* only the first library counts */
  puts("Median microseconds for one run, on:");
  for (int i = 1; i < argc; i++)
    printf("  %d: %s\n", i, argv[i]);
  for (const bench_case *timed = bench_cases; timed->name; timed++) {
    printf("%-22s", timed->name);
    for (int i = 1, status; i < argc; i++) {
      fflush(stdout);
      pid_t child = fork();
      if (child == 0) {
        print_median(timed, argv[i]);
        _exit(EXIT_SUCCESS);
      }
      require(child > 0 && waitpid(child, &status, 0) == child, "starting a process");
      if (status)
        printf(" %12s", "failed");
      has_failed |= status && i == 1;
    }
    putchar('\n');
  }
  return has_failed;
}
