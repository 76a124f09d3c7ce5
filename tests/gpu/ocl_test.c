/* The OpenCL backend on the caller's objects, and under a driver that fails. */
#define CL_TARGET_OPENCL_VERSION 200
#include "frontends/dnnl/abi.h"
#include "tests/support/compiled.h"

#include <graft/ocl.h>

#include <dlfcn.h>
#include <unistd.h>

static int source_count, buffer_count;
static bool breaks_source, has_no_memory;

/* The backend finds these two before the loader's. */
GRAFT_API cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char **strings,
                                               const size_t *lengths, cl_int *errcode_ret) {
  __typeof__(clCreateProgramWithSource) *real = dlsym(RTLD_NEXT, __func__);
  source_count++;
  return breaks_source ? real(context, 1, &(const char *){"#error unlucky"}, NULL, errcode_ret)
                       : real(context, count, strings, lengths, errcode_ret);
}

GRAFT_API cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host_ptr,
                                cl_int *errcode_ret) {
  __typeof__(clCreateBuffer) *real = dlsym(RTLD_NEXT, __func__);
  buffer_count++;
  if (!has_no_memory)
    return real(context, flags, size, host_ptr, errcode_ret);
  if (errcode_ret)
    *errcode_ret = CL_MEM_OBJECT_ALLOCATION_FAILURE;
  return NULL;
}

static size_t kernel_threads; /* unless 0, the most that any kernel gets */
static size_t launched_threads;

GRAFT_API cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info param_name,
                                          size_t param_value_size, void *param_value, size_t *param_value_size_ret) {
  __typeof__(clGetKernelWorkGroupInfo) *real = dlsym(RTLD_NEXT, __func__);
  const cl_int error = real(kernel, device, param_name, param_value_size, param_value, param_value_size_ret);
  if (kernel_threads && param_name == CL_KERNEL_WORK_GROUP_SIZE)
    *(size_t *)param_value = kernel_threads;
  return error;
}

GRAFT_API cl_int clEnqueueNDRangeKernel(cl_command_queue command_queue, cl_kernel kernel, cl_uint work_dim,
                                        const size_t *global_work_offset, const size_t *global_work_size,
                                        const size_t *local_work_size, cl_uint num_events_in_wait_list,
                                        const cl_event *event_wait_list, cl_event *event) {
  __typeof__(clEnqueueNDRangeKernel) *real = dlsym(RTLD_NEXT, __func__);
  launched_threads = *local_work_size > launched_threads ? *local_work_size : launched_threads;
  return real(command_queue, kernel, work_dim, global_work_offset, global_work_size, local_work_size,
              num_events_in_wait_list, event_wait_list, event);
}

TEST(tiles_shrink_to_what_a_kernel_gets) {
  model *graph = model_of("MatMul", "f32[300,40] f32[40,600]");
  OP(graph, "SoftMax", 3);
  OK(graft_backend_set_option("gpu_ocl", "tiles", "gpu"));
  kernel_threads = 100;
  model_compare(graph, "gpu_ocl", GRAFT_POLICY_FUSION, 0);
  ck_assert_uint_eq(launched_threads, 64);
}

static cl_device_id device;
static cl_context context;

static cl_command_queue open_queue(bool is_out_of_order) {
  cl_platform_id platform;
  ck_assert(clGetPlatformIDs(1, &platform, NULL) == CL_SUCCESS &&
            clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL) == CL_SUCCESS);
  context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  const cl_queue_properties properties[] = {CL_QUEUE_PROPERTIES,
                                            is_out_of_order ? CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE : 0, 0};
  cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, properties, NULL);
  ck_assert(queue);
  return queue;
}

static bool has_ended(cl_event event) {
  cl_int state;
  ck_assert(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL) == CL_SUCCESS);
  return state == CL_COMPLETE;
}

