// SPDX-License-Identifier: MIT
#include "draw.h"

#include <curses.h>

#include "text/escape.h"

static void draw_title(const struct view *view)
{
	const struct snapshot *snapshot = view->snapshot;
	struct pen pen = pen_at(0);
	struct buf text = { 0 };

	pen_text(&pen, STYLE_STRONG, "rdmatop ");
	if (view->paused) {
		pen_text(&pen, STYLE_ALARM, " PAUSED ");
		pen_text(&pen, STYLE_PLAIN, " ");
	}
	if (view->sample_error) {
		pen_format(&pen, STYLE_ALARM, "cannot sample: %s",
			   rdmares_strerror(view->sample_error));
	} else if (snapshot) {
		buf_escaped(&text, snapshot->host, strcspn(snapshot->host, "."));
		buf_char(&text, ' ');
		buf_clock(&text, snapshot, false);
		buf_str(&text, "  ");
		buf_summary(&text, snapshot);
		pen_field(&pen, STYLE_PLAIN, buf_text(&text), pen.end - pen.x, true);
	}
	buf_free(&text);
}

/* Returns the next free line. */
static int draw_hidden_qps(const struct snapshot *snapshot, int y)
{
	struct buf text = { 0 };

	if (snapshot && buf_hidden_qps(&text, snapshot)) {
		struct pen pen = pen_at(y++);

		pen_text(&pen, STYLE_WARNING, buf_text(&text));
	}
	buf_free(&text);
	return y;
}

static size_t row_count(const struct view *view, const struct pane *pane)
{
	const struct owner *owner = view_open_owner(view);
	struct rows rows = { 0 };

	if (view->snapshot && (owner || !view->open_serial))
		pane->table->list(&rows, view->snapshot, owner);

	size_t count = rows.count;

	rows_free(&rows);
	return count;
}

static void draw_tabs(struct view *view, int y)
{
	struct tabs *tabs = view_tabs(view);
	const struct pane *current = view_pane(view);
	struct pen pen = pen_at(y);

	tabs->y = y;
	for (size_t i = 0; i < tabs->count; i++) {
		const struct pane *pane = &tabs->panes[i];

		if (pane == current)
			pen_format(&pen, STYLE_HEADING, "[%s %zu]", pane->table->title,
				   pane->unsearched_count);
		else
			pen_format(&pen, STYLE_PLAIN, " %s %zu ", pane->table->title,
				   row_count(view, pane));
		pen_text(&pen, STYLE_PLAIN, " ");
		tabs->ends[i] = pen.x;
	}
	if (current->rows.count > (size_t)current->height) {
		char place[48];

		snprintf(place, sizeof(place), "%zu/%zu", current->selected + 1,
			 current->rows.count);
		pen_field(&pen, STYLE_FAINT, place, pen.end - pen.x, false);
	}
}

static void draw_hint(struct pen *pen, const char *key, const char *meaning)
{
	if (pen->x + text_width(key) + text_width(meaning) + 1 > pen->end)
		return;
	pen_text(pen, STYLE_STRONG, key);
	pen_format(pen, STYLE_SELECTED, " %s ", meaning);
	pen_text(pen, STYLE_PLAIN, " ");
}

static void draw_footer(struct view *view)
{
	const struct pane *pane = view_pane(view);
	struct pen pen = pen_at(LINES - 1);

	if (view->showing_help) {
		draw_hint(&pen, "Up Down", "Scroll");
		draw_hint(&pen, "Any other key", "Back");
		return;
	}
	if (view->typing_search || pane->search[0]) {
		pen_format(&pen, STYLE_WARNING, "Search: %s%s", pane->search,
			   view->typing_search ? "_" : "");
		pen_format(&pen, STYLE_PLAIN, "  %zu of %zu  ", pane->rows.count,
			   pane->unsearched_count);
		draw_hint(&pen, "Esc", "Clear");
	} else if (view->open_serial) {
		draw_hint(&pen, "Esc", "Back");
	}
	if (view->typing_search) {
		draw_hint(&pen, "Enter", "Keep");
		return;
	}
	if (pane->table == &process_table)
		draw_hint(&pen, "Enter", "Open");
	draw_hint(&pen, "Tab", "Next");
	draw_hint(&pen, "<>", "Sort");
	draw_hint(&pen, "/", "Search");
	draw_hint(&pen, "Space", view->paused ? "Resume" : "Pause");
	draw_hint(&pen, "?", "Help");
	draw_hint(&pen, "q", "Quit");
}

static const char *why_empty(struct view *view)
{
	const struct pane *pane = view_pane(view);

	if (!view->snapshot)
		return "Taking the first sample...";
	if (pane->unsearched_count)
		return "Nothing matches the search.";
	return pane->table == &process_table ? "No process has RDMA objects here." : "None.";
}

void draw(struct view *view)
{
	int y = 1;

	erase();
	draw_title(view);
	if (view->showing_help) {
		draw_help(view, y, LINES - 1);
	} else {
		/* The ports get up to 40% of the screen, and give way to an open process. */
		int port_lines = (LINES - (view->open_serial ? 12 : 0)) * 2 / 5;

		y = draw_hidden_qps(view->snapshot, y);
		if (view->snapshot)
			y = draw_ports(view->snapshot, y, port_lines);
		y += LINES > 16;
		if (view->open_serial)
			y = draw_owner(view, y);
		draw_pane(view_pane(view), y + 1, LINES - 1, why_empty(view));
		draw_tabs(view, y);
	}
	move(LINES - 1, 0);
	clrtoeol();
	draw_footer(view);
	refresh();
}
