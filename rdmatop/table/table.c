// SPDX-License-Identifier: MIT
#include "table.h"

#include <stdlib.h>

#include "text/escape.h"

void rows_add(struct rows *rows, struct row row)
{
	if (rows->count == rows->capacity) {
		rows->capacity = 2 * rows->capacity + 16;
		rows->items = reallocate(rows->items, rows->capacity, sizeof(row));
	}
	rows->items[rows->count++] = row;
}

void rows_free(struct rows *rows)
{
	free(rows->items);
	*rows = (struct rows){ 0 };
}

void cell_number(struct cell *cell, double number, enum unit unit)
{
	cell->number = number;
	cell->unit = unit;
	if (number == 0 && unit != UNIT_ID)
		cell->style = STYLE_FAINT;
}

void cell_rate(struct cell *cell, struct rate rate, enum unit unit)
{
	cell_number(cell, rate.per_second, unit);
	cell->at_least = rate.at_least;
}

void cell_string(struct cell *cell, const char *text)
{
	if (text)
		buf_escaped(&cell->text, text, strlen(text));
}

static void cell_fill(struct cell *cell, const struct column *column, const struct row *row)
{
	*cell = (struct cell){ .number = NAN, .text = cell->text };
	cell->text.length = 0;
	column->fill(cell, row, column->argument);
}

const char *cell_format(struct cell *cell, const struct column *column, const struct row *row)
{
	cell_fill(cell, column, row);
	if (!cell->text.length) {
		if (isnan(cell->number))
			cell->style = STYLE_FAINT;
		else if (cell->at_least)
			buf_char(&cell->text, '>');
		buf_quantity(&cell->text, cell->number, cell->unit);
	}
	return buf_text(&cell->text);
}

void table_measure(const struct table *table, const struct row *rows, size_t count, int *widths)
{
	struct cell cell = { 0 };

	for (size_t i = 0; i < table->column_count; i++) {
		const struct column *column = &table->columns[i];
		bool needed = !(column->flags & COLUMN_OPTIONAL);
		int widest = text_width(column->title);

		for (size_t j = 0; j < count; j++) {
			const char *text = cell_format(&cell, column, &rows[j]);
			int width = text_width(text);

			needed |= strcmp(text, UNKNOWN_TEXT) != 0;
			if (width > widest)
				widest = width;
		}
		if (needed && widest > widths[i])
			widths[i] = widest;
	}
	buf_free(&cell.text);
}

static bool row_shows(const struct table *table, const struct row *row, const char *text,
		      struct cell *cell)
{
	for (size_t i = 0; i < table->column_count; i++) {
		if (strcasestr(cell_format(cell, &table->columns[i], row), text))
			return true;
	}
	return false;
}

void rows_search(struct rows *rows, const struct table *table, const char *text)
{
	struct cell cell = { 0 };
	size_t kept = 0;

	for (size_t i = 0; i < rows->count; i++) {
		if (row_shows(table, &rows->items[i], text, &cell))
			rows->items[kept++] = rows->items[i];
	}
	rows->count = kept;
	buf_free(&cell.text);
}

struct sort_key {
	struct row row;
	size_t position;
	double number;
	size_t text; /* an offset in the sort's `texts`, where 0 is the empty text */
};

struct sort {
	struct buf texts;
	int sign;
};

static int compare_keys(const void *left, const void *right, void *context)
{
	const struct sort_key *one = left;
	const struct sort_key *other = right;
	const struct sort *sort = context;
	int order = (bool)isnan(one->number) - (bool)isnan(other->number);

	if (!order)
		order = !one->text - !other->text;
	if (!order)
		order = sort->sign *
			((one->number > other->number) - (one->number < other->number));
	if (!order && one->text)
		order = sort->sign *
			strverscmp(sort->texts.data + one->text, sort->texts.data + other->text);
	return order ? order :
		       (one->position > other->position) - (one->position < other->position);
}

void rows_sort(struct rows *rows, const struct column *column, bool descending)
{
	struct sort_key *keys = allocate_array(rows->count, sizeof(*keys));
	struct sort sort = { .sign = descending ? -1 : 1 };
	struct cell cell = { 0 };

	buf_char(&sort.texts, '\0');
	for (size_t i = 0; i < rows->count; i++) {
		cell_fill(&cell, column, &rows->items[i]);
		keys[i] = (struct sort_key){ rows->items[i], i, cell.number };
		if (isnan(cell.number) && cell.text.length) {
			keys[i].text = sort.texts.length;
			buf_bytes(&sort.texts, buf_text(&cell.text), cell.text.length + 1);
		}
	}
	qsort_r(keys, rows->count, sizeof(*keys), compare_keys, &sort);
	for (size_t i = 0; i < rows->count; i++)
		rows->items[i] = keys[i].row;
	buf_free(&cell.text);
	buf_free(&sort.texts);
	free(keys);
}

const struct column *table_column(const struct table *table, const char *title)
{
	for (size_t i = 0; i < table->column_count; i++) {
		if (!strcasecmp(table->columns[i].title, title))
			return &table->columns[i];
	}
	return NULL;
}

bool column_sorts_downward(const struct table *table, const struct column *column)
{
	return column != table->columns && !(column->flags & COLUMN_LEFT) &&
	       strcmp(column->title, "RANK") != 0;
}
