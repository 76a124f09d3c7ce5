#include "core/engine.h"

#include "core/devices.h"
#include "core/host_memory.h"

#include <errno.h>
#include <stdio.h>

/* Digits alone. */
static bool parse_count(const char *text, size_t *out_value) {
  char *end;
  errno = 0;
  *out_value = strtoul(text, &end, 10);
  return *text >= '0' && *text <= '9' && !*end && !errno;
}

static graft_status open_host(graft_engine *engine) {
  const char *setting = secure_getenv("GRAFT_NUM_THREADS");
  size_t count = threads_available();
  if (setting && *setting && (!parse_count(setting, &count) || count < 1 || count > THREADS_MAX))
    return FAIL(GRAFT_INVALID_ARGUMENT, "GRAFT_NUM_THREADS is \"%.40s\", and must be 1 to %d", setting, THREADS_MAX);
  engine->kind = GRAFT_ENGINE_CPU;
  engine->allocator = &host_allocator;
  engine->info = (graft_device_info){sizeof engine->info, "host", host_memory_limit(), false};
  engine->thread_count = (uint32_t)count;
  engine->threads = threads_create(engine->thread_count);
  return engine->threads ? GRAFT_OK : FAIL_MEMORY();
}

static graft_status open_device(graft_engine *engine, size_t number) {
  device_choice choice;
  GRAFT_TRY(devices_choose(engine->only, number, &choice));
  const graft_registrar *offers = &choice.owner->offers;
  GRAFT_TRY(offers->devices.open(choice.owner->state, choice.index, &engine->device));
  engine->kind = GRAFT_ENGINE_GPU;
  engine->owner = choice.owner;
  engine->devices = &offers->devices;
  engine->allocator = &offers->allocator;
  engine->info = choice.info;
  engine->thread_count = 1;
  return GRAFT_OK;
}

static graft_status create(graft_engine_kind kind, size_t number, backend *only, graft_engine **out_engine) {
  if (kind != GRAFT_ENGINE_CPU && kind != GRAFT_ENGINE_GPU)
    return FAIL(GRAFT_INVALID_ARGUMENT, "%d is no engine kind", (int)kind);
  if (kind == GRAFT_ENGINE_CPU && number != 0)
    return FAIL(GRAFT_NOT_FOUND, "there is no CPU engine %zu: the host is number 0", number);
  graft_engine *engine = object_create(sizeof *engine, TAG_ENGINE);
  if (!engine)
    return FAIL_MEMORY();
  pthread_mutex_init(&engine->lock, NULL);
  engine->only = only;
  graft_status status = kind == GRAFT_ENGINE_CPU ? open_host(engine) : open_device(engine, number);
  if (status == GRAFT_OK)
    *out_engine = engine;
  else
    graft_engine_destroy(engine);
  return status;
}

graft_status graft_engine_count(graft_engine_kind kind, size_t *out_count) {
  REQUIRE(out_count);
  if (kind == GRAFT_ENGINE_GPU)
    return devices_count(out_count);
  *out_count = 1;
  return kind == GRAFT_ENGINE_CPU ? GRAFT_OK : FAIL(GRAFT_INVALID_ARGUMENT, "%d is no engine kind", (int)kind);
}

graft_status graft_engine_create(graft_engine_kind kind, size_t index, graft_engine **out_engine) {
  REQUIRE(out_engine);
  return create(kind, index, NULL, out_engine);
}

graft_status graft_engine_open(const char *spec, graft_engine **out_engine) {
  REQUIRE(spec);
  REQUIRE(out_engine);
  char name[256];
  size_t length = strcspn(spec, ":"), number = 0;
  if (length == 0 || length >= sizeof name || (spec[length] && !parse_count(spec + length + 1, &number)))
    return FAIL(GRAFT_INVALID_ARGUMENT, "the engine \"%.99s\" is not cpu, gpu[:N] or BACKEND[:N]", spec);
  snprintf(name, sizeof name, "%.*s", (int)length, spec);
  if (strcmp(name, "cpu") == 0 || strcmp(name, "gpu") == 0)
    return create(name[0] == 'c' ? GRAFT_ENGINE_CPU : GRAFT_ENGINE_GPU, number, NULL, out_engine);
  backend *only;
  GRAFT_TRY(registry_find(name, &only));
  return create(only->vtable.engine_kinds & GRAFT_ENGINE_CPU ? GRAFT_ENGINE_CPU : GRAFT_ENGINE_GPU, number, only,
                out_engine);
}

void graft_engine_destroy(graft_engine *engine) {
  if (!object_release(engine, TAG_ENGINE))
    return;
  if (engine->devices)
    engine->devices->close(engine->device);
  threads_destroy(engine->threads);
  pthread_mutex_destroy(&engine->lock);
  free(engine);
}

graft_status graft_engine_describe(const graft_engine *engine, graft_engine_info *out_info) {
  REQUIRE_HANDLE(engine, TAG_ENGINE);
  graft_engine_info info = {sizeof info, engine->kind, engine->thread_count, engine->info.memory_bytes,
                            engine->info.name};
  return sized_export(out_info, &info, __func__);
}

graft_status engine_check_fit(const graft_engine *engine, size_t bytes, const char *what) {
  if (bytes <= engine->info.memory_bytes)
    return GRAFT_OK;
  return FAIL(GRAFT_OUT_OF_MEMORY, "%s needs %zu MiB of memory, and %s has %zu MiB", what, bytes >> 20,
              engine->devices ? engine->info.name : "the host", (size_t)(engine->info.memory_bytes >> 20));
}

graft_status engine_allocate(graft_engine *engine, size_t bytes, graft_memory_use use, void **out_memory) {
  *out_memory = NULL;
  GRAFT_TRY(engine_check_fit(engine, bytes, "a buffer"));
  return bytes ? engine->allocator->allocate(engine->device, bytes, use, out_memory) : GRAFT_OK;
}

void engine_free(graft_engine *engine, void *memory) {
  if (memory)
    engine->allocator->deallocate(engine->device, memory);
}

bool engine_admits(const graft_engine *engine, const backend *candidate) {
  if (engine->only || engine->owner)
    return candidate == (engine->only ? engine->only : engine->owner);
  return candidate->vtable.engine_kinds & GRAFT_ENGINE_CPU;
}
