#include "cli/npz.h"

#include "cli/npy.h"

#include <zip.h>

#define SUFFIX ".npy"

static bool ends_with(const char *text, const char *end) {
  return strlen(text) >= strlen(end) && strcasecmp(text + strlen(text) - strlen(end), end) == 0;
}

bool npz_is_named(const char *path) {
  return ends_with(path, ".npz");
}

static graft_status open_archive(const char *path, int flags, zip_t **out_archive) {
  zip_error_t error;
  int code;
  if ((*out_archive = zip_open(path, flags, &code)))
    return GRAFT_OK;
  zip_error_init_with_code(&error, code);
  graft_fail(GRAFT_INVALID_FILE, "%s: %s", path, zip_error_strerror(&error));
  zip_error_fini(&error);
  return GRAFT_INVALID_FILE;
}

static ssize_t read_bytes(void *entry, char *buffer, size_t bytes) {
  return zip_fread(entry, buffer, bytes);
}

/* A wrong checksum shows only at the end of the data. Archivers add folders, and on macOS files of their own. */
static graft_status read_entry(zip_t *archive, zip_uint64_t index, npz_reader *read, void *user) {
  zip_stat_t info;
  if (zip_stat_index(archive, index, 0, &info) != 0)
    return FAIL(GRAFT_INVALID_FILE, "%s", zip_strerror(archive));
  if (ends_with(info.name, "/") || strncmp(info.name, "__MACOSX/", strlen("__MACOSX/")) == 0)
    return GRAFT_OK;
  zip_file_t *entry = zip_fopen_index(archive, index, 0);
  if (!entry)
    return FAIL(GRAFT_INVALID_FILE, "%.200s: %s", info.name, zip_strerror(archive));
  FILE *file = fopencookie(entry, "r", (cookie_io_functions_t){.read = read_bytes});
  char *name = strndup(info.name, strlen(info.name) - (ends_with(info.name, SUFFIX) ? strlen(SUFFIX) : 0));
  graft_status status = file && name ? read(user, name, file, info.size) : FAIL_MEMORY();
  if (file && ferror(file))
    status = FAIL(GRAFT_INVALID_FILE, "%.200s: %s", info.name, zip_file_strerror(entry));
  if (file)
    fclose(file);
  zip_fclose(entry);
  free(name);
  return status;
}

graft_status npz_read(const char *path, npz_reader *read, void *user) {
  zip_t *archive;
  graft_status status = GRAFT_OK;
  GRAFT_TRY(open_archive(path, ZIP_RDONLY, &archive));
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive, 0) && status == GRAFT_OK; i++)
    status = read_entry(archive, (zip_uint64_t)i, read, user);
  zip_discard(archive);
  return status == GRAFT_OK ? status : FAIL(status, "%s: %s", path, graft_last_error());
}

static graft_status add_entry(zip_t *archive, const npz_array *array) {
  char *content = NULL, *name;
  size_t bytes = 0;
  FILE *file = open_memstream(&content, &bytes);
  if (!file)
    return FAIL_MEMORY();
  npy_write(file, &array->desc, array->data);
  const bool is_whole = !ferror(file);
  zip_source_t *source = fclose(file) == 0 && is_whole ? zip_source_buffer(archive, content, bytes, true) : NULL;
  if (!source)
    free(content);
  if (!source || asprintf(&name, "%s" SUFFIX, array->name) < 0) {
    zip_source_free(source);
    return FAIL_MEMORY();
  }
  const zip_int64_t index = zip_file_add(archive, name, source, ZIP_FL_OVERWRITE);
  free(name);
  if (index < 0)
    zip_source_free(source);
  return index >= 0 && zip_set_file_compression(archive, (zip_uint64_t)index, ZIP_CM_STORE, 0) == 0
             ? GRAFT_OK
             : FAIL(GRAFT_INVALID_FILE, "%s", zip_strerror(archive));
}

graft_status npz_write(const char *path, const npz_array *arrays, size_t count) {
  zip_t *archive;
  graft_status status = GRAFT_OK;
  GRAFT_TRY(open_archive(path, ZIP_CREATE | ZIP_TRUNCATE, &archive));
  for (size_t i = 0; i < count && status == GRAFT_OK; i++)
    status = add_entry(archive, &arrays[i]);
  if (status == GRAFT_OK && zip_close(archive) == 0)
    return GRAFT_OK;
  graft_fail(GRAFT_INVALID_FILE, "%s cannot be written: %s", path, status ? graft_last_error() : zip_strerror(archive));
  zip_discard(archive);
  return status ? status : GRAFT_INVALID_FILE;
}
