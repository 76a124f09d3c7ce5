/* All that needs a SYCL runtime is in libgraft-dnnl-sycl.so, so that the drop-in loads without one. SYCL's objects are
 * passed by address. */
#ifndef GRAFT_FRONTENDS_DNNL_SYCL_MODULE_H
#define GRAFT_FRONTENDS_DNNL_SYCL_MODULE_H

#include <graft/graft.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A device in a context, and the source of its memory. */
typedef struct sycl_place {
  const void *device, *context;
  void *(*allocate)(size_t bytes, size_t alignment, const void *device, const void *context); /* NULL for the default */
  void (*deallocate)(void *pointer, const void *device, const void *context, void *event);
} sycl_place;

typedef graft_status sycl_run_fn(void *user, graft_execute_options *options);

/* `waits` is a std::vector of events. It and `out_event` may be NULL. */
typedef struct sycl_module {
  /* An engine may free memory after its last handle is gone, so this copy is kept for good. */
  graft_status (*remember)(const sycl_place *given, const sycl_place **out_place);
  graft_status (*open_engine)(const sycl_place *place, graft_engine **out_engine);
  /* A copy of `given`, or without that a new queue that is in order. */
  graft_status (*queue_create)(const sycl_place *place, const void *given, void **out_queue);
  void (*queue_destroy)(void *queue);
  /* Blocks until the queue and `waits` are done, and gives an event that has ended. */
  graft_status (*wait)(void *queue, const void *waits, void *out_event);
  /* Makes what `run` submits to a stream of the engine act as a command of the queue. */
  graft_status (*submit)(graft_engine *engine, void *queue, const void *waits, void *out_event, sycl_run_fn *run,
                         void *user);
} sycl_module;

GRAFT_API extern const sycl_module graft_dnnl_sycl;

#ifdef __cplusplus
}
#endif
#endif