/* Two kernels and a host scalar, a view, and an empty tensor, on both kinds of queue. */
TEST_EACH(run_returns_before_the_event_that_it_waits_for, 6) {
  static const char *const ops[][4] = {{"Add", "f32[4] f32[]h", "f32[4]", "f32[4]"},
                                       {"StaticReshape shape=2,2 special_zero=0", "f32[4]", "f32[4]", "f32[2,2]"},
                                       {"Abs", "f32[0]", "f32[0]", "f32[0]"}};
  const char *const *op = ops[_i / 2];
  cl_command_queue queue = open_queue(_i % 2);
  model *graph = model_of(op[0], op[1]);
  if (_i < 2)
    OP(graph, "Subtract", 3, OP(graph, "ReduceMin axes=0", 3));
  float values[12] = {0, 0, 0, 0, 1, 2, 3, 4}, scalar = 10;
  cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof values, values, NULL);
  cl_event gate = clCreateUserEvent(context, NULL), end;
  graft_engine *engine;
  graft_stream *stream;
  graft_event *wait, *done;
  graft_tensor *inputs[] = {NULL, tensor_of(engine_of("cpu"), "f32[]h", &scalar)}, *output;
  graft_desc descs[] = {desc_of(0, op[2]), desc_of(0, op[3]), desc_of(9, "f32[5]")};
  OK(graft_ocl_engine_create(device, context, NULL, &engine));
  OK(graft_ocl_stream_create(engine, queue, &stream));
  OK(graft_ocl_event_create(engine, gate, &wait));
  OK(graft_ocl_tensor_from_buffer(engine, &descs[0], buffer, 16, &inputs[0]));
  OK(graft_ocl_tensor_from_buffer(engine, &descs[1], buffer, 32, &output));
  REFUSED(graft_ocl_tensor_from_buffer(engine, &descs[2], buffer, 32, &output), GRAFT_INVALID_ARGUMENT,
          "tensor 9: it needs 20 bytes from offset 32");
  OK(graft_execute_with(compile_whole(graph, engine), stream, inputs, _i < 2 ? 2 : 1, &output, 1,
                        &(graft_execute_options){sizeof(graft_execute_options), &wait, 1, .out_event = &done}));
  scalar = NAN;
  OK(graft_ocl_event_get(done, &end));
  usleep(100000);
  ck_assert(!has_ended(end));
  clSetUserEventStatus(gate, CL_COMPLETE);
  ck_assert(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof values, values, 1, &end, NULL) == CL_SUCCESS);
  ck_assert_float_eq(values[11], ((float[]){3, 4, 0})[_i / 2]);
}

static int outstanding;
static cl_event last_free;

static void *allocate(size_t bytes, size_t alignment, void *on_device, void *in_context) {
  outstanding += on_device == device;
  return clSVMAlloc(in_context, CL_MEM_READ_WRITE, bytes, (cl_uint)alignment);
}

/* The memory is never really freed, so that the test can look at the event later. */
static void deallocate(void *pointer, void *on_device, void *in_context, void *event) {
  outstanding -= pointer && on_device == device && in_context == context;
  clRetainEvent(last_free = event);
}

static dnnl_compiled *compile_abs(dnnl_engine *engine, const dnnl_desc *descs) {
  dnnl_op *op;
  dnnl_partition *partition;
  dnnl_compiled *compiled;
  ck_assert(!dnnl_graph_op_create(&op, 0, 0, "abs") && !dnnl_graph_op_add_input(op, &descs[0]) &&
            !dnnl_graph_op_add_output(op, &descs[1]));
  ck_assert(!dnnl_graph_partition_create_with_op(&partition, op, DNNL_GPU) &&
            !dnnl_graph_compiled_partition_create(&compiled, partition));
  ck_assert_msg(!dnnl_graph_partition_compile(partition, compiled, 1, (const dnnl_desc *[]){&descs[0]}, 1,
                                              (const dnnl_desc *[]){&descs[1]}, engine),
                "%s", graft_last_error());
  dnnl_graph_partition_destroy(partition);
  return compiled;
}

