/* Which bf16 and f16 results inside a partition need not be rounded. docs/ops.md states the rule. */
#ifndef GRAFT_BASE_PRECISION_H
#define GRAFT_BASE_PRECISION_H

#include <graft/backend.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum sdk_precision {
  SDK_AS_DECLARED,
  SDK_WIDE,       /* its one reader takes it in f32 */
  SDK_DEQUANTIZED /* a cast of dequantized bytes: a product may take those as they are */
} sdk_precision;

/* Fills an entry for each tensor of the view. Fails only for lack of memory, and sets no message. */
graft_status sdk_find_precisions(const graft_view *view, sdk_precision *out_precisions);

#ifdef __cplusplus
}
#endif

#endif
