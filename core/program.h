/* Programs and their contexts. */
#ifndef GRAFT_CORE_PROGRAM_H
#define GRAFT_CORE_PROGRAM_H

#include "core/plan.h"
#include "core/tensor.h"

/* The caller's host memory for a port. It is replaced, never changed, so that a run can hold it while another thread
 * binds anew. */
typedef struct binding {
  object base;
  graft_desc desc;
  size_t bytes;
  void *data;
  pthread_mutex_t lock; /* of `tensor` */
  graft_tensor *tensor; /* made on first need: `data` itself on the host, or a copy on a device */
} binding;

enum { PROGRAM_PLANS = 16 };

struct graft_program {
  object base;
  graft_graph *graph;
  graft_engine *engine;
  graft_partition **partitions;
  size_t partition_count;
  char **names;               /* of the inputs, then the outputs */
  pthread_mutex_t lock;       /* of all that follows */
  binding **bindings;         /* one for each input; NULL if it is not bound */
  plan *plans[PROGRAM_PLANS]; /* the latest used first */
};

/* binding.c */
/* `port` is the graph's description, which gives the id, the type and the property. */
graft_status binding_create(const graft_desc *port, const char *name, graft_desc desc, const void *data,
                            binding **out_binding);
void binding_release(binding *self);
/* The binding's tensor on the engine. On a device, a constant is copied there once, and any other input each time. */
graft_status binding_tensor(binding *self, graft_engine *engine, bool is_input, graft_tensor **out_tensor);

/* program.c */
graft_status program_find_port(const graft_program *program, const char *name, bool is_output, uint32_t *out_port);
/* Whether a plan was made for these ports. `bindings` has the inputs, then the outputs, which may be NULL. */
bool program_plan_suits(const plan *candidate, binding *const *bindings);
/* A retained plan for these ports, from the program's store or newly compiled. */
graft_status program_plan(graft_program *program, binding *const *bindings, plan **out_plan);

#endif
