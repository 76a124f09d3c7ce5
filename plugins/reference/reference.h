/* The reference backend: plain C on doubles, an op at a time. It is the oracle of the tests, so it values being
 * evidently right over being fast. */
#ifndef GRAFT_REFERENCE_H
#define GRAFT_REFERENCE_H

#include "base/geometry.h"
#include "base/integer.h"
#include "base/number.h"
#include "base/traits.h"

#include <math.h>

enum { MAX_INPUTS = 64, MAX_OUTPUTS = 5 };

extern const graft_host *host;

/* A compiled op. `in` and `out` start as the node's ports, and `arrange` turns them to the axes that the op likes. */
typedef struct ref_op {
  const graft_node *node;
  const struct ref_kind *kind;
  graft_desc in[MAX_INPUTS], out[MAX_OUTPUTS];
  size_t in_offsets[MAX_INPUTS], out_offsets[MAX_OUTPUTS]; /* of their doubles in the scratch memory */
  double alpha, beta;                                      /* or min and max */
  bool uses_dst, is_tanh;
  sdk_integer_op operation;
  sdk_window window;
} ref_op;

/* A run, with each tensor as dense doubles under its arranged axes. Outputs start as zeros. */
typedef struct ref_call {
  const ref_op *op;
  const graft_run *run;
  void *in_data[MAX_INPUTS], *out_data[MAX_OUTPUTS];
  double *in[MAX_INPUTS], *out[MAX_OUTPUTS];
} ref_call;

typedef struct ref_kind {
  const char *name;
  double (*point)(const ref_op *op, const double *x); /* for an element-wise op, in place of `compute` */
  void (*arrange)(ref_op *op);                        /* optional */
  graft_status (*compute)(ref_call *call);
  bool is_exact; /* integers and booleans come and go as the bits of an int64_t, as a double would round them */
} ref_kind;

static inline int64_t ref_whole(double bits) {
  int64_t value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static inline double ref_bits(int64_t value) {
  double bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

/* Each ends with an entry without a name. */
extern const ref_kind pointwise_kinds[], movement_kinds[], product_kinds[], pooling_kinds[], reduction_kinds[],
    norm_kinds[], quantize_kinds[], dropout_kinds[], index_kinds[], integer_kinds[], recurrent_kinds[];

/* Calls `body` for each number below `count`, on all threads. */
void ref_each(ref_call *call, int64_t count, void (*body)(const ref_call *call, int64_t number));
/* The position in the large image that a tap of a small position covers, or -1 in the padding. All are row-major. */
int64_t ref_window_source(const sdk_window *window, int64_t position, int64_t tap);

/* execute.c; `scratch` is for the op's doubles. */
graft_status ref_execute(ref_call *call, char *scratch);

/* noise.c */
graft_status ref_set_noise(void *user, const char *value);
/* After an op has run. It does nothing unless the option is set. */
void ref_add_noise(const graft_view *view, const ref_call *call);

/* partition.c */
const ref_kind *ref_find_kind(const char *name);
graft_status ref_compile(void *state, const graft_compile_args *args, graft_executable *out_executable);

#endif
