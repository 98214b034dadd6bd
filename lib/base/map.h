/* SPDX-License-Identifier: MIT */
/* A hash table from 64-bit keys to pointers. Look-ups are inline: each record needs several. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct map_entry {
	uint64_t key;
	void *value; /* NULL if the entry is free */
};

/* All zeroes is an empty map. */
struct map {
	struct map_entry *entries;
	size_t capacity;
	size_t count;
};

static inline uint64_t hash_mix(uint64_t hash, uint64_t value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 32;
}

static inline struct map_entry *map_probe(const struct map *map, uint64_t key)
{
	size_t mask = map->capacity - 1;
	size_t at = hash_mix(key >> 32, key) & mask;

	while (map->entries[at].value && map->entries[at].key != key)
		at = (at + 1) & mask;
	return &map->entries[at];
}

static inline void *map_get(const struct map *map, uint64_t key)
{
	return map->count ? map_probe(map, key)->value : NULL;
}

void map_put(struct map *map, uint64_t key, void *value);
/* Removes the key only if it still maps to `value`. */
void map_remove(struct map *map, uint64_t key, const void *value);
void map_free(struct map *map);

/*
 * Declares `each`, in no order. The map must not change meanwhile, and `break` acts as `continue`.
 */
#define map_for_each(type, each, map)                                        \
	for (size_t each##_at = 0; each##_at < (map)->capacity; each##_at++) \
		for (type *each = (map)->entries[each##_at].value; each; each = NULL)
