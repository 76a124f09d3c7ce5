/* The kernels of a recurrent cell. */
#ifndef GRAFT_CPU_RECURRENT_KERNELS_H
#define GRAFT_CPU_RECURRENT_KERNELS_H

#include "base/recurrence.h"
#include "plugins/cpu/runtime/processor.h"

enum { CELL_UNITS = 64 };

/* Up to CELL_UNITS units of one sequence, for one step. */
typedef struct cell_args {
  sdk_cell cell;
  bool only_resets; /* SDK_GRU's first half, which gives the state times the reset gate */
  const sdk_activation *functions;
  float clip;
  int64_t count, size;
  const float *inputs, *extras; /* their gates are `size` apart; the second may be NULL */
  const float *sums;            /* local, [gate][CELL_UNITS]: the products with the state */
  const float *state;
  float *memory; /* of an LSTM */
  float *out;
} cell_args;

/* Some states times packed weights of [size][CELL_UNITS]. */
typedef struct recall_args {
  const float *const *states, *weights;
  int64_t rows, size;
  float *out;
  int64_t out_stride;
} recall_args;

typedef struct recurrent_kernels {
  void (*recall)(const recall_args *args);
  void (*cell)(const cell_args *args);
} recurrent_kernels;

#ifdef ISA
void KERNEL(recall)(const recall_args *given);
void KERNEL(cell)(const cell_args *given);
#endif

#endif
