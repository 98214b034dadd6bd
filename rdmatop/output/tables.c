// SPDX-License-Identifier: MIT
/* The screen's tables as plain text, with every column. */
#include "output.h"
#include "table/table.h"
#include "text/escape.h"

static void write_line(struct buf *out, const struct table *table, const int *widths,
		       const struct row *row)
{
	struct cell cell = { 0 };

	for (size_t i = 0; i < table->column_count; i++) {
		const struct column *column = &table->columns[i];

		if (!widths[i])
			continue;

		const char *text = row ? cell_format(&cell, column, row) : column->title;
		int padding = widths[i] - text_width(text);

		if (column->flags & COLUMN_LEFT)
			buf_printf(out, "%s%*s ", text, padding, "");
		else
			buf_printf(out, "%*s%s ", padding, "", text);
	}
	while (out->length && out->data[out->length - 1] == ' ')
		out->length--;
	buf_char(out, '\n');
	buf_free(&cell.text);
}

static void write_rows(struct buf *out, const struct table *table, const struct rows *rows)
{
	int widths[MOST_COLUMNS] = { 0 };

	if (!rows->count)
		return;
	table_measure(table, rows->items, rows->count, widths);
	buf_char(out, '\n');
	write_line(out, table, widths, NULL);
	for (size_t i = 0; i < rows->count; i++)
		write_line(out, table, widths, &rows->items[i]);
}

static void write_table(struct buf *out, const struct table *table, const struct snapshot *snapshot,
			const struct owner *owner)
{
	struct rows rows = { 0 };

	/*
	 * A kernel consumer keeps a pool of MRs, whose lengths and keys change with each request.
	 */
	if (table == &mr_table && owner->id.module[0])
		table = &mr_sum_table;
	table->list(&rows, snapshot, owner);
	write_rows(out, table, &rows);
	rows_free(&rows);
}

static void write_details(struct buf *out, const struct snapshot *snapshot,
			  const struct owner *owner)
{
	buf_char(out, '\n');
	buf_owner(out, owner);
	buf_str(out, ":\n");
	for (size_t i = 0; owner_tables[i]; i++)
		write_table(out, owner_tables[i], snapshot, owner);
}

static bool has_storage(const struct snapshot *snapshot)
{
	for (size_t i = 0; i < snapshot->peer_count; i++) {
		if (snapshot->peers[i].is_storage)
			return true;
	}
	return false;
}

void write_tables(struct buf *out, const struct snapshot *snapshot, bool details,
		  struct order order)
{
	struct rows owners = { 0 };

	buf_str(out, "rdmatop ");
	buf_escaped(out, snapshot->host, strlen(snapshot->host));
	buf_char(out, ' ');
	buf_clock(out, snapshot, true);
	buf_str(out, "  ");
	buf_summary(out, snapshot);
	buf_char(out, '\n');
	if (buf_hidden_qps(out, snapshot))
		buf_char(out, '\n');

	write_table(out, &port_table, snapshot, NULL);
	write_table(out, &moving_counter_table, snapshot, NULL);
	process_table.list(&owners, snapshot, NULL);
	rows_sort(&owners, order.column, order.descending);
	write_rows(out, &process_table, &owners);
	if (details || has_storage(snapshot))
		write_table(out, &peer_table, snapshot, NULL);
	for (size_t i = 0; details && i < owners.count; i++)
		write_details(out, snapshot, owners.items[i].item);
	buf_char(out, '\n');
	rows_free(&owners);
}
