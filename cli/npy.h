/* NumPy's .npy files. A type that the format lacks travels as f32, or as int8 if it has 4 bits. */
#ifndef GRAFT_CLI_NPY_H
#define GRAFT_CLI_NPY_H

#include "cli/cli.h"

/* Reads an array for a tensor of type `dtype`, from any type whose values that holds. The caller frees the data. */
graft_status npy_read(const char *path, graft_dtype dtype, graft_desc *out_desc, void **out_data);
/* The same from an open file, for the type that `desc` has. The caller frees the data, also after a failure. */
graft_status npy_read_stream(FILE *file, size_t most_bytes, graft_desc *desc, void **out_data);
/* Whether the element then has that value. */
bool npy_store_exactly(graft_dtype dtype, void *data, int64_t index, long double value);
/* `desc` is dense and row-major. A failure shows in the stream. */
void npy_write(FILE *file, const graft_desc *desc, const void *data);

#endif
