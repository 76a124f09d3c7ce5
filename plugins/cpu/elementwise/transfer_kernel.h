/* Moving a block of a chain between memory and slots. */
#ifndef GRAFT_CPU_ELEMENTWISE_TRANSFER_KERNEL_H
#define GRAFT_CPU_ELEMENTWISE_TRANSFER_KERNEL_H

#include "plugins/cpu/elementwise/kernels.h"
#include "plugins/cpu/simd/vector.h"

/* A block of lanes. A stride or step of 0 repeats one row, or one vector along each row. */
typedef struct value {
  const float *data;
  int64_t stride, step;
} value;

/* A block in memory. Element (r, c) is number offset + r * row_stride + (phase + c) / block * column_stride. */
typedef struct place {
  char *base; /* NULL for an index */
  graft_dtype dtype;
  int64_t offset, row_stride, column_stride, block, phase;
  int64_t rows, columns;
} place;

INLINE int64_t padded_width(int64_t columns) {
  return (columns + LANES - 1) / LANES * LANES;
}

/* Whether whole vectors can be read and written in place. */
INLINE bool place_is_lanes(const place *at) {
  return at->base && (at->dtype == GRAFT_F32 || at->dtype == GRAFT_S32) && at->column_stride == 1 && at->block == 1 &&
         at->columns % LANES == 0;
}

/* The result is in `slot`, or is the memory itself. */
value KERNEL(load)(const place *from, float *slot);
void KERNEL(store)(const place *to, value source);

#endif
