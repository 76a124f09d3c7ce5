/* A whole file in memory: mapped, or read if it is a pipe. */
#ifndef GRAFT_FRONTENDS_FILE_H
#define GRAFT_FRONTENDS_FILE_H

#include <graft/graft.h>

/* Zeroed, it is safe to close. */
typedef struct whole_file {
  const uint8_t *data;
  size_t bytes;
  bool is_mapped;
} whole_file;

/* The message does not name the file. */
graft_status file_open(const char *path, whole_file *out_file);
/* Whether it is the note that Git LFS leaves in the place of a file that has not been fetched. */
bool file_is_pointer(const whole_file *file);
void file_close(whole_file *file);

#endif
