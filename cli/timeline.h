/* A timeline of compilations, executions and kernels, in the Trace Event Format that Perfetto opens. */
#ifndef GRAFT_CLI_TIMELINE_H
#define GRAFT_CLI_TIMELINE_H

#include "cli/cli.h"

/* Zeroed, it records nothing. */
typedef struct timeline {
  json_t *events;
  double origin;
} timeline;

void timeline_start(timeline *self);
void timeline_pause(void);
void timeline_resume(timeline *self);
graft_status timeline_write(const timeline *self, const char *path);
void timeline_close(timeline *self);

#endif
