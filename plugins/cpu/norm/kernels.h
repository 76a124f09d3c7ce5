/* The kernels of softmax, normalisation and reductions. */
#ifndef GRAFT_CPU_NORM_KERNELS_H
#define GRAFT_CPU_NORM_KERNELS_H

#include "plugins/cpu/runtime/processor.h"

/* Elements that are all the same, and so are not stored. */
typedef struct repeated {
  float value;
  int64_t count;
} repeated;

/* `out` is local, and may be `in`. */
typedef struct softmax_args {
  const float *in;
  float *out;
  int64_t count;
  ir_softmax mode;
  repeated further;
  int64_t raw_count; /* so many leading elements, all or whole strips, are first taken as in * scale + addend */
  float scale;
  const float *addend; /* may be NULL */
  bool leaves_factor;  /* the results are left to be multiplied by the factor */
  uint16_t *narrowed;  /* unless NULL, a local row that gets the results as bf16 */
} softmax_args;

typedef struct softmax_result {
  float further, factor; /* the result for each of the further elements, and 1 / the sum */
} softmax_result;

/* Rows of f32 that will be needed next. Fetching them during a kernel's passes keeps the memory busy. */
typedef struct lookahead {
  const float *rows[3];
} lookahead;

/* Unless `rows` is NULL, a normalisation's result goes there, times gamma and plus beta. Beta or both may be NULL. */
typedef struct affine_target {
  const float *gamma, *beta;
  float *rows;
  int64_t stride;
} affine_target;

/* Rows of a few vectors. `out` is local, and may be `in`. The same number of rows after them is fetched meanwhile. */
typedef struct short_rows {
  const float *in;
  float *out;
  int64_t in_stride, out_stride, rows, count;
  affine_target target;
} short_rows;

/* One row of a layer normalisation's gradient. `out` is local. */
typedef struct norm_gradient_args {
  const float *data, *gradient, *gamma;
  float *out;
  int64_t count;
  float mean, scale;
  lookahead next;
} norm_gradient_args;

/* Local data, whose columns are each normalised in place. */
typedef struct columns_args {
  float *data;
  int64_t stride, length, columns;
  bool is_softmax, is_centred;
  ir_softmax mode;
  float epsilon;
} columns_args;

typedef struct norm_kernels {
  softmax_result (*softmax)(const softmax_args *given);
  void (*scale_row)(float *row, int64_t count, float factor);
  /* `out` is local, and may be `in`. */
  void (*normalise)(const float *in, float *out, int64_t count, bool is_centred, float epsilon, const lookahead *next,
                    const affine_target *target);
  void (*normalise_short)(const short_rows *all, bool is_centred, float epsilon);
  void (*norm_gradient)(const norm_gradient_args *given);
  void (*columns)(const columns_args *args);
  float (*fold_row)(const float *in, int64_t count, ir_fold fold);
  /* Folds rows times `factor` into `totals`, by whole vectors of columns, and fetches the next ones. */
  void (*fold_rows)(const float *in, int64_t stride, int64_t rows, int64_t columns, ir_fold fold, float factor,
                    float *totals);
} norm_kernels;

#ifdef ISA
softmax_result KERNEL(softmax)(const softmax_args *given);
void KERNEL(scale_row)(float *row, int64_t count, float factor);
void KERNEL(normalise)(const float *in, float *out, int64_t count, bool is_centred, float epsilon,
                       const lookahead *next, const affine_target *target);
void KERNEL(normalise_short)(const short_rows *all, bool is_centred, float epsilon);
void KERNEL(norm_gradient)(const norm_gradient_args *given);
void KERNEL(columns)(const columns_args *args);
float KERNEL(fold_row)(const float *in, int64_t count, ir_fold fold);
void KERNEL(fold_rows)(const float *in, int64_t stride, int64_t rows, int64_t columns, ir_fold fold, float factor,
                       float *totals);
#endif

#endif
