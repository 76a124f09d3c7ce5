/* The files that hold a model's external data. A model is often a stranger's, so it must not reach the user's other
 * files, also not through a link. */
#include "frontends/onnx/load/model.h"

#include <errno.h>
#include <limits.h>
#include <search.h>
#include <stdio.h>
#include <sys/stat.h>

typedef struct external_file {
  whole_file content;
  dev_t device;
  ino_t inode;
} external_file;

static bool leaves_folder(const char *location) {
  for (const char *part = location; *part; part += strcspn(part, "/\\"), part += *part != 0)
    if (strcspn(part, "/\\") == 2 && strncmp(part, "..", 2) == 0)
      return true;
  return *location == '/' || *location == '\\';
}

static int folder_length(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? (int)(slash + 1 - path) : 0;
}

static bool lies_in(const char *path, const char *folder, size_t length) {
  return strncmp(path, folder, length) == 0 && (path[length] == '/' || folder[length - 1] == '/');
}

/* In a model hub's cache, the model and its data are both links into one other folder. */
static bool is_beside_model(const model *self, const char *resolved) {
  char folder[PATH_MAX], real[PATH_MAX];
  snprintf(folder, sizeof folder, "%.*s.", folder_length(self->path), self->path);
  if (realpath(folder, real) && lies_in(resolved, real, strlen(real)))
    return true;
  return realpath(self->path, real) && lies_in(resolved, real, (size_t)folder_length(real));
}

static graft_status locate(const model *self, const char *location, char *resolved, struct stat *out_info) {
  char path[PATH_MAX];
  if (!self->file.is_regular)
    return FAIL(GRAFT_INVALID_FILE, "its data is in \"%.200s\", and a model from a pipe or from memory has no folder",
                location);
  if (!*location || leaves_folder(location) ||
      snprintf(path, sizeof path, "%.*s%s", folder_length(self->path), self->path, location) >= (int)sizeof path)
    return FAIL(GRAFT_INVALID_FILE, "its external data is in \"%.200s\", and must be in the model's folder or below",
                location);
  if (!realpath(path, resolved) || stat(resolved, out_info) != 0)
    return FAIL(GRAFT_INVALID_FILE, "its external data is expected in %s: %s", path, strerror(errno));
  if (!is_beside_model(self, resolved))
    return FAIL(GRAFT_INVALID_FILE,
                "its external data, %s, is a link to %s, and must be in the model's folder or below", path, resolved);
  if (!S_ISREG(out_info->st_mode))
    return FAIL(GRAFT_INVALID_FILE, "its external data, %s, is no regular file", path);
  return GRAFT_OK;
}

static int compare_files(const void *left, const void *right) {
  const external_file *a = left, *b = right;
  if (a->device != b->device)
    return a->device < b->device ? -1 : 1;
  return (a->inode > b->inode) - (a->inode < b->inode);
}

/* A file is copied once, under however many names it goes. */
graft_status external_open(model *self, const char *location, const whole_file **out_file) {
  char resolved[PATH_MAX];
  struct stat info;
  GRAFT_TRY(locate(self, location, resolved, &info));
  external_file wanted = {.device = info.st_dev, .inode = info.st_ino}, *added;
  external_file *const *found = tfind(&wanted, &self->externals, compare_files);
  if (found) {
    *out_file = &(*found)->content;
    return GRAFT_OK;
  }
  if (!ALLOCATE(self, added, 1))
    return FAIL_MEMORY();
  *added = wanted;
  if (!tsearch(added, &self->externals, compare_files))
    return FAIL_MEMORY();
  *out_file = &added->content;
  graft_status status = file_open(resolved, &added->content);
  return status == GRAFT_OK ? status : FAIL(status, "its external data, %s: %s", resolved, graft_last_error());
}

static void close_file(void *file) {
  file_close(&((external_file *)file)->content);
}

void external_close_all(model *self) {
  tdestroy(self->externals, close_file);
}

static int compare_locations(const void *a, const void *b) {
  return strcmp(((const graft_external_data *)a)->location, ((const graft_external_data *)b)->location);
}

graft_status external_take_given(model *self, const graft_load_options *options) {
  self->borrows_given = options->borrows_external;
  if (!ALLOCATE(self, self->given, options->external_count))
    return FAIL_MEMORY();
  for (; self->given_count < options->external_count; self->given_count++) {
    const graft_external_data *each = options->external ? &options->external[self->given_count] : NULL;
    if (!each || !each->location || (!each->data && each->bytes))
      return FAIL(GRAFT_INVALID_ARGUMENT, "external data number %zu lacks its location or its data", self->given_count);
    self->given[self->given_count] = *each;
  }
  qsort(self->given, self->given_count, sizeof *self->given, compare_locations);
  return GRAFT_OK;
}

const graft_external_data *external_given(const model *self, const char *location) {
  return bsearch(&(graft_external_data){.location = location}, self->given, self->given_count, sizeof *self->given,
                 compare_locations);
}
