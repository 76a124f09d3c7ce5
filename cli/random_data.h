/* Seeded random inputs, in a range that suits the ops that read them. */
#ifndef GRAFT_CLI_RANDOM_DATA_H
#define GRAFT_CLI_RANDOM_DATA_H

#include "cli/cli.h"

/* Fills all `bytes` of a tensor of the view, which `desc` describes in full. */
void random_fill(const graft_view *view, uint32_t tensor, const graft_desc *desc, uint64_t seed, void *data,
                 size_t bytes);

#endif
