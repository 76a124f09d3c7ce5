/* Most weights are read once, when they are packed, but any may be needed again for another shape. So a large copy goes
 * to a file without a name, whose pages the system can evict, and only a small one, or one that finds no room there,
 * stays in memory. */
#include "frontends/file/whole_file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { LEAST_ON_DISK = 16 << 20 };

/* What is copied: a regular file, or else memory. */
typedef struct original {
  int descriptor;
  const uint8_t *data;
  size_t bytes;
} original;

static graft_status fail_with_errno(void) {
  return graft_fail(errno == ENOMEM ? GRAFT_OUT_OF_MEMORY : GRAFT_INVALID_FILE, "%s", strerror(errno));
}

static graft_status refuse_change(void) {
  return graft_fail(GRAFT_INVALID_FILE, "it changed while it was being read");
}

static graft_status map(int descriptor, size_t bytes, whole_file *out_file) {
  void *mapping = bytes ? mmap(NULL, bytes, PROT_READ, MAP_PRIVATE, descriptor, 0) : NULL;
  if (mapping == MAP_FAILED)
    return fail_with_errno();
  *out_file = (whole_file){.data = mapping, .bytes = bytes};
  return GRAFT_OK;
}

/* It never takes more than half of what is free. Passing RLIMIT_FSIZE would end the process. */
static bool has_room(int descriptor, size_t bytes) {
  struct statvfs disk;
  struct rlimit limit;
  return fstatvfs(descriptor, &disk) == 0 && disk.f_bavail / 2 * disk.f_frsize >= bytes &&
         getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur >= bytes;
}

/* Btrfs and XFS share the blocks, and copy nothing. */
static bool fill_file(const original *source, int target) {
  if (!source->data && ioctl(target, FICLONE, source->descriptor) == 0)
    return true;
  for (off_t done = 0; (size_t)done < source->bytes;) {
    size_t left = source->bytes - (size_t)done;
    ssize_t count = source->data ? write(target, source->data + done, left)
                                 : sendfile(target, source->descriptor, &(off_t){done}, left);
    if (count == 0 || (count < 0 && errno != EINTR))
      return false;
    done += count > 0 ? count : 0;
  }
  return true;
}

static bool copy_to_disk(const original *source, whole_file *out_file) {
  const char *folder = secure_getenv("TMPDIR");
  int target = open(folder && *folder ? folder : "/var/tmp", O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
  if (target < 0)
    return false;
  bool is_copied =
      has_room(target, source->bytes) && fill_file(source, target) && map(target, source->bytes, out_file) == GRAFT_OK;
  close(target);
  return is_copied;
}

/* The mapping is shared, as private pages would come back as zeros. */
static graft_status copy_to_memory(const original *source, whole_file *out_file) {
  uint8_t *mapping = mmap(NULL, source->bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED)
    return fail_with_errno();
  *out_file = (whole_file){.data = mapping, .bytes = source->bytes};
  if (source->data)
    memcpy(mapping, source->data, source->bytes);
  for (size_t done = 0; !source->data && done < source->bytes;) {
    ssize_t count = pread(source->descriptor, mapping + done, source->bytes - done, (off_t)done);
    if (count == 0 || (count < 0 && errno != EINTR))
      return count ? fail_with_errno() : refuse_change();
    done += count > 0 ? (size_t)count : 0;
  }
  return mprotect(mapping, source->bytes, PROT_READ) == 0 ? GRAFT_OK : fail_with_errno();
}

static graft_status copy(original source, whole_file *out_file) {
  if (!source.bytes || (source.bytes >= LEAST_ON_DISK && copy_to_disk(&source, out_file)))
    return GRAFT_OK;
  return copy_to_memory(&source, out_file);
}

static graft_status take_regular(int descriptor, const struct stat *before, whole_file *out_file) {
  const char *maps = secure_getenv("GRAFT_MAP_MODELS");
  struct stat after;
  GRAFT_TRY(maps && strcmp(maps, "1") == 0 ? map(descriptor, (size_t)before->st_size, out_file)
                                           : copy((original){descriptor, NULL, (size_t)before->st_size}, out_file));
  out_file->is_regular = true;
  if (fstat(descriptor, &after) != 0)
    return fail_with_errno();
  bool is_same = after.st_size == before->st_size && after.st_mtim.tv_sec == before->st_mtim.tv_sec &&
                 after.st_mtim.tv_nsec == before->st_mtim.tv_nsec;
  return is_same ? GRAFT_OK : refuse_change();
}

static graft_status read_all(int descriptor, uint8_t **data, size_t *bytes) {
  for (size_t capacity = 0;;) {
    if (*bytes > INT32_MAX)
      return graft_fail(GRAFT_INVALID_FILE, "more than 2 GiB come from what is no regular file");
    if (*bytes == capacity) {
      uint8_t *grown = realloc(*data, capacity += capacity + 4096);
      if (!grown)
        return fail_with_errno();
      *data = grown;
    }
    ssize_t count = read(descriptor, *data + *bytes, capacity - *bytes);
    if (count <= 0 && !(count && errno == EINTR))
      return count ? fail_with_errno() : GRAFT_OK;
    *bytes += count > 0 ? (size_t)count : 0;
  }
}

static graft_status take_stream(int descriptor, whole_file *out_file) {
  uint8_t *data = NULL;
  size_t bytes = 0;
  graft_status status = read_all(descriptor, &data, &bytes);
  if (status == GRAFT_OK)
    status = file_from_bytes(data, bytes, out_file);
  free(data);
  return status;
}

graft_status file_open(const char *path, whole_file *out_file) {
  struct stat info;
  int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  *out_file = (whole_file){0};
  if (descriptor < 0)
    return fail_with_errno();
  graft_status status = fstat(descriptor, &info) == 0 && S_ISREG(info.st_mode)
                            ? take_regular(descriptor, &info, out_file)
                            : take_stream(descriptor, out_file);
  close(descriptor);
  if (status != GRAFT_OK)
    file_close(out_file);
  return status;
}

graft_status file_from_bytes(const void *data, size_t bytes, whole_file *out_file) {
  *out_file = (whole_file){0};
  return copy((original){-1, data, bytes}, out_file);
}

bool file_spill(const void *data, size_t bytes, whole_file *out_file) {
  return copy_to_disk(&(original){-1, data, bytes}, out_file);
}

bool file_is_pointer(const whole_file *file) {
  static const char start[] = "version https://git-lfs";
  return file->bytes >= strlen(start) && memcmp(file->data, start, strlen(start)) == 0;
}

static bool ends_with(const char *text, const char *end) {
  return strlen(text) >= strlen(end) && strcasecmp(text + strlen(text) - strlen(end), end) == 0;
}

/* Without either ending, the first byte decides: a model starts with the tag of its version. */
bool file_is_model(const char *path, const whole_file *file) {
  return ends_with(path, ".onnx") || (!ends_with(path, ".json") && file && file->bytes && file->data[0] == 0x08);
}

void file_close(whole_file *file) {
  if (file->data)
    munmap((void *)file->data, file->bytes);
  *file = (whole_file){0};
}
