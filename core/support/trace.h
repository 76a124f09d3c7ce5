/* GRAFT_VERBOSE and the trace callback. */
#ifndef GRAFT_CORE_SUPPORT_TRACE_H
#define GRAFT_CORE_SUPPORT_TRACE_H

#include "core/support/error.h"

double trace_clock(void);
bool trace_is_on(void);
/* Fills in the record's size and line, and hands it to the listeners. */
void trace_emit(graft_trace *record);

#endif
