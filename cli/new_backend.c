/* graft new-backend */
#include "cli/cli.h"
#include "sdk/embed.h"

#include <errno.h>
#include <limits.h>
#include <sys/stat.h>

#define PLACEHOLDER "my_backend"
#define MARK ".template" /* is left out of a file's name */

static graft_status write_file(const char *name, const sdk_file *template) {
  char path[PATH_MAX];
  const char *text = (const char *)template->data, *mark = strstr(template->name, MARK);
  snprintf(path, sizeof path, "%s/%.*s%s", name, mark ? (int)(mark - template->name) : NAME_MAX, template->name,
           mark ? mark + strlen(MARK) : "");
  FILE *file = fopen(path, "wx");
  for (const char *found; file && (found = strstr(text, PLACEHOLDER)); text = found + strlen(PLACEHOLDER))
    fprintf(file, "%.*s%s", (int)(found - text), text, name);
  bool is_written = file && fputs(text, file) >= 0;
  if (file && fclose(file) == 0 && is_written)
    return GRAFT_OK;
  return FAIL(GRAFT_INVALID_FILE, "%s cannot be written: %s", path, strerror(errno));
}

static graft_status create(const char *name) {
  size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-");
  if (!length || length > 60 || name[length] || *name == '-' || strcmp(name, "cpu") == 0 || strcmp(name, "gpu") == 0)
    return FAIL(GRAFT_INVALID_ARGUMENT,
                "\"%.99s\" cannot name a backend: use up to 60 letters, digits, _ and -, and neither cpu nor gpu",
                name);
  if (mkdir(name, 0777) != 0)
    return FAIL(GRAFT_INVALID_FILE, "the folder %s cannot be made: %s", name, strerror(errno));
  for (const sdk_file *template = sdk_files; template->name; template ++)
    if (template != sdk_file_named("page", ".css"))
      GRAFT_TRY(write_file(name, template));
  return GRAFT_OK;
}

int command_new_backend(const options *given) {
  const char *name = given->files[0];
  graft_status status = create(name);
  if (status == GRAFT_OK && given->as_json)
    report_json(json_pack("{s:s}", "folder", name));
  else if (status == GRAFT_OK)
    printf("Wrote %s/. Next: make -C %s check\n", name, name);
  return report_status(given, status);
}
