/* The start of every handle: a tag that tells its kind, and a reference count. */
#ifndef GRAFT_CORE_SUPPORT_OBJECT_H
#define GRAFT_CORE_SUPPORT_OBJECT_H

#include "core/support/error.h"

#include <stdatomic.h>
#include <stdlib.h>

typedef enum object_tag {
  TAG_OP = 0x67726101,
  TAG_GRAPH,
  TAG_ENGINE,
  TAG_STREAM,
  TAG_EVENT,
  TAG_TENSOR,
  TAG_PARTITION,
  TAG_COMPILED,
  TAG_PROGRAM,
  TAG_CONTEXT,
  TAG_PLAN,
  TAG_VARIANT,
  TAG_BINDING,
  TAG_OP_BODY,
  TAG_RESULT
} object_tag;

typedef struct object {
  uint32_t tag;
  atomic_uint references;
} object;

static inline void *object_create(size_t bytes, object_tag tag) {
  object *self = calloc(1, bytes);
  if (self) {
    self->tag = tag;
    atomic_init(&self->references, 1);
  }
  return self;
}

static inline bool object_is(const void *handle, object_tag tag) {
  return handle && ((const object *)handle)->tag == (uint32_t)tag;
}

/* The count is no part of an object's value, so a const one can be retained. */
static inline void *object_retain(const void *handle) {
  object *self = (object *)handle;
  atomic_fetch_add_explicit(&self->references, 1, memory_order_relaxed);
  return self;
}

/* Whether that was the last reference, so that the caller has to free the object. */
static inline bool object_release(void *handle, object_tag tag) {
  object *self = handle;
  if (!object_is(self, tag) || atomic_fetch_sub_explicit(&self->references, 1, memory_order_acq_rel) != 1)
    return false;
  *(volatile uint32_t *)&self->tag = 0;
  return true;
}

#define REQUIRE_HANDLE(handle, tag)                                                                                    \
  do {                                                                                                                 \
    REQUIRE(handle);                                                                                                   \
    if (!object_is(handle, tag))                                                                                       \
      return FAIL(GRAFT_INVALID_ARGUMENT, "%s: %s is not a handle of that kind", __func__, #handle);                   \
  } while (0)

#endif
