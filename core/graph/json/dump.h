/* GRAFT_DUMP. */
#ifndef GRAFT_CORE_GRAPH_JSON_DUMP_H
#define GRAFT_CORE_GRAPH_JSON_DUMP_H

#include "core/support/error.h"

/* Writes the view if dumps of this kind are on. */
graft_status dump_view(graft_dump_kind kind, const graft_view *view);

#endif
