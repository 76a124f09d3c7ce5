/* Where plugin files are looked for. */
#include "core/registry/registry.h"

#include <dirent.h>
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

static char library_folder[PATH_MAX];

/* The loader's name for this library may be relative, so it is resolved before the working directory can change. */
__attribute__((constructor)) static void find_library_folder(void) {
  Dl_info info;
  if (!dladdr(library_folder, &info) || !info.dli_fname || !realpath(info.dli_fname, library_folder))
    library_folder[0] = 0;
  char *slash = strrchr(library_folder, '/');
  if (slash)
    *slash = 0;
}

static int is_plugin_name(const struct dirent *entry) {
  size_t length = strlen(entry->d_name);
  return length > 3 && entry->d_name[0] != '.' && strcmp(entry->d_name + length - 3, ".so") == 0;
}

/* Unlike alphasort(), this does not depend on the locale. */
static int compare_names(const struct dirent **a, const struct dirent **b) {
  return strcmp((*a)->d_name, (*b)->d_name);
}

static bool search_folder(const char *given, bool (*found)(const char *path)) {
  char folder[PATH_MAX], path[PATH_MAX + NAME_MAX + 2];
  struct dirent **entries;
  int count = realpath(given, folder) ? scandir(folder, &entries, is_plugin_name, compare_names) : -1;
  if (count < 0)
    return true;
  bool goes_on = true;
  for (int i = 0; i < count; i++) {
    snprintf(path, sizeof path, "%s/%s", folder, entries[i]->d_name);
    goes_on = goes_on && found(path);
    free(entries[i]);
  }
  free(entries);
  return goes_on;
}

bool discover_plugins(bool (*found)(const char *path)) {
  char folder[PATH_MAX + 32];
  const char *list = secure_getenv("GRAFT_BACKEND_PATH");
  while (list && *list) {
    size_t length = strcspn(list, ":");
    if (length && length < PATH_MAX) { /* an empty entry does not mean the working directory */
      snprintf(folder, sizeof folder, "%.*s", (int)length, list);
      if (!search_folder(folder, found))
        return false;
    }
    list += length + (list[length] == ':');
  }
  snprintf(folder, sizeof folder, "%s/graft/backends", library_folder);
  return !library_folder[0] || search_folder(folder, found);
}
