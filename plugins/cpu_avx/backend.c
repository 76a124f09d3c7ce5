/* The entry of the CPU backend for x86-64. */
#include "plugins/cpu_avx/levels.h"

#include <stdlib.h>

static graft_status init(const graft_host *table, graft_registrar *registrar, void **out_state) {
  const char *setting = secure_getenv("GRAFT_CPU_ISA");
  x86_level highest = x86_highest_level(), limit = AVX512_BF16;
  *out_state = NULL;
  if (highest == X86_NONE)
    return table->fail(GRAFT_UNSUPPORTED, "this processor lacks AVX2 with FMA and F16C");
  while (setting && *setting && limit != X86_NONE && strcmp(setting, x86_level_names[limit]) != 0)
    limit--;
  if (limit == X86_NONE)
    return table->fail(GRAFT_INVALID_ARGUMENT,
                       "GRAFT_CPU_ISA is \"%.40s\", and must be avx2, avx2_vnni, avx512, avx512_vnni or avx512_bf16",
                       setting);
  processor chosen = x86_processor(limit < highest ? limit : highest);
  return cpu_backend_init(table, registrar, &chosen);
}

const graft_backend *graft_backend_query(uint32_t abi_major, uint32_t abi_minor) {
  static const graft_backend backend = {.size = sizeof backend,
                                        .abi_major = GRAFT_ABI_MAJOR,
                                        .abi_minor = GRAFT_ABI_MINOR,
                                        .name = "cpu_avx",
                                        .priority = GRAFT_PRIORITY_PORTABLE,
                                        .engine_kinds = GRAFT_ENGINE_CPU,
                                        .init = init,
                                        .summary = cpu_backend_summary};
  (void)abi_minor;
  return abi_major == GRAFT_ABI_MAJOR ? &backend : NULL;
}
