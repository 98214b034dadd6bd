// SPDX-License-Identifier: MIT
#include "table.h"

#include <stdlib.h>
#include <string.h>

struct rdmares_object *rdmares_table_add(struct rdmares_table *table)
{
	if (table->count == table->capacity) {
		size_t capacity = table->capacity ? 2 * table->capacity : 64;
		struct rdmares_object *objects =
			reallocarray(table->objects, capacity, sizeof(*objects));

		if (!objects)
			return NULL;
		table->objects = objects;
		table->capacity = capacity;
	}
	return memset(&table->objects[table->count++], 0, sizeof(*table->objects));
}

static uint64_t key_of(const struct rdmares_object *object)
{
	return (uint64_t)object->device << 32 | object->id;
}

static int compare_objects(const void *left, const void *right)
{
	return (key_of(left) > key_of(right)) - (key_of(left) < key_of(right));
}

static bool is_sorted(const struct rdmares_table *table)
{
	for (size_t i = 1; i < table->count; i++) {
		if (key_of(&table->objects[i - 1]) >= key_of(&table->objects[i]))
			return false;
	}
	return true;
}

void rdmares_table_sort(struct rdmares_table *table)
{
	size_t kept = 1;

	/* An undisturbed dump arrives in order. */
	if (is_sorted(table))
		return;
	qsort(table->objects, table->count, sizeof(*table->objects), compare_objects);
	for (size_t i = 1; i < table->count; i++) {
		if (key_of(&table->objects[i]) != key_of(&table->objects[kept - 1]))
			table->objects[kept++] = table->objects[i];
	}
	table->count = kept;
}

struct rdmares_object *rdmares_table_find(const struct rdmares_table *table, uint32_t device,
					  uint32_t id)
{
	uint64_t key = (uint64_t)device << 32 | id;
	size_t low = 0;
	size_t high = table->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		uint64_t found = key_of(&table->objects[middle]);

		if (found == key)
			return &table->objects[middle];
		if (found < key)
			low = middle + 1;
		else
			high = middle;
	}
	return NULL;
}

struct rdmares_object *rdmares_find(const struct rdmares *res, enum rdmares_kind kind,
				    uint32_t device, uint32_t id)
{
	return rdmares_table_find(&res->tables[kind], device, id);
}

const struct rdmares_device *rdmares_device(const struct rdmares *res, uint32_t index)
{
	for (size_t i = 0; i < res->device_count; i++) {
		if (res->devices[i].index == index)
			return &res->devices[i];
	}
	return NULL;
}

const struct rdmares_device *rdmares_device_named(const struct rdmares *res, const char *name)
{
	for (size_t i = 0; i < res->device_count; i++) {
		if (strcmp(res->devices[i].name, name) == 0)
			return &res->devices[i];
	}
	return NULL;
}

void rdmares_free(struct rdmares *res)
{
	for (size_t i = 0; i < res->device_count; i++)
		free(res->devices[i].ports);
	free(res->devices);
	for (int kind = 0; kind < RDMARES_KINDS; kind++)
		free(res->tables[kind].objects);
	memset(res, 0, sizeof(*res));
}
