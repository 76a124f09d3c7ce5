/* Checks and keeps what a backend registers. */
#include "base/array.h"
#include "core/registry/registry.h"

static graft_status check_pattern(const graft_pass *pass) {
  size_t length = pass->pattern_length, ops = 0;
  uint64_t feeding = 0;
  if (length < 1 || length > GRAFT_PATTERN_MAX_NODES)
    return FAIL(GRAFT_INVALID_ARGUMENT, "pass %s: a pattern has 1 to %d nodes", pass->name, GRAFT_PATTERN_MAX_NODES);
  for (size_t i = 0; i < length; i++) {
    ops += pass->pattern[i].repeat > 1 ? pass->pattern[i].repeat : 1;
    for (size_t port = 0; port < GRAFT_PATTERN_PORTS; port++) {
      if (pass->pattern[i].inputs[port] > i)
        return FAIL(GRAFT_INVALID_ARGUMENT, "pass %s: node %zu is fed by a node that is not before it", pass->name,
                    i + 1);
      feeding |= UINT64_C(1) << pass->pattern[i].inputs[port];
    }
  }
  for (size_t i = 1; i < length; i++)
    if (!(feeding & (UINT64_C(1) << i)))
      return FAIL(GRAFT_INVALID_ARGUMENT, "pass %s: node %zu feeds no other", pass->name, i);
  if (ops > GRAFT_PATTERN_MAX_OPS)
    return FAIL(GRAFT_INVALID_ARGUMENT, "pass %s: a pattern matches at most %d ops", pass->name, GRAFT_PATTERN_MAX_OPS);
  return GRAFT_OK;
}

graft_status registrar_add_pass(graft_registrar *registrar, const graft_pass *pass) {
  REQUIRE(registrar);
  REQUIRE(pass);
  graft_pass copy;
  sized_import(&copy, sizeof copy, pass);
  if (!copy.name || !copy.pattern == !copy.search)
    return FAIL(GRAFT_INVALID_ARGUMENT, "a pass needs a name, and either a pattern or a search function");
  if (!copy.compile && !(copy.flags & GRAFT_PASS_UNSUPPORTED))
    return FAIL(GRAFT_INVALID_ARGUMENT, "pass %s has no compile function", copy.name);
  if (!copy.save != !copy.load)
    return FAIL(GRAFT_INVALID_ARGUMENT, "pass %s needs both a save and a load function, or neither", copy.name);
  for (size_t i = 0; i < copy.length_count; i++)
    if (!copy.lengths || copy.lengths[i] <= (i ? copy.lengths[i - 1] : 1) || copy.lengths[i] > INT32_MAX)
      return FAIL(GRAFT_INVALID_ARGUMENT, "pass %s: its lengths have to rise, from 2 to at most 2^31 - 1", copy.name);
  if (copy.pattern)
    GRAFT_TRY(check_pattern(&copy));
  if (!array_reserve(&registrar->passes, &registrar->pass_capacity, registrar->pass_count + 1, sizeof copy))
    return FAIL_MEMORY();
  size_t at = registrar->pass_count++;
  for (; at && registrar->passes[at - 1].priority < copy.priority; at--)
    registrar->passes[at] = registrar->passes[at - 1];
  registrar->passes[at] = copy;
  return GRAFT_OK;
}

graft_status registrar_set_allocator(graft_registrar *registrar, const graft_allocator *allocator) {
  REQUIRE(registrar);
  REQUIRE(allocator);
  graft_allocator copy;
  sized_import(&copy, sizeof copy, allocator);
  if (!copy.allocate || !copy.deallocate)
    return FAIL(GRAFT_INVALID_ARGUMENT, "the allocator lacks a required function");
  registrar->allocator = copy;
  return GRAFT_OK;
}

graft_status registrar_set_devices(graft_registrar *registrar, const graft_devices *devices) {
  REQUIRE(registrar);
  REQUIRE(devices);
  graft_devices copy;
  sized_import(&copy, sizeof copy, devices);
  if (!copy.describe || !copy.open || !copy.close || !copy.write || !copy.read || !copy.stream_create ||
      !copy.stream_wait || !copy.stream_destroy || !copy.event_wait || !copy.event_destroy)
    return FAIL(GRAFT_INVALID_ARGUMENT, "the device table lacks a required function");
  registrar->devices = copy;
  return GRAFT_OK;
}

graft_status registrar_set_layouts(graft_registrar *registrar, const graft_layouts *layouts) {
  REQUIRE(registrar);
  REQUIRE(layouts);
  graft_layouts copy;
  sized_import(&copy, sizeof copy, layouts);
  if (!copy.bytes || !copy.convert)
    return FAIL(GRAFT_INVALID_ARGUMENT, "the layout table lacks a required function");
  registrar->layouts = copy;
  return GRAFT_OK;
}
