#include "core/support/cache.h"

#include "core/support/host_memory.h"
#include "core/support/settings.h"

#include <pthread.h>
#include <stdlib.h>

enum { CACHE_COUNT = 3, BUCKETS = 8192, DEFAULT_COMPILED = 1024 };

/* A place in a list that is entered through a plain pointer. */
typedef struct link {
  cache_entry *next, **back;
} link;

struct cache_entry {
  atomic_size_t references; /* the table's, and one for each user */
  link in_bucket, in_owner;
  cache_entry *newer, *older;
  cache_owner *owner;
  struct cache *home;
  void (*destroy)(cache_owner *owner, void *value);
  void *value; /* NULL while it is being made */
  uint64_t hash;
  size_t weight, key_bytes;
  bool is_listed;
  char key[];
};

typedef struct cache {
  atomic_size_t capacity;
  size_t used, count;
  uint64_t hits, misses, evictions;
  cache_entry *newest, *oldest;
} cache;

static pthread_once_t start_once = PTHREAD_ONCE_INIT;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* of the caches, the buckets, and all lists */
static pthread_cond_t made = PTHREAD_COND_INITIALIZER;
static cache caches[CACHE_COUNT];
static cache_entry *buckets[BUCKETS];
static atomic_uint epoch;

static link *link_of(cache_entry *entry, size_t offset) {
  return (link *)((char *)entry + offset);
}

static void link_insert(cache_entry **head, cache_entry *entry, size_t offset) {
  *link_of(entry, offset) = (link){*head, head};
  if (*head)
    link_of(*head, offset)->back = &link_of(entry, offset)->next;
  *head = entry;
}

static void link_remove(cache_entry *entry, size_t offset) {
  link place = *link_of(entry, offset);
  *place.back = place.next;
  if (place.next)
    link_of(place.next, offset)->back = place.back;
}

static void leave_order(cache_entry *entry) {
  *(entry->newer ? &entry->newer->older : &entry->home->newest) = entry->older;
  *(entry->older ? &entry->older->newer : &entry->home->oldest) = entry->newer;
}

static void become_newest(cache_entry *entry) {
  cache *home = entry->home;
  entry->newer = NULL;
  entry->older = home->newest;
  *(home->newest ? &home->newest->newer : &home->oldest) = entry;
  home->newest = entry;
}

/* Hands the table's reference to `removed`, a list that is released once the lock is free. */
static void unlist(cache_entry *entry, cache_entry **removed) {
  leave_order(entry);
  link_remove(entry, offsetof(cache_entry, in_bucket));
  link_remove(entry, offsetof(cache_entry, in_owner));
  entry->home->used -= entry->weight;
  entry->home->count--;
  entry->is_listed = false;
  entry->older = *removed;
  *removed = entry;
}

static void unlock_and_release(cache_entry *removed) {
  pthread_mutex_unlock(&lock);
  for (cache_entry *next; removed; removed = next) {
    next = removed->older;
    cache_release(removed);
  }
}

static void evict(cache *self, size_t room, cache_entry **removed) {
  for (; self->oldest && self->used > self->capacity - room; self->evictions++)
    unlist(self->oldest, removed);
}

static void before_fork(void) {
  pthread_mutex_lock(&lock);
}

static void after_fork_in_parent(void) {
  pthread_mutex_unlock(&lock);
}

/* The threads that were making entries do not exist here, so nobody may wait for those. */
static void after_fork_in_child(void) {
  cache_entry *abandoned = NULL;
  for (int i = 0; i < CACHE_COUNT; i++)
    for (cache_entry *entry = caches[i].newest, *next; entry; entry = next) {
      next = entry->older;
      if (!entry->value)
        unlist(entry, &abandoned);
    }
  pthread_cond_init(&made, NULL);
  pthread_mutex_unlock(&lock);
}

static graft_status read_settings(size_t *out_compiled, size_t *out_mebibytes) {
  GRAFT_TRY(setting_count("GRAFT_COMPILED_CACHE_CAPACITY", 0, INT32_MAX, out_compiled));
  return setting_count("GRAFT_CONSTANT_CACHE_CAPACITY", 0, SIZE_MAX >> 20, out_mebibytes);
}

graft_status cache_check_settings(void) {
  size_t ignored;
  return read_settings(&ignored, &ignored);
}

