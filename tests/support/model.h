/* Graphs for tests, written as text.
 *
 * A tensor is "f32[2,3]", then optionally strides "{1,2}", "c" (constant) or "h" (host scalar), and values "=1,2,3",
 * which repeat as needed. "?" is an unknown dimension, and "f32" alone an unknown rank.
 * An op is "Kind attr=value list=1,2 > TENSOR TENSOR". Without ">", it has one result of its first input's type. */
#ifndef GRAFT_TESTS_SUPPORT_MODEL_H
#define GRAFT_TESTS_SUPPORT_MODEL_H

#include "tests/support/test.h"

enum { MODEL_TENSORS = 200 };

/* Memory that ends at an unmapped page, and has a known pattern before it and in its gaps. */
typedef struct guarded {
  graft_desc desc;
  char *data, *mapping;
  size_t bytes, mapping_bytes;
} guarded;

/* Tensors are numbered from 1, and ops by their first result. */
typedef struct model {
  int count;
  graft_desc descs[MODEL_TENSORS];
  graft_op *ops[MODEL_TENSORS];
  char *values[MODEL_TENSORS];
  bool is_marked[MODEL_TENSORS];
  guarded inputs[MODEL_TENSORS];
  graft_math_mode math_mode;
  char story[8192]; /* what it is made of, for messages */
} model;

graft_desc desc_of(uint64_t id, const char *text);
model *model_create(void);
void model_destroy(model *self);
int model_input(model *self, const char *text);
/* Gives the first result, or 0 if the op is refused. `inputs` ends with 0. */
int model_try(model *self, const char *text, const int *inputs);
int model_op(model *self, const char *text, const int *inputs);
#define OP(self, text, ...) model_op(self, text, (const int[]){__VA_ARGS__, 0})
/* One op on new inputs, which `inputs` separates by spaces. */
model *model_of(const char *op, const char *inputs);
graft_graph *model_graph(const model *self);
/* The op alone, with its results numbered from `id`. Nothing is checked. */
graft_status op_of(uint64_t id, const char *text, const graft_desc *inputs, int input_count, graft_op **out_op);

/* ---- Running ---- */

typedef struct results {
  guarded tensors[MODEL_TENSORS];
} results;

/* Inputs without values get random ones, once. Outputs have their declared strides. */
results *model_run(model *self, const char *engine, graft_policy policy);
void results_destroy(results *self);
/* By row-major number. */
double element(const guarded *tensor, int64_t number);
void set_element(guarded *tensor, int64_t number, double value);
void guarded_release(guarded *tensor);
/* Holds the engine's outputs to those of the reference, within the bound of `graft check`, taken relative to `scale`
 * if that is more than an output's largest magnitude. */
void model_compare(model *self, const char *engine, graft_policy policy, double scale);
/* The result must be these values, each within `ulps` of f32. */
void model_expect(model *self, const char *engine, int tensor, const char *values, double ulps);

#endif
