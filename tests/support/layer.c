#include "tests/support/layer.h"

#include <stdlib.h>

static graft_status add_op(graft_graph *graph, const char *kind, const graft_desc *a, const graft_desc *b,
                           const graft_desc *result) {
  graft_op *op;
  GRAFT_TRY(graft_op_create(result->id, kind, NULL, &op));
  graft_status status = graft_op_add_input(op, a);
  if (status == GRAFT_OK && b)
    status = graft_op_add_input(op, b);
  if (status == GRAFT_OK)
    status = graft_op_add_output(op, result);
  if (status == GRAFT_OK)
    status = graft_graph_add_op(graph, op);
  graft_op_destroy(op);
  return status;
}

static graft_status compile(layer *self, graft_engine *engine, graft_graph *graph, const graft_desc *descs) {
  graft_partition **list;
  size_t count;
  GRAFT_TRY(add_op(graph, "MatMul", &descs[0], &descs[1], &descs[4]));
  GRAFT_TRY(add_op(graph, "Add", &descs[4], &descs[2], &descs[5]));
  GRAFT_TRY(add_op(graph, "ReLU", &descs[5], NULL, &descs[3]));
  GRAFT_TRY(graft_graph_finalize(graph));
  GRAFT_TRY(graft_graph_partition(graph, engine, GRAFT_POLICY_FUSION, &list, &count));
  graft_status status = graft_partition_compile(list[0], engine, descs, 3, descs + 3, 1, &self->compiled);
  graft_partition_list_destroy(list, count);
  return status;
}

static graft_status fill(layer *self, graft_engine *engine, uint64_t first_id) {
  void *memory[] = {self->data, self->weights, &self->shift, self->result};
  graft_desc descs[6];
  graft_graph *graph;
  for (uint64_t i = 0; i < 6; i++)
    descs[i] = graft_desc_dense(first_id + i, GRAFT_F32, i == 2 ? 0 : 2, (int64_t[]){i == 1 ? SIDE : self->rows, SIDE});
  descs[1].property = GRAFT_CONSTANT;
  descs[2].property = GRAFT_HOST_SCALAR;
  for (int i = 0; i < LAYER_ROWS * SIDE; i++)
    self->data[i] = (float)(i % 7 - 3);
  for (uint64_t i = 0; i < (uint64_t)SIDE * SIDE; i++)
    self->weights[i] = (float)((i + first_id) % 5) - 2;
  for (int i = 0; i < 4; i++)
    GRAFT_TRY(graft_tensor_wrap(engine, &descs[i], memory[i], &self->tensors[i]));
  GRAFT_TRY(graft_graph_create(&graph));
  graft_status status = compile(self, engine, graph, descs);
  graft_graph_destroy(graph);
  return status;
}

graft_status layer_open(graft_engine *engine, int64_t rows, uint64_t first_id, layer **out_layer) {
  layer *self = calloc(1, sizeof *self);
  if (!self)
    return graft_fail(GRAFT_OUT_OF_MEMORY, "the test is out of memory");
  self->rows = rows;
  self->shift = 3;
  graft_status status = fill(self, engine, first_id);
  if (status == GRAFT_OK)
    *out_layer = self;
  else
    layer_close(self);
  return status;
}

graft_status layer_execute(layer *self, graft_stream *stream, const graft_execute_options *options) {
  return graft_execute_with(self->compiled, stream, self->tensors, 3, self->tensors + 3, 1, options);
}

/* One column of each row, in turn. */
bool layer_is_right(const layer *self) {
  for (int64_t row = 0; row < self->rows; row++) {
    int64_t column = row * 37 % SIDE;
    float sum = self->shift;
    for (int64_t k = 0; k < SIDE; k++)
      sum += self->data[row * SIDE + k] * self->weights[k * SIDE + column];
    if (self->result[row * SIDE + column] != (sum > 0 ? sum : 0))
      return false;
  }
  return true;
}

void layer_drop(layer *self) {
  graft_compiled_destroy(self->compiled);
  self->compiled = NULL;
  for (int i = 0; i < 4; i++) {
    graft_tensor_destroy(self->tensors[i]);
    self->tensors[i] = NULL;
  }
}

void layer_close(layer *self) {
  if (self)
    layer_drop(self);
  free(self);
}
