/* A source of graphs: a model whose ops depend on the shapes of its inputs, and perhaps on some of their values. A
 * front end provides one, and a program asks it for a graph whenever it meets new inputs. */
#ifndef GRAFT_CORE_SOURCE_H
#define GRAFT_CORE_SOURCE_H

#include "core/binding.h"

/* A tensor of the graph whose id is below the number of ports is that port, and each output port is there. Any other
 * input is constants[id]. The receiver frees all of this, also after a failure. */
typedef struct source_graph {
  graft_graph *graph;
  binding **constants;
  size_t constant_count;
  bool *needs_value; /* for each input, and provided zeroed: whether the graph holds only for its present values */
} source_graph;

typedef struct graph_source {
  uint32_t input_count, output_count;
  uint32_t optional_count;                 /* the last inputs, whose bindings may be NULL */
  const graft_desc *ports;                 /* the inputs, then the outputs; their ids count from 0 */
  const char *const *names, *const *forms; /* likewise; a form is a type and a shape for people */
  /* It is called by one thread at a time. */
  graft_status (*specialize)(struct graph_source *self, binding *const *inputs, source_graph *out);
  /* In the child of a fork, after a call of specialize() that will never end. */
  void (*recover)(struct graph_source *self);
  void (*destroy)(struct graph_source *self);
} graph_source;

/* Takes over the source, also on failure. */
graft_status program_from_source(graph_source *source, graft_engine *engine, graft_policy policy,
                                 graft_program **out_program);

#endif
