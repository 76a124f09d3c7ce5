#include "core/support/digest.h"

#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

void digest_of(const void *data, size_t bytes, uint8_t *out_digest) {
  const XXH128_hash_t hash = XXH3_128bits(data, bytes);
  memcpy(out_digest, &hash, DIGEST_BYTES);
}

uint64_t digest_checksum(const void *data, size_t bytes) {
  return XXH3_64bits(data, bytes);
}
