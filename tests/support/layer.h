/* A dense layer on whole numbers, which any backend computes exactly: ReLU([rows, SIDE] x constant weights + shift),
 * where the shift is a host scalar. Nothing here asserts, so threads may use it. */
#ifndef GRAFT_TESTS_SUPPORT_LAYER_H
#define GRAFT_TESTS_SUPPORT_LAYER_H

#include <graft/graft.h>

enum { SIDE = 128, LAYER_ROWS = 96, WEIGHT_BYTES = SIDE * SIDE * sizeof(float) };

typedef struct layer {
  graft_compiled *compiled;
  graft_tensor *tensors[4]; /* the data, the weights, the shift and the result */
  int64_t rows;
  float shift, data[LAYER_ROWS * SIDE], weights[SIDE * SIDE], result[LAYER_ROWS * SIDE];
} layer;

/* Its tensors' ids start at `first_id`, which also decides the values. */
graft_status layer_open(graft_engine *engine, int64_t rows, uint64_t first_id, layer **out_layer);
graft_status layer_execute(layer *self, graft_stream *stream, const graft_execute_options *options);
bool layer_is_right(const layer *self);
/* Destroys its graft objects, and keeps its memory. */
void layer_drop(layer *self);
void layer_close(layer *self);

#endif
