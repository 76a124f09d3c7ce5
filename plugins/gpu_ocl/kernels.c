/* Writes a kernel's source around the shared files, and builds it, or loads it from the cache on disk. */
#include "plugins/gpu_ocl/ocl.h"
#include "sdk/gpu/chains.h"
#include "sdk/ir/chain.h"

static void add_file(FILE *source, const char *stem, const char *suffix) {
  fputs((const char *)sdk_file_named(stem, suffix)->data, source);
}

static int count_slots(const int32_t *constants) {
  int count = 1;
  for (int chain = 0; chain < CHAIN_COUNT; chain++)
    for (int i = 0, head = constants[C_CHAINS + 2 * chain]; i < HEAD_LENGTH(head); i++) {
      int32_t step = constants[C_STEPS + HEAD_FIRST(head) + i];
      if (STEP_OPCODE(step) == SDK_LOAD && STEP_SLOT(step) >= count)
        count = STEP_SLOT(step) + 1;
    }
  return count;
}

/* A conditional, unlike an array, is a constant expression. */
static void add_constants(FILE *source, const int32_t *constants) {
  fputs("#define CONSTANT(at) (", source);
  for (int i = 0; i < C_STEPS; i++)
    if (constants[i])
      fprintf(source, "(at) == %d ? (int)%uu : ", i, (uint32_t)constants[i]);
  fprintf(source, "0)\n#define LANES %d\n#define SLOTS %d\n", constants[C_LANES], count_slots(constants));
}

static void add_chain(FILE *source, const gpu_variant *variant, int chain, bool is_run) {
  static const char *const parameters[] = {"batch", "row", "column", "part", "anchor"};
  const char *type = is_run ? "run" : "uint", *suffix = is_run ? "_run" : "";
  const int length = gpu_chain_length(variant, chain);
  fprintf(source, "FUNCTION %s chain%s_%d(CONTEXT int batch, int row, int column, int part, %s anchor) {\n", type,
          suffix, chain, type);
  for (int i = 0; i < length; i++) {
    const gpu_call call = gpu_chain_call(variant, chain, i, is_run);
    fprintf(source, "  %s v%d = %s(self", type, i, call.name);
    for (const gpu_call_argument *arg = call.args; arg < call.args + call.count; arg++)
      if (arg->kind == GPU_PARAMETER)
        fprintf(source, ", %s", parameters[arg->value]);
      else
        fprintf(source, arg->kind == GPU_NUMBER ? ", (int)%uu" : ", v%u", (uint32_t)arg->value);
    fputs(");\n", source);
  }
  fprintf(source, length ? "  return v%d;\n}\n" : "  return anchor;\n}\n", length - 1);
}

static void add_entry(FILE *source, int slots) {
  fputs("__kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))\n"
        "void launch(__global const int *restrict parameters, int first_parameter, __global uint *faults",
        source);
  for (int i = 0; i < slots; i++)
    fprintf(source, ", __global uchar *slot_%d, ulong offset_%d", i, i);
  fputs(") {\n  __local float shared[4 * CONSTANT(C_SHARED_QUADS)] __attribute__((aligned(64)));\n"
        "  const context self = {parameters + first_parameter, faults, {",
        source);
  for (int i = 0; i < slots; i++)
    fprintf(source, "slot_%d + offset_%d, ", i, i);
  fputs("}, shared};\n  run_kernel(&self);\n}\n", source);
}

/* No float is printed, so the locale does not matter. The caller frees the text. */
static char *write_source(const ocl_device *device, const gpu_variant *variant, size_t *out_bytes) {
  static const char *const first_files[] = {"prelude", "numbers", "functions", "chain", "runs", "operations"};
  char *text = NULL;
  FILE *source = open_memstream(&text, out_bytes);
  if (!source)
    return NULL;
  fputs(device->has_subgroups ? "#define USES_SUBGROUPS\n" : "", source);
  fputs(device->divides_exactly ? "#define DIVIDES_EXACTLY\n" : "", source);
  add_constants(source, variant->constants);
  add_file(source, "enums", ".h");
  add_file(source, "layout", ".h");
  for (size_t i = 0; i < sizeof first_files / sizeof *first_files; i++)
    add_file(source, first_files[i], ".cl");
  for (int i = 0; i < 2 * CHAIN_COUNT; i++)
    add_chain(source, variant, i / 2, i % 2);
  add_file(source, "operands", ".cl");
  add_file(source, "tiles", ".cl");
  if (strstr("align index lines recurrent", variant->family))
    add_file(source, "integers", ".cl");
  add_file(source, variant->family, ".cl");
  add_entry(source, count_slots(variant->constants));
  bool has_failed = ferror(source);
  if (fclose(source) == 0 && !has_failed)
    return text;
  free(text);
  return NULL;
}

