/* Times graft's OpenCL backend beside CLBlast, on one queue of the first device, in alternating rounds. */
#define CL_TARGET_OPENCL_VERSION 120
#include "bench/timing.h"
#include "cli/conform/notation.h"

#include <graft/ocl.h>

#include <clblast_c.h>
#include <math.h>

enum { SIDE = 1024, IMAGE = 56, CHANNELS = 256, LARGEST = SIDE * SIDE, ROUNDS = 7 };

static cl_command_queue queue;
static cl_mem buffers[4]; /* the two operands, CLBlast's result, and graft's */

static int multiply(void) {
  return CLBlastSgemm(CLBlastLayoutRowMajor, CLBlastTransposeNo, CLBlastTransposeNo, SIDE, SIDE, SIDE, 1, buffers[0], 0,
                      SIDE, buffers[1], 0, SIDE, 0, buffers[2], 0, SIDE, &queue, NULL);
}

static int convolve(void) {
  return CLBlastSconvgemm(CLBlastKernelModeCrossCorrelation, CHANNELS, IMAGE, IMAGE, 3, 3, 1, 1, 1, 1, 1, 1, CHANNELS,
                          1, buffers[0], 0, buffers[1], 0, buffers[2], 0, &queue, NULL);
}

static const struct {
  const char *name, *op, *ports[3];
  int (*theirs)(void);
} cases[] = {{"f32 product, 1024³", "MatMul", {"f32[1024,1024]", "f32[1024,1024]", "f32[1024,1024]"}, multiply},
             {"3×3 convolution, 256 channels of 56×56",
              "Convolution data_format=NCX weights_format=OIX strides=1,1 dilations=1,1 pads_begin=1,1 pads_end=1,1",
              {"f32[1,256,56,56]", "f32[256,256,3,3]c", "f32[1,256,56,56]"},
              convolve}};

/* The operands are small whole numbers, so both results are exact. */
static void require_same_results(size_t bytes) {
  static float results[2][LARGEST];
  for (int i = 0; i < 2; i++)
    DO(clEnqueueReadBuffer(queue, buffers[2 + i], CL_TRUE, 0, bytes, results[i], 0, NULL, NULL));
  for (size_t i = 0; i < bytes / sizeof(float); i++)
    DO(results[0][i] != results[1][i]);
}

static void compare(size_t number, graft_engine *engine, graft_stream *stream) {
  graft_desc descs[3];
  graft_tensor *tensors[3];
  graft_op *op;
  graft_partition *partition;
  graft_compiled *compiled;
  double times[2][ROUNDS];
  size_t bytes;
  for (int i = 0; i < 3; i++) {
    descs[i] = desc_of((uint64_t)i, cases[number].ports[i]);
    DO(graft_ocl_tensor_from_buffer(engine, &descs[i], buffers[i + i / 2], 0, &tensors[i]));
  }
  DO(op_of(2, cases[number].op, descs, 2, &op) || graft_partition_create(op, engine, &partition));
  DO(graft_partition_compile(partition, engine, descs, 2, descs + 2, 1, &compiled));
  for (int round = 0; round < 2 * ROUNDS; round++) {
    double began = milliseconds_now();
    DO(round % 2 ? (int)graft_execute(compiled, stream, tensors, 2, tensors + 2, 1) : cases[number].theirs());
    DO(clFinish(queue));
    times[round % 2][round / 2] = milliseconds_now() - began;
  }
  DO(graft_desc_bytes(&descs[2], &bytes));
  require_same_results(bytes);
  double theirs = median_of(times[0], ROUNDS), ours = median_of(times[1], ROUNDS);
  printf("| %s | %.1f | %.1f | %.2f |\n", cases[number].name, theirs, ours, theirs / ours);
}

int main(void) {
  static float values[LARGEST];
  graft_engine *engine;
  graft_stream *stream;
  graft_ocl_device native = {.size = sizeof native};
  graft_engine_info info = {.size = sizeof info};
  DO(graft_engine_open(GRAFT_OCL, &engine) || graft_engine_describe(engine, &info) ||
     graft_ocl_engine_get(engine, &native));
  DO(graft_stream_create(engine, &stream) || graft_ocl_stream_get(stream, &queue));
  for (int i = 0; i < LARGEST; i++)
    values[i] = (float)(i * 7 % 11 - 5);
  for (int i = 0; i < 4; i++)
    DO(!(buffers[i] = clCreateBuffer(native.context, CL_MEM_COPY_HOST_PTR, sizeof values, values, NULL)));
  printf("On %s:\n\n| work | CLBlast | graft | ratio |\n|---|---|---|---|\n", info.device_name);
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
    compare(i, engine, stream);
  return EXIT_SUCCESS;
}
