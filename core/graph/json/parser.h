/* JSON text to a tree. Jansson's parser drops bytes, and can overrun its buffer, when an allocation fails. */
#ifndef GRAFT_CORE_GRAPH_JSON_PARSER_H
#define GRAFT_CORE_GRAPH_JSON_PARSER_H

#include "base/arena.h"

#include <graft/graft.h>

typedef enum item_type { ITEM_NULL, ITEM_BOOLEAN, ITEM_NUMBER, ITEM_STRING, ITEM_LIST, ITEM_OBJECT } item_type;

typedef struct item {
  item_type type;
  bool is_whole;   /* a boolean, or a number that `integer` holds, however it was spelled */
  const char *key; /* in an object */
  const struct item *next;
  union {
    const struct item *first;
    const char *string;
    int64_t integer;
  };
  double number;
  size_t count;
} item;

/* The tree is in the arena. */
graft_status json_parse(const char *text, size_t bytes, sdk_arena *memory, const item **out_root);

static inline bool item_is(const item *self, item_type type) {
  return self && self->type == type;
}

/* These take anything, NULL too, and give NULL where they do not apply. */
const item *item_member(const item *object, const char *key);

static inline const item *item_first(const item *self) {
  return self && (self->type == ITEM_LIST || self->type == ITEM_OBJECT) ? self->first : NULL;
}

static inline const char *item_string(const item *self) {
  return item_is(self, ITEM_STRING) ? self->string : NULL;
}

#endif