/* The partition is made for the first GPU, which is Vulkan's here. The second time, libdnnl owns engine and stream. */
TEST_EACH(drop_in_takes_pointers_events_and_an_allocator, 2) {
  enum { TYPE_F32 = 3 };
  void *libdnnl = _i ? dlopen(BUILD_DIR "/tests/gpu/.libs/libdnnl.so.3", RTLD_NOW) : NULL;
  const int *live_objects = libdnnl ? dlsym(libdnnl, "mock_live_objects") : &(int){0};
  setenv("GRAFT_BACKENDS", "gpu_vulkan,gpu_ocl", 1);
  cl_command_queue queue = open_queue(false);
  float values[] = {-1, -2}, *memory = clSVMAlloc(context, CL_MEM_READ_WRITE, sizeof values, 0);
  void *gate = clCreateUserEvent(context, NULL), *end, *found;
  dnnl_desc descs[2] = {
      {.ndims = 1, .dims = {2}, .data_type = TYPE_F32, .layout_type = DNNL_LAYOUT_STRIDED, .layout.strides = {1}}};
  descs[1] = descs[0];
  descs[1].id = 1;
  dnnl_allocator *allocator;
  dnnl_engine *engine;
  dnnl_stream *stream;
  dnnl_tensor *in, *out, *spare;
  ck_assert(!dnnl_graph_ocl_interop_allocator_create(&allocator, allocate, deallocate));
  ck_assert(!dnnl_graph_ocl_interop_make_engine_with_allocator(&engine, device, context, allocator));
  ck_assert(!dnnl_ocl_interop_stream_create(&stream, engine, queue));
  ck_assert(!dnnl_ocl_interop_stream_get_command_queue(stream, &found) && found == queue);
  ck_assert(!dnnl_ocl_interop_engine_get_context(engine, &found) && found == context);
  ck_assert_int_eq(*live_objects, _i ? 2 : 0);
  dnnl_compiled *compiled = compile_abs(engine, descs);
  void *const allocated = (void *)DNNL_ALLOCATE; /* NOLINT(performance-no-int-to-ptr) */
  ck_assert(!dnnl_graph_tensor_create(&in, &descs[0], engine, memory) &&
            !dnnl_graph_tensor_create(&out, &descs[1], engine, allocated));
  ck_assert(!dnnl_graph_tensor_create(&spare, &descs[1], engine, allocated) &&
            !dnnl_graph_tensor_get_data_handle(out, &found));
  clEnqueueSVMMemcpy(queue, CL_TRUE, memory, values, sizeof values, 0, NULL, NULL);
  ck_assert(!dnnl_graph_ocl_interop_compiled_partition_execute(compiled, stream, 1, (const dnnl_tensor **)&in, 1,
                                                               (const dnnl_tensor **)&out, &gate, 1, &end));
  dnnl_graph_tensor_destroy(spare);
  ck_assert(!has_ended(last_free));
  clSetUserEventStatus(gate, CL_COMPLETE);
  clEnqueueSVMMemcpy(queue, CL_TRUE, values, found, sizeof values, 1, (cl_event *)&end, NULL);
  ck_assert(values[0] == 1 && values[1] == 2 && clWaitForEvents(1, &last_free) == CL_SUCCESS);
  ck_assert(!dnnl_graph_tensor_destroy(in) && !dnnl_graph_tensor_destroy(out) &&
            !dnnl_graph_compiled_partition_destroy(compiled));
  ck_assert(!dnnl_stream_destroy(stream) && !dnnl_engine_destroy(engine));
  ck_assert(outstanding == 0 && *live_objects == 0);
}

TEST(kernel_is_built_once_and_again_if_its_entry_is_damaged) {
  model *graph = model_of("Abs", "f32[2]=-1");
  setenv("GRAFT_CACHE_DIR", temporary("cache"), 1);
  model_expect(graph, "gpu_ocl", 2, "1", 0);
  model_expect(graph, "gpu_ocl", 2, "1", 0);
  ck_assert_int_eq(source_count, 1);
  ck_assert_int_eq(shell("f=$(ls cache/v1/*.cl) && truncate -s -8 $f && echo damaged >>$f"), 0);
  model_expect(graph, "gpu_ocl", 2, "1", 0);
  model_expect(graph, "gpu_ocl", 2, "1", 0);
  ck_assert_int_eq(source_count, 2);
}

TEST(freed_memory_is_used_again_until_it_is_trimmed) {
  graft_engine *engine = engine_of("gpu_ocl");
  graft_desc desc = desc_of(7, "f32[1000]");
  graft_tensor *tensor;
  for (int i = 0; i < 3; i++)
    graft_tensor_destroy(tensor_of(engine, "f32[1000]", NULL));
  ck_assert_int_eq(buffer_count, 1);
  OK(graft_engine_trim(engine));
  has_no_memory = true;
  REFUSED(graft_tensor_create(engine, &desc, &tensor), GRAFT_OUT_OF_MEMORY,
          "tensor 7: the device has no memory for 4000 more bytes");
}

TEST(failed_build_gives_the_drivers_log) {
  graft_program *program;
  graft_context *run;
  setenv("GRAFT_CACHE_DIR", temporary("cache"), 1);
  breaks_source = true;
  OK(graft_program_create(model_graph(model_of("Abs", "f32[1]")), engine_of("gpu_ocl"), GRAFT_POLICY_FUSION, &program));
  OK(graft_context_create(program, &run));
  OK(graft_context_bind(run, "1", desc_of(1, "f32[1]"), &(float){1}));
  REFUSED(graft_context_run(run), GRAFT_BACKEND_ERROR, "unlucky");
}
