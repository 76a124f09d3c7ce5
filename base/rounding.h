/* How much arithmetic an op does, and how far a sound backend's result may then be off. docs/cli.md derives that. */
#ifndef GRAFT_BASE_ROUNDING_H
#define GRAFT_BASE_ROUNDING_H

#include <graft/backend.h>

/* An unknown dimension counts as 1. */
double sdk_likely_elements(const graft_view *view, uint32_t tensor);
/* Of an op that has SDK_MULTIPLIES. */
double sdk_multiply_adds(const graft_view *view, const graft_node *node);

/* Both are relative, and 0 for a result that is exact. */
typedef struct sdk_rounding {
  double of_storing;   /* to the element itself */
  double of_computing; /* to the terms of its sum, or the element if it has none */
  bool has_terms;
} sdk_rounding;
sdk_rounding sdk_rounding_of(const graft_view *view, const graft_node *node, uint32_t port);

#endif
