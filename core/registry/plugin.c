/* Loading one plugin file, and initialising its backend. */
#include "core/registry/registry.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

typedef const graft_backend *query_fn(uint32_t abi_major, uint32_t abi_minor);

void plugin_skip(backend *self, const char *reason) {
  self->skip_reason = strdup(reason);
  self->stage = BACKEND_BROKEN;
}

/* dlopen() raises SIGBUS on a file that was cut short, and blocks on a pipe. */
static graft_status check_elf(int file) {
  struct stat info;
  ElfW(Ehdr) header;
  if (fstat(file, &info) != 0 || !S_ISREG(info.st_mode))
    return FAIL(GRAFT_INVALID_FILE, "not a regular file");
  if (pread(file, &header, sizeof header, 0) != sizeof header || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
    return FAIL(GRAFT_INVALID_FILE, "not a shared object");
  if (header.e_phentsize != sizeof(ElfW(Phdr)))
    return FAIL(GRAFT_INVALID_FILE, "a shared object for another architecture");
  size_t size = (size_t)info.st_size;
  for (size_t i = 0; i < header.e_phnum; i++) {
    ElfW(Phdr) segment;
    if (pread(file, &segment, sizeof segment, (off_t)(header.e_phoff + i * sizeof segment)) != sizeof segment ||
        segment.p_offset > size || segment.p_filesz > size - segment.p_offset)
      return FAIL(GRAFT_INVALID_FILE, "the file is cut short");
  }
  return GRAFT_OK;
}

static graft_status check_file(const char *path) {
  int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0)
    return FAIL(GRAFT_INVALID_FILE, "cannot be read: %s", strerror(errno));
  graft_status status = check_elf(file);
  close(file);
  return status;
}

static graft_status query_vtable(void *handle, graft_backend *out_vtable) {
  query_fn *query = (query_fn *)dlsym(handle, "graft_backend_query");
  if (!query)
    return FAIL(GRAFT_INVALID_FILE, "not a graft backend: it does not export graft_backend_query");
  const graft_backend *vtable = query(GRAFT_ABI_MAJOR, GRAFT_ABI_MINOR);
  if (!vtable)
    return FAIL(GRAFT_INVALID_FILE, "does not work with ABI %d.%d", GRAFT_ABI_MAJOR, GRAFT_ABI_MINOR);
  sized_import(out_vtable, sizeof *out_vtable, vtable);
  out_vtable->name = NULL; /* the file's stem is the name */
  if (GRAFT_HAS(graft_backend, vtable, abi_minor) && vtable->abi_major != GRAFT_ABI_MAJOR)
    return FAIL(GRAFT_INVALID_FILE, "built for ABI %u.%u, and this core has %d.%d", vtable->abi_major,
                vtable->abi_minor, GRAFT_ABI_MAJOR, GRAFT_ABI_MINOR);
  if (!out_vtable->init)
    return FAIL(GRAFT_INVALID_FILE, "its vtable has no init function");
  if (!(out_vtable->engine_kinds & (GRAFT_ENGINE_CPU | GRAFT_ENGINE_GPU | GRAFT_ENGINE_NPU)))
    return FAIL(GRAFT_INVALID_FILE, "its engine kind, %u, is unknown: there are cpu (1), gpu (2) and npu (4)",
                out_vtable->engine_kinds);
  return GRAFT_OK;
}

static graft_status load(backend *self) {
  GRAFT_TRY(check_file(self->file));
  void *handle = dlopen(self->file, RTLD_NOW | RTLD_LOCAL);
  if (!handle)
    return FAIL(GRAFT_INVALID_FILE, "cannot be loaded: %s", dlerror());
  graft_status status = query_vtable(handle, &self->vtable);
  if (status != GRAFT_OK)
    dlclose(handle);
  return status;
}

void plugin_load(backend *self) {
  if (self->stage != BACKEND_FOUND)
    return;
  if (load(self) == GRAFT_OK)
    self->stage = BACKEND_LOADED;
  else
    plugin_skip(self, error_reason());
}

/* A backend that is built anew may compile other code under its old version. */
static graft_status digest_file(backend *self) {
  struct stat info;
  const int file = open(self->file, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  void *content = file < 0 || fstat(file, &info) != 0
                      ? MAP_FAILED
                      : mmap(NULL, (size_t)info.st_size, PROT_READ, MAP_PRIVATE, file, 0);
  const graft_status status =
      content == MAP_FAILED ? FAIL(GRAFT_INVALID_FILE, "cannot be read: %s", strerror(errno)) : GRAFT_OK;
  if (status == GRAFT_OK) {
    digest_of(content, (size_t)info.st_size, self->file_digest);
    munmap(content, (size_t)info.st_size);
  }
  if (file >= 0)
    close(file);
  return status;
}

static graft_status init(backend *self) {
  error_clear();
  self->offers = (graft_registrar){.name = self->name}; /* a fork may have cut an earlier try off */
  GRAFT_TRY(self->vtable.init(&host_table, &self->offers, &self->state));
  if (self->offers.devices.size && !self->offers.allocator.size)
    return FAIL(GRAFT_BACKEND_ERROR, "it registered devices, and no allocator");
  if (self->offers.devices.size && (self->vtable.engine_kinds & GRAFT_ENGINE_CPU))
    return FAIL(GRAFT_BACKEND_ERROR, "it registered devices, and also claims to serve the host engine");
  for (size_t i = 0; i < self->offers.pass_count; i++)
    if (self->offers.passes[i].save)
      return digest_file(self);
  return GRAFT_OK;
}

void plugin_init(backend *self) {
  if (self->stage != BACKEND_LOADED)
    return;
  if (init(self) == GRAFT_OK) {
    self->stage = BACKEND_READY;
    return;
  }
  free(self->offers.passes);
  free(self->offers.options);
  for (registered_op *op = self->offers.ops, *next; op; op = next) {
    next = op->next;
    free(op);
  }
  self->offers = (graft_registrar){0};
  plugin_skip(self, error_reason());
}
