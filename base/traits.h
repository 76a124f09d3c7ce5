/* What kind of work an op does, for code that treats many kinds alike. Nothing may tell that from the spelling of a
 * name. */
#ifndef GRAFT_BASE_TRAITS_H
#define GRAFT_BASE_TRAITS_H

#include <graft/backend.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum sdk_trait {
  SDK_MULTIPLIES = 1 << 0,       /* a matrix product or a convolution, or a gradient of one */
  SDK_ONLY_MOVES = 1 << 1,       /* its results are elements of its input */
  SDK_SEES_EVERY_BIT = 1 << 2,   /* it does not round, so it needs its inputs exactly as declared */
  SDK_READS_ONLY_SHAPE = 1 << 3, /* the values of its input do not matter */
  SDK_IS_GRADIENT = 1 << 4,
  SDK_GIVES_WEIGHTS = 1 << 5, /* a convolution's gradient, of its weights */
  SDK_QUANTIZES = 1 << 6,
  SDK_DEQUANTIZES = 1 << 7,
  SDK_REDUCES = 1 << 8,              /* over `axes`, which may also be an input */
  SDK_IS_SOFTMAX = 1 << 9,           /* plain or logarithmic, or a gradient of one */
  SDK_SPANS_BATCH = 1 << 10,         /* it sums each channel over the whole batch */
  SDK_WALKS_LINES = 1 << 11,         /* it picks, places, orders or accumulates along one axis */
  SDK_NEEDS_INT64 = 1 << 12,         /* for its indices or its arithmetic */
  SDK_HAS_SLOPE = 1 << 13,           /* input 1 broadcasts as `per_channel_broadcast` says */
  SDK_HAS_CHANNEL_VECTORS = 1 << 14, /* an element-wise op whose further inputs run along the channels */
  SDK_STAYS_WHOLE = 1 << 15          /* it is not lowered to the primitives that others share */
} sdk_trait;

/* False for a kind that graft does not define, such as a backend's own. */
bool sdk_traits_of(const char *kind, unsigned *out_traits);
/* Whether the op has any of these traits. */
bool sdk_has(const graft_node *node, unsigned traits);
/* Whether it makes floats of s8 or u8. `node` may be NULL. */
bool sdk_dequantizes_bytes(const graft_view *view, const graft_node *node);

#ifdef __cplusplus
}
#endif

#endif
