/* A CPU backend takes each op that it can lower, and has the core merge them into the largest partitions, so
 * that it can fuse, lay out and plan memory across a whole network. */
#include "plugins/cpu/backend.h"
#include "plugins/cpu/gemm/opaque.h"
#include "sdk/lower/lower.h"

#include <stdlib.h>
#include <unistd.h>

static char summary[96];

static graft_status accept(void *state, void *device, const graft_view *match) {
  (void)state;
  (void)device;
  const graft_node *node = match->nodes[0];
  const graft_dtype dtype = match->tensors[node->outputs[0]].dtype;
  if (sdk_is(node, "ScatterElements") && !graft_node_is(node, "operation", "replace") && dtype != GRAFT_F32 &&
      !sdk_is_integer(dtype))
    return host->fail(GRAFT_UNSUPPORTED, "it would round each step of %s to %s", node->kind, host->dtype_name(dtype));
  return sdk_can_lower(host, match, node);
}

graft_status cpu_backend_init(const graft_host *table, graft_registrar *registrar, const processor *chosen) {
  static const graft_pattern_node any_op = {.kinds = NULL};
  const graft_pass pass = {.size = sizeof pass,
                           .name = "fused",
                           .flags = GRAFT_PASS_MERGE | GRAFT_PASS_UNALIGNED | GRAFT_PASS_EXTENTS,
                           .pattern = &any_op,
                           .pattern_length = 1,
                           .accept = accept,
                           .compile = compile_partition};
  const char *winograd = secure_getenv("GRAFT_CPU_WINOGRAD");
  host = table;
  cpu = *chosen;
  cpu.uses_winograd = !winograd || strcmp(winograd, "0") != 0;
  cpu.cache_bytes = sdk_min(sdk_max(sysconf(_SC_LEVEL2_CACHE_SIZE), LEAST_CACHE_BYTES), MOST_CACHE_BYTES);
  snprintf(summary, sizeof summary, "kernels for %s, blocked for %d KiB of L2 cache", cpu.isa,
           (int)(cpu.cache_bytes >> 10));
  GRAFT_TRY(host->register_layouts(registrar, &opaque_layouts));
  return host->register_pass(registrar, &pass);
}

const char *cpu_backend_summary(void *state) {
  (void)state;
  return summary;
}
