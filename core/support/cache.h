/* The process's caches: keyed by bytes, bounded by weight, and evicting what was used least recently. An entry that
 * is evicted lives on until its last user releases it. */
#ifndef GRAFT_CORE_SUPPORT_CACHE_H
#define GRAFT_CORE_SUPPORT_CACHE_H

#include "core/support/error.h"

#include <stdatomic.h>

typedef struct cache_entry cache_entry;

/* What entries belong to, and end with. It is part of each key. Each entry holds a reference to it. */
typedef struct cache_owner {
  atomic_size_t references;
  void (*destroy)(struct cache_owner *self);
  cache_entry *entries; /* these two are the cache's */
  bool is_closed;
} cache_owner;

typedef struct cache_request {
  graft_cache which;
  cache_owner *owner;
  const void *key, *more_key; /* the key is both parts in a row */
  size_t key_bytes, more_key_bytes, weight;
  graft_status (*make)(void *context, void **out_value);
  void (*destroy)(cache_owner *owner, void *value);
  void *context;
} cache_request;

/* Finds the entry, or waits for the thread that is making it, or makes it. The caller releases it. */
graft_status cache_get(const cache_request *request, cache_entry **out_entry, bool *out_is_hit);
void *cache_value(const cache_entry *entry);
void cache_release(cache_entry *entry);
/* Whether an entry of this weight would be kept. */
bool cache_admits(graft_cache which, size_t weight);
/* Changes whenever the cache of compiled partitions is cleared. */
unsigned cache_epoch(void);
/* Fails if the environment gives a capacity that is no number. */
graft_status cache_check_settings(void);

void cache_owner_init(cache_owner *owner, void (*destroy)(cache_owner *self));
cache_owner *cache_owner_retain(cache_owner *owner);
void cache_owner_release(cache_owner *owner);
/* Removes the owner's entries, keeps none of it from now on, and releases it. */
void cache_owner_close(cache_owner *owner);

#endif
