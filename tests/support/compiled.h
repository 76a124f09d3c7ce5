/* A model's partitions, compiled and run through the low-level interface. */
#ifndef GRAFT_TESTS_SUPPORT_COMPILED_H
#define GRAFT_TESTS_SUPPORT_COMPILED_H

#include "tests/support/model.h"

graft_engine *engine_of(const char *spec);
graft_partition_info info_of(const graft_partition *partition);
/* "backend:op,op backend:op", in the order of the partitions. */
const char *partitions_of(const model *self, const char *engine, graft_policy policy);
/* The model must be one partition. Its ports are as the model declares them. */
graft_compiled *compile_whole(const model *self, graft_engine *engine);
/* The names of the kernels that run, with spaces between. The model must be one partition, and have run before. */
const char *kernels_of(model *graph, const char *engine_name);
graft_tensor *tensor_of(graft_engine *engine, const char *text, void *data);

#endif
