/* The backend's entry. It takes each op that it can lower, and has the core merge them into the largest partitions, so
 * that it can fuse, lay out and plan memory across a whole network. */
#include "plugins/cpu_avx/executable.h"
#include "sdk/lower.h"

const graft_host *host;

static graft_status accept(void *state, void *device, const graft_view *match) {
  (void)state;
  (void)device;
  const graft_node *node = match->nodes[0];
  if (sdk_is(node, "Cumulate") || sdk_is(node, "TopK") || strstr(node->kind, "Elements"))
    return host->fail(GRAFT_UNSUPPORTED, "it has no kernel for %s", node->kind);
  return sdk_can_lower(host, match, node);
}

static graft_status init(const graft_host *table, graft_registrar *registrar, void **out_state) {
  static const graft_pattern_node any_op = {.kinds = NULL};
  const graft_pass pass = {.size = sizeof pass,
                           .name = "fused",
                           .flags = GRAFT_PASS_MERGE | GRAFT_PASS_UNALIGNED,
                           .pattern = &any_op,
                           .pattern_length = 1,
                           .accept = accept,
                           .compile = compile_partition};
  host = table;
  *out_state = NULL;
  GRAFT_TRY(processor_detect());
  GRAFT_TRY(host->register_layouts(registrar, &opaque_layouts));
  return host->register_pass(registrar, &pass);
}

static const char *summary(void *state) {
  (void)state;
  return cpu.summary;
}

const graft_backend *graft_backend_query(uint32_t abi_major, uint32_t abi_minor) {
  static const graft_backend backend = {.size = sizeof backend,
                                        .abi_major = GRAFT_ABI_MAJOR,
                                        .abi_minor = GRAFT_ABI_MINOR,
                                        .name = "cpu_avx",
                                        .priority = GRAFT_PRIORITY_PORTABLE,
                                        .engine_kinds = GRAFT_ENGINE_CPU,
                                        .init = init,
                                        .summary = summary};
  (void)abi_minor;
  return abi_major == GRAFT_ABI_MAJOR ? &backend : NULL;
}
