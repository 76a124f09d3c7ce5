/* Keeps padding out of results. A mask is a Select on an index, which any backend has. Each is made anew, so that it
 * fuses into its one reader, and there a backend can tell from it how far to go. */
#include "frontends/onnx/translate/convert.h"

/* A mask has to be written in full, so neither it nor its parts have an extent on the axis. */
value *filled(translator *t, value *x, int axis, double number) {
  const dim length = dim_of(x, axis);
  if (!length.formula)
    return x;
  dim *dims = dims_of(t, x), line[GRAFT_MAX_RANK];
  dims[axis] = FIXED(x->desc.dims[axis]);
  for (int i = axis; i < x->desc.rank; i++)
    line[i - axis] = i == axis ? dims[axis] : FIXED(1);
  value *last = size_value(t, dim_minus(t, length, FIXED(1)), GRAFT_S32);
  value *is_used = emit(t, "GreaterEqual", GRAFT_BOOLEAN, IN(last, positions(t, x->desc.rank - axis, line, 0)), NULL);
  return emit_sized(t, "Select", x->desc.dtype, IN(is_used, x, LIKE(x, number)), NULL, dims);
}

value *counted_from_front(translator *t, value *indices, dim length) {
  value *size = size_value(t, length, indices->desc.dtype), *zero = LIKE(indices, 0);
  value *beyond = LIKE(indices, length.formula ? INT32_MAX - 1 : (double)length.number);
  value *forward = choose(t, ABOVE(zero, indices), PLUS(indices, size), indices);
  return at_run_time(t, choose(t, ABOVE(zero, forward), beyond, choose(t, ABOVE(size, forward), forward, beyond)));
}

/* The softmax of a masked row is 0 in the padding, or else NaN all over. */
static bool has_zero_padding(const value *x, int axis) {
  const operation *op = x->producer;
  return op && is(op->kind, "SoftMax") && graft_node_axis(&op->attributes, "axis", x->desc.rank) == axis;
}

static void mask_product(translator *t, operation *op) {
  for (int port = 0; port < 2; port++)
    if (!has_zero_padding(op->inputs[port], summed_axis(op, port)))
      op->inputs[port] = filled(t, op->inputs[port], summed_axis(op, port), 0);
}

/* Its padding is read then, so it has no extent there. */
static void mask_softmax(translator *t, operation *op) {
  const int axis = graft_node_axis(&op->attributes, "axis", op->result->desc.rank);
  op->inputs[0] = filled(t, op->inputs[0], axis, -INFINITY);
  op->whole_axes = 1U << axis;
}

void mask_padding(translator *t, operation *op) {
  if (is(op->kind, "MatMul"))
    mask_product(t, op);
  else if (is(op->kind, "SoftMax") || is(op->kind, "LogSoftmax"))
    mask_softmax(t, op);
  else if (is(op->kind, "ConvTranspose") ||
           (is(op->kind, "Convolution") && graft_node_int(&op->attributes, "pads_end")))
    op->inputs[0] = filled(t, op->inputs[0], 2, 0);
  else if (is(op->kind, "RoiAlign"))
    op->inputs[2] = filled(t, op->inputs[2], 0, 0);
  else if (is(op->kind, "Gather") || is(op->kind, "GatherElements"))
    for (int axis = 0; axis < op->inputs[1]->desc.rank; axis++)
      op->inputs[1] = filled(t, op->inputs[1], axis, 0);
}
