/* SPDX-License-Identifier: MIT */
/* Building tables, inside the library and its tests. */
#pragma once

#include "rdmares.h"

/* Appends an object of all zeroes; NULL if memory ran out. */
struct rdmares_object *rdmares_table_add(struct rdmares_table *table);

/* Sorts the table and drops duplicates. */
void rdmares_table_sort(struct rdmares_table *table);

struct rdmares_object *rdmares_table_find(const struct rdmares_table *table, uint32_t device,
					  uint32_t id);
