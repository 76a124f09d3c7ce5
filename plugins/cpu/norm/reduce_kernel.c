/* Reductions along and across rows. */
#include "plugins/cpu/norm/row_kernel.h"

float KERNEL(fold_row)(const float *in, int64_t count, ir_fold fold) {
  if (fold == IR_SUM)
    return fold_terms(IR_SUM, PLAIN, in, count, 0, NULL, NULL);
  if (fold == IR_PRODUCT)
    return fold_terms(IR_PRODUCT, PLAIN, in, count, 0, NULL, NULL);
  return fold == IR_MAXIMUM ? fold_terms(IR_MAXIMUM, PLAIN, in, count, 0, NULL, NULL)
                            : fold_terms(IR_MINIMUM, PLAIN, in, count, 0, NULL, NULL);
}

void KERNEL(fold_rows)(const float *in, int64_t stride, int64_t rows, int64_t columns, ir_fold fold, float factor,
                       float *totals) {
  for (int64_t c = 0; c < columns; c += LANES) {
    vf total = neutral(fold);
    for (int64_t r = 0; r < rows; r++) {
      __builtin_prefetch(in + (rows + r) * stride + c, 0, 2);
      total = v_fold(fold, total, v_load(in + r * stride + c) * factor);
    }
    v_store(totals + c, v_fold(fold, v_load(totals + c), total));
  }
}
