/* What the ops that slide a window share. */
#ifndef GRAFT_FRONTENDS_ONNX_OPS_WINDOW_H
#define GRAFT_FRONTENDS_ONNX_OPS_WINDOW_H

#include "frontends/onnx/ops/ops.h"

typedef struct window {
  int rank;
  int64_t kernel[3], strides[3], dilations[3], before[3], after[3];
} window;

#define SLIDE(w)                                                                                                       \
  INTS("strides", (w).strides, (w).rank), INTS("dilations", (w).dilations, (w).rank),                                  \
      INTS("pads_begin", (w).before, (w).rank), INTS("pads_end", (w).after, (w).rank), TEXT("data_format", "NCX")

/* From the call's attributes, for an image [batch, channels, ...]. `filter` may be NULL. */
window window_of(const call *c, const value *x, const value *filter);
/* From its first tap to its last. */
int64_t extent_of(const window *self, int axis);
/* How often it fits into an axis of this size, and its padding. */
int64_t window_count(translator *t, const window *self, int axis, int64_t size);

#endif
