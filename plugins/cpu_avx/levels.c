/* The instruction sets of x86 for which there are kernels, each of which includes those before it, though not every
 * processor with AVX-512 has the VNNI of AVX2. */
#include "plugins/cpu/backend.h"

#include <cpuid.h>

enum { X86_NONE = -1, AVX2, AVX2_VNNI, AVX512, AVX512_VNNI, AVX512_BF16 };

const char cpu_backend_name[] = "cpu_avx", cpu_requirement[] = "AVX2 with FMA and F16C";
const char *const cpu_levels[] = {"avx2", "avx2_vnni", "avx512", "avx512_vnni", "avx512_bf16", NULL};

processor_fn processor_avx2, processor_avx512;

static bool has_all(unsigned bits, unsigned wanted) {
  return (bits & wanted) == wanted;
}

/* Whether the second leaf of extended features has these bits in its first register. */
static bool has_later_features(unsigned wanted) {
  unsigned a, b, c, d;
  return __get_cpuid_count(7, 0, &a, &b, &c, &d) && a >= 1 && __get_cpuid_count(7, 1, &a, &b, &c, &d) &&
         has_all(a, wanted);
}

/* The registers also have to be among those that the system saves. */
static int highest_level(void) {
  const unsigned ymm_state = 0x6, zmm_state = 0xe6;
  unsigned a, b, c, d, saved;
  if (!__get_cpuid(1, &a, &b, &c, &d) || !has_all(c, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C))
    return X86_NONE;
  __asm__("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
  if (!has_all(saved, ymm_state) || !__get_cpuid_count(7, 0, &a, &b, &c, &d) || !has_all(b, bit_AVX2))
    return X86_NONE;
#ifdef EMULATE_SIMD
  (void)zmm_state;
  return AVX512_BF16;
#else
  if (!has_all(saved, zmm_state) || !has_all(b, bit_AVX512F | bit_AVX512DQ | bit_AVX512BW | bit_AVX512VL))
    return has_later_features(bit_AVXVNNI) ? AVX2_VNNI : AVX2;
  if (!has_all(c, bit_AVX512VNNI))
    return AVX512;
  return has_later_features(bit_AVX512BF16) ? AVX512_BF16 : AVX512_VNNI;
#endif
}

bool cpu_open_level(int level, processor *out) {
  if (level > highest_level() || (level == AVX2_VNNI && !has_later_features(bit_AVXVNNI)))
    return false;
  *out = level >= AVX512 ? processor_avx512() : processor_avx2();
  if (level < AVX512_VNNI && level != AVX2_VNNI)
    out->tile.multiply[U8_S8_QUADS] = NULL;
  if (level < AVX512_BF16)
    out->tile.multiply[BF16_PAIRS] = NULL;
  return true;
}
