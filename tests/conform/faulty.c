#include "tests/conform/faults.h"

typedef const graft_backend *query_fn(uint32_t abi_major, uint32_t abi_minor);
query_fn device_query, plain_query, own_query;

const graft_host *core;
graft_pass sound_pass;
static graft_backend sound;

static bool is_based_on(const char *base) {
  const char *fault = getenv("FAULT");
  return fault && strncmp(fault, base, strlen(base)) == 0;
}

bool has_fault(const char *name) {
  const char *fault = getenv("FAULT"), *slash = fault ? strchr(fault, '/') : NULL;
  return slash && strcmp(slash + 1, name) == 0;
}

static graft_status register_pass(graft_registrar *registrar, const graft_pass *pass) {
  graft_pass spoiled = sound_pass = *pass;
  (is_based_on("device") ? spoil_device_pass : spoil_host_pass)(&spoiled);
  return core->register_pass(registrar, &spoiled);
}

static graft_status register_devices(graft_registrar *registrar, const graft_devices *devices) {
  graft_devices spoiled = *devices;
  spoil_devices(&spoiled);
  return core->register_devices(registrar, &spoiled);
}

static graft_status register_allocator(graft_registrar *registrar, const graft_allocator *allocator) {
  graft_allocator spoiled = *allocator;
  spoil_allocator(&spoiled);
  return core->register_allocator(registrar, &spoiled);
}

static graft_status plan_buffers(graft_lifetime *buffers, size_t count, size_t *out_bytes) {
  for (size_t i = 0; i < count && has_fault("short-lives"); i++)
    buffers[i].last -= buffers[i].last > buffers[i].first;
  GRAFT_TRY(core->plan_buffers(buffers, count, out_bytes));
  for (size_t i = 0; i < count && has_fault("one-offset"); i++)
    buffers[i].offset = 0;
  return GRAFT_OK;
}

static graft_status init(const graft_host *table, graft_registrar *registrar, void **out_state) {
  static graft_host changed;
  changed = *(core = table);
  changed.register_pass = register_pass;
  changed.register_devices = register_devices;
  changed.register_allocator = register_allocator;
  changed.plan_buffers = plan_buffers;
  return sound.init(&changed, registrar, out_state);
}

static const char *version(void *state) {
  (void)state;
  return getenv("FAULT");
}

const graft_backend *graft_backend_query(uint32_t abi_major, uint32_t abi_minor) {
  static graft_backend faulty;
  const graft_backend *base = (is_based_on("device") ? device_query
                               : is_based_on("own")  ? own_query
                                                     : plain_query)(abi_major, abi_minor);
  if (!base)
    return NULL;
  faulty = sound = *base;
  faulty.init = init;
  faulty.version = version;
  faulty.engine_kinds = has_fault("unknown-kind") ? 8 : faulty.engine_kinds;
  return &faulty;
}
