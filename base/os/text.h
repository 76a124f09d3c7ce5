/* Names from users' files, as text that is safe to print. */
#ifndef GRAFT_BASE_OS_TEXT_H
#define GRAFT_BASE_OS_TEXT_H

#include <stddef.h>
#include <stdint.h>

/* The bytes of the first character, or 0 if the text does not start with valid UTF-8. */
size_t text_decode(const char *text, uint32_t *out_code);
/* Copies `text` as one line of UTF-8 that cannot steer a terminal: each byte of a control character, of a mark that
 * changes the direction of writing, or of no character at all becomes \xNN. What does not fit ends in "...".
 * `capacity` is at least 4. */
void text_escape(const char *text, char *out, size_t capacity);

#endif
