/* my_backend: a graft backend for an accelerator. graft/backend.h is the contract, and chip.h has the plan. */
#include "chip.h"

#include <stdatomic.h>
#include <time.h>

const graft_host *host;
static atomic_long delay; /* in milliseconds */

/* Each op is offered alone, and the core merges those that are taken. `graft explain` shows why one is not. */
static graft_status accept(void *state, void *device, const graft_view *match) {
  (void)state;
  (void)device;
  return sdk_accept(host, match, &chip_support);
}

static loaded_program *start_executable(const graft_compile_args *args) {
  loaded_program *self = calloc(1, sizeof *self);
  if (self)
    *self = (loaded_program){.chip = args->device, .references = 1};
  return self;
}

static graft_status finish_executable(loaded_program *self, const graft_compile_args *args, graft_status status,
                                      graft_executable *out_executable) {
  if (status == GRAFT_OK)
    status = driver_load(self, args);
  if (status != GRAFT_OK) {
    driver_unload(self);
    return status;
  }
  out_executable->state = self;
  out_executable->execute = driver_execute;
  out_executable->destroy = driver_unload;
  return GRAFT_OK;
}

static graft_status compile(void *state, const graft_compile_args *args, graft_executable *out_executable) {
  (void)state;
  const long milliseconds = delay;
  if (milliseconds)
    nanosleep(&(struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000}, NULL);
  loaded_program *self = start_executable(args);
  if (!self)
    return host->fail(GRAFT_OUT_OF_MEMORY, "out of memory");
  return finish_executable(self, args, chip_compile(args, &self->program, &self->arena, out_executable),
                           out_executable);
}

/* The weights are left out, as `load` gets them again. A compiler that transforms them may as well save those. */
static graft_status save(const void *executable_state, graft_saver *saver) {
  const array *sections = ((const loaded_program *)executable_state)->program.sections;
  for (int i = 0; i < SECTION_COUNT; i++) {
    GRAFT_TRY(host->save(saver, &sections[i].bytes, sizeof sections[i].bytes));
    GRAFT_TRY(host->save(saver, sections[i].items, sections[i].bytes));
  }
  return GRAFT_OK;
}

static graft_status read_sections(array *sections, const char *saved, size_t bytes) {
  for (int i = 0; i < SECTION_COUNT; i++) {
    size_t length = SIZE_MAX;
    if (bytes >= sizeof length)
      memcpy(&length, saved, sizeof length);
    if (bytes < sizeof length || length > bytes - sizeof length)
      return host->fail(GRAFT_INVALID_FILE, "the saved program is cut short");
    GRAFT_TRY(array_append(&sections[i], saved + sizeof length, length));
    saved += sizeof length + length;
    bytes -= sizeof length + length;
  }
  return GRAFT_OK;
}

static graft_status load(void *state, const graft_compile_args *args, const void *saved, size_t bytes,
                         graft_executable *out_executable) {
  (void)state;
  loaded_program *self = start_executable(args);
  if (!self)
    return host->fail(GRAFT_OUT_OF_MEMORY, "out of memory");
  return finish_executable(self, args, read_sections(self->program.sections, saved, bytes), out_executable);
}

static graft_status set_delay(void *user, const char *value) {
  (void)user;
  char *end;
  const long milliseconds = strtol(value, &end, 10);
  if (end == value || *end || milliseconds < 0)
    return host->fail(GRAFT_INVALID_ARGUMENT, "it must be a number of milliseconds");
  delay = milliseconds;
  return GRAFT_OK;
}

static graft_status init(const graft_host *table, graft_registrar *registrar, void **out_state) {
  static const graft_pattern_node any_op = {.kinds = NULL};
  static const int64_t lengths[] = {32, 128, 512, 2048};
  const graft_pass pass = {.size = sizeof pass,
                           .name = "program",
                           .flags = GRAFT_PASS_MERGE | GRAFT_PASS_EXTENTS | GRAFT_PASS_BAKES | GRAFT_PASS_SLOW,
                           .pattern = &any_op,
                           .pattern_length = 1,
                           .accept = accept,
                           .compile = compile,
                           .save = save,
                           .load = load,
                           .lengths = lengths,
                           .length_count = sizeof lengths / sizeof *lengths};
  const graft_option option = {.size = sizeof option,
                               .name = "compile_ms",
                               .purpose = "how long its compiler pretends to work on each partition",
                               .initial = "0",
                               .set = set_delay,
                               .leaves_code_alone = true};
  host = table;
  *out_state = NULL;
  GRAFT_TRY(host->register_option(registrar, &option));
  GRAFT_TRY(host->register_allocator(registrar, &driver_allocator));
  GRAFT_TRY(host->register_devices(registrar, &driver_devices));
  return host->register_pass(registrar, &pass);
}

static const char *summary(void *state) {
  (void)state;
  return GRAFT_HAS(graft_host, host, save)
             ? "a simulated accelerator"
             : "a simulated accelerator; this core lacks baked weights and saved executables";
}

/* The core already tells builds of this file apart. A compiler in another library would give its version here. */
static const char *version(void *state) {
  (void)state;
  return "1";
}

#define BACKEND(kind)                                                                                                  \
  {                                                                                                                    \
    .size = sizeof(graft_backend), .abi_major = GRAFT_ABI_MAJOR, .abi_minor = GRAFT_ABI_MINOR, .name = "my_backend",   \
    .priority = GRAFT_PRIORITY_VENDOR, .engine_kinds = (kind), .init = init, .summary = summary, .version = version    \
  }

/* To a core of ABI 1.0, any accelerator is a GPU. */
const graft_backend *graft_backend_query(uint32_t abi_major, uint32_t abi_minor) {
  static const graft_backend as_npu = BACKEND(GRAFT_ENGINE_NPU), as_gpu = BACKEND(GRAFT_ENGINE_GPU);
  return abi_major != GRAFT_ABI_MAJOR ? NULL : abi_minor >= 1 ? &as_npu : &as_gpu;
}
