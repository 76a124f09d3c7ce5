/* One line on a terminal about work that takes long. Elsewhere these do nothing. */
#ifndef GRAFT_CLI_PROGRESS_H
#define GRAFT_CLI_PROGRESS_H

#include "cli/cli.h"

/* Names the work that begins. The line appears once that has taken a while, and counts the seconds. */
GRAFT_PRINTF(1, 2) void progress_begin(const char *format, ...);
/* Takes the line away, which has to come before any other output. */
void progress_end(void);
/* The same, for the end of an expression. */
graft_status progress_after(graft_status status);

#endif
