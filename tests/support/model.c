/* Building models. */
#include "tests/support/model.h"

model *model_create(void) {
  model *self = calloc(1, sizeof *self);
  ck_assert(self);
  return self;
}

void model_destroy(model *self) {
  for (int i = 1; i <= self->drawn.count; i++)
    guarded_release(&self->inputs[i]);
  sketch_cut(&self->drawn, 0);
  free(self);
}

int model_input(model *self, const char *text) {
  const int id = sketch_input(&self->drawn, text);
  ck_assert(id);
  return id;
}

int model_try(model *self, const char *text, const int *inputs) {
  return sketch_op(&self->drawn, text, inputs);
}

int model_op(model *self, const char *text, const int *inputs) {
  int id = model_try(self, text, inputs);
  ck_assert_msg(id, "%s: %s", text, graft_last_error());
  return id;
}

model *model_of(const char *op, const char *inputs) {
  model *self = model_create();
  int ids[64] = {0};
  for (int i = 0; *inputs; inputs = next_word(inputs))
    ids[i++] = model_input(self, inputs);
  model_op(self, op, ids);
  return self;
}

graft_graph *model_graph(const model *self) {
  graft_graph *graph;
  OK(sketch_graph(&self->drawn, &graph));
  return graph;
}
