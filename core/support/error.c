#include "core/support/error.h"

#include "base/os/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

static _Thread_local char message[2048];

const char *graft_version(void) {
  return PACKAGE_VERSION;
}

const char *graft_status_name(graft_status status) {
  static const char *const names[] = {"ok",
                                      "out of memory",
                                      "invalid argument",
                                      "unsupported",
                                      "invalid graph",
                                      "invalid op",
                                      "invalid shape",
                                      "invalid type",
                                      "invalid file",
                                      "not found",
                                      "backend error",
                                      "cancelled"};
  return (size_t)status < sizeof names / sizeof *names ? names[status] : "unknown status";
}

const char *graft_last_error(void) {
  return message;
}

graft_status graft_fail(graft_status status, const char *format, ...) {
  char text[sizeof message + 1] = ""; /* the arguments may point into `message` */
  va_list arguments;
  va_start(arguments, format);
  if (format)
    vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  text_escape(text, message, sizeof message);
  return status;
}

void error_clear(void) {
  message[0] = 0;
}

const char *error_reason(void) {
  return message[0] ? message : "no reason given";
}

graft_status error_in_op(graft_status status, uint64_t id, const char *kind, const char *name) {
  if (name && name[0] && strcmp(name, kind) != 0)
    return graft_fail(status, "op %" PRIu64 " (%s \"%.200s\"): %s", id, kind, name, message);
  return graft_fail(status, "op %" PRIu64 " (%s): %s", id, kind, message);
}

graft_status sized_export(void *target, const void *source, const char *function) {
  if (!target)
    return FAIL(GRAFT_INVALID_ARGUMENT, "%s: out_info is NULL", function);
  size_t wanted = *(size_t *)target, known = *(const size_t *)source;
  if (wanted <= sizeof(size_t) || wanted > 4096)
    return FAIL(GRAFT_INVALID_ARGUMENT, "%s: set out_info->size to the struct's sizeof first", function);
  memset(target, 0, wanted);
  memcpy(target, source, wanted < known ? wanted : known);
  return GRAFT_OK;
}

void sized_import(void *target, size_t target_size, const void *source) {
  size_t given = *(const size_t *)source;
  given -= given % sizeof(void *);
  memset(target, 0, target_size);
  memcpy(target, source, given < target_size ? given : target_size);
}

graft_status sized_take(void *target, size_t target_size, const void *source, const char *what) {
  size_t given = *(const size_t *)source;
  if (given <= sizeof(size_t) || given > 4096)
    return FAIL(GRAFT_INVALID_ARGUMENT, "%s: set `size` to the struct's sizeof first", what);
  sized_import(target, target_size, source);
  return GRAFT_OK;
}
