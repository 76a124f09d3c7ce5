#include "core/support/settings.h"

#include <errno.h>
#include <stdlib.h>

bool parse_count(const char *text, size_t *out_value) {
  char *end;
  errno = 0;
  *out_value = strtoul(text, &end, 10);
  return *text >= '0' && *text <= '9' && !*end && !errno;
}

graft_status setting_count(const char *variable, size_t least, size_t most, size_t *value) {
  const char *text = secure_getenv(variable);
  size_t given;
  if (!text || !*text)
    return GRAFT_OK;
  if (!parse_count(text, &given) || given < least || given > most)
    return FAIL(GRAFT_INVALID_ARGUMENT, "%s is \"%.40s\", and must be %zu to %zu", variable, text, least, most);
  *value = given;
  return GRAFT_OK;
}
