/* --shape and --dtype on a graph. */
#ifndef GRAFT_CLI_REWRITE_H
#define GRAFT_CLI_REWRITE_H

#include "cli/cli.h"

/* Reads "2x3x4", or "" for a scalar, into a dense description of this type. */
bool parse_shape(const char *text, graft_dtype dtype, graft_desc *out_desc);
/* The same where each size may be a range, as in "1x2..128". */
bool parse_shapes(const char *text, graft_desc *out_least, graft_desc *out_most);
/* Replaces the graph by one with the shapes and the type that the options give. */
graft_status rewrite_graph(const options *given, graft_graph **graph);

#endif
