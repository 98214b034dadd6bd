/* SPDX-License-Identifier: MIT */
/* Aligned columns. A column in which no row has a value is left out. */
#pragma once

#include <stdbool.h>

#include "phrase.h"
#include "text/buf.h"

struct cell {
	const char *text;
	const char *style;
};

/* Set `columns`, then add the cells row by row, starting with the headings. */
struct table {
	size_t columns;
	struct cell *cells;
	size_t count;
};

/* `text` is escaped here. If it is NULL or empty, the cell shows "-". `style` may be NULL. */
void add_cell(struct table *table, const char *text, const char *style);
/* Prints the table and frees it. */
void print_table(struct buf *out, bool colour, struct table *table);
