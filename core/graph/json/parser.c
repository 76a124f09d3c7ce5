#include "core/graph/json/parser.h"

#include <errno.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_DEPTH = 64, MAX_MEMBERS = 4096 };

typedef struct parser {
  const char *start, *at, *end;
  sdk_arena *memory;
  locale_t plain; /* has a decimal point */
} parser;

static graft_status syntax_error(const parser *self, const char *what) {
  size_t line = 1, column = 1;
  for (const char *c = self->start; c < self->at; c++) {
    line += *c == '\n';
    column = *c == '\n' ? 1 : column + 1;
  }
  graft_fail(GRAFT_INVALID_FILE, "line %zu, column %zu: %s%s", line, column, what,
             self->at == self->end ? ", and the text ends" : "");
  return GRAFT_INVALID_FILE;
}

static graft_status refuse_memory(void) {
  graft_fail(GRAFT_OUT_OF_MEMORY, "out of memory");
  return GRAFT_OUT_OF_MEMORY;
}

static bool is_among(const parser *self, const char *set) {
  return self->at < self->end && *self->at && strchr(set, *self->at);
}

static size_t skip(parser *self, const char *set) {
  const char *from = self->at;
  while (is_among(self, set))
    self->at++;
  return (size_t)(self->at - from);
}

static bool take(parser *self, const char *word) {
  size_t length = strlen(word);
  bool is_there = length <= (size_t)(self->end - self->at) && memcmp(self->at, word, length) == 0;
  self->at += is_there ? length : 0;
  return is_there;
}

static bool take_after_space(parser *self, const char *word) {
  skip(self, " \t\r\n");
  return take(self, word);
}

static long take_hex(parser *self) {
  char digits[5] = "";
  for (int i = 0; i < 4; i++) {
    if (!is_among(self, "0123456789abcdefABCDEF"))
      return -1;
    digits[i] = *self->at++;
  }
  return strtol(digits, NULL, 16);
}

/* After "\u". Gives the end of the UTF-8, or NULL. */
static char *take_code_point(parser *self, char *out) {
  long code = take_hex(self);
  if (code >= 0xd800 && code < 0xe000) {
    long low = code < 0xdc00 && take(self, "\\u") ? take_hex(self) : -1;
    code = low >= 0xdc00 && low < 0xe000 ? 0x10000 + (code - 0xd800) * 1024 + low - 0xdc00 : -1;
  }
  if (code <= 0)
    return NULL;
  int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
  *out++ = (char)((more ? 0xff80 >> more : 0) | code >> 6 * more);
  while (more--)
    *out++ = (char)(0x80 | (code >> 6 * more & 0x3f));
  return out;
}

