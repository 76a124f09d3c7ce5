#include "core/graph/layout.h"

#include <inttypes.h>

graft_status layout_owner(const graft_desc *desc, backend **out_owner, graft_desc *out_local) {
  *out_owner = registry_numbered(desc->layout_id / GRAFT_LAYOUT_ID_LIMIT);
  if (!*out_owner || !(*out_owner)->offers.layouts.size)
    return FAIL(GRAFT_INVALID_ARGUMENT, "tensor %" PRIu64 " has the opaque layout %#" PRIx64 ", which no backend owns",
                desc->id, desc->layout_id);
  *out_local = *desc;
  out_local->layout_id %= GRAFT_LAYOUT_ID_LIMIT;
  return GRAFT_OK;
}

graft_status layout_to_local(graft_desc *desc, const backend *reader) {
  backend *owner;
  size_t bytes;
  if (desc->layout != GRAFT_LAYOUT_OPAQUE)
    return GRAFT_OK;
  GRAFT_TRY(graft_desc_bytes(desc, &bytes));
  GRAFT_TRY(layout_owner(desc, &owner, desc));
  if (owner != reader)
    return FAIL(GRAFT_INVALID_ARGUMENT, "tensor %" PRIu64 " has an opaque layout of backend %s, which %s cannot use",
                desc->id, owner->name, reader->name);
  return GRAFT_OK;
}

graft_status layout_to_global(graft_desc *desc, const backend *owner) {
  size_t bytes;
  if (desc->layout != GRAFT_LAYOUT_OPAQUE)
    return GRAFT_OK;
  if (desc->layout_id >= GRAFT_LAYOUT_ID_LIMIT)
    return FAIL(GRAFT_BACKEND_ERROR, "the layout id of tensor %" PRIu64 " is out of range", desc->id);
  desc->layout_id += owner->number * GRAFT_LAYOUT_ID_LIMIT;
  return graft_desc_bytes(desc, &bytes);
}

graft_status layout_convert(const graft_desc *opaque, bool to_opaque, const void *source, void *target) {
  backend *owner;
  graft_desc local, dense = *opaque;
  GRAFT_TRY(layout_owner(opaque, &owner, &local));
  desc_make_dense(&dense);
  return owner->offers.layouts.convert(owner->state, to_opaque ? &dense : &local, source, to_opaque ? &local : &dense,
                                       target);
}

graft_status graft_desc_bytes(const graft_desc *desc, size_t *out_bytes) {
  REQUIRE(desc);
  REQUIRE(out_bytes);
  if (desc->layout != GRAFT_LAYOUT_OPAQUE)
    return desc_strided_bytes(desc, out_bytes);
  backend *owner;
  graft_desc local;
  GRAFT_TRY(layout_owner(desc, &owner, &local));
  GRAFT_TRY(desc_complete(&local));
  return owner->offers.layouts.bytes(owner->state, &local, out_bytes);
}

static bool same_opaque(const graft_desc *a, const graft_desc *b) {
  backend *owner = registry_numbered(a->layout_id / GRAFT_LAYOUT_ID_LIMIT);
  if (a->layout_id == b->layout_id)
    return true;
  return owner && owner->number == b->layout_id / GRAFT_LAYOUT_ID_LIMIT && owner->offers.layouts.equal &&
         owner->offers.layouts.equal(owner->state, a->layout_id % GRAFT_LAYOUT_ID_LIMIT,
                                     b->layout_id % GRAFT_LAYOUT_ID_LIMIT);
}

static bool same_strides(const graft_desc *a, const graft_desc *b) {
  bool is_same = true;
  for (int i = 0; i < a->rank; i++) {
    if (a->dims[i] == 0)
      return true;
    is_same &= a->dims[i] == 1 || a->strides[i] == b->strides[i];
  }
  return is_same;
}

bool graft_desc_same_layout(const graft_desc *a, const graft_desc *b) {
  if (!a || !b || a->dtype != b->dtype || a->rank > GRAFT_MAX_RANK || !desc_same_shape(a, b))
    return false;
  if (a->layout == GRAFT_LAYOUT_OPAQUE || b->layout == GRAFT_LAYOUT_OPAQUE)
    return a->layout == b->layout && same_opaque(a, b);
  if (desc_strides_known(a) && desc_strides_known(b))
    return same_strides(a, b);
  graft_desc left = *a, right = *b;
  return desc_complete(&left) == GRAFT_OK && desc_complete(&right) == GRAFT_OK && same_strides(&left, &right);
}
