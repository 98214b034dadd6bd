// SPDX-License-Identifier: MIT
/* The tables of ports and of their counters. A counter's row is its port and its index. */
#include "rdmares/constants.h"
#include "table.h"

/* A single error stays marked for this long, or it would be gone before anyone looked. */
#define STANDS_OUT_NS (5 * SECOND)

bool counter_is_moving(const struct snapshot *snapshot, const struct port *port, size_t index)
{
	uint64_t moved_at = port->trends[index].moved_at;

	return port->stats.counters[index].class != RDMARES_COUNTER_OTHER && moved_at &&
	       snapshot->monotonic_ns - moved_at < STANDS_OUT_NS;
}

enum style counter_class_style(enum rdmares_counter_class class)
{
	return class == RDMARES_COUNTER_ERROR ? STYLE_ALARM : STYLE_WARNING;
}

static double add_known(double sum, double part)
{
	if (isnan(sum))
		return part;
	return isnan(part) ? sum : sum + part;
}

struct class_total port_class_total(const struct snapshot *snapshot, const struct port *port,
				    enum rdmares_counter_class class)
{
	struct class_total total = { NAN, NAN };

	for (size_t i = 0; i < port->stats.counter_count; i++) {
		if (port->stats.counters[i].class != class)
			continue;
		total.value = add_known(total.value, (double)port->stats.counters[i].value);
		total.per_second = add_known(total.per_second, port->trends[i].per_second);
		total.moving |= counter_is_moving(snapshot, port, i);
	}
	return total;
}

static void fill_port(struct cell *cell, const struct row *row, int argument)
{
	const struct port *port = row->item;

	cell_string(cell, port->device->name);
	buf_char(&cell->text, '/');
	buf_uint(&cell->text, port->link->number);
}

static void fill_state(struct cell *cell, const struct row *row, int argument)
{
	const struct port *port = row->item;

	buf_enum(&cell->text, rdmares_port_states, port->link->state);
	cell->style = port->link->state == RDMARES_PORT_ACTIVE ? STYLE_GOOD : STYLE_ALARM;
}

static void fill_link_rate(struct cell *cell, const struct row *row, int argument)
{
	const struct port *port = row->item;

	cell_number(cell, known(port->bits_per_second), UNIT_BITS_PER_SECOND);
}

static void fill_rate(struct cell *cell, const struct row *row, int total)
{
	const struct port *port = row->item;
	bool bytes = total == RDMARES_TX_BYTES || total == RDMARES_RX_BYTES;

	cell_number(cell, port->rates[total], bytes ? UNIT_BYTES : UNIT_RATE);
}

static void fill_class(struct cell *cell, const struct row *row, int class)
{
	struct class_total total = port_class_total(row->snapshot, row->item, class);

	cell_number(cell, total.value, UNIT_RATE);
	if (total.moving) {
		cell->style = counter_class_style(class);
		buf_quantity(&cell->text, total.value, UNIT_RATE);
		buf_char(&cell->text, '!');
	}
}

static void fill_driver(struct cell *cell, const struct row *row, int argument)
{
	cell_string(cell, ((const struct port *)row->item)->device->driver);
}

static void fill_netdev(struct cell *cell, const struct row *row, int argument)
{
	cell_string(cell, ((const struct port *)row->item)->link->netdev);
}

static const struct column port_columns[] = {
	{ "PORT", fill_port, .flags = COLUMN_LEFT },
	{ "STATE", fill_state, .flags = COLUMN_LEFT },
	{ "LINK", fill_link_rate, .rank = 3 },
	{ "TX/s", fill_rate, RDMARES_TX_PACKETS, 1 },
	{ "RX/s", fill_rate, RDMARES_RX_PACKETS, 1 },
	{ "TXB/s", fill_rate, RDMARES_TX_BYTES, 1 },
	{ "RXB/s", fill_rate, RDMARES_RX_BYTES, 1 },
	{ "ERRORS", fill_class, RDMARES_COUNTER_ERROR, 2 },
	{ "RETRANS", fill_class, RDMARES_COUNTER_RETRANSMISSION, 2 },
	{ "CONGEST", fill_class, RDMARES_COUNTER_CONGESTION, 2 },
	{ "DRIVER", fill_driver, .rank = 4, .flags = COLUMN_LEFT },
	{ "NETDEV", fill_netdev, .flags = COLUMN_LEFT },
};

enum counter_field {
	CLASS,
	VALUE,
	PER_SECOND,
	SINCE_START,
	NAME,
};

static void fill_counter(struct cell *cell, const struct row *row, int field)
{
	const struct port *port = row->item;
	const struct rdmares_counter *counter = &port->stats.counters[row->index];
	const struct counter_trend *trend = &port->trends[row->index];

	if (field == CLASS) {
		cell_string(cell, counter_class_name(counter->class));
	} else if (field == VALUE) {
		cell_number(cell, (double)counter->value, UNIT_COUNT);
		buf_uint(&cell->text, counter->value);
	} else if (field == PER_SECOND) {
		cell_number(cell, trend->per_second, UNIT_RATE);
	} else if (field == SINCE_START) {
		cell_number(cell, (double)trend->since_start, UNIT_COUNT);
	} else {
		cell_string(cell, counter->name);
	}
	if (counter_is_moving(row->snapshot, port, row->index))
		cell->style = counter_class_style(counter->class);
}

static const struct column counter_columns[] = {
	{ "PORT", fill_port, .flags = COLUMN_LEFT },
	{ "CLASS", fill_counter, CLASS, 3, COLUMN_LEFT },
	{ "VALUE", fill_counter, VALUE, 1 },
	{ "RATE", fill_counter, PER_SECOND },
	{ "GROWTH", fill_counter, SINCE_START, 2 },
	{ "COUNTER", fill_counter, NAME, .flags = COLUMN_LEFT },
};

static struct row port_row(const struct snapshot *snapshot, const struct port *port, size_t index)
{
	uint64_t key = (uint64_t)port->device->index << 32 | port->link->number << 16 | index;

	return (struct row){ snapshot, port, index, key };
}

static void list_ports(struct rows *rows, const struct snapshot *snapshot,
		       const struct owner *unused)
{
	for (size_t i = 0; i < snapshot->port_count; i++)
		rows_add(rows, port_row(snapshot, &snapshot->ports[i], 0));
}

static void add_counters(struct rows *rows, const struct snapshot *snapshot, bool all)
{
	for (size_t i = 0; i < snapshot->port_count; i++) {
		const struct port *port = &snapshot->ports[i];

		for (size_t j = 0; j < port->stats.counter_count; j++) {
			if (all || counter_is_moving(snapshot, port, j))
				rows_add(rows, port_row(snapshot, port, j));
		}
	}
}

static void list_counters(struct rows *rows, const struct snapshot *snapshot,
			  const struct owner *unused)
{
	add_counters(rows, snapshot, true);
}

static void list_moving_counters(struct rows *rows, const struct snapshot *snapshot,
				 const struct owner *unused)
{
	add_counters(rows, snapshot, false);
}

const struct table port_table = TABLE("Ports", port_columns, list_ports);
const struct table counter_table = TABLE("Counters", counter_columns, list_counters);
const struct table moving_counter_table = TABLE("Moving", counter_columns, list_moving_counters);
