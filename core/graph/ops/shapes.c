#include "core/graph/ops/shapes.h"

void shape_set(graft_desc *out, int rank, const int64_t *dims) {
  out->rank = rank;
  for (int i = 0; i < rank; i++)
    out->dims[i] = dims[i];
}

void shape_copy(graft_desc *out, const graft_desc *from) {
  shape_set(out, from->rank, from->dims);
}

graft_status shape_expect(const graft_desc *desc, const graft_desc *expected, const char *role) {
  if (desc_same_shape(desc, expected))
    return GRAFT_OK;
  graft_desc wanted = *desc;
  shape_copy(&wanted, expected);
  return FAIL_SHAPE("%s (tensor %" PRIu64 ") is %s, and must be %s", role, desc->id, SHAPE_OF(desc), SHAPE_OF(&wanted));
}

graft_status shape_expect_vector(const graft_desc *desc, int64_t length, const char *role) {
  graft_desc expected = {.rank = 1, .dims = {length}};
  return shape_expect(desc, &expected, role);
}

graft_status shape_axis(int64_t axis, const graft_desc *of, const char *attr, int *out_axis) {
  if (axis < -of->rank || axis >= of->rank)
    return FAIL_SHAPE("%s %" PRId64 " is out of range for %s", attr, axis, SHAPE_OF(of));
  *out_axis = (int)(axis < 0 ? axis + of->rank : axis);
  return GRAFT_OK;
}

graft_status shape_channel_axis(const graft_node *node, const graft_desc *of, int *out_axis) {
  if (of->rank < 2)
    return FAIL_SHAPE("tensor %" PRIu64 " is %s, and needs a batch and a channel axis", of->id, SHAPE_OF(of));
  *out_axis = graft_node_is(node, "data_format", "NCX") ? 1 : of->rank - 1;
  return GRAFT_OK;
}

bool shape_broadcast_with(graft_desc *shape, const graft_desc *other) {
  int rank = shape->rank > other->rank ? shape->rank : other->rank;
  int64_t dims[GRAFT_MAX_RANK];
  for (int back = 1; back <= rank; back++) {
    int64_t a = back <= shape->rank ? shape->dims[shape->rank - back] : 1;
    int64_t b = back <= other->rank ? other->dims[other->rank - back] : 1;
    if (a != b && a != 1 && b != 1)
      return false;
    dims[rank - back] = a == 1 ? b : a;
  }
  shape_set(shape, rank, dims);
  return true;
}

graft_status shape_from_attr(const shape_args *args, const char *attr) {
  graft_attr list = graft_node_attr(args->node, attr);
  if (list.count > GRAFT_MAX_RANK)
    return FAIL_SHAPE("%s has %zu dimensions", attr, list.count);
  if (list.count)
    shape_set(args->out, (int)list.count, list.data);
  if (!desc_shape_known(args->out))
    return FAIL_SHAPE("needs the attribute %s, or an output of known shape", attr);
  graft_desc shape = *args->out;
  desc_make_dense(&shape);
  return desc_check(&shape);
}