static graft_status finish_program(const ocl_device *device, cl_program program, cl_kernel *out_kernel) {
  char options[80];
  snprintf(options, sizeof options, "-w -cl-std=CL%s%s", device->language,
           device->divides_exactly ? " -cl-fp32-correctly-rounded-divide-sqrt" : "");
  cl_int error = clBuildProgram(program, 1, &device->id, options, NULL, NULL);
  if (error == CL_BUILD_PROGRAM_FAILURE) {
    size_t bytes = 0;
    clGetProgramBuildInfo(program, device->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &bytes);
    char *log = calloc(bytes + 1, 1);
    if (log)
      clGetProgramBuildInfo(program, device->id, CL_PROGRAM_BUILD_LOG, bytes, log, NULL);
    gpu_host->fail(GRAFT_BACKEND_ERROR, "the driver failed to build a kernel: %.1500s", log ? log : "");
    free(log);
    return GRAFT_BACKEND_ERROR;
  }
  GRAFT_TRY(ocl_check(error, "clBuildProgram"));
  *out_kernel = clCreateKernel(program, "launch", &error);
  return ocl_check(error, "clCreateKernel");
}

static bool load_binary(const ocl_device *device, const gpu_cache_key *key, cl_kernel *out_kernel) {
  size_t bytes;
  unsigned char *binary = gpu_cache_load(key, &bytes);
  cl_program program = binary ? clCreateProgramWithBinary(device->context, 1, &device->id, &bytes,
                                                          (const unsigned char **)&binary, NULL, NULL)
                              : NULL;
  bool is_built = program && finish_program(device, program, out_kernel) == GRAFT_OK;
  if (program)
    clReleaseProgram(program);
  free(binary);
  return is_built;
}

/* A program has a place for each device of its context, and only this one's is filled. */
static void store_binary(const gpu_cache_key *key, cl_program program) {
  enum { MOST_DEVICES = 64 };
  size_t sizes[MOST_DEVICES] = {0}, listed = 0, at = 0;
  unsigned char *binaries[MOST_DEVICES] = {0};
  if (clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof sizes, sizes, &listed) != CL_SUCCESS)
    return;
  while (at + 1 < MOST_DEVICES && !sizes[at])
    at++;
  binaries[at] = sizes[at] ? malloc(sizes[at]) : NULL;
  if (binaries[at] && clGetProgramInfo(program, CL_PROGRAM_BINARIES, listed / sizeof *sizes * sizeof *binaries,
                                       binaries, NULL) == CL_SUCCESS)
    gpu_cache_store(key, binaries[at], sizes[at]);
  free(binaries[at]);
}

static graft_status build_source(const ocl_device *device, const gpu_cache_key *key, cl_kernel *out_kernel) {
  cl_int error;
  const char *text = key->bytes;
  cl_program program = clCreateProgramWithSource(device->context, 1, &text, &key->length, &error);
  GRAFT_TRY(ocl_check(error, "clCreateProgramWithSource"));
  graft_status status = finish_program(device, program, out_kernel);
  if (status == GRAFT_OK)
    store_binary(key, program);
  clReleaseProgram(program);
  return status;
}

graft_status ocl_build(gpu_device *device, const gpu_variant *variant, void **out_kernel) {
  const ocl_device *self = (const ocl_device *)device;
  gpu_cache_key key = {device, "cl", NULL, 0};
  cl_kernel kernel = NULL;
  char *source = write_source(self, variant, &key.length);
  if (!source)
    return GPU_FAIL_MEMORY();
  key.bytes = source;
  graft_status status = load_binary(self, &key, &kernel) ? GRAFT_OK : build_source(self, &key, &kernel);
  free(source);
  size_t threads = SIZE_MAX;
  if (kernel)
    clGetKernelWorkGroupInfo(kernel, self->id, CL_KERNEL_WORK_GROUP_SIZE, sizeof threads, &threads, NULL);
  if (threads < (size_t)variant->constants[C_THREADS]) {
    clReleaseKernel(kernel);
    kernel = NULL;
  }
  *out_kernel = kernel;
  return status;
}

void ocl_destroy_kernel(gpu_device *device, void *kernel) {
  (void)device;
  clReleaseKernel(kernel);
}
