#include "tests/support/compiled.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

/* ones [1, 4] times weights [4, 1] */
typedef struct product {
  graft_engine *engine;
  graft_stream *stream;
  graft_compiled *compiled;
  graft_tensor *tensors[3];
  float ones[4], weights[4], result;
} product;

static void open_product(product *self, const char *engine) {
  model *graph = model_of("MatMul", "f32[1,4] f32[4,1]c");
  *self = (product){.engine = engine_of(engine), .ones = {1, 1, 1, 1}, .weights = {1, 1, 1, 1}};
  self->compiled = compile_whole(graph, self->engine);
  self->tensors[0] = tensor_of(self->engine, "f32[1,4]", self->ones);
  self->tensors[1] = tensor_of(self->engine, "f32[4,1]c", self->weights);
  self->tensors[2] = tensor_of(self->engine, "f32[1,1]", &self->result);
  OK(graft_stream_create(self->engine, &self->stream));
  model_destroy(graph);
}

static graft_status execute(product *self) {
  return graft_execute(self->compiled, self->stream, self->tensors, 2, self->tensors + 2, 1);
}

static float result_with(product *self, float weight) {
  for (int i = 0; i < 4; i++)
    self->weights[i] = weight;
  OK(execute(self));
  OK(graft_stream_wait(self->stream));
  return self->result;
}

static void close_product(product *self) {
  graft_engine_destroy(self->engine);
  graft_compiled_destroy(self->compiled);
  graft_stream_destroy(self->stream);
  for (int i = 0; i < 3; i++)
    graft_tensor_destroy(self->tensors[i]);
}

TEST(new_weights_at_the_same_address_are_used) {
  product run;
  open_product(&run, "cpu");
  ck_assert_float_eq(result_with(&run, 1), 4);
  graft_tensor_destroy(run.tensors[1]);
  run.tensors[1] = tensor_of(run.engine, "f32[4,1]c", run.weights);
  ck_assert_float_eq(result_with(&run, 2), 8);
  OK(graft_tensor_mark_changed(run.tensors[1]));
  ck_assert_float_eq(result_with(&run, 3), 12);
  OK(graft_tensor_set_data(run.tensors[1], run.weights));
  ck_assert_float_eq(result_with(&run, 4), 16);
  OK(graft_tensor_write(run.tensors[1], (float[]){5, 5, 5, 5}, sizeof run.weights));
  ck_assert_float_eq(result_with(&run, 5), 20);
  close_product(&run);
}

TEST(packed_weights_are_kept_only_for_a_constant_tensor) {
  product run;
  if (!use_target(1))
    return;
  open_product(&run, CPU_BACKEND);
  ck_assert_float_eq(result_with(&run, 1), 4);
  ck_assert_float_eq(result_with(&run, 2), 4);
  graft_tensor_destroy(run.tensors[1]);
  run.tensors[1] = tensor_of(run.engine, "f32[4,1]", run.weights);
  ck_assert_float_eq(result_with(&run, 2), 8);
  ck_assert_float_eq(result_with(&run, 3), 12);
  close_product(&run);
}

TEST(second_engine_outlives_the_first) {
  product first, second;
  open_product(&first, "cpu");
  open_product(&second, "cpu");
  ck_assert_float_eq(result_with(&first, 1), 4);
  REFUSED(graft_execute(first.compiled, second.stream, first.tensors, 2, first.tensors + 2, 1), GRAFT_INVALID_ARGUMENT,
          "another engine");
  close_product(&first);
  ck_assert_float_eq(result_with(&second, 2), 8);
  close_product(&second);
}

TEST(wrong_tensors_are_refused) {
  product run;
  open_product(&run, "cpu");
  graft_tensor *right = run.tensors[0],
               *wrong[] = {tensor_of(run.engine, "f16[1,4]", NULL), tensor_of(run.engine, "f32[1,3]", NULL)};
  run.tensors[0] = wrong[0];
  REFUSED(execute(&run), GRAFT_INVALID_TYPE,
          "input 1 was compiled as f32[1,4] with strides [4,1], and is given f16[1,4]");
  run.tensors[0] = wrong[1];
  REFUSED(execute(&run), GRAFT_INVALID_SHAPE, "f32[1,3]");
  run.tensors[0] = (graft_tensor *)run.stream;
  REFUSED(execute(&run), GRAFT_INVALID_ARGUMENT, "input 1 is given no tensor");
  run.tensors[0] = right;
  REFUSED(graft_execute(run.compiled, run.stream, run.tensors, 1, run.tensors + 2, 1), GRAFT_INVALID_ARGUMENT,
          "2 inputs, and is given 1");
  REFUSED(graft_tensor_set_data(right, (char *)run.ones + 1), GRAFT_INVALID_ARGUMENT, "not aligned");
  OK(graft_tensor_set_data(right, NULL));
  REFUSED(execute(&run), GRAFT_INVALID_ARGUMENT, "NULL for its data");
  graft_tensor_destroy(wrong[0]);
  graft_tensor_destroy(wrong[1]);
  close_product(&run);
}

