/* SPDX-License-Identifier: MIT */
/* What the user is looking at: which table, in what order, and where in it. */
#pragma once

#include "table/table.h"

#define MOST_TABS 6
#define ESCAPE 0x1b

struct pane {
	const struct table *table;
	struct rows rows;
	size_t unsearched_count;
	size_t sort_column;
	bool descending;
	char search[64];

	size_t selected;
	size_t top;
	bool follows; /* once the user has moved it, the selection stays with its row */
	uint64_t selected_key;

	/* As last drawn. Widths only grow, so that columns stay where they are. */
	int widths[MOST_COLUMNS];
	int column_ends[MOST_COLUMNS]; /* 0 for a column that is not shown */
	int heading_y;
	int height;
};

struct tabs {
	struct pane panes[MOST_TABS];
	size_t count;
	size_t current;

	/* As last drawn. */
	int y;
	int ends[MOST_TABS];
};

struct view {
	struct snapshot *snapshot;  /* NULL until the first sample */
	struct snapshot *held_back; /* the newest, while paused */
	int sample_error;

	struct tabs host;
	struct tabs details;
	uint64_t open_serial; /* the owner whose details are open, or 0 */
	struct buf open_name;

	bool paused;
	bool typing_search;
	bool showing_help;
	ssize_t help_top;
	bool done;
};

void view_init(struct view *view);
void view_free(struct view *view);

struct tabs *view_tabs(struct view *view);
struct pane *view_pane(struct view *view);
/* NULL if none is open, or it is gone. */
const struct owner *view_open_owner(const struct view *view);

/* Takes over the reference. */
void view_update(struct view *view, struct snapshot *snapshot);
/* Lists, searches and sorts the current pane's rows again. */
void view_refresh(struct view *view);

void view_toggle_pause(struct view *view);
void view_open_selected(struct view *view);
void view_close(struct view *view);
void view_show_tab(struct view *view, size_t tab);
/* By a new column in its natural direction, or by the same one in the other. */
void view_sort(struct view *view, size_t column);

void pane_move(struct pane *pane, ssize_t rows);

/* In keys.c. `key` is a character, or with `is_function` one of ncurses's KEY_ codes. */
void view_press(struct view *view, unsigned int key, bool is_function);
