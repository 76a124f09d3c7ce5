/* Saving a run's outputs in a folder, or in an .npz file. */
#include "cli/outputs.h"

#include "base/os/staged_file.h"
#include "cli/npy.h"
#include "cli/npz.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

graft_status outputs_make_folder(const char *folder) {
  char path[PATH_MAX];
  if (strlen(folder) >= sizeof path - NAME_MAX - 1)
    return FAIL(GRAFT_INVALID_FILE, "the output folder's name is too long");
  const char *slash = strrchr(folder, '/');
  const size_t length = !npz_is_named(folder) ? strlen(folder) : slash ? (size_t)(slash - folder) : 0;
  for (size_t end = 1; end <= length; end++) {
    snprintf(path, sizeof path, "%.*s", (int)end, folder);
    if ((!folder[end] || folder[end] == '/') && mkdir(path, 0777) != 0 && errno != EEXIST)
      return FAIL(GRAFT_INVALID_FILE, "cannot create %s: %s", path, strerror(errno));
  }
  return GRAFT_OK;
}

static uint64_t fnv_hash(const char *text) {
  uint64_t hash = UINT64_C(0xcbf29ce484222325);
  for (; *text; text++)
    hash = (hash ^ (unsigned char)*text) * UINT64_C(0x100000001b3);
  return hash;
}

/* Anything but letters, digits, "_" and "-" becomes %XX, so that names stay distinct and inside the folder. One that is
 * then too long for a file is cut, and ends in "~" and a hash of the whole. */
output_path outputs_path(const char *folder, const char *name) {
  enum { LONGEST = NAME_MAX - (sizeof ".npy" - 1), HASH_LENGTH = 1 + 16 };
  char stem[LONGEST + sizeof "%XX"] = "";
  size_t length = 0, cut = 0;
  output_path path;
  for (const unsigned char *c = (const unsigned char *)name; *c && length <= LONGEST; c++) {
    cut = length + HASH_LENGTH <= LONGEST ? length : cut;
    length += (size_t)sprintf(stem + length, isalnum(*c) || *c == '_' || *c == '-' ? "%c" : "%%%02X", *c);
  }
  if (length > LONGEST)
    snprintf(stem + cut, sizeof stem - cut, "~%016" PRIx64, fnv_hash(name));
  if (npz_is_named(folder))
    snprintf(path.text, sizeof path.text, "%s", folder);
  else
    snprintf(path.text, sizeof path.text, "%s/%s.npy", folder, stem);
  return path;
}

/* A link in an output's place is replaced, and not written through. */
static graft_status stage(const char *folder, const runner *ran, const char *name, staged_file *file) {
  graft_desc desc;
  const void *data;
  GRAFT_TRY(graft_context_output(ran->context, name, &desc, &data));
  GRAFT_TRY(staged_file_open(file, outputs_path(folder, name).text, REPLACE_LINK, graft_fail));
  npy_write(file->stream, &desc, data);
  return staged_file_close(file);
}

/* The arrays keep their names, so one that would leave the folder where the file is unpacked is refused. */
static graft_status save_archive(const char *path, const runner *ran) {
  const uint32_t count = ran->info.view->output_count;
  npz_array *arrays = calloc(count + 1, sizeof *arrays);
  graft_status status = arrays ? GRAFT_OK : FAIL_MEMORY();
  for (uint32_t i = 0; i < count && status == GRAFT_OK; i++) {
    const char *name = arrays[i].name = ran->info.output_names[i];
    status =
        strstr(name, "../") || strstr(name, "..\\")
            ? FAIL(GRAFT_INVALID_ARGUMENT, "output %s cannot name an array in an archive: give --output a folder", name)
            : graft_context_output(ran->context, name, &arrays[i].desc, &arrays[i].data);
  }
  if (status == GRAFT_OK)
    status = npz_write(path, arrays, count);
  free(arrays);
  return status;
}

graft_status outputs_save(const char *folder, const runner *ran) {
  if (npz_is_named(folder))
    return save_archive(folder, ran);
  uint32_t count = ran->info.view->output_count;
  staged_file *files = calloc(count + 1, sizeof *files);
  graft_status status = files ? GRAFT_OK : FAIL_MEMORY();
  for (uint32_t i = 0; i < count && status == GRAFT_OK; i++)
    status = stage(folder, ran, ran->info.output_names[i], &files[i]);
  if (status == GRAFT_OK)
    status = staged_files_commit(files, count);
  for (uint32_t i = 0; files && i < count; i++)
    staged_file_discard(&files[i]);
  free(files);
  return status;
}
