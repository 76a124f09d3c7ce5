/* The options that backends declare. */
#include "base/os/mutex.h"
#include "core/registry/registry.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct option_entry {
  graft_option declared;
  char variable[128], value[sizeof((graft_option_info *)0)->value];
} option_entry;

static mutex lock; /* of the values */

static graft_status set(option_entry *self, const char *value) {
  if (strlen(value) >= sizeof self->value)
    return FAIL(GRAFT_INVALID_ARGUMENT, "a value has at most %zu bytes", sizeof self->value - 1);
  mutex_lock(&lock);
  error_clear();
  graft_status status = self->declared.set(self->declared.user, value);
  if (status == GRAFT_OK)
    snprintf(self->value, sizeof self->value, "%s", value);
  mutex_unlock(&lock);
  return status;
}

/* Unlike toupper(), this does not depend on the locale. */
static void make_variable_name(char *text) {
  for (; *text; text++)
    if (*text >= 'a' && *text <= 'z')
      *text -= 'a' - 'A';
    else if ((*text < 'A' || *text > 'Z') && (*text < '0' || *text > '9'))
      *text = '_';
}

graft_status option_register(graft_registrar *registrar, const graft_option *option) {
  REQUIRE(registrar);
  REQUIRE(option);
  option_entry entry;
  sized_import(&entry.declared, sizeof entry.declared, option);
  if (!entry.declared.name || !entry.declared.purpose || !entry.declared.initial || !entry.declared.set)
    return FAIL(GRAFT_INVALID_ARGUMENT, "an option needs a name, a purpose, an initial value and a set function");
  snprintf(entry.variable, sizeof entry.variable, "GRAFT_%.60s_%.60s", registrar->name, entry.declared.name);
  make_variable_name(entry.variable);
  const char *given = secure_getenv(entry.variable), *value = given && *given ? given : entry.declared.initial;
  if (set(&entry, value) != GRAFT_OK)
    return FAIL(GRAFT_INVALID_ARGUMENT, "%s is \"%.99s\": %s", entry.variable, value, error_reason());
  option_entry *grown = realloc(registrar->options, (registrar->option_count + 1) * sizeof entry);
  if (!grown)
    return FAIL_MEMORY();
  registrar->options = grown;
  grown[registrar->option_count++] = entry;
  return GRAFT_OK;
}

graft_status option_describe(const graft_registrar *registrar, uint32_t number, graft_option_info *out_info) {
  const option_entry *self = &registrar->options[number];
  graft_option_info info = {sizeof info, self->declared.name, self->declared.purpose, self->variable, ""};
  mutex_lock(&lock);
  memcpy(info.value, self->value, sizeof info.value);
  mutex_unlock(&lock);
  return sized_export(out_info, &info, "graft_backend_describe_option");
}

bool option_shapes_code(const graft_registrar *registrar, uint32_t number) {
  return !registrar->options[number].declared.leaves_code_alone;
}

graft_status graft_backend_set_option(const char *backend, const char *name, const char *value) {
  REQUIRE(backend);
  REQUIRE(name);
  REQUIRE(value);
  struct backend *owner;
  GRAFT_TRY(registry_find(backend, &owner));
  for (uint32_t i = 0; i < owner->offers.option_count; i++) {
    if (strcmp(owner->offers.options[i].declared.name, name) != 0)
      continue;
    if (set(&owner->offers.options[i], value) != GRAFT_OK)
      return FAIL(GRAFT_INVALID_ARGUMENT, "backend %s, option %s: %s", backend, name, error_reason());
    return graft_cache_clear(GRAFT_CACHE_COMPILED);
  }
  graft_fail(GRAFT_NOT_FOUND, "backend %s has no option \"%.99s\"; it has %u:", backend, name,
             owner->offers.option_count);
  for (uint32_t i = 0; i < owner->offers.option_count; i++)
    graft_fail(GRAFT_NOT_FOUND, "%s %s", graft_last_error(), owner->offers.options[i].declared.name);
  return GRAFT_NOT_FOUND;
}
