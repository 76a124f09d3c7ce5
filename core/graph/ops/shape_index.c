/* Shapes of the ops that pick or place elements by index. */
#include "core/graph/ops/shapes.h"

static graft_status axis_of(const shape_args *args, int *out_axis) {
  return shape_axis(graft_node_int(args->node, "axis"), args->in, "axis", out_axis);
}

graft_status shape_slice(const shape_args *args) {
  static const char *const lists[] = {"starts", "steps", "shape"};
  const graft_desc *in = args->in;
  for (int i = 0; i < 3; i++)
    if (graft_node_attr(args->node, lists[i]).count != (size_t)in->rank)
      return FAIL_SHAPE("%s needs a value for each axis of %s", lists[i], SHAPE_OF(in));
  shape_set(args->out, in->rank, graft_node_attr(args->node, "shape").data);
  for (int i = 0; i < in->rank; i++) {
    int64_t start = graft_node_int_at(args->node, "starts", (size_t)i, 0), count = args->out->dims[i];
    if (count && (start >= in->dims[i] ||
                  count - 1 > (in->dims[i] - 1 - start) / graft_node_int_at(args->node, "steps", (size_t)i, 1)))
      return FAIL_SHAPE("the slice passes the end of axis %d of %s", i, SHAPE_OF(in));
  }
  return GRAFT_OK;
}

graft_status shape_expand(const shape_args *args) {
  graft_attr shape = graft_node_attr(args->node, "shape");
  if (shape.count > GRAFT_MAX_RANK)
    return FAIL_SHAPE("shape has %zu dimensions, and the limit is %d", shape.count, GRAFT_MAX_RANK);
  shape_set(args->out, (int)shape.count, shape.data);
  if (!shape_broadcast_with(args->out, args->in))
    return FAIL_SHAPE("%s does not broadcast with %s", SHAPE_OF(args->in), SHAPE_OF(args->out));
  return GRAFT_OK;
}

graft_status shape_gather(const shape_args *args) {
  const graft_desc *data = &args->in[0], *indices = &args->in[1];
  int axis;
  GRAFT_TRY(axis_of(args, &axis));
  if (data->rank - 1 + indices->rank > GRAFT_MAX_RANK)
    return FAIL_SHAPE("the result would have more than %d dimensions", GRAFT_MAX_RANK);
  shape_set(args->out, axis, data->dims);
  for (int i = 0; i < indices->rank; i++)
    args->out->dims[args->out->rank++] = indices->dims[i];
  for (int i = axis + 1; i < data->rank; i++)
    args->out->dims[args->out->rank++] = data->dims[i];
  return GRAFT_OK;
}

graft_status shape_gather_elements(const shape_args *args) {
  const graft_desc *data = &args->in[0], *indices = &args->in[1];
  int axis;
  GRAFT_TRY(axis_of(args, &axis));
  bool fits = indices->rank == data->rank;
  for (int i = 0; fits && i < data->rank; i++)
    fits = i == axis || indices->dims[i] <= data->dims[i];
  shape_copy(args->out, indices);
  return fits ? GRAFT_OK : FAIL_SHAPE("the indices %s do not fit %s", SHAPE_OF(indices), SHAPE_OF(data));
}

graft_status shape_scatter_elements(const shape_args *args) {
  GRAFT_TRY(shape_gather_elements(args));
  shape_copy(args->out, args->in);
  return shape_expect(&args->in[2], &args->in[1], "the updates");
}

graft_status shape_top_k(const shape_args *args) {
  int axis;
  int64_t count = graft_node_int(args->node, "k");
  GRAFT_TRY(axis_of(args, &axis));
  if (count > args->in->dims[axis])
    return FAIL_SHAPE("k is %" PRId64 ", which is more than axis %d of %s has", count, axis, SHAPE_OF(args->in));
  shape_copy(args->out, args->in);
  args->out->dims[axis] = count;
  return GRAFT_OK;
}
