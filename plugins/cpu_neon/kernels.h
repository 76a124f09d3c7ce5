/* The kernels that only Arm has. */
#ifndef GRAFT_CPU_NEON_KERNELS_H
#define GRAFT_CPU_NEON_KERNELS_H

#include "plugins/cpu/gemm/kernels.h"

void arrange_block_neon(char *block, int64_t units, int64_t columns);
void blockwise_by_dots_neon(const weight_only_args *args);
void blockwise_by_matrices_neon(const weight_only_args *args);

#endif
