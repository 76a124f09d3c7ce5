/* The benchmark's graphs, built through oneDNN Graph's ABI so that any library with that ABI can run them. */
#include "bench/bench.h"

enum { ADD = 2, CONVOLUTION = 13, DIVIDE = 20, GELU = 27, LAYER_NORM = 33, MATMUL = 39, RELU = 58, SOFTMAX = 64 };
enum { AXIS = 0x30, GROUPS = 0x32, DILATIONS = 0x41, PADS_BEGIN = 0x46, PADS_END = 0x47, STRIDES = 0x4b };
enum { KEEP_STATS = 0x62, TRANSPOSE_B = 0x66 };

#define VARIABLE(...) bench_tensor(self, DNNL_VARIABLE, (const int64_t[]){__VA_ARGS__, 0})
#define CONSTANT(...) bench_tensor(self, DNNL_CONSTANT, (const int64_t[]){__VA_ARGS__, 0})
#define OP(kind, result, ...) bench_op(self, kind, result, (const size_t[]){__VA_ARGS__, 0})

static void tiny_add(bench_graph *self) {
  OP(ADD, VARIABLE(16), VARIABLE(16), VARIABLE(16));
}

static size_t dense(bench_graph *self, size_t x, int64_t rows, int64_t depth, int64_t columns) {
  return OP(MATMUL, VARIABLE(rows, columns), x, CONSTANT(depth, columns), CONSTANT(columns));
}

static void odd_product(bench_graph *self) {
  OP(RELU, VARIABLE(333, 1001), dense(self, VARIABLE(333, 777), 333, 777, 1001));
}

static void variable_product(bench_graph *self) {
  OP(MATMUL, VARIABLE(700, 900), VARIABLE(700, 800), VARIABLE(800, 900));
}

static void skinny_product(bench_graph *self) {
  dense(self, VARIABLE(2, 3000), 2, 3000, 3000);
}

static void feed_forward(bench_graph *self) {
  size_t x = VARIABLE(200, 512), hidden = OP(GELU, VARIABLE(200, 2048), dense(self, x, 200, 512, 2048));
  size_t sum = OP(ADD, VARIABLE(200, 512), dense(self, hidden, 200, 2048, 512), x);
  OP(LAYER_NORM, VARIABLE(200, 512), sum, CONSTANT(512), CONSTANT(512));
  bench_flag(self, KEEP_STATS, false);
}

static size_t convolve(bench_graph *self, size_t x, int64_t side, int64_t kernel, int64_t from, int64_t to,
                       int64_t groups) {
  size_t sum =
      OP(CONVOLUTION, VARIABLE(1, side, side, to), x, CONSTANT(kernel, kernel, from / groups, to), CONSTANT(to));
  bench_ints(self, STRIDES, 1, 2);
  bench_ints(self, DILATIONS, 1, 2);
  bench_ints(self, PADS_BEGIN, kernel / 2, 2);
  bench_ints(self, PADS_END, kernel / 2, 2);
  bench_ints(self, GROUPS, groups, 1);
  return OP(RELU, VARIABLE(1, side, side, to), sum);
}

static void stacked_convolutions(bench_graph *self) {
  convolve(self, convolve(self, VARIABLE(1, 75, 75, 96), 75, 3, 96, 96, 1), 75, 3, 96, 96, 1);
}

static void inverted_bottleneck(bench_graph *self) {
  size_t wide = convolve(self, VARIABLE(1, 80, 80, 32), 80, 1, 32, 192, 1);
  convolve(self, convolve(self, wide, 80, 3, 192, 192, 192), 80, 1, 192, 32, 1);
}

static void attention(bench_graph *self) {
  size_t scores = OP(MATMUL, VARIABLE(1, 6, 700, 700), VARIABLE(1, 6, 700, 80), VARIABLE(1, 6, 700, 80));
  bench_flag(self, TRANSPOSE_B, true);
  scores = OP(DIVIDE, VARIABLE(1, 6, 700, 700), scores, CONSTANT(1));
  size_t weights = OP(SOFTMAX, VARIABLE(1, 6, 700, 700), scores);
  bench_ints(self, AXIS, 3, 1);
  OP(MATMUL, VARIABLE(1, 6, 700, 80), weights, VARIABLE(1, 6, 700, 80));
}

const bench_case bench_cases[] = {{"add of 16", tiny_add},
                                  {"odd product", odd_product},
                                  {"variable product", variable_product},
                                  {"skinny product", skinny_product},
                                  {"feed-forward block", feed_forward},
                                  {"3x3 convolutions", stacked_convolutions},
                                  {"inverted bottleneck", inverted_bottleneck},
                                  {"attention", attention},
                                  {0}};
