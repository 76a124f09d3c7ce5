#include "core/registry/registry.h"

#include "base/array.h"
#include "base/os/mutex.h"
#include "core/registry/devices.h"

#include <pthread.h>
#include <stdio.h>

/* Only the backends' stages change after the start, and under `lock`. */
static struct {
  backend **found; /* by number */
  backend **order; /* the selected ones as they are asked, then the others */
  size_t count, capacity, selected_count;
  graft_status status;
  char message[512];
} registry;
static pthread_once_t start_once = PTHREAD_ONCE_INIT;
static mutex lock;

static backend *find_named(const char *name, size_t length) {
  for (size_t i = 0; i < registry.count; i++)
    if (strncmp(registry.found[i]->name, name, length) == 0 && !registry.found[i]->name[length])
      return registry.found[i];
  return NULL;
}

static bool add_file(const char *path) {
  const char *stem = strrchr(path, '/') + 1;
  size_t length = strlen(stem) - strlen(".so");
  const backend *first = find_named(stem, length);
  if (first && strcmp(first->file, path) == 0)
    return true;
  if (registry.count == UINT16_MAX ||
      !array_reserve(&registry.found, &registry.capacity, registry.count + 1, sizeof(backend *)))
    return false;
  backend *self = calloc(1, sizeof *self);
  char *name = strndup(stem, length), *file = strdup(path);
  if (!self || !name || !file) {
    free(self);
    free(name);
    free(file);
    return false;
  }
  registry.found[registry.count++] = self;
  *self = (backend){.name = name, .file = file, .number = (uint32_t)registry.count, .listed_at = -1};
  self->is_selected = !first;
  if (first) {
    graft_fail(GRAFT_INVALID_FILE, "hidden by %s", first->file);
    plugin_skip(self, graft_last_error());
  }
  return true;
}

static graft_status refuse_name(const char *prefix, const char *name, size_t length) {
  char known[256] = "";
  for (size_t i = 0, at = 0; i < registry.count && at < sizeof known; i++)
    at += (size_t)snprintf(known + at, sizeof known - at, "%s%s", i ? ", " : "", registry.found[i]->name);
  return FAIL(GRAFT_NOT_FOUND, "%sno backend is named \"%.*s\" (found: %s)", prefix, length < 99 ? (int)length : 99,
              name, known[0] ? known : "none");
}

static graft_status apply_filter(const char *list) {
  graft_status status = GRAFT_OK;
  int32_t listed = 0;
  while (list && *(list += strspn(list, ", "))) {
    bool is_left_out = *list == '-';
    list += is_left_out;
    size_t length = strcspn(list, ", ");
    backend *named = find_named(list, length);
    if (named && is_left_out)
      named->is_selected = false;
    else if (named && named->listed_at < 0)
      named->listed_at = listed;
    else if (!named && !is_left_out)
      status = refuse_name("GRAFT_BACKENDS: ", list, length);
    listed += !is_left_out;
    list += length;
  }
  /* The filter applies before loading, so the one backend that stays unasked has to be known by its name. */
  for (size_t i = 0; listed && i < registry.count; i++)
    if (registry.found[i]->listed_at < 0 && strcmp(registry.found[i]->name, "fake") != 0)
      registry.found[i]->is_selected = false;
  return status;
}

static bool is_in_use(const backend *self) {
  return self->is_selected && self->stage != BACKEND_BROKEN;
}

static int compare_backends(const void *left, const void *right) {
  const backend *a = *(backend *const *)left, *b = *(backend *const *)right;
  bool a_is_last = a->vtable.priority <= GRAFT_PRIORITY_UNSUPPORTED;
  bool b_is_last = b->vtable.priority <= GRAFT_PRIORITY_UNSUPPORTED;
  if (is_in_use(a) != is_in_use(b))
    return is_in_use(a) ? -1 : 1;
  if (is_in_use(a) && a_is_last != b_is_last)
    return a_is_last ? 1 : -1;
  if (is_in_use(a) && a->listed_at != b->listed_at)
    return (uint32_t)a->listed_at < (uint32_t)b->listed_at ? -1 : 1;
  if (is_in_use(a) && a->vtable.priority != b->vtable.priority)
    return a->vtable.priority > b->vtable.priority ? -1 : 1;
  return a->number < b->number ? -1 : 1;
}

static const char *reason_of(const backend *self) {
  return self->skip_reason ? self->skip_reason : "out of memory";
}

static graft_status refuse_broken(const backend *self) {
  return FAIL(GRAFT_BACKEND_ERROR, "backend %s (%s): %s", self->name, self->file, reason_of(self));
}

