#include "base/text.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

static bool is_printable(uint32_t code) {
  bool is_control = code < 0x20 || (code >= 0x7f && code <= 0x9f);
  bool breaks_or_turns = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
  return !is_control && !breaks_or_turns && !is_surrogate && code <= 0x10ffff;
}

/* The bytes of the first character, or 0 if it has to be escaped. mbrtowc() would depend on the caller's locale. */
static size_t printable_bytes(const unsigned char *text) {
  static const uint32_t least_codes[] = {0, 0, 0x80, 0x800, 0x10000};
  size_t length = text[0] < 0x80 ? 1 : (size_t)__builtin_clz(~((unsigned)text[0] << 24));
  if (text[0] >= 0x80 && (length < 2 || length > 4))
    return 0;
  uint32_t code = length == 1 ? text[0] : text[0] & 0x7fU >> length;
  for (size_t i = 1; i < length; i++) {
    if (text[i] >> 6 != 2)
      return 0;
    code = code << 6 | (text[i] & 0x3fU);
  }
  return code >= least_codes[length] && is_printable(code) ? length : 0;
}

void text_escape(const char *text, char *out, size_t capacity) {
  size_t used = 0, cut = 0; /* `cut` is the last place with room for the dots */
  while (*text) {
    char escaped[sizeof "\\xNN"];
    size_t length = printable_bytes((const unsigned char *)text);
    size_t written = length ? length : (size_t)snprintf(escaped, sizeof escaped, "\\x%02x", (unsigned char)*text);
    if (used + written >= capacity) {
      memcpy(out + cut, "...", sizeof "...");
      return;
    }
    memcpy(out + used, length ? text : escaped, written);
    text += length ? length : 1;
    used += written;
    cut = used + sizeof "..." <= capacity ? used : cut;
  }
  out[used] = 0;
}
