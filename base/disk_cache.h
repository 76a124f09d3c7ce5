/* Entries of the cache on disk. docs/formats.md has the format. One appears by a rename, so processes need no lock. */
#ifndef GRAFT_BASE_DISK_CACHE_H
#define GRAFT_BASE_DISK_CACHE_H

#include <stddef.h>
#include <stdint.h>

/* A folder within the cache's, with a capacity of its own. */
typedef struct sdk_shelf {
  const char *name;
  size_t default_mib;
  uint64_t (*checksum)(const void *data, size_t bytes);
} sdk_shelf;

typedef struct sdk_disk_key {
  const sdk_shelf *shelf;
  const char *identity; /* of the device */
  const char *kind;     /* the file's suffix; entries of the kind "tile" are never evicted */
  const void *bytes;
  size_t length;
} sdk_disk_key;

uint64_t sdk_fnv1a(const void *data, size_t bytes);
/* The caller frees the result, which is NULL if there is no intact entry. */
void *sdk_disk_load(const sdk_disk_key *key, size_t *out_bytes);
/* Gives 0, or an errno: EFBIG for more than the capacity. */
int sdk_disk_store(const sdk_disk_key *key, const void *data, size_t bytes);

#endif
