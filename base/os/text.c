#include "base/os/text.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

/* mbrtowc() would depend on the caller's locale. */
size_t text_decode(const char *text, uint32_t *out_code) {
  static const uint32_t least_codes[] = {0, 0, 0x80, 0x800, 0x10000};
  const unsigned char *bytes = (const unsigned char *)text;
  size_t length = bytes[0] < 0x80 ? 1 : (size_t)__builtin_clz(~((unsigned)bytes[0] << 24));
  if (bytes[0] >= 0x80 && (length < 2 || length > 4))
    return 0;
  uint32_t code = length == 1 ? bytes[0] : bytes[0] & 0x7fU >> length;
  for (size_t i = 1; i < length; i++) {
    if (bytes[i] >> 6 != 2)
      return 0;
    code = code << 6 | (bytes[i] & 0x3fU);
  }
  bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
  *out_code = code;
  return code >= least_codes[length] && code <= 0x10ffff && !is_surrogate ? length : 0;
}

/* The bytes of the first character, or 0 if it has to be escaped. */
static size_t printable_bytes(const char *text) {
  uint32_t code = 0;
  size_t length = text_decode(text, &code);
  bool is_control = code < 0x20 || (code >= 0x7f && code <= 0x9f);
  bool breaks_or_turns = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return is_control || breaks_or_turns ? 0 : length;
}

void text_escape(const char *text, char *out, size_t capacity) {
  size_t used = 0, cut = 0; /* `cut` is the last place with room for the dots */
  while (*text) {
    char escaped[sizeof "\\xNN"];
    size_t length = printable_bytes(text);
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
