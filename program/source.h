/* What a front end implements: a source of graphs, for a model whose ops depend on the shapes of its inputs, and
 * perhaps on some of their values. A program asks it for a graph whenever it meets new inputs. This is all of the
 * library that a front end sees, besides the public headers. */
#ifndef GRAFT_PROGRAM_SOURCE_H
#define GRAFT_PROGRAM_SOURCE_H

#include <graft/backend.h>

typedef struct source_input {
  bool is_bound; /* only an optional input may not be */
  graft_desc desc;
  const void *data;
} source_input;

/* Data that is the same in every run. Graphs that share one also share its packed copies. */
typedef struct binding source_constant;

/* A tensor of the graph whose id is below the number of ports is that port, and each output port is there. Any other
 * input is constants[id]. The receiver frees all of this, also after a failure. */
typedef struct source_graph {
  graft_graph *graph;
  source_constant **constants;
  size_t constant_count;
  bool *needs_value; /* for each input, and provided zeroed: whether the graph holds only for its present values */
} source_graph;

typedef struct graph_source {
  uint32_t input_count, output_count;
  uint32_t optional_count;                 /* the last inputs */
  const graft_desc *ports;                 /* the inputs, then the outputs; their ids count from 0 */
  const char *const *names, *const *forms; /* likewise; a form is a type and a shape for people */
  /* It is called by one thread at a time. */
  graft_status (*specialize)(struct graph_source *self, const source_input *inputs, source_graph *out);
  /* In the child of a fork, after a call of specialize() that will never end. */
  void (*recover)(struct graph_source *self);
  void (*destroy)(struct graph_source *self);
} graph_source;

/* Takes over the source, also on failure. The engine outlives the source. */
graft_status program_from_source(graph_source *source, graft_engine *engine, graft_policy policy,
                                 graft_program **out_program);

typedef enum source_storage {
  SOURCE_LENT,    /* the data outlives the constant */
  SOURCE_IN_FILE, /* likewise, in a read-only mapping and at any alignment */
  SOURCE_COPIED
} source_storage;

graft_status source_constant_create(graft_desc desc, const void *data, source_storage storage,
                                    source_constant **out_constant);
source_constant *source_constant_retain(source_constant *self);
void source_constant_release(source_constant *self);

/* The op of this kind that a backend has registered, or NULL. */
const graft_op_schema *source_find_custom_op(const char *kind);

#endif
