/* The instruction sets of x86 for which there are kernels, each of which includes those before it, though not every
 * processor with AVX-512 has the VNNI of AVX2. */
#ifndef GRAFT_CPU_AVX_LEVELS_H
#define GRAFT_CPU_AVX_LEVELS_H

#include "plugins/cpu/backend.h"

typedef enum x86_level { X86_NONE, AVX2, AVX2_VNNI, AVX512, AVX512_VNNI, AVX512_BF16 } x86_level;

extern const char *const x86_level_names[];

x86_level x86_highest_level(void);
/* Only for a level up to the highest. */
processor x86_processor(x86_level level);

#endif
