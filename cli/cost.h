/* What follows from a graph's shapes and types: its arithmetic, and the rounding error that it may gather. */
#ifndef GRAFT_CLI_COST_H
#define GRAFT_CLI_COST_H

#include "cli/cli.h"

/* Two for each multiply-add of a product, and one for each result of any other op that computes. */
double cost_operations(const graft_view *view);
/* For each tensor of the view, the error that is allowed, relative to its largest magnitude. docs/cli.md derives it. */
void cost_error_bounds(const graft_view *view, double *out_bounds);

#endif