static graft_status find_and_load(void) {
  if (!discover_plugins(add_file) || !(registry.order = array_create(registry.count, sizeof(backend *)))) {
    registry.count = 0;
    return FAIL_MEMORY();
  }
  graft_status status = apply_filter(secure_getenv("GRAFT_BACKENDS"));
  snprintf(registry.message, sizeof registry.message, "%s", graft_last_error());
  for (size_t i = 0; i < registry.count; i++) {
    registry.order[i] = registry.found[i];
    if (registry.found[i]->is_selected)
      plugin_load(registry.found[i]);
    registry.selected_count += is_in_use(registry.found[i]);
  }
  qsort(registry.order, registry.count, sizeof(backend *), compare_backends);
  if (status != GRAFT_OK)
    return FAIL(status, "%s", registry.message);
  for (size_t i = 0; i < registry.count; i++)
    if (registry.found[i]->listed_at >= 0 && registry.found[i]->stage == BACKEND_BROKEN)
      return refuse_broken(registry.found[i]);
  return GRAFT_OK;
}

static void start(void) {
  registry.status = find_and_load();
  snprintf(registry.message, sizeof registry.message, "%s", graft_last_error());
}

graft_status registry_selected(backend *const **out_list, size_t *out_count) {
  pthread_once(&start_once, start);
  *out_list = registry.order;
  *out_count = registry.selected_count;
  return registry.status == GRAFT_OK ? GRAFT_OK : FAIL(registry.status, "%s", registry.message);
}

graft_status registry_prepare(backend *self) {
  if (self->stage < BACKEND_READY) {
    mutex_lock(&lock);
    plugin_load(self);
    plugin_init(self);
    mutex_unlock(&lock);
  }
  return self->stage == BACKEND_READY ? GRAFT_OK : refuse_broken(self);
}

graft_status registry_try(backend *self, bool *out_is_ready) {
  graft_status status = registry_prepare(self);
  *out_is_ready = status == GRAFT_OK;
  return self->listed_at >= 0 ? status : GRAFT_OK;
}

graft_status registry_find(const char *name, backend **out_backend) {
  pthread_once(&start_once, start);
  *out_backend = find_named(name, strlen(name));
  return *out_backend ? registry_prepare(*out_backend) : refuse_name("", name, strlen(name));
}

size_t registry_count(void) {
  pthread_once(&start_once, start);
  return registry.count;
}

backend *registry_numbered(uint64_t number) {
  pthread_once(&start_once, start);
  backend *self = number >= 1 && number <= registry.count ? registry.found[number - 1] : NULL;
  return self && self->stage == BACKEND_READY ? self : NULL;
}

graft_status graft_backend_count(size_t *out_count) {
  REQUIRE(out_count);
  backend *const *selected;
  graft_status status = registry_selected(&selected, out_count);
  *out_count = registry.count;
  return status;
}

static graft_status backend_at(size_t index, backend **out_backend) {
  pthread_once(&start_once, start);
  if (index >= registry.count)
    return FAIL(GRAFT_NOT_FOUND, "there is no backend %zu: %zu were found", index, registry.count);
  *out_backend = registry.order[index];
  if ((*out_backend)->is_selected)
    registry_prepare(*out_backend); /* a failure shows as its skip reason */
  return GRAFT_OK;
}

graft_status graft_backend_describe(size_t index, graft_backend_info *out_info) {
  backend *self;
  GRAFT_TRY(backend_at(index, &self));
  graft_backend_info info = {.size = sizeof info, .name = self->name, .file = self->file, .summary = ""};
  backend_stage stage = self->stage;
  if (stage == BACKEND_BROKEN)
    info.skip_reason = reason_of(self);
  else if (!self->is_selected)
    info.skip_reason = "left out by GRAFT_BACKENDS";
  if (stage >= BACKEND_READY) {
    info.priority = self->vtable.priority;
    info.abi_major = self->vtable.abi_major;
    info.abi_minor = self->vtable.abi_minor;
    info.engine_kinds = self->vtable.engine_kinds;
    info.device_count = self->offers.devices.count;
    info.option_count = self->offers.option_count;
  }
  const char *summary = stage == BACKEND_READY && self->vtable.summary ? self->vtable.summary(self->state) : NULL;
  if (summary)
    info.summary = summary;
  return sized_export(out_info, &info, __func__);
}

graft_status graft_backend_describe_device(size_t index, uint32_t device, graft_device_info *out_info) {
  backend *self;
  device_choice choice;
  GRAFT_TRY(backend_at(index, &self));
  GRAFT_TRY(devices_choose(devices_kind_of(self), self, device, &choice));
  return sized_export(out_info, &choice.info, __func__);
}

graft_status graft_backend_describe_option(size_t index, uint32_t option, graft_option_info *out_info) {
  backend *self;
  GRAFT_TRY(backend_at(index, &self));
  if (self->stage != BACKEND_READY || option >= self->offers.option_count)
    return FAIL(GRAFT_NOT_FOUND, "backend %s has no option %u", self->name, option);
  return option_describe(&self->offers, option, out_info);
}
