#include "core/device/engine.h"

#include "core/registry/devices.h"
#include "core/support/host_memory.h"
#include "core/support/settings.h"

#include <stdio.h>

graft_status engine_import_pool(const graft_thread_pool *pool, graft_thread_pool *out_copy) {
  sized_import(out_copy, sizeof *out_copy, pool);
  if (!out_copy->parallel_for || !out_copy->thread_count)
    return FAIL(GRAFT_INVALID_ARGUMENT, "a thread pool needs its size, a parallel_for function and a thread count");
  if (out_copy->thread_count > THREADS_MAX)
    out_copy->thread_count = THREADS_MAX;
  return GRAFT_OK;
}

static graft_status count_threads(const graft_engine *engine, size_t *count) {
  if (*count > THREADS_MAX)
    return FAIL(GRAFT_INVALID_ARGUMENT, "an engine has at most %d threads, not %zu", THREADS_MAX, *count);
  if (!*count)
    *count = engine->user_pool.thread_count;
  if (!*count)
    GRAFT_TRY(setting_count("GRAFT_NUM_THREADS", 1, THREADS_MAX, count));
  if (!*count)
    *count = threads_available();
  return GRAFT_OK;
}

static graft_status open_host(graft_engine *engine, graft_engine_options options) {
  if (options.allocator)
    sized_import(&engine->user_allocator, sizeof engine->user_allocator, options.allocator);
  if (options.allocator && (!engine->user_allocator.allocate || !engine->user_allocator.deallocate))
    return FAIL(GRAFT_INVALID_ARGUMENT, "an allocator needs its size and both functions");
  if (options.pool)
    GRAFT_TRY(engine_import_pool(options.pool, &engine->user_pool));
  GRAFT_TRY(count_threads(engine, &options.thread_count));
  engine->kind = GRAFT_ENGINE_CPU;
  engine->allocator = &host_allocator;
  engine->info = (graft_device_info){.size = sizeof engine->info, .name = "host", .memory_bytes = host_memory_limit()};
  engine->thread_count = (uint32_t)options.thread_count;
  if (options.pool)
    return GRAFT_OK;
  engine->threads = threads_create(engine->thread_count);
  return engine->threads ? GRAFT_OK : FAIL_MEMORY();
}

static void take_device(graft_engine *engine, backend *owner, void *device, const graft_device_info *info) {
  engine->kind = devices_kind_of(owner);
  engine->owner = owner;
  engine->device = device;
  engine->devices = &owner->offers.devices;
  engine->allocator = &owner->offers.allocator;
  engine->info = *info;
  engine->thread_count = 1;
}

static graft_status open_device(graft_engine *engine, graft_engine_kind kind, size_t number) {
  device_choice choice;
  void *device;
  GRAFT_TRY(devices_choose(kind, engine->only, number, &choice));
  GRAFT_TRY(choice.owner->offers.devices.open(choice.owner->state, choice.index, &device));
  take_device(engine, choice.owner, device, &choice.info);
  engine->kind = kind;
  return GRAFT_OK;
}

static void free_engine(cache_owner *owner) {
  graft_engine *engine = (graft_engine *)((char *)owner - offsetof(graft_engine, compiled));
  if (engine->devices && !engine_is_left_behind(engine))
    engine->devices->close(engine->device);
  graft_engine_destroy(engine->host);
  threads_destroy(engine->threads);
  free(engine);
}

static graft_engine *new_engine(backend *only) {
  graft_engine *engine = object_create(sizeof *engine, TAG_ENGINE);
  if (engine) {
    cache_owner_init(&engine->compiled, free_engine);
    engine->only = only;
    engine->generation = fork_generation();
  }
  return engine;
}

static graft_status finish(graft_engine *engine, graft_status status, bool falls_back, graft_engine **out_engine) {
  if (status == GRAFT_OK && falls_back) {
    engine->host = new_engine(NULL);
    status = engine->host ? open_host(engine->host, (graft_engine_options){0}) : FAIL_MEMORY();
  }
  if (status == GRAFT_OK)
    *out_engine = engine;
  else
    graft_engine_destroy(engine);
  return status;
}

graft_status engine_adopt(backend *owner, void *device, const graft_device_info *info, graft_engine **out_engine) {
  graft_engine *engine = new_engine(NULL);
  if (!engine) {
    owner->offers.devices.close(device);
    return FAIL_MEMORY();
  }
  take_device(engine, owner, device, info);
  return finish(engine, cache_check_settings(), true, out_engine);
}

static graft_status check_kind(graft_engine_kind kind) {
  return graft_engine_kind_name(kind) ? GRAFT_OK : FAIL(GRAFT_INVALID_ARGUMENT, "%d is no engine kind", (int)kind);
}

static graft_status create(graft_engine_kind kind, size_t number, backend *only, const graft_engine_options *given,
                           graft_engine **out_engine) {
  graft_engine_options options = {0};
  if (given)
    GRAFT_TRY(sized_take(&options, sizeof options, given, "the engine's options"));
  GRAFT_TRY(check_kind(kind));
  if (kind != GRAFT_ENGINE_CPU && (options.allocator || options.pool || options.thread_count))
    return FAIL(GRAFT_INVALID_ARGUMENT, "an allocator, a thread pool and a thread count are for CPU engines");
  GRAFT_TRY(cache_check_settings());
  if (kind == GRAFT_ENGINE_CPU && number != 0)
    return FAIL(GRAFT_NOT_FOUND, "there is no CPU engine %zu: the host is number 0", number);
  graft_engine *engine = new_engine(only);
  if (!engine)
    return FAIL_MEMORY();
  graft_status status = kind == GRAFT_ENGINE_CPU ? open_host(engine, options) : open_device(engine, kind, number);
  return finish(engine, status, kind != GRAFT_ENGINE_CPU && !options.has_no_fallback, out_engine);
}

