/* Allocators, and the graft engines that use them. All handles for one device and one pair of allocator functions share
 * one graft engine, and with it their compiled partitions. */
#include "frontends/dnnl/bridge.h"

#include <string.h>

typedef struct known_engine {
  struct known_engine *next;
  int kind;
  size_t index;
  dnnl_allocator allocator;
  graft_engine *engine;
} known_engine;

/* oneDNN accepts an allocator that ignores the alignment, as malloc() does. So a block has room to be aligned here, and
 * the caller's own address stands before it. */
static void *allocate(void *user, size_t bytes, size_t alignment, graft_memory_use use) {
  (void)use;
  char *given = ((const dnnl_allocator *)user)->allocate((bytes / alignment + 3) * alignment, alignment);
  if (!given)
    return NULL;
  char *aligned = given + sizeof given + -(uintptr_t)(given + sizeof given) % alignment;
  memcpy(aligned - sizeof given, &given, sizeof given);
  return aligned;
}

static void deallocate(void *user, void *memory) {
  ((const dnnl_allocator *)user)->deallocate(((void **)memory)[-1]);
}

static graft_status open_known(known_engine *self) {
  graft_host_allocator allocator = {sizeof allocator, &self->allocator, allocate, deallocate};
  graft_engine_options options = {.size = sizeof options, .allocator = &allocator};
  if (self->allocator.allocate && self->kind == DNNL_CPU && self->index == 0)
    return graft_engine_open_with("cpu", &options, &self->engine);
  return graft_engine_create((graft_engine_kind)self->kind, self->index, &self->engine); /* same numbers */
}

static graft_status find_or_open(known_engine wanted, graft_engine **out_engine) {
  static known_engine *engines;
  known_engine *found = engines;
  while (found && (found->kind != wanted.kind || found->index != wanted.index ||
                   found->allocator.allocate != wanted.allocator.allocate ||
                   found->allocator.deallocate != wanted.allocator.deallocate))
    found = found->next;
  if (!found) {
    wanted.next = engines;
    GRAFT_TRY(handle_create(&found, &wanted, sizeof wanted));
    graft_status status = open_known(found);
    if (status != GRAFT_OK) {
      free(found);
      return status;
    }
    engines = found;
  }
  *out_engine = found->engine;
  return GRAFT_OK;
}

graft_status shared_engine(int kind, size_t index, const dnnl_allocator *allocator, graft_engine **out_engine) {
  static mutex lock;
  known_engine wanted = {.kind = kind, .index = index, .allocator = allocator ? *allocator : (dnnl_allocator){0}};
  settings_apply();
  mutex_lock(&lock);
  graft_status status = find_or_open(wanted, out_engine);
  mutex_unlock(&lock);
  return status;
}

dnnl_status dnnl_graph_allocator_create(dnnl_allocator **out_allocator, dnnl_allocate_fn *host_allocate,
                                        dnnl_deallocate_fn *host_deallocate) {
  REQUIRE(out_allocator);
  bool is_whole = host_allocate && host_deallocate;
  dnnl_allocator value = {.tag = IS_ALLOCATOR,
                          .allocate = is_whole ? host_allocate : NULL,
                          .deallocate = is_whole ? host_deallocate : NULL};
  return to_dnnl_status(handle_create(out_allocator, &value, sizeof value));
}

dnnl_status dnnl_graph_allocator_destroy(dnnl_allocator *allocator) {
  REQUIRE(IS(allocator, IS_ALLOCATOR));
  handle_free(allocator);
  return DNNL_SUCCESS;
}
