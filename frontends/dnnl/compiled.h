/* A compiled partition of the drop-in. */
#ifndef GRAFT_FRONTENDS_DNNL_COMPILED_H
#define GRAFT_FRONTENDS_DNNL_COMPILED_H

#include "frontends/dnnl/bridge.h"

typedef struct compiled_port {
  graft_desc desc;
  int property;    /* as the caller gave it */
  size_t given_at; /* among the caller's inputs or outputs, which may include tensors that are no ports */
  size_t port;     /* of the partition */
} compiled_port;

struct dnnl_compiled {
  uint32_t tag;
  graft_compiled *compiled; /* NULL until compilation */
  dnnl_partition *partition;
  graft_engine *engine;
  compiled_port *ports; /* the inputs, then the outputs */
  size_t input_count, output_count;
  graft_compiled_info info;
};

/* The caller's scratchpad need not be aligned, so it has to be this much larger. */
enum { SCRATCH_SLACK = 63 };

#endif
