/* The backends of this process: found once, loaded if selected, initialised on first need, and never unloaded. */
#ifndef GRAFT_CORE_REGISTRY_REGISTRY_H
#define GRAFT_CORE_REGISTRY_REGISTRY_H

#include "core/support/digest.h"
#include "core/support/error.h"

#include <stdatomic.h>

typedef enum backend_stage { BACKEND_FOUND, BACKEND_LOADED, BACKEND_READY, BACKEND_BROKEN } backend_stage;

/* The start of an op of a backend's own. Each is one block from malloc(). */
typedef struct registered_op {
  struct registered_op *next;
} registered_op;

/* What a backend registers. A table whose `size` is 0 was not offered. */
struct graft_registrar {
  const char *name; /* of the backend */
  registered_op *ops;
  struct option_entry *options;
  uint32_t option_count;
  graft_pass *passes; /* in falling priority */
  size_t pass_count, pass_capacity;
  graft_allocator allocator;
  graft_devices devices;
  graft_layouts layouts;
};

typedef struct backend {
  char *name, *file;
  char *skip_reason; /* why it is broken, or hidden by an earlier file */
  uint32_t number;   /* from 1; its opaque layout ids carry it */
  int32_t listed_at; /* its place in GRAFT_BACKENDS, or -1 */
  bool is_selected;  /* by GRAFT_BACKENDS */
  _Atomic backend_stage stage;
  graft_backend vtable;
  graft_registrar offers;
  void *state;
  uint8_t file_digest[DIGEST_BYTES]; /* if it saves executables */
} backend;

/* discovery.c */
/* Calls `found` for each plugin file, in the order of the search. Stops if that returns false. */
bool discover_plugins(bool (*found)(const char *path));

/* plugin.c; the caller holds the registry's lock. Both leave the backend broken, with a reason, if they fail. */
void plugin_load(backend *self);
void plugin_init(backend *self);
void plugin_skip(backend *self, const char *reason);

/* registrar.c */
graft_status registrar_add_pass(graft_registrar *registrar, const graft_pass *pass);
graft_status registrar_set_allocator(graft_registrar *registrar, const graft_allocator *allocator);
graft_status registrar_set_devices(graft_registrar *registrar, const graft_devices *devices);
graft_status registrar_set_layouts(graft_registrar *registrar, const graft_layouts *layouts);

/* options.c */
graft_status option_register(graft_registrar *registrar, const graft_option *option);
graft_status option_describe(const graft_registrar *registrar, uint32_t number, graft_option_info *out_info);
bool option_shapes_code(const graft_registrar *registrar, uint32_t number);

/* All that the layers above offer to backends, which core/plan puts together. */
extern const graft_host host_table;

/* registry.c */
/* The selected backends, in the order in which they are asked. Fails if one that was asked for by name is missing. */
graft_status registry_selected(backend *const **out_list, size_t *out_count);
/* Loads and initialises a backend, if that has not been done. */
graft_status registry_prepare(backend *self);
/* The same, but a broken backend is an error only if GRAFT_BACKENDS names it. */
graft_status registry_try(backend *self, bool *out_is_ready);
/* A ready backend by its name, selected or not. */
graft_status registry_find(const char *name, backend **out_backend);
/* How many files were found. Their numbers count from 1. */
size_t registry_count(void);
/* A ready backend by its number, or NULL. */
backend *registry_numbered(uint64_t number);

#endif
