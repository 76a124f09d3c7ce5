/* graft new-backend */
#include "cli/cli.h"
#include "sdk/embed.h"

#include <errno.h>
#include <limits.h>
#include <sys/stat.h>

#define PLACEHOLDER "my_backend"
#define FOLDER "template/"
#define MARK ".template" /* is left out of a file's name */

/* The name that a file gets, or NULL if it is none of this template's. */
static const char *name_in(const sdk_file *file, const char *variant) {
  if (strncmp(file->name, FOLDER, strlen(FOLDER)) != 0)
    return NULL;
  const char *name = file->name + strlen(FOLDER), *slash = strchr(name, '/');
  return !slash ? name : strncmp(name, variant, strlen(variant)) == 0 ? slash + 1 : NULL;
}

static graft_status write_file(const char *name, const char *file_name, const char *text) {
  char path[PATH_MAX];
  const char *mark = strstr(file_name, MARK);
  snprintf(path, sizeof path, "%s/%.*s", name, mark ? (int)(mark - file_name) : NAME_MAX, file_name);
  FILE *file = fopen(path, "wx");
  for (const char *found; file && (found = strstr(text, PLACEHOLDER)); text = found + strlen(PLACEHOLDER))
    fprintf(file, "%.*s%s", (int)(found - text), text, name);
  bool is_written = file && fputs(text, file) >= 0;
  if (file && fclose(file) == 0 && is_written)
    return GRAFT_OK;
  return FAIL(GRAFT_INVALID_FILE, "%s cannot be written: %s", path, strerror(errno));
}

static bool is_engine_kind(const char *name) {
  graft_engine_kind kind = GRAFT_ENGINE_CPU;
  while (graft_engine_kind_name(kind) && strcmp(name, graft_engine_kind_name(kind)) != 0)
    kind *= 2;
  return graft_engine_kind_name(kind);
}

static graft_status create(const char *name, const char *variant) {
  size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-");
  if (!length || length > 60 || name[length] || *name == '-' || is_engine_kind(name))
    return FAIL(GRAFT_INVALID_ARGUMENT,
                "\"%.99s\" cannot name a backend: use up to 60 letters, digits, _ and -, and none of cpu, gpu and npu",
                name);
  if (mkdir(name, 0777) != 0)
    return FAIL(GRAFT_INVALID_FILE, "the folder %s cannot be made: %s", name, strerror(errno));
  for (const sdk_file *file = sdk_files; file->name; file++)
    if (name_in(file, variant))
      GRAFT_TRY(write_file(name, name_in(file, variant), (const char *)file->data));
  return GRAFT_OK;
}

int command_new_backend(const options *given) {
  const char *name = given->files[0];
  graft_status status = create(name, given->is_device ? "device/" : "plain/");
  if (status == GRAFT_OK && given->as_json)
    report_json(json_pack("{s:s}", "folder", name));
  else if (status == GRAFT_OK)
    printf("Wrote %s/. Next: make -C %s check\n", name, name);
  return report_status(given, status);
}
