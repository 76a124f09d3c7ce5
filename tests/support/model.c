/* Building models. */
#include "tests/support/model.h"

model *model_create(void) {
  model *self = calloc(1, sizeof *self);
  ck_assert(self);
  return self;
}

void model_destroy(model *self) {
  for (int i = 1; i <= self->count; i++) {
    graft_op_destroy(self->ops[i]);
    free(self->values[i]);
    guarded_release(&self->inputs[i]);
  }
  free(self);
}

static void tell(model *self, const char *text) {
  size_t length = strlen(self->story);
  snprintf(self->story + length, sizeof self->story - length, "%s", text);
}

int model_input(model *self, const char *text) {
  int id = ++self->count;
  size_t length = strcspn(text, " "), start = strcspn(text, "= ");
  ck_assert_int_lt(id, MODEL_TENSORS);
  self->descs[id] = desc_of((uint64_t)id, text);
  if (start < length)
    self->values[id] = strndup(text + start + 1, length - start - 1);
  tell(self, format("%d: %.*s; ", id, (int)start, text));
  return id;
}

int model_try(model *self, const char *text, const int *inputs) {
  graft_desc descs[64] = {0};
  graft_graph *graph;
  graft_op *op;
  const graft_view *view;
  int count = 0, id = self->count + 1;
  for (; inputs[count]; count++)
    descs[count] = self->descs[inputs[count]];
  OK(graft_graph_create(&graph));
  if (op_of((uint64_t)id, text, descs, count, &op) != GRAFT_OK || graft_graph_add_op(graph, op) != GRAFT_OK ||
      graft_graph_finalize(graph) != GRAFT_OK) {
    graft_op_destroy(op);
    graft_graph_destroy(graph);
    return 0;
  }
  OK(graft_graph_view(graph, &view));
  ck_assert_int_lt(self->count + (int)view->output_count, MODEL_TENSORS);
  for (uint32_t i = 0; i < view->output_count; i++)
    self->descs[++self->count] = view->tensors[view->outputs[i]];
  self->ops[id] = op;
  tell(self, format("%d: %s of", id, text));
  for (int i = 0; i < count; i++)
    tell(self, format(" %d", inputs[i]));
  tell(self, "; ");
  graft_graph_destroy(graph);
  return id;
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
  OK(graft_graph_create(&graph));
  OK(graft_graph_set_math_mode(graph, self->math_mode, false));
  for (int i = 1; i <= self->count; i++) {
    if (self->ops[i])
      OK(graft_graph_add_op(graph, self->ops[i]));
    if (self->is_marked[i])
      OK(graft_graph_mark_output(graph, (uint64_t)i));
  }
  OK(graft_graph_finalize(graph));
  return graph;
}
