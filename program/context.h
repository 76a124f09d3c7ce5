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
  binding *placed;       /* the memory that the caller gave an output for the last run */
  graft_result *cache;   /* during a run: the buffer of a cache that stays in the context */
  graft_desc shown;      /* an output as the caller gets it */
  bool is_copied;        /* in the current run, through `padded` */
  bool is_cache;         /* for the current variant and bindings */
  uint32_t cache_output; /* of an input that is one */
  carry carried;
  datum *sequence; /* what is bound, or the last result */
  bool is_absent;  /* an optional output had no value */
} port_state;

struct graft_context {
  object base;
  graft_program *program;
  graft_stream *stream;
  bool is_part; /* of an interpreted program, whose context has the stream */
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
  struct interpretation *parts;     /* NULL unless the program's source is interpreted */
  const graft_run_options *options; /* during a run */
  bool has_seed;                    /* of the caller's */
  uint64_t seed, draws;
};

static inline input_list context_inputs(const graft_context *context) {
  return (input_list){context->active, context->input_count};
}

/* The caller's memory for an output, or NULL. */
static inline binding *output_target(const graft_context *context, uint32_t port) {
  return context->active[port] ? context->active[port] : context->ports[port].placed;
}

/* context.c */
/* `stream` is shared, unless it is NULL. */
graft_status context_create(graft_program *program, graft_stream *stream, graft_context **out_context);
graft_status context_bind_port(graft_context *context, uint32_t port, graft_desc desc, const void *data);
void context_unbind_port(graft_context *context, uint32_t port);
/* Brings the active bindings up to date, and sees that no input is missing. */
graft_status context_refresh(graft_context *context, bool *out_has_changed);
/* Chooses the variant for the active bindings. */
graft_status context_choose(graft_context *context, bool is_exact);

/* outputs.c */
graft_status output_set_skipped(graft_context *context, uint32_t port, bool is_skipped);
/* Asks the run's options for memory for an output that has its `shown`, if it needs any. */
graft_status output_place(graft_context *context, uint32_t port);

/* parts.c: for a source that is interpreted */
graft_status parts_start(graft_context *context);
graft_status parts_run(graft_context *context);
graft_status parts_describe(const graft_context *context, graft_context_info *out_info);
void parts_free(graft_context *context);

/* carry.c */
/* After a run that has succeeded. */
graft_status carry_outputs(graft_context *context);
/* Before the host reads carried values. */
graft_status carry_fetch(graft_context *context);
void carry_drop(carry *self);

#endif
