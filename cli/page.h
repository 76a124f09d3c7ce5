/* `graft explain --html`: one page without scripts, which needs no other file. */
#ifndef GRAFT_CLI_PAGE_H
#define GRAFT_CLI_PAGE_H

#include "cli/floor.h"

graft_status page_write(const char *path, const job *work, const runner *ran, const profile *timed,
                        const floors *found);

#endif
