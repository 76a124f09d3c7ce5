/* The files of `graft run --output`. */
#ifndef GRAFT_CLI_OUTPUTS_H
#define GRAFT_CLI_OUTPUTS_H

#include "cli/job.h"

#include <limits.h>

typedef struct output_path {
  char text[PATH_MAX];
} output_path;

graft_status outputs_make_folder(const char *folder);
output_path outputs_path(const char *folder, const char *name);
/* Writes all outputs of the last run, or leaves the folder as it was. */
graft_status outputs_save(const char *folder, const runner *ran);

#endif
