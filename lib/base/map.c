// SPDX-License-Identifier: MIT
#include "map.h"

#include <stdlib.h>

#include "memory.h"

static void resize(struct map *map, size_t capacity)
{
	struct map old = *map;

	map->entries = allocate(capacity * sizeof(*map->entries));
	map->capacity = capacity;
	for (size_t i = 0; i < old.capacity; i++) {
		if (old.entries[i].value)
			*map_probe(map, old.entries[i].key) = old.entries[i];
	}
	free(old.entries);
}

void map_put(struct map *map, uint64_t key, void *value)
{
	if (2 * (map->count + 1) > map->capacity)
		resize(map, map->capacity ? 2 * map->capacity : 16);

	struct map_entry *entry = map_probe(map, key);

	map->count += !entry->value;
	*entry = (struct map_entry){ key, value };
}

void map_remove(struct map *map, uint64_t key, const void *value)
{
	if (!value || map_get(map, key) != value)
		return;

	size_t at = map_probe(map, key) - map->entries;

	map->entries[at].value = NULL;
	map->count--;
	/* The entries after it may have been pushed along by it. */
	while (map->entries[at = (at + 1) & (map->capacity - 1)].value) {
		struct map_entry moved = map->entries[at];

		map->entries[at].value = NULL;
		*map_probe(map, moved.key) = moved;
	}
}

void map_free(struct map *map)
{
	free(map->entries);
	*map = (struct map){ 0 };
}
