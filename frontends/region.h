/* Memory that is freed all at once. Zeroed, a region is empty. */
#ifndef GRAFT_FRONTENDS_REGION_H
#define GRAFT_FRONTENDS_REGION_H

#include <stddef.h>

typedef struct region {
  struct region_block *blocks;
  char *next;
  size_t room;
} region;

/* Zeroed and aligned for any type, or NULL. */
void *region_allocate(region *self, size_t count, size_t item_bytes);
void region_free(region *self);

#endif
