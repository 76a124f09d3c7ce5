/* Recognising (elements - zero point) * scale among a chain's instructions, for kernels that read the elements in
 * place. */
#ifndef GRAFT_SDK_IR_DEQUANTIZATION_H
#define GRAFT_SDK_IR_DEQUANTIZATION_H

#include "sdk/ir/chain.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct sdk_dequantization {
  const sdk_instruction *load;               /* NULL if the value is not of that form */
  const sdk_instruction *zero_point, *scale; /* either may be NULL */
} sdk_dequantization;

/* Takes apart the value of one of the chain's instructions. */
sdk_dequantization sdk_dequantization_of(const sdk_chain *chain, const sdk_instruction *value);

/* The same with one zero point and one scale for all elements. */
typedef struct sdk_scaled_load {
  int operand; /* -1 if the value is not of that form */
  float zero_point, scale;
} sdk_scaled_load;

sdk_scaled_load sdk_scaled_load_of(const sdk_chain *chain, const sdk_instruction *value);
/* Whether the chain's result is such a load of s8 or u8. */
bool sdk_chain_loads_bytes(const sdk_chain *chain, sdk_scaled_load *out_load);

#ifdef __cplusplus
}
#endif

#endif
