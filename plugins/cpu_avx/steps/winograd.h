/* What the files of the Winograd convolution share. */
#ifndef GRAFT_CPU_AVX_STEPS_WINOGRAD_H
#define GRAFT_CPU_AVX_STEPS_WINOGRAD_H

#include "plugins/cpu_avx/steps/gemm.h"

/* The 6x6 pixels under a tile. */
typedef struct patch {
  graft_dtype dtype;
  const char *const *sources; /* `step` apart */
  int64_t step, channels;
  int64_t height, width; /* of the tile's part within the result */
} patch;

/* winograd_guard.c */
/* Whether Winograd gives each of the tile's results nearly as accurately as the direct sum. */
bool patch_is_even(const patch *pixels, const patch_energy *energy);

#endif
