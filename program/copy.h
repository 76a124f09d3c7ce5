/* Copies between layouts on the host. */
#ifndef GRAFT_PROGRAM_COPY_H
#define GRAFT_PROGRAM_COPY_H

#include "core/device/stream.h"

/* A large copy uses the stream's threads, unless that is NULL. */
void copy_elements(graft_stream *stream, const graft_desc *shape, const void *from, const int64_t *from_strides,
                   void *to, const int64_t *to_strides);

#endif
