// SPDX-License-Identifier: MIT
#include "table.h"

#include <stdlib.h>

#include "base/memory.h"
#include "text/terminal.h"

void add_cell(struct table *table, const char *text, const char *style)
{
	*APPEND(table->cells, table->count) =
		(struct cell){ text && *text ? escaped(text) : NULL, style };
}

/* 0 for a column that is left out. */
static size_t column_width(const struct table *table, size_t column)
{
	size_t width = 0;
	bool has_value = false;

	for (size_t at = column; at < table->count; at += table->columns) {
		const char *text = table->cells[at].text;

		has_value |= text && at >= table->columns;
		if (text && strlen(text) > width)
			width = strlen(text);
	}
	return has_value ? width : 0;
}

void print_table(struct buf *out, bool colour, struct table *table)
{
	size_t *widths = allocate_array(table->columns, sizeof(*widths));
	int padding = 0;

	for (size_t column = 0; column < table->columns; column++)
		widths[column] = column_width(table, column);
	for (size_t at = 0, column = 0; at < table->count; at++) {
		const char *text = table->cells[at].text ?: "-";
		const char *style = at < table->columns ? STYLE_DIM : table->cells[at].style;

		if (widths[column]) {
			buf_printf(out, "%*s", padding, "");
			buf_style_on(out, colour && style, style);
			buf_str(out, text);
			buf_style_off(out, colour && style);
			padding = widths[column] - strlen(text) + 2;
		}
		if (++column == table->columns) {
			column = 0;
			buf_char(out, '\n');
			padding = 0;
		}
	}
	free(widths);
	free(table->cells);
}
