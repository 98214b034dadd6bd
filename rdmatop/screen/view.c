// SPDX-License-Identifier: MIT
#include "view.h"

static void tabs_init(struct tabs *tabs, const struct table *const *tables)
{
	for (; *tables && tabs->count < MOST_TABS; tables++)
		tabs->panes[tabs->count++].table = *tables;
}

void view_init(struct view *view)
{
	static const struct table *const host_tables[] = { &process_table, &port_table,
							   &counter_table, &peer_table, NULL };

	*view = (struct view){ 0 };
	tabs_init(&view->host, host_tables);
	tabs_init(&view->details, owner_tables);
}

void view_free(struct view *view)
{
	for (size_t i = 0; i < MOST_TABS; i++) {
		rows_free(&view->host.panes[i].rows);
		rows_free(&view->details.panes[i].rows);
	}
	snapshot_release(view->snapshot);
	snapshot_release(view->held_back);
	buf_free(&view->open_name);
}

struct tabs *view_tabs(struct view *view)
{
	return view->open_serial ? &view->details : &view->host;
}

struct pane *view_pane(struct view *view)
{
	struct tabs *tabs = view_tabs(view);

	return &tabs->panes[tabs->current];
}

const struct owner *view_open_owner(const struct view *view)
{
	for (size_t i = 0; view->open_serial && i < view->snapshot->shown_count; i++) {
		if (view->snapshot->shown[i]->serial == view->open_serial)
			return view->snapshot->shown[i];
	}
	return NULL;
}

static void select_row(struct pane *pane, size_t index)
{
	size_t last = pane->rows.count ? pane->rows.count - 1 : 0;

	pane->selected = index < last ? index : last;
	if (pane->rows.count)
		pane->selected_key = pane->rows.items[pane->selected].key;
}

static void find_selection(struct pane *pane)
{
	for (size_t i = 0; pane->follows && i < pane->rows.count; i++) {
		if (pane->rows.items[i].key == pane->selected_key)
			pane->selected = i;
	}
	select_row(pane, pane->selected);
}

void view_refresh(struct view *view)
{
	struct pane *pane = view_pane(view);
	const struct owner *owner = view_open_owner(view);

	pane->rows.count = 0;
	if (view->snapshot && (owner || !view->open_serial))
		pane->table->list(&pane->rows, view->snapshot, owner);
	pane->unsearched_count = pane->rows.count;
	if (pane->search[0])
		rows_search(&pane->rows, pane->table, pane->search);

	/* Every table is listed in the order of its first column. */
	if (pane->sort_column || pane->descending)
		rows_sort(&pane->rows, &pane->table->columns[pane->sort_column], pane->descending);
	find_selection(pane);
}

void view_update(struct view *view, struct snapshot *snapshot)
{
	struct snapshot **slot =
		view->paused && view->snapshot ? &view->held_back : &view->snapshot;

	snapshot_release(*slot);
	*slot = snapshot;
	if (slot == &view->snapshot)
		view_refresh(view);
}

void view_toggle_pause(struct view *view)
{
	view->paused = !view->paused;
	if (view->held_back) {
		view_update(view, view->held_back);
		view->held_back = NULL;
	}
}

void view_open_selected(struct view *view)
{
	struct pane *pane = view_pane(view);

	if (pane->table != &process_table || !pane->rows.count)
		return;

	const struct owner *owner = pane->rows.items[pane->selected].item;

	pane->follows = true;
	view->open_serial = owner->serial;
	view->open_name.length = 0;
	buf_owner(&view->open_name, owner);

	/* Only the order carries over from the last owner's tables. */
	for (size_t i = 0; i < view->details.count; i++) {
		struct pane *detail = &view->details.panes[i];

		*detail = (struct pane){ .table = detail->table,
					 .rows = detail->rows,
					 .sort_column = detail->sort_column,
					 .descending = detail->descending };
	}
	view_show_tab(view, 0);
}

void view_close(struct view *view)
{
	view->open_serial = 0;
	view_refresh(view);
}

void view_show_tab(struct view *view, size_t tab)
{
	struct tabs *tabs = view_tabs(view);

	tabs->current = tab;
	view_refresh(view);
}

void view_sort(struct view *view, size_t column)
{
	struct pane *pane = view_pane(view);

	if (column == pane->sort_column)
		pane->descending = !pane->descending;
	else
		pane->descending =
			column_sorts_downward(pane->table, &pane->table->columns[column]);
	pane->sort_column = column;
	pane->follows = false;
	pane->selected = 0;
	view_refresh(view);
}

void pane_move(struct pane *pane, ssize_t rows)
{
	ssize_t index = (ssize_t)pane->selected + rows;

	select_row(pane, index > 0 ? (size_t)index : 0);
	pane->follows = true;
}
