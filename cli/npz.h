/* NumPy's .npz files: ZIP archives of .npy files. */
#ifndef GRAFT_CLI_NPZ_H
#define GRAFT_CLI_NPZ_H

#include "cli/cli.h"

bool npz_is_named(const char *path);

/* Gets an array's name, and its .npy file with the size of that. */
typedef graft_status npz_reader(void *user, const char *name, FILE *file, size_t bytes);
graft_status npz_read(const char *path, npz_reader *read, void *user);

typedef struct npz_array {
  const char *name;
  graft_desc desc;
  const void *data;
} npz_array;
/* A failure leaves an earlier file as it was. */
graft_status npz_write(const char *path, const npz_array *arrays, size_t count);

#endif
