/* 3x3 convolutions by Winograd's F(4x4, 3x3). */
#ifndef GRAFT_CPU_CONV_WINOGRAD_H
#define GRAFT_CPU_CONV_WINOGRAD_H

#include "plugins/cpu/conv/conv.h"

/* winograd.c */
bool winograd_pays(const gemm_step *direct);
graft_status emit_winograd(builder *build, const gemm_step *direct, const sdk_chain *filter, const sdk_chain *out);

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
