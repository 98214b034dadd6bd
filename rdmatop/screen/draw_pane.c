// SPDX-License-Identifier: MIT
/*
 * A table. Columns that do not fit are left out by rank, and the selected row's values for them are
 * shown below it, so that a narrow screen hides nothing.
 */
#include <curses.h>

#include "draw.h"

/* The last column takes what is left, and other columns give way to keep it this wide. */
#define LAST_COLUMN_WIDTH 14
#define WIDEST_COLUMN 48
#define WIDEST_NAME 24
#define MOST_SPILL_LINES 3

struct layout {
	int widths[MOST_COLUMNS]; /* 0 for a column that is not shown */
	int spill_lines;
};

static int smaller(int one, int other)
{
	return one < other ? one : other;
}

static int wanted_width(const struct pane *pane, size_t index)
{
	const struct column *column = &pane->table->columns[index];
	int width = pane->widths[index];

	if (index == pane->table->column_count - 1 && column->flags & COLUMN_LEFT)
		return smaller(width, LAST_COLUMN_WIDTH);
	return smaller(width, column->flags & COLUMN_NAME ? WIDEST_NAME : WIDEST_COLUMN);
}

static size_t most_dispensable(const struct pane *pane, const struct layout *layout)
{
	const struct column *columns = pane->table->columns;
	size_t found = 0;

	for (size_t i = 1; i < pane->table->column_count; i++) {
		if (layout->widths[i] && i != pane->sort_column && columns[i].rank &&
		    columns[i].rank >= columns[found].rank)
			found = i;
	}
	return found;
}

static void lay_out(const struct pane *pane, struct layout *layout)
{
	size_t last = pane->table->column_count - 1;
	int total = 0;
	int spilled = 0;

	for (size_t i = 0; i <= last; i++) {
		layout->widths[i] = wanted_width(pane, i);
		total += layout->widths[i] + (layout->widths[i] > 0);
	}
	for (size_t i; total > COLS && (i = most_dispensable(pane, layout));) {
		total -= layout->widths[i] + 1;
		spilled += text_width(pane->table->columns[i].title) + layout->widths[i] + 3;
		layout->widths[i] = 0;
	}
	if (total < COLS && pane->table->columns[last].flags & COLUMN_LEFT)
		layout->widths[last] += COLS - total;
	layout->spill_lines = smaller((spilled + COLS - 1) / COLS, MOST_SPILL_LINES);
}

static void scroll_to_selection(struct pane *pane)
{
	size_t height = pane->height > 0 ? (size_t)pane->height : 1;

	if (pane->top + height > pane->rows.count)
		pane->top = pane->rows.count > height ? pane->rows.count - height : 0;
	if (pane->selected < pane->top)
		pane->top = pane->selected;
	if (pane->selected >= pane->top + height)
		pane->top = pane->selected - height + 1;
}

/* Only the rows in and near sight are measured: there may be tens of thousands. */
static void measure(struct pane *pane, int most_rows)
{
	size_t reach = most_rows > 0 ? (size_t)most_rows : 0;
	size_t first = pane->selected > reach ? pane->selected - reach : 0;
	size_t end = pane->selected + reach < pane->rows.count ? pane->selected + reach :
								 pane->rows.count;

	table_measure(pane->table, end > first ? pane->rows.items + first : NULL, end - first,
		      pane->widths);
}

/* The sort arrow takes the place of the space after a title. */
static void draw_heading(struct pane *pane, const struct layout *layout)
{
	struct pen pen = pen_at(pane->heading_y);

	for (size_t i = 0; i < pane->table->column_count; i++) {
		const struct column *column = &pane->table->columns[i];
		bool sorted = i == pane->sort_column;
		enum style style = sorted ? STYLE_SORTED : STYLE_HEADING;
		int end = pen.x + layout->widths[i];

		pane->column_ends[i] = layout->widths[i] ? end + 1 : 0;
		if (!layout->widths[i])
			continue;
		if (!(column->flags & COLUMN_LEFT))
			pen_fill(&pen, style, end - text_width(column->title));
		pen_text(&pen, style, column->title);
		pen_text(&pen, style, sorted ? sort_arrow(pane->descending) : " ");
		pen_fill(&pen, style, end + 1);
	}
	pen_fill(&pen, STYLE_HEADING, pen.end);
}

static void draw_row(const struct pane *pane, const struct layout *layout, size_t index, int y)
{
	bool selected = index == pane->selected;
	enum style background = selected ? STYLE_SELECTED : STYLE_PLAIN;
	struct pen pen = pen_at(y);
	struct cell cell = { 0 };

	for (size_t i = 0; i < pane->table->column_count; i++) {
		const struct column *column = &pane->table->columns[i];

		if (!layout->widths[i])
			continue;

		const char *text = cell_format(&cell, column, &pane->rows.items[index]);

		pen_field(&pen, selected && cell.style != STYLE_ALARM ? background : cell.style,
			  text, layout->widths[i], column->flags & COLUMN_LEFT);
		pen_text(&pen, background, " ");
	}
	pen_fill(&pen, background, pen.end);
	buf_free(&cell.text);
}

static void draw_spill(const struct pane *pane, const struct layout *layout, int y, int end_y)
{
	struct pen pen = pen_at(y);
	struct cell cell = { 0 };

	for (size_t i = 0; i < pane->table->column_count; i++) {
		const struct column *column = &pane->table->columns[i];

		if (layout->widths[i] || !pane->widths[i])
			continue;

		const char *text = cell_format(&cell, column, &pane->rows.items[pane->selected]);
		int width = text_width(text);

		if (pen.x + text_width(column->title) + 1 + width > pen.end && pen.y + 1 < end_y)
			pen = pen_at(pen.y + 1);
		pen_format(&pen, STYLE_FAINT, "%s ", column->title);
		pen_field(&pen, cell.style == STYLE_FAINT ? STYLE_PLAIN : cell.style, text, width,
			  true);
		pen_text(&pen, STYLE_PLAIN, "  ");
	}
	buf_free(&cell.text);
}

void draw_pane(struct pane *pane, int y, int end_y, const char *if_empty)
{
	struct layout layout = { 0 };
	int lines = end_y - y - 1;

	measure(pane, lines);
	lay_out(pane, &layout);
	layout.spill_lines = lines > 0 ? smaller(layout.spill_lines, lines / 3) : 0;
	pane->heading_y = y;
	pane->height = lines - layout.spill_lines;
	scroll_to_selection(pane);

	draw_heading(pane, &layout);
	for (int line = 0; line < pane->height && pane->top + line < pane->rows.count; line++)
		draw_row(pane, &layout, pane->top + line, y + 1 + line);
	if (!pane->rows.count) {
		struct pen pen = pen_at(y + 1);

		pen_text(&pen, STYLE_FAINT, if_empty);
	} else if (layout.spill_lines) {
		draw_spill(pane, &layout, end_y - layout.spill_lines, end_y);
	}
}
