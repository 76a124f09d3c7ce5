/* The entry of a CPU backend, which chooses among its instruction sets. */
#include "plugins/cpu/backend.h"

#include <stdio.h>
#include <stdlib.h>

static graft_status init(const graft_host *table, graft_registrar *registrar, void **out_state) {
  const char *limit = secure_getenv("GRAFT_CPU_ISA");
  char names[128] = "";
  processor chosen = {0};
  bool is_reached = false;
  *out_state = NULL;
  for (int level = 0; cpu_levels[level] && !is_reached; level++) {
    if (cpu_open_level(level, &chosen))
      chosen.isa = cpu_levels[level];
    is_reached = limit && strcmp(limit, cpu_levels[level]) == 0;
    snprintf(names + strlen(names), sizeof names - strlen(names), "%s%s",
             !level                  ? ""
             : cpu_levels[level + 1] ? ", "
                                     : " or ",
             cpu_levels[level]);
  }
  if (!chosen.isa)
    return table->fail(GRAFT_UNSUPPORTED, "this processor lacks %s", cpu_requirement);
  if (limit && *limit && !is_reached)
    return table->fail(GRAFT_INVALID_ARGUMENT, "GRAFT_CPU_ISA is \"%.40s\", and must be %s", limit, names);
  chosen.backend = cpu_backend_name;
  return cpu_backend_init(table, registrar, &chosen);
}

const graft_backend *graft_backend_query(uint32_t abi_major, uint32_t abi_minor) {
  static const graft_backend backend = {.size = sizeof backend,
                                        .abi_major = GRAFT_ABI_MAJOR,
                                        .abi_minor = GRAFT_ABI_MINOR,
                                        .name = cpu_backend_name,
                                        .priority = GRAFT_PRIORITY_PORTABLE,
                                        .engine_kinds = GRAFT_ENGINE_CPU,
                                        .init = init,
                                        .summary = cpu_backend_summary};
  (void)abi_minor;
  return abi_major == GRAFT_ABI_MAJOR ? &backend : NULL;
}
