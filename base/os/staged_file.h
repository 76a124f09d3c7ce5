/* Writing files so that a failure loses nothing: each is written under another name, and they take their places
 * together, once all are whole. */
#ifndef GRAFT_BASE_OS_STAGED_FILE_H
#define GRAFT_BASE_OS_STAGED_FILE_H

#include <graft/graft.h>

#include <stdio.h>

/* As graft_fail(). */
typedef graft_status failure_fn(graft_status status, const char *format, ...);

/* Zeroed, it is safe to discard. */
typedef struct staged_file {
  FILE *stream;
  failure_fn *fail;
  char *path;
  char *staged_path; /* NULL for a device or a pipe, which is written directly */
  char *old_path;    /* where the earlier file waits during the commit */
} staged_file;

typedef enum link_rule { REPLACE_LINK, FOLLOW_LINK } link_rule;

graft_status staged_file_open(staged_file *self, const char *path, link_rule rule, failure_fn *fail);
/* Closes the stream, and reports any write to it that failed. */
graft_status staged_file_close(staged_file *self);
/* Puts all these closed files in their places, or none. */
graft_status staged_files_commit(staged_file *files, size_t count);
/* Removes what was not committed. */
void staged_file_discard(staged_file *self);

#endif
