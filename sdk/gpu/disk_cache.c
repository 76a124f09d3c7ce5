/* Built kernels and tuned tiles on disk. docs/formats.md has the format. An entry appears by a rename, so processes
 * need no lock. */
#include "sdk/gpu/driver.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DEFAULT_MIB = 256, NAME_DIGITS = 16 };

typedef struct entry_head {
  char magic[8];
  uint64_t key_bytes, data_bytes, checksum; /* the key is the device's identity with its zero, and the caller's bytes */
} entry_head;

static const char magic[8] = "graftkc1";

/* FNV-1a. */
static uint64_t hash_of(uint64_t hash, const void *data, size_t bytes) {
  for (size_t i = 0; i < bytes; i++)
    hash = (hash ^ ((const unsigned char *)data)[i]) * UINT64_C(0x100000001b3);
  return hash;
}
#define HASH_START UINT64_C(0xcbf29ce484222325)

static bool find_folder(char *folder) {
  const char *own = secure_getenv("GRAFT_CACHE_DIR"), *xdg = secure_getenv("XDG_CACHE_HOME"),
             *home = secure_getenv("HOME");
  int length = PATH_MAX;
  if (own && *own)
    length = snprintf(folder, PATH_MAX, "%s/v1", own);
  else if (xdg && *xdg == '/')
    length = snprintf(folder, PATH_MAX, "%s/graft/v1", xdg);
  else if (home && *home)
    length = snprintf(folder, PATH_MAX, "%s/.cache/graft/v1", home);
  return length < PATH_MAX - 64;
}

static bool find_path(const gpu_cache_key *key, char *path) {
  const char *identity = key->device->identity;
  uint64_t hash = hash_of(hash_of(HASH_START, identity, strlen(identity) + 1), key->bytes, key->length);
  return find_folder(path) && snprintf(path + strlen(path), 40, "/%016" PRIx64 ".%s", hash, key->kind) < 40;
}

static void *read_entry(const gpu_cache_key *key, FILE *file, size_t *out_bytes) {
  size_t identity_bytes = strlen(key->device->identity) + 1;
  entry_head head;
  struct stat info;
  if (fstat(fileno(file), &info) != 0 || !S_ISREG(info.st_mode) || fread(&head, sizeof head, 1, file) != 1 ||
      memcmp(head.magic, magic, sizeof magic) != 0 || head.key_bytes != identity_bytes + key->length ||
      head.data_bytes > (uint64_t)info.st_size)
    return NULL;
  char *body = malloc(head.key_bytes + head.data_bytes);
  if (body && fread(body, head.key_bytes + head.data_bytes, 1, file) == 1 &&
      memcmp(body, key->device->identity, identity_bytes) == 0 &&
      memcmp(body + identity_bytes, key->bytes, key->length) == 0 &&
      hash_of(HASH_START, body + head.key_bytes, head.data_bytes) == head.checksum) {
    *out_bytes = head.data_bytes;
    return memmove(body, body + head.key_bytes, head.data_bytes);
  }
  free(body);
  return NULL;
}

void *gpu_cache_load(const gpu_cache_key *key, size_t *out_bytes) {
  char path[PATH_MAX];
  int descriptor = find_path(key, path) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
  FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "rb");
  void *data = file ? read_entry(key, file, out_bytes) : NULL;
  if (data)
    futimens(descriptor, NULL); /* eviction goes by the time of the last use */
  if (file)
    fclose(file);
  else if (descriptor >= 0)
    close(descriptor);
  return data;
}

typedef struct listed_entry {
  struct timespec used;
  off_t bytes;
  const char *name;
} listed_entry;

/* Only what this file could have written, the leftovers of a crash too. */
static int is_evictable(const struct dirent *entry) {
  const char *name = entry->d_name;
  return strspn(name, "0123456789abcdef") == NAME_DIGITS && name[NAME_DIGITS] == '.' &&
         strcmp(name + NAME_DIGITS, ".tile") != 0;
}

static int compare_newest_first(const void *left, const void *right) {
  const struct timespec *a = &((const listed_entry *)left)->used, *b = &((const listed_entry *)right)->used;
  if (a->tv_sec != b->tv_sec)
    return a->tv_sec > b->tv_sec ? -1 : 1;
  return (a->tv_nsec < b->tv_nsec) - (a->tv_nsec > b->tv_nsec);
}

static double capacity_bytes(void) {
  const char *text = secure_getenv("GRAFT_DISK_CACHE_CAPACITY");
  bool is_number = text && *text && !text[strspn(text, "0123456789")];
  return (is_number ? (double)strtoull(text, NULL, 10) : DEFAULT_MIB) * (1 << 20);
}

static void evict(const char *folder) {
  struct dirent **names;
  int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  int count = descriptor < 0 ? -1 : scandir(folder, &names, is_evictable, NULL);
  listed_entry *entries = count > 0 ? calloc((size_t)count, sizeof *entries) : NULL;
  for (int i = 0; entries && i < count; i++) {
    struct stat info = {0};
    fstatat(descriptor, names[i]->d_name, &info, AT_SYMLINK_NOFOLLOW);
    entries[i] = (listed_entry){info.st_mtim, info.st_size, names[i]->d_name};
  }
  if (entries)
    qsort(entries, (size_t)count, sizeof *entries, compare_newest_first);
  double room = capacity_bytes();
  for (int i = 0; entries && i < count; i++)
    if ((room -= (double)entries[i].bytes) < 0)
      unlinkat(descriptor, entries[i].name, 0);
  for (int i = 0; i < count; i++)
    free(names[i]);
  if (count >= 0)
    free(names);
  if (descriptor >= 0)
    close(descriptor);
  free(entries);
}

static void make_folders(char *path) {
  for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = 0;
    mkdir(path, 0700);
    *slash = '/';
  }
}

void gpu_cache_store(const gpu_cache_key *key, const void *data, size_t bytes) {
  char path[PATH_MAX], partial[PATH_MAX + 8];
  size_t identity_bytes = strlen(key->device->identity) + 1;
  entry_head head = {"", identity_bytes + key->length, bytes, hash_of(HASH_START, data, bytes)};
  memcpy(head.magic, magic, sizeof magic);
  if (!find_path(key, path))
    return;
  make_folders(path);
  snprintf(partial, sizeof partial, "%s.XXXXXX", path);
  int descriptor = mkostemp(partial, O_CLOEXEC);
  if (descriptor < 0)
    return;
  bool is_whole = write(descriptor, &head, sizeof head) == sizeof head &&
                  write(descriptor, key->device->identity, identity_bytes) == (ssize_t)identity_bytes &&
                  write(descriptor, key->bytes, key->length) == (ssize_t)key->length &&
                  write(descriptor, data, bytes) == (ssize_t)bytes;
  if (close(descriptor) != 0 || !is_whole || rename(partial, path) != 0)
    unlink(partial);
  *strrchr(path, '/') = 0;
  evict(path);
}