static void start(void) {
  size_t compiled = DEFAULT_COMPILED, mebibytes = SIZE_MAX;
  read_settings(&compiled, &mebibytes); /* the creation of an engine reports a fault */
  caches[GRAFT_CACHE_COMPILED].capacity = compiled;
  caches[GRAFT_CACHE_CPU_CONSTANTS].capacity = mebibytes == SIZE_MAX ? host_memory_limit() : mebibytes << 20;
  caches[GRAFT_CACHE_GPU_CONSTANTS].capacity = mebibytes << 20;
  pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

static uint64_t hash_bytes(uint64_t hash, const char *bytes, size_t count) {
  for (uint64_t word; count >= sizeof word; bytes += sizeof word, count -= sizeof word) {
    memcpy(&word, bytes, sizeof word);
    hash = ((hash << 7 | hash >> 57) ^ word) * UINT64_C(0x9e3779b97f4a7c15);
  }
  return hash;
}

static cache_entry *find(const cache_request *request, uint64_t hash) {
  cache_entry *entry = buckets[(hash >> 32) % BUCKETS];
  while (entry && (entry->hash != hash || entry->owner != request->owner ||
                   entry->key_bytes != request->key_bytes + request->more_key_bytes ||
                   memcmp(entry->key, request->key, request->key_bytes) != 0 ||
                   memcmp(entry->key + request->key_bytes, request->more_key, request->more_key_bytes) != 0))
    entry = entry->in_bucket.next;
  return entry;
}

static cache_entry *add(const cache_request *request, uint64_t hash, cache_entry **removed) {
  cache *home = &caches[request->which];
  cache_entry *entry = malloc(sizeof *entry + request->key_bytes + request->more_key_bytes);
  if (!entry)
    return NULL;
  *entry = (cache_entry){.owner = cache_owner_retain(request->owner),
                         .home = home,
                         .destroy = request->destroy,
                         .hash = hash,
                         .weight = request->weight,
                         .key_bytes = request->key_bytes + request->more_key_bytes,
                         .is_listed = request->weight <= home->capacity && !request->owner->is_closed};
  atomic_init(&entry->references, 1 + entry->is_listed);
  memcpy(entry->key, request->key, request->key_bytes);
  memcpy(entry->key + request->key_bytes, request->more_key, request->more_key_bytes);
  if (!entry->is_listed)
    return entry;
  evict(home, entry->weight, removed);
  become_newest(entry);
  link_insert(&buckets[(hash >> 32) % BUCKETS], entry, offsetof(cache_entry, in_bucket));
  link_insert(&entry->owner->entries, entry, offsetof(cache_entry, in_owner));
  home->used += entry->weight;
  home->count++;
  return entry;
}

static graft_status make(const cache_request *request, cache_entry *entry) {
  void *value = NULL;
  cache_entry *removed = NULL;
  graft_status status = request->make(request->context, &value);
  pthread_mutex_lock(&lock);
  if (status == GRAFT_OK)
    entry->value = value;
  else if (entry->is_listed)
    unlist(entry, &removed);
  pthread_cond_broadcast(&made);
  unlock_and_release(removed);
  return status;
}

graft_status cache_get(const cache_request *request, cache_entry **out_entry, bool *out_is_hit) {
  uint64_t hash = hash_bytes((uintptr_t)request->owner, request->key, request->key_bytes);
  hash = hash_bytes(hash, request->more_key, request->more_key_bytes);
  cache_entry *entry, *removed = NULL;
  pthread_once(&start_once, start);
  pthread_mutex_lock(&lock);
  while ((entry = find(request, hash)) && !entry->value)
    pthread_cond_wait(&made, &lock);
  *out_is_hit = entry != NULL;
  if (entry) {
    entry->references++;
    entry->home->hits++;
    leave_order(entry);
    become_newest(entry);
  } else {
    caches[request->which].misses++;
    entry = add(request, hash, &removed);
  }
  unlock_and_release(removed);
  if (!entry)
    return FAIL_MEMORY();
  graft_status status = *out_is_hit ? GRAFT_OK : make(request, entry);
  if (status == GRAFT_OK)
    *out_entry = entry;
  else
    cache_release(entry); /* NOLINT(clang-analyzer-unix.Malloc): this call still holds its own reference */
  return status;
}

void *cache_value(const cache_entry *entry) {
  return entry->value;
}

void cache_release(cache_entry *entry) {
  if (!entry || --entry->references)
    return;
  if (entry->value)
    entry->destroy(entry->owner, entry->value);
  cache_owner_release(entry->owner);
  free(entry);
}

bool cache_admits(graft_cache which, size_t weight) {
  pthread_once(&start_once, start);
  return weight <= caches[which].capacity;
}

unsigned cache_epoch(void) {
  return epoch;
}

void cache_owner_init(cache_owner *owner, void (*destroy)(cache_owner *self)) {
  *owner = (cache_owner){.destroy = destroy};
  atomic_init(&owner->references, 1);
}

cache_owner *cache_owner_retain(cache_owner *owner) {
  owner->references++;
  return owner;
}

void cache_owner_release(cache_owner *owner) {
  if (owner && --owner->references == 0)
    owner->destroy(owner);
}

void cache_owner_close(cache_owner *owner) {
  cache_entry *removed = NULL;
  if (!owner)
    return;
  pthread_once(&start_once, start);
  pthread_mutex_lock(&lock);
  owner->is_closed = true;
  while (owner->entries)
    unlist(owner->entries, &removed);
  unlock_and_release(removed);
  cache_owner_release(owner);
}

static graft_status lock_cache(graft_cache which, cache **out_cache) {
  if ((unsigned)which >= CACHE_COUNT)
    return FAIL(GRAFT_INVALID_ARGUMENT, "%d is no cache", (int)which);
  pthread_once(&start_once, start);
  pthread_mutex_lock(&lock);
  *out_cache = &caches[which];
  return GRAFT_OK;
}

graft_status graft_cache_set_capacity(graft_cache which, size_t capacity) {
  cache *self;
  cache_entry *removed = NULL;
  GRAFT_TRY(lock_cache(which, &self));
  self->capacity = capacity;
  evict(self, 0, &removed);
  unlock_and_release(removed);
  return GRAFT_OK;
}

graft_status graft_cache_clear(graft_cache which) {
  cache *self;
  cache_entry *removed = NULL;
  GRAFT_TRY(lock_cache(which, &self));
  while (self->oldest)
    unlist(self->oldest, &removed);
  epoch += which == GRAFT_CACHE_COMPILED;
  unlock_and_release(removed);
  return GRAFT_OK;
}

graft_status graft_cache_describe(graft_cache which, graft_cache_info *out_info) {
  cache *self;
  GRAFT_TRY(lock_cache(which, &self));
  graft_cache_info info = {sizeof info, self->capacity, self->used,     self->count,
                           self->hits,  self->misses,   self->evictions};
  pthread_mutex_unlock(&lock);
  return sized_export(out_info, &info, __func__);
}
