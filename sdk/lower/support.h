/* What a backend has of the lowering's types, primitives and opcodes. An op that needs more goes elsewhere, alone. */
#ifndef GRAFT_SDK_LOWER_SUPPORT_H
#define GRAFT_SDK_LOWER_SUPPORT_H

#include "sdk/lower/lower.h"

#ifdef __cplusplus
extern "C" {
#endif

#define SDK_BIT(number) (UINT64_C(1) << (number))

/* Each has an SDK_BIT() for what the backend has. What a later release adds is then left out by itself. Every backend
 * has IR_MEMORY to IR_OUTPUT, and SDK_LOAD, SDK_SCALAR and SDK_ANCHOR. */
typedef struct sdk_support {
  uint64_t dtypes, primitives, opcodes;
  /* Optional: whether it has this form of a primitive that it has. If not, it calls the host's fail() with the reason.
   */
  graft_status (*check)(const ir_node *anchor);
} sdk_support;

/* For a pass's `accept`. Where shapes are unknown, it can tell only by the ops and their types. */
graft_status sdk_accept(const graft_host *host, const graft_view *match, const sdk_support *support);
/* For `compile`, after sdk_fuse(). It flags each op that needs more in `out_declined`, which may be NULL. */
graft_status sdk_check_support(const ir_graph *ir, const sdk_support *support, bool *out_declined);

#ifdef __cplusplus
}
#endif

#endif
