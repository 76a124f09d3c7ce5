/* The backend's entry, and its devices. */
#include "plugins/gpu_ocl/ocl.h"

enum { MOST_PLATFORMS = 16, MOST_DEVICES = 64 };

static cl_device_id devices[MOST_DEVICES];

graft_status ocl_check(cl_int error, const char *what) {
  if (error == CL_SUCCESS)
    return GRAFT_OK;
  if (error == CL_OUT_OF_HOST_MEMORY || error == CL_MEM_OBJECT_ALLOCATION_FAILURE)
    return GPU_FAIL(GRAFT_OUT_OF_MEMORY, "%s: the %s is out of memory", what,
                    error == CL_OUT_OF_HOST_MEMORY ? "host" : "device");
  return GPU_FAIL(GRAFT_BACKEND_ERROR, "%s failed with OpenCL error %d", what, error);
}

/* 0 if the device does not know the property. Numbers of 32 bits land in the low half. */
static uint64_t number_of(cl_device_id id, cl_device_info property) {
  size_t bytes = 0;
  union {
    cl_uint narrow;
    cl_ulong wide;
  } value = {.wide = 0};
  clGetDeviceInfo(id, property, sizeof value, &value, &bytes);
  return bytes == sizeof value.narrow ? value.narrow : value.wide;
}

typedef struct text {
  char bytes[8192];
} text;

static text text_of(cl_device_id id, cl_device_info property) {
  text value = {""};
  clGetDeviceInfo(id, property, sizeof value.bytes - 1, value.bytes, NULL);
  return value;
}

static bool has_extension(cl_device_id id, const char *name) {
  return strstr(text_of(id, CL_DEVICE_EXTENSIONS).bytes, name);
}

graft_status ocl_describe(cl_device_id id, graft_device_info *out_info) {
  cl_device_type type;
  OCL_TRY(clGetDeviceInfo, id, CL_DEVICE_TYPE, sizeof type, &type, NULL);
  snprintf(out_info->name, sizeof out_info->name, "%.127s", text_of(id, CL_DEVICE_NAME).bytes);
  out_info->memory_bytes = number_of(id, CL_DEVICE_GLOBAL_MEM_SIZE);
  out_info->is_software = type & CL_DEVICE_TYPE_CPU;
  if (GRAFT_HAS(graft_device_info, out_info, is_integrated))
    out_info->is_integrated = !out_info->is_software && number_of(id, CL_DEVICE_HOST_UNIFIED_MEMORY);
  return GRAFT_OK;
}

/* Khronos's sub-groups need OpenCL C 2.0. A device of OpenCL 3.0 has that language's successor, whatever it reports. */
static const char *language_of(const ocl_device *self) {
  if (!self->has_subgroups || !has_extension(self->id, "cl_khr_subgroups"))
    return "1.2";
  if (strncmp(text_of(self->id, CL_DEVICE_VERSION).bytes, "OpenCL 3.", 9) == 0)
    return "3.0";
  return strncmp(text_of(self->id, CL_DEVICE_OPENCL_C_VERSION).bytes, "OpenCL C 2.", 11) == 0 ? "2.0" : "1.2";
}

