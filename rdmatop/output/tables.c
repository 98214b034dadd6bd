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

static void write_table(struct buf *out, const struct table *table, const struct snapshot *snapshot,
			const struct owner *owner)
{
	int widths[MOST_COLUMNS] = { 0 };
	struct rows rows = { 0 };

	table->list(&rows, snapshot, owner);
	if (rows.count) {
		table_measure(table, rows.items, rows.count, widths);
		buf_char(out, '\n');
		write_line(out, table, widths, NULL);
	}
	for (size_t i = 0; i < rows.count; i++)
		write_line(out, table, widths, &rows.items[i]);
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

void write_tables(struct buf *out, const struct snapshot *snapshot, bool details)
{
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
	write_table(out, &process_table, snapshot, NULL);
	for (size_t i = 0; details && i < snapshot->shown_count; i++)
		write_details(out, snapshot, snapshot->shown[i]);
	buf_char(out, '\n');
}
