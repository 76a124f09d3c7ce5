/* What a caller can set or ask for the whole process. */
#include "frontends/dnnl/bridge.h"

#include <stdio.h>
#include <string.h>

static _Atomic int default_math_mode;

const char *setting(const char *name) {
  char variable[96];
  snprintf(variable, sizeof variable, "ONEDNN_%s", name);
  const char *value = secure_getenv(variable);
  if (!value)
    value = secure_getenv(variable + strlen("ONE"));
  return value ? value : "";
}

static void read_environment(void) {
  static const char *const modes[] = {"strict", "bf16", "f16", "any", "tf32"};
  const char *capacity = setting("GRAPH_COMPILED_PARTITION_CACHE_CAPACITY");
  for (int mode = 0; mode <= GRAFT_MATH_TF32; mode++)
    if (strcasecmp(setting("DEFAULT_FPMATH_MODE"), modes[mode]) == 0)
      default_math_mode = mode;
  if (*capacity >= '0' && *capacity <= '9')
    graft_cache_set_capacity(GRAFT_CACHE_COMPILED, strtoul(capacity, NULL, 10));
}

void settings_apply(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, read_environment);
}

dnnl_status dnnl_get_default_fpmath_mode(int *out_mode) {
  REQUIRE(out_mode);
  settings_apply();
  *out_mode = default_math_mode;
  return DNNL_SUCCESS;
}

dnnl_status dnnl_set_default_fpmath_mode(int mode) {
  REQUIRE((unsigned)mode <= GRAFT_MATH_TF32);
  settings_apply();
  default_math_mode = mode;
  return ALSO_IN_LIBDNNL(dnnl_set_default_fpmath_mode, mode);
}

dnnl_status dnnl_graph_get_compiled_partition_cache_capacity(int *out_capacity) {
  REQUIRE(out_capacity);
  graft_cache_info info = {.size = sizeof info};
  settings_apply();
  TRY(graft_cache_describe(GRAFT_CACHE_COMPILED, &info));
  *out_capacity = info.capacity < INT32_MAX ? (int)info.capacity : INT32_MAX;
  return DNNL_SUCCESS;
}

dnnl_status dnnl_graph_set_compiled_partition_cache_capacity(int capacity) {
  REQUIRE(capacity >= 0);
  settings_apply();
  return to_dnnl_status(graft_cache_set_capacity(GRAFT_CACHE_COMPILED, (size_t)capacity));
}

dnnl_status dnnl_graph_set_dump_mode(unsigned modes) {
  return to_dnnl_status(graft_dump_set(NULL, modes)); /* same bits */
}

dnnl_status dnnl_set_verbose(int level) {
  TRY(graft_trace_set_verbosity(level));
  return ALSO_IN_LIBDNNL(dnnl_set_verbose, level);
}

const dnnl_version_info *dnnl_version(void) {
  enum { RUNTIME_NONE = 0, RUNTIME_TBB = 4 };
  static const dnnl_version_info version = {3, 13, 0, "graft " PACKAGE_VERSION, RUNTIME_TBB, RUNTIME_NONE};
  return LIBDNNL(dnnl_version) ? LIBDNNL(dnnl_version)()
                               : &version; /* programs ask which runtimes their streams have */
}

/* The first backend of the host names the instructions that it uses. */
int dnnl_get_effective_cpu_isa(void) {
  static const struct {
    const char *name;
    int value;
  } levels[] = {{"avx512_bf16", 0xe7}, {"avx512_vnni", 0x67}, {"avx512", 0x27}, {"avx2_vnni", 0xf}, {"avx2", 0x7}};
  graft_backend_info info = {.size = sizeof info};
  if (LIBDNNL(dnnl_get_effective_cpu_isa))
    return LIBDNNL(dnnl_get_effective_cpu_isa)();
  for (size_t index = 0; graft_backend_describe(index, &info) == GRAFT_OK; index++)
    for (size_t i = 0;
         !info.skip_reason && (info.engine_kinds & GRAFT_ENGINE_CPU) && i < sizeof levels / sizeof *levels; i++)
      if (strstr(info.summary, levels[i].name))
        return levels[i].value;
  return 0;
}

const char *dnnl_status2str(int status) {
  static const char *const names[] = {"success",           "out_of_memory", "invalid_arguments", "unimplemented",
                                      "last_impl_reached", "runtime_error", "not_required",      "invalid_graph",
                                      "invalid_graph_op",  "invalid_shape", "invalid_data_type"};
  return (size_t)status < sizeof names / sizeof *names ? names[status] : "unknown status";
}

const char *dnnl_engine_kind2str(int kind) {
  static const char *const names[] = {"any", "cpu", "gpu"};
  return (size_t)kind < sizeof names / sizeof *names ? names[kind] : "unknown engine_kind";
}
