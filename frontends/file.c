#include "frontends/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static graft_status refuse(void) {
  return graft_fail(errno == ENOMEM ? GRAFT_OUT_OF_MEMORY : GRAFT_INVALID_FILE, "%s", strerror(errno));
}

static graft_status read_all(int descriptor, whole_file *file) {
  for (size_t capacity = 0;;) {
    if (file->bytes > INT32_MAX)
      return graft_fail(GRAFT_INVALID_FILE, "more than 2 GiB come from what is no regular file");
    if (file->bytes == capacity) {
      uint8_t *grown = realloc((void *)file->data, capacity += capacity + 4096);
      if (!grown)
        return refuse();
      file->data = grown;
    }
    ssize_t count = read(descriptor, (uint8_t *)file->data + file->bytes, capacity - file->bytes);
    if (count <= 0 && !(count && errno == EINTR))
      return count ? refuse() : GRAFT_OK;
    file->bytes += count > 0 ? (size_t)count : 0;
  }
}

graft_status file_open(const char *path, whole_file *out_file) {
  struct stat info;
  void *mapping = MAP_FAILED;
  int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  *out_file = (whole_file){0};
  if (descriptor < 0)
    return refuse();
  if (fstat(descriptor, &info) == 0 && S_ISREG(info.st_mode))
    mapping = mmap(NULL, (size_t)info.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (mapping != MAP_FAILED)
    *out_file = (whole_file){mapping, (size_t)info.st_size, true};
  graft_status status = out_file->is_mapped ? GRAFT_OK : read_all(descriptor, out_file);
  close(descriptor);
  if (status != GRAFT_OK)
    file_close(out_file);
  return status;
}

bool file_is_pointer(const whole_file *file) {
  static const char start[] = "version https://git-lfs";
  return file->bytes >= strlen(start) && memcmp(file->data, start, strlen(start)) == 0;
}

void file_close(whole_file *file) {
  if (file->is_mapped)
    munmap((void *)file->data, file->bytes);
  else
    free((void *)file->data);
  *file = (whole_file){0};
}
