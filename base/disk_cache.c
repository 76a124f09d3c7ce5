#include "base/disk_cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { NAME_DIGITS = 16 };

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

uint64_t sdk_fnv1a(const void *data, size_t bytes) {
  return hash_of(UINT64_C(0xcbf29ce484222325), data, bytes);
}

static bool find_folder(const sdk_shelf *shelf, char *folder) {
  const char *own = secure_getenv("GRAFT_CACHE_DIR"), *xdg = secure_getenv("XDG_CACHE_HOME"),
             *home = secure_getenv("HOME");
  int length = PATH_MAX;
  if (own && *own)
    length = snprintf(folder, PATH_MAX, "%s/%s", own, shelf->name);
  else if (xdg && *xdg == '/')
    length = snprintf(folder, PATH_MAX, "%s/graft/%s", xdg, shelf->name);
  else if (home && *home)
    length = snprintf(folder, PATH_MAX, "%s/.cache/graft/%s", home, shelf->name);
  return length < PATH_MAX - 64;
}

static bool find_path(const sdk_disk_key *key, char *path) {
  uint64_t hash = hash_of(sdk_fnv1a(key->identity, strlen(key->identity) + 1), key->bytes, key->length);
  return find_folder(key->shelf, path) && snprintf(path + strlen(path), 40, "/%016" PRIx64 ".%s", hash, key->kind) < 40;
}

static void *read_entry(const sdk_disk_key *key, FILE *file, size_t *out_bytes) {
  size_t identity_bytes = strlen(key->identity) + 1;
  entry_head head;
  struct stat info;
  if (fstat(fileno(file), &info) != 0 || !S_ISREG(info.st_mode) || fread(&head, sizeof head, 1, file) != 1 ||
      memcmp(head.magic, magic, sizeof magic) != 0 || head.key_bytes != identity_bytes + key->length ||
      head.data_bytes > (uint64_t)info.st_size)
    return NULL;
  char *body = malloc(head.key_bytes + head.data_bytes);
  if (body && fread(body, head.key_bytes + head.data_bytes, 1, file) == 1 &&
      memcmp(body, key->identity, identity_bytes) == 0 && memcmp(body + identity_bytes, key->bytes, key->length) == 0 &&
      key->shelf->checksum(body + head.key_bytes, head.data_bytes) == head.checksum) {
    *out_bytes = head.data_bytes;
    return memmove(body, body + head.key_bytes, head.data_bytes);
  }
  free(body);
  return NULL;
}

void *sdk_disk_load(const sdk_disk_key *key, size_t *out_bytes) {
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

static double capacity_bytes(const sdk_shelf *shelf) {
  const char *text = secure_getenv("GRAFT_DISK_CACHE_CAPACITY");
  bool is_number = text && *text && !text[strspn(text, "0123456789")];
  return (is_number ? (double)strtoull(text, NULL, 10) : (double)shelf->default_mib) * (1 << 20);
}

static void evict(const char *folder, double room) {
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

static int write_entry(const sdk_disk_key *key, const void *data, size_t bytes, int descriptor) {
  const size_t identity_bytes = strlen(key->identity) + 1;
  entry_head head = {"", identity_bytes + key->length, bytes, key->shelf->checksum(data, bytes)};
  memcpy(head.magic, magic, sizeof magic);
  FILE *file = fdopen(descriptor, "wb");
  const bool is_whole = file && fwrite(&head, sizeof head, 1, file) && fwrite(key->identity, identity_bytes, 1, file) &&
                        fwrite(key->bytes, 1, key->length, file) == key->length &&
                        fwrite(data, 1, bytes, file) == bytes;
  const int cause = is_whole ? 0 : errno;
  return (file ? fclose(file) : close(descriptor)) == 0 || cause ? cause : errno;
}

int sdk_disk_store(const sdk_disk_key *key, const void *data, size_t bytes) {
  char path[PATH_MAX], partial[PATH_MAX + 8];
  const double room = capacity_bytes(key->shelf);
  if ((double)(sizeof(entry_head) + strlen(key->identity) + key->length + bytes) >= room &&
      strcmp(key->kind, "tile") != 0)
    return EFBIG;
  if (!find_path(key, path))
    return ENOENT;
  make_folders(path);
  snprintf(partial, sizeof partial, "%s.XXXXXX", path);
  const int descriptor = mkostemp(partial, O_CLOEXEC);
  if (descriptor < 0)
    return errno;
  int cause = write_entry(key, data, bytes, descriptor);
  if (!cause && rename(partial, path) != 0)
    cause = errno;
  if (cause)
    unlink(partial);
  *strrchr(path, '/') = 0;
  evict(path, room);
  return cause;
}
