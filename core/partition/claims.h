/* The state of one partitioning: which pass has claimed which ops, and why others declined. */
#ifndef GRAFT_CORE_PARTITION_CLAIMS_H
#define GRAFT_CORE_PARTITION_CLAIMS_H

#include "core/device/engine.h"
#include "core/graph/graph.h"

typedef struct claim_group {
  backend *owner;
  const graft_pass *pass;
  uint32_t first, count; /* in `members` */
} claim_group;

typedef struct decline_note {
  struct decline_note *next;
  const backend *by;
  char reason[];
} decline_note;

struct graft_search {
  const graft_graph *graph;
  graft_engine *engine;
  graft_policy policy;
  backend *asked; /* the backend and pass whose turn it is */
  const graft_pass *pass;
  /* One for each node. */
  bool *taken;
  bool *unavailable;  /* to the backend whose turn it is: taken, barred, or newer than its ABI */
  const bool *barred; /* NULL, or what that backend has declined before */
  uint32_t *since;    /* the oldest minor version of the ABI that has the op, its attributes and its types */
  uint32_t *group_of;
  decline_note **declines; /* the latest first */
  uint32_t *stamps, *stack;
  uint32_t *span_ends; /* the last node of the groups that lie on both sides of it, if any */
  uint32_t stamp;

  claim_group *groups;
  uint32_t *members; /* the nodes of all groups, rising within each */
  uint32_t group_count, taken_count;
};

/* claims.c */
graft_status claims_start(graft_search *search);
void claims_free(graft_search *search);
/* Gives a backend its turn. */
graft_status claims_turn_to(graft_search *search, backend *asked);
/* As graft_host's claim(). */
graft_status claims_take(graft_search *search, const uint32_t *nodes, size_t count);
/* Notes why the backend whose turn it is does not take a node. A later reason replaces an earlier one. */
graft_status claims_decline(graft_search *search, uint32_t node, const char *reason);
/* Calls `visit` for each node that reads a result of `node`. */
void claims_each_reader(const graft_graph *graph, uint32_t node, void (*visit)(void *context, uint32_t reader),
                        void *context);

/* matcher.c */
/* Claims the matches of the current pass's pattern. */
graft_status match_pattern(graft_search *search);

/* merge.c */
/* Merges adjacent groups where their passes ask for it, and puts the groups in an order in which they can run. */
graft_status claims_merge(graft_search *search);

#endif
