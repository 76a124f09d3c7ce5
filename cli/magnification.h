/* How far rounding can move a graph's outputs, where later ops magnify it. docs/cli.md has the method. */
#ifndef GRAFT_CLI_MAGNIFICATION_H
#define GRAFT_CLI_MAGNIFICATION_H

#include "cli/cli.h"

/* For a context of `reference` that has run with this seed. Gives each output's absolute allowance, and leaves the
 * context with its exact results. */
graft_status magnification_measure(graft_context *oracle, const graft_program_info *info, uint64_t seed,
                                   double *out_allowances);

#endif
