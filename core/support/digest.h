/* Hashes that stand for data. They are quick, and no defence against someone who looks for a collision. */
#ifndef GRAFT_CORE_SUPPORT_DIGEST_H
#define GRAFT_CORE_SUPPORT_DIGEST_H

#include <stddef.h>
#include <stdint.h>

enum { DIGEST_BYTES = 16 };

void digest_of(const void *data, size_t bytes, uint8_t *out_digest);
uint64_t digest_checksum(const void *data, size_t bytes);

#endif
