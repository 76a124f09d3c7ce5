/* All of a CPU backend but its instruction sets. A plugin brings a vector header for each, and finds out which the
 * processor has. */
#ifndef GRAFT_CPU_BACKEND_H
#define GRAFT_CPU_BACKEND_H

#include "plugins/cpu/runtime/processor.h"

/* table_kernel.c defines one of these for each instruction set, as processor_ISA(). It sets the kernels and their
 * sizes. */
typedef processor processor_fn(void);

/* A plugin's levels.c */
extern const char cpu_backend_name[], cpu_requirement[];
extern const char *const cpu_levels[]; /* from the lowest up, and then NULL */
/* False, and `out` stays as it is, if the processor lacks that level. */
bool cpu_open_level(int level, processor *out);

/* backend.c */
/* For a plugin's init(), once it has chosen its kernels and named itself and them. */
graft_status cpu_backend_init(const graft_host *table, graft_registrar *registrar, const processor *chosen);
const char *cpu_backend_summary(void *state);

/* compile.c */
graft_status compile_partition(void *state, const graft_compile_args *args, graft_executable *out_executable);

#endif
