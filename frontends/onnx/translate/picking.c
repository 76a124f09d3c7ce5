/* A classifier reads one position of its last layer. Where nothing reads the others, the ops that work a row at a time
 * are done on that position alone. */
#include "frontends/onnx/translate/convert.h"

/* What an op's readers want of its result. Axes count from the back, from 1, as operands broadcast. */
typedef struct demand {
  const operation *picker;
  int axis, readers, agreeing;
  bool follows_product; /* it is one, or could pass the demand on to one */
} demand;

static int64_t size_from_back(const value *x, int axis) {
  return axis <= x->desc.rank ? x->desc.dims[x->desc.rank - axis] : 1;
}

/* The axis of which an op takes one position while it leaves all else, or 0. */
static int picked_axis(const operation *op) {
  const bool is_gather = is(op->kind, "Gather") && op->inputs[1]->desc.rank == 1 && op->inputs[1]->count == 1;
  if (!is_gather && !is(op->kind, "Slice"))
    return 0;
  const value *x = op->inputs[0];
  int found = 0;
  for (int i = 0; i < x->desc.rank; i++) {
    if (is_identical(dim_of(x, i), dim_of(op->result, i)))
      continue;
    if (found || !dim_is(dim_of(op->result, i), 1))
      return 0;
    found = x->desc.rank - i;
  }
  return found;
}

static bool is_norm(const operation *op) {
  return is(op->kind, "LayerNorm") || is(op->kind, "RMSNorm");
}

static bool keeps_positions_apart(const operation *op, int axis) {
  const int rank = op->result->desc.rank;
  if (is(op->kind, "MatMul"))
    return axis == 2 && op->inputs[0]->desc.rank >= 2 && op->inputs[1]->desc.rank >= 2 &&
           !graft_node_int_at(&op->attributes, "transpose_a", 0, 0);
  return is_norm(op) ? rank - axis < graft_node_axis(&op->attributes, "begin_norm_axis", rank)
                     : only_broadcasts(op->kind);
}

static bool runs_along(const operation *op, uint32_t port, int axis) {
  return size_from_back(op->inputs[port], axis) > 1 && !(is(op->kind, "MatMul") && port == 1);
}

static demand *demand_on(demand *all, const value *x) {
  return !x->data && x->producer ? &all[x->producer->number] : NULL;
}

static bool is_narrowed(const demand *self) {
  return self && self->picker && self->agreeing == self->readers;
}

static void ask(demand *all, const value *x, const operation *picker, int axis) {
  demand *self = demand_on(all, x);
  if (!self || !self->follows_product || !keeps_positions_apart(x->producer, axis))
    return;
  if (!self->picker) {
    self->picker = picker;
    self->axis = axis;
  }
  self->agreeing += self->picker == picker;
}

static value *picked_from(translator *t, demand *all, value *x, const demand *wanted) {
  const operation *picker = wanted->picker;
  const int axis = x->desc.rank - wanted->axis;
  if (is_narrowed(demand_on(all, x)))
    return x->producer->result;
  if (is(picker->kind, "Slice")) {
    const size_t own_axis = (size_t)(picker->result->desc.rank - wanted->axis);
    return slice_from(t, x, axis, FIXED(graft_node_int_at(&picker->attributes, "starts", own_axis, 0)), FIXED(1));
  }
  return gather_within(t, x, picker->inputs[1], axis);
}

static void narrow(translator *t, demand *all, operation *op) {
  const demand *wanted = &all[op->number];
  dim *dims = dims_of(t, op->result);
  t->masked = op;
  for (uint32_t port = 0; port < op->input_count; port++)
    if (runs_along(op, port, wanted->axis))
      op->inputs[port] = picked_from(t, all, op->inputs[port], wanted);
  t->masked = NULL;
  dims[op->result->desc.rank - wanted->axis] = FIXED(1);
  op->result = value_of_dims(t, op->result->desc.dtype, op->result->desc.rank, dims);
  op->result->producer = op;
}

void pick_early(translator *t, operation *const *ops, size_t count) {
  demand *all = allocate(t, t->op_count, sizeof *all);
  for (size_t n = 0; n < count; n++) {
    bool reads_product = false;
    for (uint32_t port = 0; port < ops[n]->input_count; port++) {
      const value *x = ops[n]->inputs[port];
      if (!x->data && x->producer) {
        all[x->producer->number].readers++;
        reads_product |= all[x->producer->number].follows_product;
      }
    }
    all[ops[n]->number].follows_product =
        is(ops[n]->kind, "MatMul") || (reads_product && (is_norm(ops[n]) || only_broadcasts(ops[n]->kind)));
  }
  for (size_t n = count; n-- > 0;) {
    const demand *self = &all[ops[n]->number];
    if (picked_axis(ops[n]))
      ask(all, ops[n]->inputs[0], ops[n], picked_axis(ops[n]));
    for (uint32_t port = 0; is_narrowed(self) && port < ops[n]->input_count; port++)
      if (runs_along(ops[n], port, self->axis))
        ask(all, ops[n]->inputs[port], self->picker, self->axis);
  }
  for (size_t n = 0; n < count; n++) {
    operation *op = ops[n];
    if (is_narrowed(&all[op->number])) {
      narrow(t, all, op);
    } else if (picked_axis(op) && is_narrowed(demand_on(all, op->inputs[0]))) {
      op->inputs[0] = op->inputs[0]->producer->result;
      op->kind = "Reorder";
      op->input_count = 1;
      op->attributes = (graft_node){.kind = op->kind};
    }
  }
}
