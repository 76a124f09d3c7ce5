/* The addresses that a sliding window covers, which make a convolution a GEMM without a copy. */
#ifndef GRAFT_CPU_GEMM_TAPS_H
#define GRAFT_CPU_GEMM_TAPS_H

#include "sdk/ir/ir.h"

/* An image in memory, [batch, depth, height, width, channels]. */
typedef struct image_map {
  uint32_t buffer;
  int64_t offset, strides[4]; /* in bytes */
} image_map;
/* `first_axis` is the ref's batch axis. */
image_map image_map_of(const sdk_ref *ref, int first_axis);
/* Fills table[tap][row] with the address that each tap of `rows` small positions covers, or with `padding`. */
void taps_of_window(const sdk_window *window, const image_map *image, char *base, int64_t first, int64_t rows,
                    char *padding, char **table);

#endif
