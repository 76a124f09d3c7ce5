/* Holds each CPU kernel of each instruction set to plain C, watches the bytes around its output, and times it.
 *
 * A check makes inputs, calls its kernel inside TIMED(), and states what each element of the output has to be. It is
 * run with many random sizes. Inputs are small whole numbers where that makes results exact in any order of summing. */
#ifndef GRAFT_TESTS_KERNELS_CHECK_H
#define GRAFT_TESTS_KERNELS_CHECK_H

#include "plugins/cpu/elementwise/kernels.h"

#include <float.h>
#include <math.h>

#define COUNT(array) ((int64_t)(sizeof(array) / sizeof *(array)))

typedef struct kernel_check {
  const char *name;
  bool (*run)(int variant); /* false if the instruction set lacks that kernel */
  int variant;
} kernel_check;

/* Each ends with an entry without a name. They test the kernels in `cpu`. */
extern const kernel_check gemm_checks[], weight_only_checks[], conv_checks[], norm_checks[], elementwise_checks[],
    recurrent_checks[];

/* ---- main.c ---- */

/* From `low` to `high`, or while timing `typical`. */
int64_t choose(int64_t typical, int64_t low, int64_t high);
int64_t random_within(int64_t low, int64_t high);
bool repeat_call(int64_t done);
#define TIMED(call)                                                                                                    \
  for (int64_t done = 0; repeat_call(done); done++)                                                                    \
  call

/* ---- buffers.c: all is freed at the end of a trial ---- */

/* Memory that ends at an unmapped page. */
void *room(int64_t count, size_t item_bytes);
void *whole_numbers(graft_dtype dtype, int64_t count, int low, int high);
float *real_numbers(int64_t count, double low, double high);

/* An element of which nothing is said has to stay as it was. */
typedef struct output {
  graft_dtype dtype;
  void *data;
  const void *before;
  int64_t count;
  struct expectation *elements;
  struct output *next;
} output;

output *new_output(graft_dtype dtype, int64_t count);
/* One that starts with small whole numbers, for a kernel that works in place. */
output *filled_output(int64_t count);
/* `right` is first rounded to the output's type. */
void expect(output *self, int64_t index, double right, double allowed);
/* Lets the kernel write anything to a local row, from `count` up to whole vectors. */
void allow_padding(output *self, int64_t start, int64_t count);
/* For a result that is no array. */
void expect_number(double found, double right, double allowed);
/* Says what is wrong, if anything is, and frees the trial's memory. */
bool end_trial(bool judges);

/* ---- post_ops.c: for results of `rows` by `columns` ---- */

typedef struct any_post_ops {
  post_ops plain;
  typed_post_ops typed;
  bool is_typed;
  output *out;
} any_post_ops;

any_post_ops random_post_ops(int64_t rows, int64_t columns);
any_post_ops random_typed_post_ops(int64_t rows, int64_t columns);
void expect_after(const any_post_ops *end, int64_t row, int64_t column, double sum, double allowed);

/* The rounding of a sum of `count` terms whose sizes add up to `size`, with a few steps before and after it. */
static inline double sum_error(int64_t count, double size) {
  return (4 + sqrt((double)count)) * FLT_EPSILON * size;
}

#endif
