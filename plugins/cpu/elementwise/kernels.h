/* The kernels of chains, post-ops and integer arithmetic. */
#ifndef GRAFT_CPU_ELEMENTWISE_KERNELS_H
#define GRAFT_CPU_ELEMENTWISE_KERNELS_H

#include "plugins/cpu/runtime/processor.h"
#include "plugins/cpu/runtime/worker.h"

/* Where an operand is. The last axis, number `rank` of the loop, runs along a row. */
typedef struct operand_map {
  int32_t buffer; /* -1 for none */
  graft_dtype dtype;
  int64_t offset, strides[GRAFT_MAX_RANK], block[GRAFT_MAX_RANK];
} operand_map;

typedef struct loop_op {
  sdk_instruction instruction;
  int slot;
  bool takes_clamp; /* the next instruction bounds this result, and is done in the same pass */
} loop_op;

/* A chain over rows and columns. */
typedef struct chain_loop {
  int length, operand_count, rank;
  const loop_op *code;
  const operand_map *target, *operands;
  int64_t dims[GRAFT_MAX_RANK], rows, columns;
  bool transposes; /* an operand's neighbours in memory are in neighbouring rows */
  bool has_extents;
  graft_extents extents; /* an axis with one is that times its unit long, once the loop is fitted to a run */
  int64_t units[GRAFT_MAX_RANK];
} chain_loop;

/* A part of a loop's rows and columns. Strides count elements. */
typedef struct region {
  int64_t row, rows, column, columns;
  const float *anchor; /* local: the value of SDK_ANCHOR */
  int64_t anchor_stride;
  void *result; /* local: unless NULL, it gets the result in place of the target */
  int64_t result_stride;
  graft_dtype result_dtype;
} region;

/* Rows of 32-bit elements, each of which is gathered by the same local table of offsets. */
typedef struct shuffle_args {
  const float *in;
  float *out;
  const int32_t *offsets;
  int64_t in_stride, out_stride, rows, count;
} shuffle_args;

/* LEAKY is x times `slope` below 0. HARD_GATED is x * (clamp(x * slope + shift, 0, limit) * factor), as hard swish. */
typedef struct cheap_activation {
  enum { NO_ACTIVATION, LEAKY, HARD_GATED } kind;
  float slope, shift, limit, factor;
} cheap_activation;

/* What follows most products and windows: a bias, a tensor to add, and bounds. Any pointer but `out` may be NULL. */
typedef struct post_ops {
  const float *bias, *addend;
  float *out;
  int64_t addend_stride, out_stride;
  bool clamps;
  float low, high;
  cheap_activation activation; /* comes last */
} post_ops;

/* A trip through bytes of the result's type and back: the nearest multiple of `step` from `low` to `high`, in steps,
 * times `scale`. */
typedef struct requantization {
  float step, low, high, scale;
  float nan; /* in steps */
} requantization;

/* The same in general, for whole vectors of columns: sum * scale + bias + (addend - addend_zero) * addend_scale, within
 * bounds, and for a result of bytes then / divisor + zero_point. */
typedef struct typed_post_ops {
  const float *scales; /* unless NULL, a further scale for each column */
  const char *bias, *addend;
  char *out;
  graft_dtype bias_dtype, addend_dtype, out_dtype;
  int64_t addend_stride, out_stride;
  float scale, addend_zero, addend_scale, low, high, divisor, zero_point;
  bool rounds_first;      /* before the zero point is added */
  requantization between; /* before the addend is, unless its step is 0 */
} typed_post_ops;

/* Local sums, and where they are within the post-ops' region. */
typedef struct sums_tile {
  const float *sums;
  int64_t stride, row, rows, column, columns;
} sums_tile;

/* Dense elements. Without `b` it is a conversion, of which one side may be f32. */
typedef struct integer_args {
  sdk_integer_op op;
  graft_dtype in_dtype, out_dtype;
  const char *a, *b;
  char *out;
  int64_t count;
} integer_args;

typedef struct elementwise_kernels {
  void (*run)(const chain_loop *chain, const worker *thread, const region *part);
  void (*finish)(const typed_post_ops *end, const sums_tile *tile);
  void (*shuffle)(const shuffle_args *given);
  void (*integers)(const integer_args *args);
} elementwise_kernels;

#ifdef ISA
void KERNEL(run)(const chain_loop *chain, const worker *thread, const region *part);
void KERNEL(finish)(const typed_post_ops *end, const sums_tile *tile);
void KERNEL(shuffle)(const shuffle_args *given);
void KERNEL(integers)(const integer_args *args);
#endif

#endif
