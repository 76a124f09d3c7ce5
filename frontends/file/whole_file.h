/* A file's whole content, as a private copy that no later change to the file can reach. */
#ifndef GRAFT_FRONTENDS_FILE_WHOLE_FILE_H
#define GRAFT_FRONTENDS_FILE_WHOLE_FILE_H

#include <graft/graft.h>

/* A read-only mapping whose pages come back if they are dropped. Zeroed, it is empty, and safe to close. */
typedef struct whole_file {
  const uint8_t *data;
  size_t bytes;
  bool is_regular; /* it came from a file in a folder, and not from a pipe or from memory */
} whole_file;

/* The message does not name the file. */
graft_status file_open(const char *path, whole_file *out_file);
graft_status file_from_bytes(const void *data, size_t bytes, whole_file *out_file);
/* The same on the disk, whatever its size. False if it finds no room there. */
bool file_spill(const void *data, size_t bytes, whole_file *out_file);
/* Whether it is the note that Git LFS leaves in the place of a file that has not been fetched. */
bool file_is_pointer(const whole_file *file);
/* Whether it is meant as an ONNX model, and not as a JSON graph. `file` may be NULL to judge by the name alone. */
bool file_is_model(const char *path, const whole_file *file);
void file_close(whole_file *file);

#endif
