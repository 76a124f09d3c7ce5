#include "base/os/staged_file.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static graft_status fail_to_write(const staged_file *self, const char *path) {
  graft_status status = errno == ENOMEM ? GRAFT_OUT_OF_MEMORY : GRAFT_INVALID_FILE;
  self->fail(status, "cannot write %s: %s", path, strerror(errno));
  return status;
}

/* An unused name in the same folder. It is short, as the file's own may be at the limit. */
static char *name_beside(const char *path) {
  static atomic_uint count;
  const char *slash = strrchr(path, '/');
  char *name = NULL;
  do {
    free(name);
    if (asprintf(&name, "%.*s.graft-%ld-%u.part", slash ? (int)(slash + 1 - path) : 0, path, (long)getpid(), ++count) <
        0)
      return NULL;
  } while (access(name, F_OK) == 0);
  return name;
}

graft_status staged_file_open(staged_file *self, const char *path, link_rule rule, failure_fn *fail) {
  struct stat info;
  bool exists = (rule == FOLLOW_LINK ? stat : lstat)(path, &info) == 0;
  bool is_direct = exists && !S_ISREG(info.st_mode) && !S_ISLNK(info.st_mode);
  bool resolves = exists && !is_direct && rule == FOLLOW_LINK;
  *self = (staged_file){.fail = fail, .path = resolves ? realpath(path, NULL) : strdup(path)};
  if (!self->path || (!is_direct && !(self->staged_path = name_beside(self->path))))
    return fail_to_write(self, path);
  self->stream = is_direct ? fopen(path, "wbe") : fopen(self->staged_path, "wbxe");
  if (!self->stream)
    return fail_to_write(self, path);
  if (exists && S_ISREG(info.st_mode))
    fchmod(fileno(self->stream), info.st_mode & ACCESSPERMS);
  return GRAFT_OK;
}

graft_status staged_file_close(staged_file *self) {
  bool has_failed = ferror(self->stream);
  has_failed |= fclose(self->stream) != 0;
  self->stream = NULL;
  return has_failed ? fail_to_write(self, self->path) : GRAFT_OK;
}

static void forget(char **path) {
  free(*path);
  *path = NULL;
}

static bool set_old_aside(staged_file *self) {
  self->old_path = name_beside(self->path);
  if (self->old_path && rename(self->path, self->old_path) == 0)
    return true;
  bool has_none = self->old_path && errno == ENOENT;
  forget(&self->old_path);
  return has_none;
}

/* Nothing can fail after the last file, so that one replaces its old one in a single step. */
static bool put_in_place(staged_file *self, bool is_last) {
  return !self->staged_path || ((is_last || set_old_aside(self)) && rename(self->staged_path, self->path) == 0);
}

graft_status staged_files_commit(staged_file *files, size_t count) {
  size_t placed = 0;
  while (placed < count && put_in_place(&files[placed], placed + 1 == count))
    placed++;
  graft_status status = placed == count ? GRAFT_OK : fail_to_write(&files[placed], files[placed].path);
  for (size_t i = 0; i < count; i++) {
    staged_file *file = &files[i];
    if (file->old_path && status == GRAFT_OK)
      unlink(file->old_path);
    else if (file->old_path)
      rename(file->old_path, file->path);
    else if (file->staged_path && i < placed && status != GRAFT_OK)
      unlink(file->path);
    forget(&file->old_path);
    if (i < placed)
      forget(&file->staged_path);
  }
  return status;
}

void staged_file_discard(staged_file *self) {
  if (self->stream)
    fclose(self->stream);
  if (self->staged_path)
    unlink(self->staged_path);
  free(self->staged_path);
  free(self->path);
  *self = (staged_file){0};
}