TEST(input_and_output_may_share_memory_where_reported) {
  if (!use_target(1))
    return;
  model *graph = model_of("Add", "f32[40] f32[1]"), *turned = model_of("StaticTranspose order=1,0", "f32[4,4]");
  graft_engine *engine = engine_of(CPU_BACKEND);
  graft_compiled *compiled = compile_whole(graph, engine), *other = compile_whole(turned, engine);
  graft_compiled_info info = {.size = sizeof info};
  graft_stream *stream;
  float data[40] = {[39] = 2}, one = 1;
  graft_tensor *tensors[] = {tensor_of(engine, "f32[40]", data), tensor_of(engine, "f32[1]", &one)};
  OK(graft_compiled_describe(other, &info));
  ck_assert_uint_eq(info.inplace_count, 0);
  OK(graft_compiled_describe(compiled, &info));
  ck_assert(info.inplace_count == 1 && info.inplace->input_id == 1 && info.inplace->output_id == 3);
  OK(graft_stream_create(engine, &stream));
  OK(graft_execute(compiled, stream, tensors, 2, tensors, 1));
  ck_assert(data[0] == 1 && data[39] == 3);
  graft_tensor_destroy(tensors[0]);
  graft_tensor_destroy(tensors[1]);
  graft_stream_destroy(stream);
  graft_compiled_destroy(compiled);
  graft_compiled_destroy(other);
  graft_engine_destroy(engine);
  model_destroy(graph);
  model_destroy(turned);
}

enum { SIDE = 96, THREADS = 4 };

typedef struct shared_run {
  graft_engine *engine;
  graft_compiled *compiled;
  graft_tensor *weights, *input, *output;
  float in[SIDE * SIDE], out[SIDE * SIDE], serial[SIDE * SIDE];
  int runs, matches;
} shared_run;

static void *run_repeatedly(void *context) {
  shared_run *self = context;
  graft_stream *stream = NULL;
  graft_stream_create(self->engine, &stream);
  for (int i = 0; i < self->runs; i++) {
    memset(self->out, 0, sizeof self->out);
    graft_status status =
        graft_execute(self->compiled, stream, (graft_tensor *[]){self->input, self->weights}, 2, &self->output, 1);
    bool is_same = status == GRAFT_OK && graft_stream_wait(stream) == GRAFT_OK;
    for (int at = 0; at < SIDE * SIDE; at++)
      is_same &= self->out[at] == self->serial[at];
    self->matches += is_same;
  }
  graft_stream_destroy(stream);
  return NULL;
}

TEST(threads_share_a_compiled_partition) {
  static shared_run runs[THREADS];
  static float weights[SIDE * SIDE];
  if (!use_target(2))
    return;
  model *graph = model_of("MatMul", "f32[96,96] f32[96,96]c");
  OP(graph, "SoftMax", OP(graph, "MatMul", OP(graph, "Tanh", 3), 2));
  graft_engine *engine = engine_of("cpu");
  graft_compiled *compiled = compile_whole(graph, engine);
  graft_tensor *constant = tensor_of(engine, "f32[96,96]c", weights);
  pthread_t threads[THREADS];
  for (int t = 0; t < THREADS; t++) {
    runs[t] = (shared_run){engine,
                           compiled,
                           constant,
                           tensor_of(engine, "f32[96,96]", runs[t].in),
                           tensor_of(engine, "f32[96,96]", runs[t].out),
                           .runs = 1};
    for (int i = 0; i < SIDE * SIDE; i++) {
      runs[t].in[i] = sinf((float)(i * (t + 1)));
      weights[i] = cosf((float)i);
    }
    run_repeatedly(&runs[t]);
    memcpy(runs[t].serial, runs[t].out, sizeof runs[t].out);
    ck_assert(runs[t].matches == 0 && runs[t].serial[0] > 0);
    runs[t].runs = 100;
  }
  OK(graft_tensor_mark_changed(constant)); /* so that they race to pack it */
  for (int t = 0; t < THREADS; t++)
    ck_assert_int_eq(pthread_create(&threads[t], NULL, run_repeatedly, &runs[t]), 0);
  for (int t = 0; t < THREADS; t++) {
    pthread_join(threads[t], NULL);
    ck_assert_int_eq(runs[t].matches, 100);
    graft_tensor_destroy(runs[t].input);
    graft_tensor_destroy(runs[t].output);
  }
  graft_tensor_destroy(constant);
  graft_compiled_destroy(compiled);
  graft_engine_destroy(engine);
  model_destroy(graph);
}

TEST(child_of_a_fork_runs) {
  model *graph = model_of("Add", "f32[200000]=1 f32[200000]=2");
  setenv("GRAFT_NUM_THREADS", "2", 1);
  product run;
  open_product(&run, "cpu");
  model_expect(graph, "cpu", 3, "3", 0);
  pid_t child = fork();
  if (child == 0) {
    alarm(60);
    model_expect(graph, "cpu", 3, "3", 0);
    _exit(result_with(&run, 2) == 8 ? 42 : 1);
  }
  int status;
  ck_assert(waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 42);
  close_product(&run);
  model_destroy(graph);
}

TEST_EACH(thread_count_follows_affinity_or_the_setting, 2) {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  ck_assert_int_eq(sched_setaffinity(0, sizeof one, &one), 0);
  if (_i)
    setenv("GRAFT_NUM_THREADS", "7", 1);
  graft_engine *engine = engine_of("cpu");
  graft_engine_info info = {.size = sizeof info};
  OK(graft_engine_describe(engine, &info));
  ck_assert_uint_eq(info.thread_count, _i ? 7 : 1);
  graft_engine_destroy(engine);
}
