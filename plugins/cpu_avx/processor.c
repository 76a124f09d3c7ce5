#include "plugins/cpu_avx/processor.h"

#include <cpuid.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

processor cpu;

typedef enum level { NONE, AVX2, AVX512, AVX512_VNNI, AVX512_BF16 } level;
static const char *const level_names[] = {"", "avx2", "avx512", "avx512_vnni", "avx512_bf16"};

static bool has_all(unsigned bits, unsigned wanted) {
  return (bits & wanted) == wanted;
}

/* The registers also have to be among those that the system saves. */
static level highest_level(void) {
  const unsigned ymm_state = 0x6, zmm_state = 0xe6;
  unsigned a, b, c, d, saved;
  if (!__get_cpuid(1, &a, &b, &c, &d) || !has_all(c, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C))
    return NONE;
  __asm__("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
  if (!has_all(saved, ymm_state) || !__get_cpuid_count(7, 0, &a, &b, &c, &d) || !has_all(b, bit_AVX2))
    return NONE;
#ifdef EMULATE_AVX512
  (void)zmm_state;
  return AVX512_BF16;
#else
  if (!has_all(saved, zmm_state) || !has_all(b, bit_AVX512F | bit_AVX512DQ | bit_AVX512BW | bit_AVX512VL))
    return AVX2;
  if (!has_all(c, bit_AVX512VNNI))
    return AVX512;
  return a >= 1 && __get_cpuid_count(7, 1, &a, &b, &c, &d) && has_all(a, bit_AVX512BF16) ? AVX512_BF16 : AVX512_VNNI;
#endif
}

graft_status processor_detect(void) {
  const char *setting = secure_getenv("GRAFT_CPU_ISA");
  level chosen = highest_level(), limit = AVX512_BF16;
  if (chosen == NONE)
    return host->fail(GRAFT_UNSUPPORTED, "this processor lacks AVX2 with FMA and F16C");
  while (setting && *setting && limit != NONE && strcmp(setting, level_names[limit]) != 0)
    limit--;
  if (limit == NONE)
    return host->fail(GRAFT_INVALID_ARGUMENT,
                      "GRAFT_CPU_ISA is \"%.40s\", and must be avx2, avx512, avx512_vnni or avx512_bf16", setting);
  chosen = limit < chosen ? limit : chosen;
  long cache_bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
  cpu.kernels = chosen >= AVX512 ? &kernels_avx512 : &kernels_avx2;
  cpu.has_vnni = chosen >= AVX512_VNNI;
  cpu.has_bf16 = chosen >= AVX512_BF16;
  const char *winograd = secure_getenv("GRAFT_CPU_WINOGRAD");
  cpu.uses_winograd = !winograd || strcmp(winograd, "0") != 0;
  cpu.cache_bytes = sdk_min(sdk_max(cache_bytes, 256 << 10), 2 << 20);
  snprintf(cpu.summary, sizeof cpu.summary, "kernels for %s, blocked for %d KiB of L2 cache", level_names[chosen],
           (int)(cpu.cache_bytes >> 10));
  return GRAFT_OK;
}
