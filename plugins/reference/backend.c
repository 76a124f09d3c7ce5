#include "plugins/reference/reference.h"

const graft_host *host;

static graft_status accept(void *state, void *device, const graft_view *match) {
  (void)state;
  (void)device;
  const char *kind = match->nodes[0]->kind;
  return ref_find_kind(kind) ? GRAFT_OK : host->fail(GRAFT_UNSUPPORTED, "it has no kernel for %s", kind);
}

/* Ops around bf16 and f16 tensors share a partition, in which those need not all be rounded. Which are depends on the
 * quantization around them. */
static graft_status accept_narrow(void *state, void *device, const graft_view *match) {
  bool is_narrow = sdk_has(match->nodes[0], SDK_QUANTIZES | SDK_DEQUANTIZES);
  for (uint32_t t = 0; t < match->tensor_count; t++)
    is_narrow |= match->tensors[t].dtype == GRAFT_BF16 || match->tensors[t].dtype == GRAFT_F16;
  return is_narrow ? accept(state, device, match) : GRAFT_UNSUPPORTED;
}

static graft_status init(const graft_host *table, graft_registrar *registrar, void **out_state) {
  static const graft_pattern_node any_op = {.kinds = NULL};
  graft_pass pass = {.size = sizeof pass,
                     .name = "single_op",
                     .pattern = &any_op,
                     .pattern_length = 1,
                     .accept = accept,
                     .compile = ref_compile};
  const graft_option noise = {sizeof noise, "noise",
                              "unless 0, the seed of rounding errors that it adds, for `graft check`", "0",
                              .set = ref_set_noise};
  host = table;
  *out_state = NULL;
  GRAFT_TRY(host->register_option(registrar, &noise));
  GRAFT_TRY(host->register_pass(registrar, &pass));
  pass.name = "narrow_ops";
  pass.priority = 1;
  pass.flags = GRAFT_PASS_MERGE;
  pass.accept = accept_narrow;
  return host->register_pass(registrar, &pass);
}

static const char *summary(void *state) {
  (void)state;
  return "plain C in double precision";
}

const graft_backend *graft_backend_query(uint32_t abi_major, uint32_t abi_minor) {
  static const graft_backend backend = {.size = sizeof backend,
                                        .abi_major = GRAFT_ABI_MAJOR,
                                        .abi_minor = GRAFT_ABI_MINOR,
                                        .name = "reference",
                                        .priority = GRAFT_PRIORITY_REFERENCE,
                                        .engine_kinds = GRAFT_ENGINE_CPU,
                                        .init = init,
                                        .summary = summary};
  (void)abi_minor;
  return abi_major == GRAFT_ABI_MAJOR ? &backend : NULL;
}
