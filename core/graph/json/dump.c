#include "core/graph/json/dump.h"

#include "base/os/mutex.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { ALL_KINDS = GRAFT_DUMP_GRAPHS | GRAFT_DUMP_PARTITIONS };

static pthread_once_t start_once = PTHREAD_ONCE_INIT;
static mutex lock; /* of the folder */
static char dump_folder[PATH_MAX] = ".";
static atomic_uint dumped_kinds;

static void start(void) {
  const char *setting = secure_getenv("GRAFT_DUMP");
  if (!setting || !*setting)
    return;
  snprintf(dump_folder, sizeof dump_folder, "%s", setting);
  dumped_kinds = ALL_KINDS;
}

graft_status graft_dump_set(const char *folder, unsigned kinds) {
  if ((kinds & ~ALL_KINDS) || (folder && (!*folder || strlen(folder) >= sizeof dump_folder)))
    return FAIL(GRAFT_INVALID_ARGUMENT, "%s: the kinds are unknown, or the folder's name is empty or too long",
                __func__);
  pthread_once(&start_once, start);
  mutex_lock(&lock);
  if (folder)
    snprintf(dump_folder, sizeof dump_folder, "%s", folder);
  dumped_kinds = kinds;
  mutex_unlock(&lock);
  return GRAFT_OK;
}

/* Makes each folder on the way to a file. The writer reports one that is still missing. */
static void make_folders(char *path) {
  for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = 0;
    mkdir(path, 0777);
    *slash = '/';
  }
}

graft_status dump_view(graft_dump_kind kind, const graft_view *view) {
  static atomic_uint count;
  char path[PATH_MAX + 64];
  pthread_once(&start_once, start);
  if (!(dumped_kinds & kind))
    return GRAFT_OK;
  do { /* an earlier process may have had the same id */
    mutex_lock(&lock);
    snprintf(path, sizeof path, "%s/%s-%ld-%04u.json", dump_folder, kind == GRAFT_DUMP_GRAPHS ? "graph" : "partition",
             (long)getpid(), ++count);
    mutex_unlock(&lock);
  } while (access(path, F_OK) == 0);
  make_folders(path);
  graft_status status = graft_view_save(view, path);
  return status == GRAFT_OK ? status : FAIL(status, "GRAFT_DUMP: %s", graft_last_error());
}
