/* What a front end implements: a source of graphs, for a model whose ops depend on the shapes of its inputs, and
 * perhaps on some of their values. A program asks it for a graph whenever it meets new inputs. This is all of the
 * library that a front end sees, besides the public headers. */
#ifndef GRAFT_PROGRAM_SOURCE_H
#define GRAFT_PROGRAM_SOURCE_H

#include "program/datum.h"
#include "program/symbolic.h"

#include <graft/backend.h>

/* An input's sizes are those of its axes and, from this number on, the elements of a few integers that decide shapes.
 */
enum { FIRST_ELEMENT = GRAFT_MAX_RANK, MOST_INPUT_SIZES = 2 * GRAFT_MAX_RANK };
bool source_has_elements(const graft_desc *desc, const void *data);
/* -1 if it has no such size, or if that is negative. */
int64_t source_input_size(const graft_desc *desc, const void *data, int number);

typedef struct source_input {
  bool is_bound; /* only an optional input may not be */
  graft_desc desc;
  const void *data;
  unsigned varying_sizes; /* a bit for each of which the graph had better serve a range */
} source_input;

typedef struct source_request {
  const source_input *inputs;
  const bool *skips;     /* for each output: it is left out */
  bool is_padding_cheap; /* the backend skips it, so ranges may be wide */
  bool is_for_device;
  graft_math_mode math_mode;
  const graft_pass *slow_pass; /* unless NULL, ranges are as wide as this asks for */
} source_request;

/* A length that changes from run to run: a size of an input. */
typedef struct source_symbol {
  uint32_t input;
  int number;
  int64_t least, most;
} source_symbol;

/* An output that is an input with some rows written, as a KV cache is. Both have one shape in the graph, and may share
 * their memory. */
typedef struct source_cache {
  uint32_t input, output; /* ports */
  int axis;
  bool grows; /* the rows that the input has in use stay as they are; if not, any may change */
} source_cache;

enum { MOST_SIZES = 64, MOST_GUARDS = 32 };

/* The inputs that a graph serves. An axis with an extent has its capacity as its size in the graph, and a run uses its
 * leading part. The rest is padding, which may hold anything. */
typedef struct source_range {
  uint32_t symbol_count, size_count, guard_count, cache_count;
  source_symbol symbols[MOST_SYMBOLS];
  symbolic sizes[MOST_SIZES];      /* extent n is sizes[n - 1] */
  uint64_t scalar_ids[MOST_SIZES]; /* unless 0, the host scalar of s32 that gets that size */
  symbolic guards[MOST_GUARDS];    /* none may be negative */
  graft_extents *extents;          /* for each id of a port or a tensor */
  graft_extents *element_extents;  /* for each input whose value is needed: of its elements in place of its axes */
  source_cache *caches;
  uint64_t first_row_id; /* unless 0, an output of one f32: caches that grow may change their unused rows from there */
  char text[1024];       /* for people: lines about the range, and about what narrowed it */
} source_range;

/* Data that is the same in every run. Graphs that share one also share its packed copies. */
typedef struct binding source_constant;

/* A tensor of the graph whose id is below the number of ports is that port, and each output that is not skipped is
 * there. Any other input is constants[id], or a scalar of the range. The receiver frees all of this, also after a
 * failure. */
typedef struct source_graph {
  graft_graph *graph;
  source_constant **constants;
  size_t constant_count;
  bool *needs_value;   /* for each input, and provided zeroed: whether the graph holds only for its present values */
  source_range *range; /* NULL if no axis was to vary, and there is no cache */
} source_graph;

enum { PORT_IS_SEQUENCE = 1, PORT_IS_OPTIONAL = 2, PORT_DECIDES_SHAPES = 4 };

/* A source gives graphs, or else runs in parts, which are programs with such sources. Several threads may call it at
 * once. */
typedef struct graph_source {
  uint32_t input_count, output_count;
  uint32_t optional_count;                 /* the last inputs */
  const graft_desc *ports;                 /* the inputs, then the outputs; their ids count from 0 */
  const char *const *names, *const *forms; /* likewise; a form is a type and a shape for people */
  const uint8_t *flags;                    /* likewise */
  uint32_t metadata_count;
  const char *const *metadata; /* the keys, then the values */
  graft_status (*specialize)(struct graph_source *self, const source_request *request, source_graph *out);
  uint32_t part_count;
  graft_program **parts;
  /* The receiver releases the outputs, also after a failure. */
  graft_status (*interpret)(struct graph_source *self, graft_context *context, datum *const *inputs, datum **outputs);
  void (*destroy)(struct graph_source *self);
} graph_source;

/* These four are for `interpret`. `skips` has an entry for each output, or is NULL. */
graft_status source_run_part(graft_context *context, uint32_t number, datum *const *inputs, const bool *skips,
                             datum **outputs);
bool source_skips_output(const graft_context *context, uint32_t output);
graft_status source_check_cancelled(graft_context *context);
/* A new key for a stream of random numbers. `own_seed` may be NULL. */
uint64_t source_random_key(graft_context *context, const float *own_seed);

/* Frees all but `needs_value`, and leaves it empty. */
void source_graph_clear(source_graph *self);
void source_range_destroy(source_range *range);

/* Copies a caller's options, of this release or another. */
graft_status source_take_options(const graft_load_options *given, graft_load_options *out_options);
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

/* The op of this kind, if a backend that serves the engine has registered it. NULL stands for the host. */
const graft_op_schema *source_find_engine_op(const graft_engine *engine, const char *kind);

#endif