static void find_abilities(ocl_device *self) {
  cl_device_id id = self->id;
  cl_platform_id platform = NULL;
  uint64_t lanes = number_of(id, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT);
  self->base.limits = (gpu_limits){
      .kind = (number_of(id, CL_DEVICE_TYPE) & (CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_GPU)) == CL_DEVICE_TYPE_CPU
                  ? GPU_CLASS_VECTOR_CPU
                  : GPU_CLASS_GPU,
      .lanes = lanes >= 16  ? 16
               : lanes >= 8 ? 8
                            : 4,
      .compute_units = sdk_max((int64_t)number_of(id, CL_DEVICE_MAX_COMPUTE_UNITS), 1),
      .threads = sdk_max((int64_t)number_of(id, CL_DEVICE_MAX_WORK_GROUP_SIZE), 1),
      .shared_bytes = (int64_t)number_of(id, CL_DEVICE_LOCAL_MEM_SIZE),
      .range_bytes = (int64_t)number_of(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
      .loop_count = INT32_MAX,
      .work = gpu_work_limit(number_of(id, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU,
                             number_of(id, CL_DEVICE_HOST_UNIFIED_MEMORY)),
      .has_int64 =
          strcmp(text_of(id, CL_DEVICE_PROFILE).bytes, "FULL_PROFILE") == 0 || has_extension(id, "cles_khr_int64"),
      .pools_itself = self->allocator.size != 0};
  self->has_subgroups =
      gpu_uses_extensions() && (has_extension(id, "cl_khr_subgroups") || has_extension(id, "cl_intel_subgroups"));
  self->language = language_of(self);
  self->divides_exactly =
      gpu_uses_extensions() && (number_of(id, CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT);
  snprintf(self->base.identity, sizeof self->base.identity, "OpenCL %.100s, %.150s, %.150s, %.80s",
           text_of(id, CL_DEVICE_VENDOR).bytes, text_of(id, CL_DEVICE_NAME).bytes, text_of(id, CL_DEVICE_VERSION).bytes,
           text_of(id, CL_DRIVER_VERSION).bytes);
  clGetDeviceInfo(id, CL_DEVICE_PLATFORM, sizeof(cl_platform_id), &platform, NULL);
  if (has_extension(id, "cl_intel_unified_shared_memory")) {
    *(void **)&self->set_pointer = clGetExtensionFunctionAddressForPlatform(platform, "clSetKernelArgMemPointerINTEL");
    *(void **)&self->copy_pointer = clGetExtensionFunctionAddressForPlatform(platform, "clEnqueueMemcpyINTEL");
  }
  if ((!self->set_pointer || !self->copy_pointer) && number_of(id, CL_DEVICE_SVM_CAPABILITIES)) {
    self->set_pointer = clSetKernelArgSVMPointer;
    self->copy_pointer = clEnqueueSVMMemcpy;
  }
}

static void close_device(void *device) {
  ocl_device *self = device;
  for (const ocl_pending *pending = self->pending; pending; pending = pending->next)
    clWaitForEvents(1, &pending->event);
  gpu_device_end(&self->base);
  if (self->copies)
    clReleaseCommandQueue(self->copies);
  if (self->markers)
    clReleaseCommandQueue(self->markers);
  if (self->context)
    clReleaseContext(self->context);
  free(self);
}

static graft_status connect_device(ocl_device *self, cl_context context) {
  cl_int error = context ? clRetainContext(context) : CL_SUCCESS;
  if (!error)
    self->context = context ? context : clCreateContext(NULL, 1, &self->id, NULL, NULL, &error);
  GRAFT_TRY(ocl_check(error, "taking a context"));
  self->copies = clCreateCommandQueue(self->context, self->id, 0, &error);
  if (!error)
    self->markers = clCreateCommandQueue(self->context, self->id, 0, &error);
  GRAFT_TRY(ocl_check(error, "making a queue for the device in the context"));
  find_abilities(self);
  if (self->allocator.size && !self->set_pointer)
    return GPU_FAIL(GRAFT_UNSUPPORTED, "an allocator needs a device with SVM or USM");
  return GRAFT_OK;
}

graft_status ocl_open(cl_device_id id, cl_context context, const graft_ocl_allocator *allocator, void **out_device) {
  static const gpu_driver driver = {.allocate = ocl_allocate,
                                    .release = ocl_release,
                                    .write = ocl_write,
                                    .read = ocl_read,
                                    .build = ocl_build,
                                    .destroy_kernel = ocl_destroy_kernel,
                                    .submit = ocl_submit,
                                    .finished = ocl_finished,
                                    .wait = ocl_wait,
                                    .stream_create = ocl_stream_create,
                                    .stream_destroy = ocl_stream_destroy};
  ocl_device *self = calloc(1, sizeof *self);
  if (!self)
    return GPU_FAIL_MEMORY();
  self->id = id;
  if (allocator)
    self->allocator = *allocator;
  gpu_device_start(&self->base, &driver);
  graft_status status = connect_device(self, context);
  if (status == GRAFT_OK)
    *out_device = self;
  else
    close_device(self);
  return status;
}

static graft_status describe(void *state, uint32_t index, graft_device_info *out_info) {
  (void)state;
  return ocl_describe(devices[index], out_info);
}

static graft_status open_device(void *state, uint32_t index, void **out_device) {
  (void)state;
  return ocl_open(devices[index], NULL, NULL, out_device);
}

static bool is_usable(cl_device_id id) {
  text version = text_of(id, CL_DEVICE_VERSION);
  return number_of(id, CL_DEVICE_AVAILABLE) && number_of(id, CL_DEVICE_COMPILER_AVAILABLE) &&
         number_of(id, CL_DEVICE_ENDIAN_LITTLE) && strncmp(version.bytes, "OpenCL 1.0", 10) != 0 &&
         strncmp(version.bytes, "OpenCL 1.1", 10) != 0;
}

static graft_status init(const graft_host *host, graft_registrar *registrar, void **out_state) {
  graft_devices table = {.size = sizeof table,
                         .describe = describe,
                         .open = open_device,
                         .close = close_device,
                         .event_wait = ocl_event_wait,
                         .event_destroy = ocl_event_destroy};
  cl_platform_id platforms[MOST_PLATFORMS];
  cl_uint platform_count = 0;
  *out_state = NULL;
  if (clGetPlatformIDs(MOST_PLATFORMS, platforms, &platform_count) != CL_SUCCESS || !platform_count)
    return host->fail(GRAFT_NOT_FOUND, "no OpenCL driver is installed");
  for (cl_uint i = 0; i < platform_count && i < MOST_PLATFORMS; i++) {
    cl_device_id found[MOST_DEVICES];
    cl_uint count = 0;
    if (clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, MOST_DEVICES, found, &count) != CL_SUCCESS)
      continue;
    for (cl_uint j = 0; j < count && j < MOST_DEVICES && table.count < MOST_DEVICES; j++)
      if (is_usable(found[j]))
        devices[table.count++] = found[j];
  }
  if (!table.count)
    return host->fail(GRAFT_NOT_FOUND, "the OpenCL drivers have no device with OpenCL 1.2 and a compiler");
  return gpu_register(host, registrar, table);
}

static const char *summary(void *state) {
  (void)state;
  return "kernels for any OpenCL 1.2 device";
}

static const void *extension(void *state, const char *name) {
  (void)state;
  return strcmp(name, "interop") == 0 ? &ocl_interop : NULL;
}

const graft_backend *graft_backend_query(uint32_t abi_major, uint32_t abi_minor) {
  static const graft_backend backend = {.size = sizeof backend,
                                        .abi_major = GRAFT_ABI_MAJOR,
                                        .abi_minor = GRAFT_ABI_MINOR,
                                        .name = GRAFT_OCL,
                                        .priority = GRAFT_PRIORITY_PORTABLE + 20,
                                        .engine_kinds = GRAFT_ENGINE_GPU,
                                        .init = init,
                                        .summary = summary,
                                        .extension = extension};
  (void)abi_minor;
  return abi_major == GRAFT_ABI_MAJOR ? &backend : NULL;
}