graft_status graft_engine_count(graft_engine_kind kind, size_t *out_count) {
  REQUIRE(out_count);
  GRAFT_TRY(check_kind(kind));
  *out_count = 1;
  return kind == GRAFT_ENGINE_CPU ? GRAFT_OK : devices_count(kind, out_count);
}

graft_status graft_engine_create(graft_engine_kind kind, size_t index, graft_engine **out_engine) {
  REQUIRE(out_engine);
  return create(kind, index, NULL, NULL, out_engine);
}

graft_status graft_engine_open(const char *spec, graft_engine **out_engine) {
  return graft_engine_open_with(spec, NULL, out_engine);
}

graft_status graft_engine_open_with(const char *spec, const graft_engine_options *options, graft_engine **out_engine) {
  REQUIRE(spec);
  REQUIRE(out_engine);
  char name[256];
  size_t length = strcspn(spec, ":"), number = 0;
  if (length == 0 || length >= sizeof name || (spec[length] && !parse_count(spec + length + 1, &number)))
    return FAIL(GRAFT_INVALID_ARGUMENT, "the engine \"%.99s\" is not cpu, gpu[:N], npu[:N] or BACKEND[:N]", spec);
  snprintf(name, sizeof name, "%.*s", (int)length, spec);
  for (graft_engine_kind kind = GRAFT_ENGINE_CPU; graft_engine_kind_name(kind); kind *= 2)
    if (strcmp(name, graft_engine_kind_name(kind)) == 0)
      return create(kind, number, NULL, options, out_engine);
  backend *only;
  const graft_status status = registry_find(name, &only);
  if (status == GRAFT_NOT_FOUND)
    return FAIL(status, "%s, and the engine kinds are cpu, gpu and npu", graft_last_error());
  GRAFT_TRY(status);
  return create(devices_kind_of(only), number, only, options, out_engine);
}

void graft_engine_destroy(graft_engine *engine) {
  if (object_release(engine, TAG_ENGINE))
    cache_owner_close(&engine->compiled);
}

graft_status graft_engine_describe(const graft_engine *engine, graft_engine_info *out_info) {
  REQUIRE_HANDLE(engine, TAG_ENGINE);
  graft_engine_info info = {sizeof info,          engine->kind,
                            engine->thread_count, engine->info.memory_bytes,
                            engine->info.name,    engine->owner ? engine->owner->name : NULL};
  return sized_export(out_info, &info, __func__);
}

graft_status graft_engine_trim(graft_engine *engine) {
  REQUIRE_HANDLE(engine, TAG_ENGINE);
  GRAFT_TRY(engine_check_process(engine));
  if (engine->allocator->trim)
    engine->allocator->trim(engine->device);
  return GRAFT_OK;
}

graft_status engine_check_process(const graft_engine *engine) {
  if (!engine_is_left_behind(engine))
    return GRAFT_OK;
  return FAIL(GRAFT_INVALID_ARGUMENT, "%s was opened before fork(), and only the parent can use it", engine->info.name);
}

graft_status engine_check_fit(const graft_engine *engine, size_t bytes, const char *what) {
  if (bytes <= engine->info.memory_bytes)
    return GRAFT_OK;
  return FAIL(GRAFT_OUT_OF_MEMORY, "%s needs %zu MiB of memory, and %s has %zu MiB", what, bytes >> 20,
              engine->devices ? engine->info.name : "the host", (size_t)(engine->info.memory_bytes >> 20));
}

static graft_status allocate_from_user(const graft_host_allocator *user, size_t bytes, graft_memory_use use,
                                       void **out_memory) {
  enum { ALIGNMENT = 64 };
  void *memory = user->allocate(user->user, bytes, ALIGNMENT, use);
  if (!memory)
    return FAIL(GRAFT_OUT_OF_MEMORY, "the engine's allocator refused %zu bytes", bytes);
  if ((uintptr_t)memory % ALIGNMENT) {
    user->deallocate(user->user, memory);
    return FAIL(GRAFT_INVALID_ARGUMENT, "the engine's allocator gave memory that is not aligned to %d bytes",
                ALIGNMENT);
  }
  *out_memory = memory;
  return GRAFT_OK;
}

graft_status engine_allocate(graft_engine *engine, size_t bytes, graft_memory_use use, void **out_memory) {
  *out_memory = NULL;
  GRAFT_TRY(engine_check_process(engine));
  GRAFT_TRY(engine_check_fit(engine, bytes, "a buffer"));
  if (bytes && engine->user_allocator.size)
    return allocate_from_user(&engine->user_allocator, bytes, use, out_memory);
  return bytes ? engine->allocator->allocate(engine->device, bytes, use, out_memory) : GRAFT_OK;
}

void engine_free(graft_engine *engine, void *memory) {
  if (memory && engine->user_allocator.size)
    engine->user_allocator.deallocate(engine->user_allocator.user, memory);
  else if (memory && !engine_is_left_behind(engine))
    engine->allocator->deallocate(engine->device, memory);
}

bool engine_admits(const graft_engine *engine, const backend *candidate) {
  if (engine->only || engine->owner)
    return candidate == (engine->only ? engine->only : engine->owner);
  return candidate->vtable.engine_kinds & GRAFT_ENGINE_CPU;
}
