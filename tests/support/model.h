/* Graphs for tests, in the notation of cli/conform/notation.h. */
#ifndef GRAFT_TESTS_SUPPORT_MODEL_H
#define GRAFT_TESTS_SUPPORT_MODEL_H

#include "cli/conform/sketch.h"
#include "tests/support/test.h"

enum { MODEL_TENSORS = SKETCH_TENSORS };

/* Memory that ends at an unmapped page, and has a known pattern before it and in its gaps. */
typedef struct guarded {
  graft_desc desc;
  char *data, *mapping;
  size_t bytes, mapping_bytes;
} guarded;

typedef struct model {
  sketch drawn;
  guarded inputs[MODEL_TENSORS];
} model;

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
