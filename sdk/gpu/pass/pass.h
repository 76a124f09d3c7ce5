/* The one pass of a GPU backend: what it takes, and how it compiles that. */
#ifndef GRAFT_SDK_GPU_PASS_PASS_H
#define GRAFT_SDK_GPU_PASS_PASS_H

#include "sdk/gpu/builder.h"

/* compile.c */
graft_status gpu_accept(void *state, void *device, const graft_view *match);
graft_status gpu_compile(void *state, const graft_compile_args *args, graft_executable *out_executable);
graft_status gpu_compile_with(const graft_compile_args *args, int forced_tile, graft_executable *out_executable);

/* register.c */
/* The device's limits, with the class that the option asks for. */
gpu_limits gpu_limits_of(const gpu_device *device);
bool gpu_is_tuning(void);

/* tune.c */
graft_status gpu_tune(const graft_compile_args *args);

#endif
