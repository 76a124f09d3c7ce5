/* Opaque layout ids. Outside a backend, an id carries the backend's number above GRAFT_LAYOUT_ID_LIMIT. */
#ifndef GRAFT_CORE_GRAPH_LAYOUT_H
#define GRAFT_CORE_GRAPH_LAYOUT_H

#include "core/registry/registry.h"
#include "core/support/desc.h"

/* The owner of an opaque description, and the description as the owner knows it. */
graft_status layout_owner(const graft_desc *desc, backend **out_owner, graft_desc *out_local);
/* Turns a description into the one that `reader` sees, and refuses another backend's layout. */
graft_status layout_to_local(graft_desc *desc, const backend *reader);
graft_status layout_to_global(graft_desc *desc, const backend *owner);
/* Converts host memory between an opaque layout and the dense one. */
graft_status layout_convert(const graft_desc *opaque, bool to_opaque, const void *source, void *target);

#endif
