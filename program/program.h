/* Programs and their contexts. */
#ifndef GRAFT_PROGRAM_PROGRAM_H
#define GRAFT_PROGRAM_PROGRAM_H

#include "core/plan/plan.h"
#include "program/binding.h"
#include "program/source.h"

/* A program compiled for some inputs. */
typedef struct variant {
  object base;
  plan *whole;
  graft_partition **partitions;
  size_t partition_count;
  unsigned epoch;                   /* of the cache, when it was compiled */
  uint32_t input_count, port_count; /* of the program */
  graft_desc *descs;                /* for each port, as compiled; zeroed for an unbound input or a skipped output */
  void **values;                    /* likewise: unless NULL, the bytes that the input has to have */
  binding **baked;                  /* NULL, or for each input: unless NULL, the constant that it has to be bound to */
  uint32_t *ports;                  /* for each port of the plan: the program's, or else a source's id */
  binding **constants;              /* likewise */
  source_range *range;              /* NULL unless its source gave one */
  bool *writes_in_place;            /* for each of the range's caches */
  size_t bytes;                     /* about what it holds */
} variant;

enum { PROGRAM_VARIANTS = 64 };

struct graft_program {
  object base;
  graft_engine *engine;
  graft_policy policy;
  graph_source *source; /* a program has either this, */
  graft_graph *graph;   /* or one graph and its partitions */
  graft_partition **partitions;
  size_t partition_count;
  graft_view view;                 /* without the optional inputs */
  uint32_t input_count;            /* with them */
  uint32_t *port_list;             /* of the view, if there is a source */
  char **names, **forms;           /* of the inputs, then the outputs */
  char ***sorted_names;            /* places in `names`, each side in the order of strcmp() */
  mutex lock;                      /* of `bindings` */
  binding **bindings;              /* one for each input; NULL if it is not bound */
  graft_shape_policy shape_policy; /* this and all that follows is under `store_lock` */
  graft_math_mode math_mode;
  bool has_compiled;                   /* or has begun to */
  mutex store_lock;                    /* is never held during a compilation */
  variant *variants[PROGRAM_VARIANTS]; /* the latest used first */
  size_t capacity;                     /* for those, in bytes */
  struct input_history *history;       /* for each input */
  bool is_padding_cheap;               /* on the backend that got most of the last variant */
  const graft_pass *slow_pass;         /* unless NULL, one that compiles it slowly */
};

static inline uint32_t program_port_count(const graft_program *program) {
  return program->input_count + program->view.output_count;
}

static inline const graft_desc *program_port(const graft_program *program, uint32_t port) {
  const graft_view *view = &program->view;
  if (program->source)
    return &program->source->ports[port];
  return &view->tensors[port < view->input_count ? view->inputs[port] : view->outputs[port - view->input_count]];
}

static inline bool port_has(const graft_program *program, uint32_t port, unsigned flags) {
  return program->source && program->source->flags[port] & flags;
}

/* program.c */
graft_status program_find_port(const graft_program *program, const char *name, bool is_output, uint32_t *out_port);
/* The same for one that has to be no sequence. */
graft_status program_find_tensor(const graft_program *program, const char *name, bool is_output, uint32_t *out_port);

/* `bindings` has the inputs, then the outputs. Optional inputs and outputs may be NULL. */

/* variant.c */
/* `request` is for the source, if there is one. */
graft_status variant_create(graft_program *program, binding *const *bindings, const source_request *request,
                            variant **out_variant);
void variant_release(variant *self);

/* store.c */
graft_status store_start(graft_program *program);
/* A retained variant for these ports, from the program's store or newly compiled. */
graft_status store_get(graft_program *program, binding *const *bindings, bool is_exact, variant **out_variant);
bool store_settles_shapes(graft_program *program);
void store_free(graft_program *program);

#endif
