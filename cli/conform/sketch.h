/* A graph in the making, in the notation of notation.h. Zeroed, it is empty. */
#ifndef GRAFT_CLI_CONFORM_SKETCH_H
#define GRAFT_CLI_CONFORM_SKETCH_H

#include "cli/conform/notation.h"

enum { SKETCH_TENSORS = 200, SKETCH_PORTS = 64 };

/* Tensors are numbered from 1, and ops by their first result. */
typedef struct sketch {
  int count;
  graft_desc descs[SKETCH_TENSORS];
  graft_op *ops[SKETCH_TENSORS];
  char *values[SKETCH_TENSORS]; /* of the inputs whose text gives any */
  bool is_marked[SKETCH_TENSORS];
  graft_math_mode math_mode;
  char story[8192]; /* what it is made of, for messages */
} sketch;

/* These two give the number of the new tensor or the first result, or 0 if it is refused. `inputs` ends with 0. */
int sketch_input(sketch *self, const char *text);
int sketch_op(sketch *self, const char *text, const int *inputs);
#define SKETCH_OP(self, text, ...) sketch_op(self, text, (const int[]){__VA_ARGS__, 0})
/* Drops all but the first `count` tensors. */
void sketch_cut(sketch *self, int count);
graft_status sketch_graph(const sketch *self, graft_graph **out_graph);

/* random.c */
/* Whether a graph is of use so far. */
typedef bool sketch_test(void *user, const sketch *drawn);
/* Odd sizes, strides, types, branches and shared intermediates. It keeps only the ops that `admits`, unless that is
 * NULL, and may then have none. */
void sketch_draw(sketch *self, uint64_t seed, sketch_test *admits, void *user);

#endif
