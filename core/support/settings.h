/* Numbers from the environment and from users' text. */
#ifndef GRAFT_CORE_SUPPORT_SETTINGS_H
#define GRAFT_CORE_SUPPORT_SETTINGS_H

#include "core/support/error.h"

/* Digits alone. */
bool parse_count(const char *text, size_t *out_value);
/* Leaves `value` as it is if the variable is unset or empty. */
graft_status setting_count(const char *variable, size_t least, size_t most, size_t *value);

#endif
