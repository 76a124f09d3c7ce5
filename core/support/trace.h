/* GRAFT_VERBOSE, the trace callback, and GRAFT_DUMP. */
#ifndef GRAFT_CORE_SUPPORT_TRACE_H
#define GRAFT_CORE_SUPPORT_TRACE_H

#include "core/support/error.h"

double trace_clock(void);
/* trace.c */
bool trace_is_on(void);
/* Fills in the record's size and line, and hands it to the listeners. */
void trace_emit(graft_trace *record);

/* dump.c */
/* Writes the view if dumps of this kind are on. */
graft_status dump_view(graft_dump_kind kind, const graft_view *view);

#endif
