#include "cli/conform/sketch.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TELL(self, ...)                                                                                                \
  snprintf((self)->story + strlen((self)->story), sizeof(self)->story - strlen((self)->story), __VA_ARGS__)

int sketch_input(sketch *self, const char *text) {
  const size_t length = strcspn(text, " "), start = strcspn(text, "= ");
  if (self->count + 1 >= SKETCH_TENSORS)
    return 0;
  const int id = ++self->count;
  self->descs[id] = desc_of((uint64_t)id, text);
  if (start < length)
    self->values[id] = strndup(text + start + 1, length - start - 1);
  TELL(self, "%d: %.*s; ", id, (int)start, text);
  return id;
}

static int count_results(const char *text) {
  int count = !strchr(text, '>');
  for (const char *word = count ? "" : next_word(strchr(text, '>')); *word; word = next_word(word))
    count++;
  return count;
}

int sketch_op(sketch *self, const char *text, const int *inputs) {
  graft_desc descs[SKETCH_PORTS] = {0};
  graft_op *op = NULL;
  const int id = self->count + 1, results = count_results(text);
  int count = 0;
  for (; inputs[count]; count++)
    descs[count] = self->descs[inputs[count]];
  if (id + results >= SKETCH_TENSORS || op_of((uint64_t)id, text, descs, count, &op) != GRAFT_OK ||
      graft_op_infer(op, &self->descs[id], (size_t)results) != GRAFT_OK) {
    graft_op_destroy(op);
    return 0;
  }
  self->count += results;
  self->ops[id] = op;
  TELL(self, "%d: %s of", id, text);
  for (int i = 0; i < count; i++)
    TELL(self, " %d", inputs[i]);
  TELL(self, "; ");
  return id;
}

void sketch_cut(sketch *self, int count) {
  for (; self->count > count; self->count--) {
    graft_op_destroy(self->ops[self->count]);
    free(self->values[self->count]);
    self->ops[self->count] = NULL;
    self->values[self->count] = NULL;
    self->is_marked[self->count] = false;
  }
}

static graft_status fill_graph(const sketch *self, graft_graph *graph) {
  GRAFT_TRY(graft_graph_set_math_mode(graph, self->math_mode, false));
  for (int i = 1; i <= self->count; i++) {
    if (self->ops[i])
      GRAFT_TRY(graft_graph_add_op(graph, self->ops[i]));
    if (self->is_marked[i])
      GRAFT_TRY(graft_graph_mark_output(graph, (uint64_t)i));
  }
  return graft_graph_finalize(graph);
}

graft_status sketch_graph(const sketch *self, graft_graph **out_graph) {
  graft_graph *graph;
  GRAFT_TRY(graft_graph_create(&graph));
  const graft_status status = fill_graph(self, graph);
  if (status == GRAFT_OK)
    *out_graph = graph;
  else
    graft_graph_destroy(graph);
  return status;
}
