/* The library's entry points, and a session's provider with its options. */
#include "frontends/ort/provider.h"

#include <stdlib.h>
#include <string.h>

#define NAME "GraftExecutionProvider"
#define PREFIX "ep.graftexecutionprovider."

typedef struct settings {
  const char *engine;
  size_t thread_count;
} settings;

static const char *provider_name(const ort_provider *self) {
  (void)self;
  return NAME;
}

static const char *shape_policy_name(int policy) {
  return (const char *[]){"auto", "exact", "ranges", NULL}[policy];
}

static const char *math_mode_name(int mode) {
  return graft_math_mode_name((graft_math_mode)mode);
}

static const char *scraps_name(int takes) {
  return (const char *[]){"leave", "take", NULL}[takes];
}

static graft_status find_choice(const char *key, const char *value, const char *(*name_of)(int), int *out_choice) {
  for (*out_choice = 0; name_of(*out_choice); ++*out_choice)
    if (strcmp(value, name_of(*out_choice)) == 0)
      return GRAFT_OK;
  graft_fail(GRAFT_INVALID_ARGUMENT, "the option %s is \"%.60s\", and must be one of:", key, value);
  for (int i = 0; name_of(i); i++)
    graft_fail(GRAFT_INVALID_ARGUMENT, "%s %s", graft_last_error(), name_of(i));
  return GRAFT_INVALID_ARGUMENT;
}

static graft_status set_option(provider *self, settings *chosen, const char *key, const char *value) {
  int choice;
  char *end;
  if (strcmp(key, "engine") == 0) {
    chosen->engine = value;
  } else if (strcmp(key, "threads") == 0) {
    chosen->thread_count = strtoul(value, &end, 10);
    if (*value < '0' || *value > '9' || *end)
      return FAIL(GRAFT_INVALID_ARGUMENT, "the option threads is \"%.60s\", and must be a number", value);
  } else if (strcmp(key, "math") == 0) {
    GRAFT_TRY(find_choice(key, value, math_mode_name, &choice));
    self->math_mode = (graft_math_mode)choice;
  } else if (strcmp(key, "shapes") == 0) {
    GRAFT_TRY(find_choice(key, value, shape_policy_name, &choice));
    self->shape_policy = (graft_shape_policy)choice;
  } else if (strcmp(key, "scraps") == 0) {
    GRAFT_TRY(find_choice(key, value, scraps_name, &choice));
    self->takes_scraps = choice;
  } else {
    return FAIL(GRAFT_INVALID_ARGUMENT, "there is no option \"%.60s\", but engine, math, shapes, threads and scraps",
                key);
  }
  return GRAFT_OK;
}

/* A first engine tells what the name stands for, and how many threads there may be. */
static graft_status open_engine(provider *self, const settings *chosen) {
  graft_engine_info info = {.size = sizeof info};
  GRAFT_TRY(graft_engine_open_with(
      chosen->engine, &(graft_engine_options){sizeof(graft_engine_options), .thread_count = chosen->thread_count},
      &self->engine));
  GRAFT_TRY(graft_engine_describe(self->engine, &info));
  if (info.kind != GRAFT_ENGINE_CPU)
    return GRAFT_OK;
  const graft_thread_pool pool = {sizeof pool, .parallel_for = threads_parallel_for, .thread_count = info.thread_count};
  graft_engine_destroy(self->engine);
  self->engine = NULL;
  return graft_engine_open_with(chosen->engine, &(graft_engine_options){sizeof(graft_engine_options), .pool = &pool},
                                &self->engine);
}

static graft_status configure(provider *self, const ort_session_options *options) {
  ort_pairs *entries;
  const char *const *keys, *const *values;
  size_t count;
  settings chosen = {.engine = "cpu"};
  graft_status status = GRAFT_OK;
  ORT_TRY(GetSessionOptionsConfigEntries(options, &entries));
  ort.GetKeyValuePairs(entries, &keys, &values, &count);
  for (size_t i = 0; i < count && status == GRAFT_OK; i++)
    if (strncmp(keys[i], PREFIX, strlen(PREFIX)) == 0)
      status = set_option(self, &chosen, keys[i] + strlen(PREFIX), values[i]);
  if (status == GRAFT_OK)
    status = open_engine(self, &chosen);
  ort.ReleaseKeyValuePairs(entries);
  return status;
}

static void release_provider(ort_factory *factory, ort_provider *base) {
  (void)factory;
  if (base)
    graft_engine_destroy(((provider *)base)->engine);
  free(base);
}

static ort_status *create_provider(ort_factory *factory, const ort_device *const *devices,
                                   const ort_pairs *const *metadata, size_t count, const ort_session_options *options,
                                   const ort_logger *logger, ort_provider **out_provider) {
  (void)devices;
  (void)metadata;
  (void)count;
  provider *self = calloc(1, sizeof *self);
  if (!self)
    return to_host(FAIL_MEMORY());
  self->base = (ort_provider){ORT_VERSION,
                              provider_name,
                              provider_choose_nodes,
                              provider_compile,
                              provider_release_infos,
                              .on_run_start = threads_start_run,
                              .on_run_end = threads_end_run};
  self->logger = logger;
  const graft_status status = configure(self, options);
  *out_provider = status == GRAFT_OK ? &self->base : NULL;
  if (status != GRAFT_OK)
    release_provider(factory, &self->base);
  return to_host(status);
}

/* Tensors cross in the host's memory whatever the engine is, so the provider stands on the CPU. */
static ort_status *list_devices(ort_factory *self, const ort_device *const *devices, size_t count, void **out_list,
                                size_t capacity, size_t *out_count) {
  *out_count = 0;
  for (size_t i = 0; i < count && capacity; i++)
    if (ort.HardwareDevice_Type(devices[i]) == ORT_DEVICE_CPU) {
      *out_count = 1;
      return ort.CreateEpDevice(self, devices[i], NULL, NULL, out_list);
    }
  return NULL;
}

static const char *factory_name(const ort_factory *self) {
  (void)self;
  return NAME;
}

static const char *vendor(const ort_factory *self) {
  (void)self;
  return "graft";
}

static uint32_t vendor_id(const ort_factory *self) {
  (void)self;
  return 0;
}

static const char *version(const ort_factory *self) {
  (void)self;
  return graft_version();
}

static ort_status *create_no_transfer(ort_factory *self, void **out_transfer) {
  (void)self;
  *out_transfer = NULL;
  return NULL;
}

static bool has_no_streams(const ort_factory *self) {
  (void)self;
  return false;
}

GRAFT_API ort_status *CreateEpFactories(const char *registered_name, const ort_base *base, const ort_logger *logger,
                                        ort_factory **out_list, size_t capacity, size_t *out_count) {
  static ort_factory factory = {ORT_VERSION,
                                factory_name,
                                vendor,
                                list_devices,
                                create_provider,
                                release_provider,
                                vendor_id,
                                version,
                                .create_data_transfer = create_no_transfer,
                                .is_stream_aware = has_no_streams};
  (void)registered_name;
  (void)logger;
  ort_status *status = ort.GetEpApi ? NULL : host_connect(base);
  *out_count = !status && capacity;
  if (*out_count)
    *out_list = &factory;
  return status ? status : to_host(threads_find_terminate_flag());
}

GRAFT_API ort_status *ReleaseEpFactory(ort_factory *factory) {
  (void)factory;
  return NULL;
}
