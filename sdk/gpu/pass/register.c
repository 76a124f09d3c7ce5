/* What a GPU backend registers, and its options. */
#include "sdk/gpu/pass/pass.h"

#include <stdatomic.h>
#include <unistd.h>

typedef struct choice {
  const char *names[3];
  atomic_int chosen;
} choice;

static choice tunes = {{"0", "1"}, 0}, extensions = {{"0", "1"}, 1}, matrices = {{"0", "1"}, 1},
              tiles = {{"device", "gpu"}, 0};

static graft_status choose(void *user, const char *value) {
  choice *self = user;
  for (int i = 0; self->names[i]; i++)
    if (strcmp(self->names[i], value) == 0) {
      self->chosen = i;
      return GRAFT_OK;
    }
  return GPU_FAIL(GRAFT_INVALID_ARGUMENT, "it must be %s or %s", self->names[0], self->names[1]);
}

bool gpu_is_tuning(void) {
  return tunes.chosen;
}

bool gpu_uses_extensions(void) {
  return extensions.chosen;
}

bool gpu_uses_matrices(void) {
  return extensions.chosen && matrices.chosen;
}

gpu_limits gpu_limits_of(const gpu_device *device) {
  enum { UNITS_OF_A_SMALL_GPU = 16, WORK_OF_A_CPU = 1 << 28 };
  gpu_limits limits = device->limits;
  limits.work = limits.work ? limits.work : INT64_MAX;
  if (tiles.chosen && limits.kind != GPU_CLASS_GPU) {
    limits.kind = GPU_CLASS_GPU;
    limits.compute_units = UNITS_OF_A_SMALL_GPU;
    limits.work = WORK_OF_A_CPU;
  }
  return limits;
}

static graft_status write_memory(void *device, graft_buffer target, const void *source, size_t bytes) {
  return ((gpu_device *)device)->driver->write(device, gpu_range_of(target, bytes), source);
}

static graft_status read_memory(void *device, graft_buffer source, void *target, size_t bytes) {
  return ((gpu_device *)device)->driver->read(device, gpu_range_of(source, bytes), target);
}

static graft_status create_stream(void *device, void **out_stream) {
  return ((gpu_device *)device)->driver->stream_create(device, out_stream);
}

static pid_t driver_process;
static graft_status (*driver_open)(void *state, uint32_t index, void **out_device);

/* Drivers start threads when they list their devices, and would wait for ever for those in the child of a fork. */
static graft_status open_device(void *state, uint32_t index, void **out_device) {
  if (getpid() != driver_process)
    return GPU_FAIL(GRAFT_INVALID_ARGUMENT,
                    "the GPU's driver was started before fork(), and only the parent can use it");
  return driver_open(state, index, out_device);
}

graft_status gpu_register(const graft_host *host, graft_registrar *registrar, graft_devices devices) {
  static const graft_pattern_node any_op = {.kinds = NULL};
  const graft_pass pass = {.size = sizeof pass,
                           .name = "fused",
                           .flags = GRAFT_PASS_MERGE,
                           .pattern = &any_op,
                           .pattern_length = 1,
                           .accept = gpu_accept,
                           .compile = gpu_compile};
  const graft_allocator allocator = {sizeof allocator, gpu_allocate, gpu_deallocate, gpu_trim};
  const graft_option options[] = {
      {sizeof *options, "tune", "1 searches and stores the best tiles while compiling", "0", &tunes, .set = choose},
      {sizeof *options, "tiles", "gpu gives a software device the kernels of a real one", "device", &tiles,
       .set = choose},
      {sizeof *options, "matrices", "0 keeps new engines from using cooperative matrices", "1", &matrices,
       .set = choose},
      {sizeof *options, "extensions", "0 keeps new engines from using optional features", "1", &extensions,
       .set = choose}};
  gpu_host = host;
  driver_process = getpid();
  driver_open = devices.open;
  devices.open = open_device;
  devices.write = write_memory;
  devices.read = read_memory;
  devices.stream_create = create_stream;
  devices.stream_wait = gpu_stream_wait;
  devices.stream_destroy = gpu_stream_destroy;
  for (size_t i = 0; i < sizeof options / sizeof *options; i++)
    GRAFT_TRY(host->register_option(registrar, &options[i]));
  GRAFT_TRY(host->register_allocator(registrar, &allocator));
  GRAFT_TRY(host->register_devices(registrar, &devices));
  return host->register_pass(registrar, &pass);
}
