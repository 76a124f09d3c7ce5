/* What follows from a graph's shapes and types: its arithmetic, and the rounding error that it may gather. */
#ifndef GRAFT_CLI_COST_H
#define GRAFT_CLI_COST_H

#include "cli/cli.h"

/* Two for each multiply-add of a product, and one for each result of any other op that computes. */
double cost_operations(const graft_view *view);
double cost_of_product(const graft_view *view, const graft_node *node);
/* The error that a tensor may have is `relative` times its largest magnitude, or times `least_scale` if that is more:
 * a quantized value moves by a whole step, however small the values are. docs/cli.md derives both. */
typedef struct error_bound {
  double relative, least_scale;
} error_bound;
/* Fills an entry for each tensor of the view. */
void cost_error_bounds(const graft_view *view, error_bound *out_bounds);
/* These two are for a model that runs in parts, whose view has no ops. Each partition counts once. */
error_bound cost_bound_of_parts(const graft_context_info *prepared);
double cost_of_run(const graft_context_info *prepared);

#endif
