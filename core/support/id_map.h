/* A hash table from 64-bit ids to array indices. Zeroed, it is empty. */
#ifndef GRAFT_CORE_SUPPORT_ID_MAP_H
#define GRAFT_CORE_SUPPORT_ID_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct id_map {
  struct id_slot *slots;
  size_t capacity, count;
} id_map;

/* Makes room for `extra` more ids, so that putting them cannot fail. */
bool id_map_reserve(id_map *map, size_t extra);
void id_map_put(id_map *map, uint64_t id, int32_t index);
/* -1 for an id that is absent. */
int32_t id_map_get(const id_map *map, uint64_t id);
void id_map_free(id_map *map);

#endif
