/* An input's values, written on the command line as in JSON: true, 0.5 or [[101, 102]]. */
#ifndef GRAFT_CLI_LITERAL_H
#define GRAFT_CLI_LITERAL_H

#include "cli/cli.h"

bool literal_is(const char *text);
/* `desc` is as declared, and gets the shape: one value has the declared rank. The caller frees the data, also after a
 * failure. */
graft_status literal_read(const char *text, graft_desc *desc, void **out_data);

#endif
