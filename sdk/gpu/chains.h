/* A kernel's chains as straight code, in whatever language a backend writes it: for each step one call of a function
 * of the shared kernels. The last call gives the result. */
#ifndef GRAFT_SDK_GPU_CHAINS_H
#define GRAFT_SDK_GPU_CHAINS_H

#include "sdk/gpu/driver.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The parameters of a chain's function. */
enum { GPU_BATCH, GPU_ROW, GPU_COLUMN, GPU_PART, GPU_ANCHOR };

typedef struct gpu_call_argument {
  enum { GPU_NUMBER, GPU_PARAMETER, GPU_EARLIER_STEP } kind;
  int32_t value;
} gpu_call_argument;

typedef struct gpu_call {
  char name[24];
  int count;
  gpu_call_argument args[7];
} gpu_call;

static inline int gpu_slot_mode(const gpu_variant *variant, int slot) {
  return variant->constants[C_MODES] >> 2 * slot & 3;
}

static inline int gpu_chain_length(const gpu_variant *variant, int chain) {
  return HEAD_LENGTH(variant->constants[C_CHAINS + 2 * chain]);
}

gpu_call gpu_chain_call(const gpu_variant *variant, int chain, int number, bool is_run);

#ifdef __cplusplus
}
#endif

#endif
