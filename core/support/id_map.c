#include "core/support/id_map.h"

#include <stdlib.h>

typedef struct id_slot {
  uint64_t id;
  int32_t index;
  bool is_used;
} id_slot;

static id_slot *find_slot(const id_map *map, uint64_t id) {
  size_t at = (size_t)(((id ^ (id >> 32)) * UINT64_C(0x9e3779b97f4a7c15)) >> 32);
  for (;; at++) {
    id_slot *slot = &map->slots[at & (map->capacity - 1)];
    if (!slot->is_used || slot->id == id)
      return slot;
  }
}

bool id_map_reserve(id_map *map, size_t extra) {
  id_map grown = {.capacity = 8};
  while (grown.capacity < 2 * (map->count + extra))
    grown.capacity *= 2;
  if (grown.capacity <= map->capacity)
    return true;
  grown.slots = calloc(grown.capacity, sizeof *grown.slots);
  if (!grown.slots)
    return false;
  for (size_t i = 0; i < map->capacity; i++)
    if (map->slots[i].is_used)
      id_map_put(&grown, map->slots[i].id, map->slots[i].index);
  free(map->slots);
  *map = grown;
  return true;
}

void id_map_put(id_map *map, uint64_t id, int32_t index) {
  id_slot *slot = find_slot(map, id);
  map->count += !slot->is_used;
  *slot = (id_slot){id, index, true};
}

int32_t id_map_get(const id_map *map, uint64_t id) {
  const id_slot *slot = map->capacity ? find_slot(map, id) : NULL;
  return slot && slot->is_used ? slot->index : -1;
}

void id_map_free(id_map *map) {
  free(map->slots);
  *map = (id_map){0};
}
