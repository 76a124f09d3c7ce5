/* The instruction sets of Arm for which there are kernels. */
#include "plugins/cpu/backend.h"
#include "plugins/cpu_neon/kernels.h"

#include <sys/auxv.h>

enum { NEON, DOTPROD, I8MM, BF16 };

processor_fn processor_neon;

const char cpu_backend_name[] = "cpu_neon", cpu_requirement[] = "NEON";
const char *const cpu_levels[] = {"neon", "neon_dotprod", "neon_i8mm", "neon_bf16", NULL};

bool cpu_open_level(int level, processor *out) {
  static gemm_kernels products[BF16 + 1];
  const unsigned long first = getauxval(AT_HWCAP), second = getauxval(AT_HWCAP2);
  if (!(first & HWCAP_ASIMD) || (level >= DOTPROD && !(first & HWCAP_ASIMDDP)) ||
      (level >= I8MM && !(second & HWCAP2_I8MM)) || (level >= BF16 && !(second & HWCAP2_BF16)))
    return false;
  *out = processor_neon();
  products[level] = *out->gemm;
  out->gemm = &products[level];
  if (level >= DOTPROD)
    products[level].multiply_blockwise = level >= I8MM ? blockwise_by_matrices_neon : blockwise_by_dots_neon;
  else
    out->tile.multiply[U8_S8_QUADS] = NULL;
  if (level >= I8MM)
    out->tile.arrange[U8_S8_QUADS] = arrange_block_neon;
  if (level >= BF16)
    out->tile.arrange[BF16_PAIRS] = arrange_block_neon;
  else
    out->tile.multiply[BF16_PAIRS] = NULL;
  return true;
}
