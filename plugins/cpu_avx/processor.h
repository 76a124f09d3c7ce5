/* What this processor, and the environment, allow. */
#ifndef GRAFT_CPU_AVX_PROCESSOR_H
#define GRAFT_CPU_AVX_PROCESSOR_H

#include "plugins/cpu_avx/kernels.h"

typedef struct processor {
  const kernel_table *kernels;
  bool has_vnni, has_bf16, uses_winograd;
  int64_t cache_bytes; /* of one core's second level */
  char summary[96];
} processor;

/* Both are set once, when the backend is initialised. */
extern const graft_host *host;
extern processor cpu;

graft_status processor_detect(void);

#endif
