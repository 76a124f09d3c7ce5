/* Takes whatever no other backend took, an op to a partition, for the caller to run. */
#include <graft/backend.h>

static graft_status init(const graft_host *host, graft_registrar *registrar, void **out_state) {
  static const graft_pattern_node any_op = {.kinds = NULL};
  const graft_pass pass = {.size = sizeof pass,
                           .name = "unsupported",
                           .flags = GRAFT_PASS_UNSUPPORTED,
                           .pattern = &any_op,
                           .pattern_length = 1};
  *out_state = NULL;
  return host->register_pass(registrar, &pass);
}

static const char *summary(void *state) {
  (void)state;
  return "marks the ops that no other backend takes";
}

const graft_backend *graft_backend_query(uint32_t abi_major, uint32_t abi_minor) {
  static const graft_backend backend = {.size = sizeof backend,
                                        .abi_major = GRAFT_ABI_MAJOR,
                                        .abi_minor = GRAFT_ABI_MINOR,
                                        .name = "fake",
                                        .priority = GRAFT_PRIORITY_UNSUPPORTED,
                                        .engine_kinds = GRAFT_ENGINE_CPU | GRAFT_ENGINE_GPU | GRAFT_ENGINE_NPU,
                                        .init = init,
                                        .summary = summary};
  (void)abi_minor;
  return abi_major == GRAFT_ABI_MAJOR ? &backend : NULL;
}
