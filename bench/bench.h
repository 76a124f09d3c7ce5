/* Building f32 graphs for the benchmark. Any failure ends the program. */
#ifndef GRAFT_BENCH_H
#define GRAFT_BENCH_H

#include "frontends/dnnl/abi.h"

typedef struct bench_graph bench_graph;

/* A dense tensor, whose `dims` end with 0. Ids start at 1. */
size_t bench_tensor(bench_graph *self, int property, const int64_t *dims);
/* Gives `result`. `inputs` ends with 0. */
size_t bench_op(bench_graph *self, int kind, size_t result, const size_t *inputs);
/* These two set an attribute of the latest op. The first repeats its value, at most 3 times. */
void bench_ints(bench_graph *self, int attr, int64_t value, size_t count);
void bench_flag(bench_graph *self, int attr, bool value);

typedef struct bench_case {
  const char *name;
  void (*build)(bench_graph *self);
} bench_case;
/* Ends with an entry without a name. */
extern const bench_case bench_cases[];

#endif
