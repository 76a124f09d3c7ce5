/* One thread's runs of a program. */
#ifndef GRAFT_PROGRAM_CONTEXT_H
#define GRAFT_PROGRAM_CONTEXT_H

#include "program/kv_cache.h"

/* An input that takes an output's value after each run. */
typedef struct carry {
  uint32_t output; /* 0 if there is none */
  binding *value;  /* NULL before the first run, and after a reset */
  int grown_axis;  /* in the last run, or -1 */
} carry;

typedef struct port_state {
  results results;       /* of an output that is not bound */
  results padded;        /* the port's copy at its capacity */
  graft_result *cache;   /* during a run: the buffer of a cache that stays in the context */
  graft_desc shown;      /* an output as the caller gets it */
  bool is_cache;         /* for the current variant and bindings */
  uint32_t cache_output; /* of an input that is one */
  carry carried;
} port_state;

struct graft_context {
  object base;
  graft_program *program;
  graft_stream *stream;
  variant *current;
  bool has_run; /* with the current variant and sizes */
  bool allows_gaps;
  uint32_t input_count, port_count;
  /* These three have the program's inputs, then its outputs. */
  binding **own;    /* what was bound to this context */
  binding **active; /* what the current variant was chosen for: the carried value, or that, or else the program's */
  port_state *ports;
  uint64_t *output_ids;
  graft_tensor **tensors; /* for the plan's ports */
  size_t tensor_capacity;
  /* The sizes of the current variant's range, and the same as host scalars. */
  int64_t sizes[MOST_SIZES];
  int32_t scalars[MOST_SIZES];
  binding *scalar_bindings[MOST_SIZES];
  unsigned repeats; /* the runs in a row with those sizes */
  float first_row;
  binding *first_row_binding;
};

static inline input_list context_inputs(const graft_context *context) {
  return (input_list){context->active, context->input_count};
}

/* context.c */
/* Chooses the variant for the active bindings. */
graft_status context_choose(graft_context *context, bool is_exact);

/* carry.c */
/* After a run that has succeeded. */
graft_status carry_outputs(graft_context *context);
/* Before the host reads carried values. */
graft_status carry_fetch(graft_context *context);
void carry_drop(carry *self);

#endif