/* After the opening quote. */
static graft_status take_string(parser *self, const char **out_string) {
  static const char escapes[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
  size_t length = 0;
  while (length < (size_t)(self->end - self->at) && self->at[length] != '"')
    length += 1 + (self->at[length] == '\\');
  char *out = sdk_arena_allocate(self->memory, length + 1, 1);
  *out_string = out;
  if (!out)
    return refuse_memory();
  while (!take(self, "\"")) {
    if (self->at == self->end || (unsigned char)*self->at < ' ')
      return syntax_error(self, "a string is not closed");
    if (!take(self, "\\"))
      *out++ = *self->at++;
    else if (is_among(self, escapes))
      *out++ = meanings[strchr(escapes, *self->at++) - escapes];
    else if (!take(self, "u") || !(out = take_code_point(self, out)))
      return syntax_error(self, "a string has an invalid escape");
  }
  return GRAFT_OK;
}

static graft_status take_number(parser *self, item *out) {
  const char *first = self->at;
  char text[400], *end;
  size_t length = is_among(self, "-0123456789") ? skip(self, "0123456789+-.eE") : 0;
  if (!length || length >= sizeof text)
    return syntax_error(self, "a value is expected");
  *(char *)mempcpy(text, first, length) = 0;
  out->type = ITEM_NUMBER;
  out->number = strtod_l(text, &end, self->plain);
  if (*end)
    return syntax_error(self, "a number is malformed");
  errno = 0;
  out->integer = strtoll(text, &end, 10);
  out->is_whole = !*end && !errno;
  if (*end && fabs(out->number) <= 0x1p53 && out->number == (double)(int64_t)out->number) {
    out->integer = (int64_t)out->number;
    out->is_whole = !signbit(out->number) || out->integer;
  }
  return GRAFT_OK;
}

static graft_status take_key(parser *self, const item *object, item *member) {
  if (!take_after_space(self, "\""))
    return syntax_error(self, "a key in double quotes is expected");
  GRAFT_TRY(take_string(self, &member->key));
  if (object->count == MAX_MEMBERS)
    return syntax_error(self, "an object has too many keys");
  if (item_member(object, member->key)) {
    syntax_error(self, "an object has this key twice");
    return graft_fail(GRAFT_INVALID_FILE, "%s: \"%.99s\"", graft_last_error(), member->key);
  }
  return take_after_space(self, ":") ? GRAFT_OK : syntax_error(self, "':' is expected");
}

/* NOLINTBEGIN(misc-no-recursion) */
static graft_status take_value(parser *self, int depth, item *out);

static graft_status take_members(parser *self, int depth, item *out) {
  const char *closing = out->type == ITEM_LIST ? "]" : "}";
  const item **place = &out->first;
  if (depth == MAX_DEPTH)
    return syntax_error(self, "lists and objects are nested more than 64 deep");
  if (take_after_space(self, closing))
    return GRAFT_OK;
  do {
    item *member = sdk_arena_allocate(self->memory, 1, sizeof *member);
    if (!member)
      return refuse_memory();
    if (out->type == ITEM_OBJECT)
      GRAFT_TRY(take_key(self, out, member));
    GRAFT_TRY(take_value(self, depth + 1, member));
    *place = member;
    place = &member->next;
    out->count++;
  } while (take_after_space(self, ","));
  return take(self, closing)
             ? GRAFT_OK
             : syntax_error(self, out->type == ITEM_LIST ? "',' or ']' is expected" : "',' or '}' is expected");
}

static graft_status take_value(parser *self, int depth, item *out) {
  if (take_after_space(self, "\"")) {
    out->type = ITEM_STRING;
    return take_string(self, &out->string);
  }
  if (is_among(self, "[{")) {
    out->type = *self->at++ == '[' ? ITEM_LIST : ITEM_OBJECT;
    return take_members(self, depth, out);
  }
  bool is_true = take(self, "true");
  if (!is_true && !take(self, "false"))
    return take(self, "null") ? GRAFT_OK : take_number(self, out);
  out->type = ITEM_BOOLEAN;
  out->is_whole = true;
  out->integer = is_true;
  out->number = is_true;
  return GRAFT_OK;
}
/* NOLINTEND(misc-no-recursion) */

static graft_status take_document(parser *self, item *root) {
  if (take(self, "\xff\xfe") || take(self, "\xfe\xff") || (self->end - self->at > 1 && (!self->at[0] || !self->at[1])))
    return graft_fail(GRAFT_INVALID_FILE, "the text is in UTF-16 or is no text; save it as UTF-8");
  take(self, "\xef\xbb\xbf");
  GRAFT_TRY(take_value(self, 0, root));
  skip(self, " \t\r\n");
  return self->at == self->end ? GRAFT_OK : syntax_error(self, "there is more after the document");
}

graft_status json_parse(const char *text, size_t bytes, sdk_arena *memory, const item **out_root) {
  item *root = sdk_arena_allocate(memory, 1, sizeof *root);
  parser self = {text, text, text + bytes, memory, newlocale(LC_ALL_MASK, "C", NULL)};
  graft_status status = root && self.plain ? take_document(&self, root) : refuse_memory();
  if (self.plain)
    freelocale(self.plain);
  *out_root = root;
  return status;
}

const item *item_member(const item *object, const char *key) {
  const item *member = item_is(object, ITEM_OBJECT) ? object->first : NULL;
  while (member && strcmp(member->key, key) != 0)
    member = member->next;
  return member;
}
