// SPDX-License-Identifier: MIT
/* The bytes between the ranks of a job, as a grid of characters. */
#include <stdlib.h>

#include "phrases.h"
#include "ranks.h"

/* From nothing to the most. Each step but the first is a fifth of the most. */
static const char shades[] = " .:+*#";

struct grid {
	struct members members;
	size_t side;
	size_t per_cell; /* members */
	uint64_t *bytes; /* by sender, then by receiver */
	uint64_t most;
};

static void fill(struct grid *grid)
{
	struct map cells = { 0 };

	for (size_t i = 0; i < grid->members.count; i++)
		map_put(&cells, grid->members.items[i]->id, &grid->members.items[i]);
	for (size_t i = 0; i < grid->members.count; i++) {
		list_for_each(struct route, route, &grid->members.items[i]->routes, link) {
			struct member **to = route->to ? map_get(&cells, route->to->id) : NULL;

			if (!to)
				continue;

			uint64_t *cell = &grid->bytes[i / grid->per_cell * grid->side +
						      (to - grid->members.items) / grid->per_cell];

			*cell += route->bytes;
			grid->most = *cell > grid->most ? *cell : grid->most;
		}
	}
	map_free(&cells);
}

static const char *label_of(const struct grid *grid, size_t cell)
{
	const struct member *member = grid->members.items[cell * grid->per_cell];

	return phrase("%lld", (long long)(member->rank >= 0 ? member->rank : member->pid));
}

static void print_cell(struct page *page, const struct grid *grid, uint64_t bytes, int width)
{
	static const char *const colours[] = { "", "2", "36", "32", "33", "1;31" };
	size_t shade = bytes ? 1 + (size_t)((double)bytes / (double)grid->most * 4.999) : 0;

	buf_char(&page->text, ' ');
	style_on(page, colours[shade]);
	for (int i = 0; i < width; i++)
		buf_char(&page->text, shades[shade]);
	style_off(page);
}

static void print_grid(struct page *page, const struct grid *grid)
{
	struct buf *out = &page->text;
	int width = 2;

	for (size_t i = 0; i < grid->side; i++) {
		if ((int)strlen(label_of(grid, i)) > width)
			width = (int)strlen(label_of(grid, i));
	}
	print_heading(
		page,
		phrase("Bytes from row to column%s; . : + * # are fifths of %s",
		       grid->per_cell > 1 ? phrase(", %zu ranks to each", grid->per_cell) : "",
		       the_size(grid->most)));
	buf_printf(out, "  %*s", width, "");
	for (size_t to = 0; to < grid->side; to++)
		buf_printf(out, " %*s", width, label_of(grid, to));
	for (size_t from = 0; from < grid->side; from++) {
		buf_printf(out, "\n  %*s", width, label_of(grid, from));
		for (size_t to = 0; to < grid->side; to++)
			print_cell(page, grid, grid->bytes[from * grid->side + to], width);
		while (out->data[out->length - 1] == ' ')
			out->length--;
	}
	buf_char(out, '\n');
}

void print_heat_map(struct page *page, const struct job *job, size_t most_cells)
{
	struct grid grid = { job_members(job) };

	grid.per_cell = (grid.members.count + most_cells - 1) / most_cells;
	grid.side = (grid.members.count + grid.per_cell - 1) / grid.per_cell;
	grid.bytes = allocate_array(grid.side * grid.side, sizeof(*grid.bytes));
	fill(&grid);
	if (grid.most)
		print_grid(page, &grid);
	free(grid.bytes);
	free(grid.members.items);
}
