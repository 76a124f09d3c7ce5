/* One element of any type in memory, to and from a double, which holds all but the largest s64 and u64 exactly. */
#ifndef GRAFT_BASE_NUMBER_H
#define GRAFT_BASE_NUMBER_H

#include <graft/backend.h>

#ifdef __cplusplus
extern "C" {
#endif

unsigned sdk_bits(graft_dtype dtype);
bool sdk_is_integer(graft_dtype dtype);
bool sdk_is_unsigned(graft_dtype dtype);
double sdk_load(graft_dtype dtype, const void *data, int64_t index);
/* Rounds to nearest, ties to even. Integers saturate, and NaN becomes 0. Writing half a byte is not atomic. */
void sdk_store(graft_dtype dtype, void *data, int64_t index, double value);

#ifdef __cplusplus
}
#endif

#endif
