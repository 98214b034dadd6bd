// SPDX-License-Identifier: MIT
/* Each port gets three lines if there is room for that, and otherwise one. */
#include "draw.h"
#include "rdmares/constants.h"
#include "text/escape.h"

#define FULL_LINES 3
#define RATE_WIDTH 6
#define PEAK_WIDTH 17
#define SHORTEST_GRAPH 8

static const struct {
	enum rdmares_counter_class class;
	const char *label;
	const char *letter;
} classes[] = {
	{ RDMARES_COUNTER_ERROR, "errors", "E" },
	{ RDMARES_COUNTER_RETRANSMISSION, "retrans", "R" },
	{ RDMARES_COUNTER_CONGESTION, "congestion", "C" },
};

#define CLASSES (COUNT(classes))

static void name_port(struct buf *name, const struct port *port)
{
	name->length = 0;
	buf_escaped(name, port->device->name, strlen(port->device->name));
	buf_printf(name, "/%u", port->link->number);
}

static int widest_name(const struct snapshot *snapshot)
{
	struct buf name = { 0 };
	int widest = 0;

	for (size_t i = 0; i < snapshot->port_count; i++) {
		name_port(&name, &snapshot->ports[i]);
		if (text_width(buf_text(&name)) > widest)
			widest = text_width(buf_text(&name));
	}
	buf_free(&name);
	return widest;
}

static void draw_link(struct pen *pen, const struct port *port, int name_width)
{
	struct buf text = { 0 };

	name_port(&text, port);
	pen_field(pen, STYLE_STRONG, buf_text(&text), name_width + 1, true);
	text.length = 0;
	buf_enum(&text, rdmares_port_states, port->link->state);
	pen_format(pen, port->link->state == RDMARES_PORT_ACTIVE ? STYLE_GOOD : STYLE_ALARM, "%-6s",
		   buf_text(&text));
	pen_quantity(pen, STYLE_PLAIN, known(port->bits_per_second), UNIT_BITS_PER_SECOND, 8);
	buf_free(&text);
}

static void draw_netdev(struct pen *pen, const struct port *port)
{
	struct buf text = { 0 };

	buf_escaped(&text, port->link->netdev, strlen(port->link->netdev));
	if (port->link->lid)
		buf_printf(&text, "%slid %u", text.length ? " " : "", port->link->lid);
	pen_format(pen, STYLE_PLAIN, " %-6s", buf_text(&text));
	buf_free(&text);
}

/* A class that is moving shows its rate, and a "!" for terminals without colour. */
static void draw_classes(struct pen *pen, const struct snapshot *snapshot, const struct port *port)
{
	for (size_t i = 0; i < CLASSES; i++) {
		struct class_total total = port_class_total(snapshot, port, classes[i].class);
		enum style style =
			total.moving ? counter_class_style(classes[i].class) : STYLE_FAINT;

		pen_text(pen, STYLE_PLAIN, "  ");
		pen_format(pen, style, "%s ", classes[i].label);
		pen_quantity(pen, total.moving ? style : STYLE_PLAIN, total.value, UNIT_RATE, 0);
		if (total.moving)
			pen_text(pen, style, "!");
	}
}

static void draw_moving_counters(struct pen *pen, const struct snapshot *snapshot,
				 const struct port *port)
{
	struct buf text = { 0 };

	for (size_t i = 0; i < port->stats.counter_count; i++) {
		const struct rdmares_counter *counter = &port->stats.counters[i];

		if (!counter_is_moving(snapshot, port, i))
			continue;
		text.length = 0;
		buf_escaped(&text, counter->name, strlen(counter->name));
		if (port->trends[i].per_second > 0) {
			buf_char(&text, ' ');
			buf_quantity(&text, port->trends[i].per_second, UNIT_RATE);
			buf_str(&text, "/s");
		}
		if (pen->x + 2 + text_width(buf_text(&text)) > pen->end)
			continue;
		pen_text(pen, STYLE_PLAIN, "  ");
		pen_text(pen, counter_class_style(counter->class), buf_text(&text));
	}
	buf_free(&text);
}

/* Graphs are of bytes where the driver counts them, and otherwise of packets. */
static bool graphs_bytes(const struct port *port)
{
	return port->stats.totals[RDMARES_TX_BYTES] != RDMARES_UNKNOWN;
}

static void draw_rates(struct pen *pen, const struct port *port, enum direction way, bool brief)
{
	pen_text(pen, way == SEND ? STYLE_SEND : STYLE_RECEIVE, way == SEND ? "  TX" : "  RX");
	pen_quantity(pen, STYLE_STRONG, port->rates[RDMARES_TX_PACKETS + way], UNIT_RATE,
		     RATE_WIDTH);
	pen_text(pen, STYLE_FAINT, brief ? "p/s" : " pkt/s");
	if (brief && !graphs_bytes(port))
		return;
	pen_quantity(pen, STYLE_STRONG, port->rates[RDMARES_TX_BYTES + way], UNIT_BYTES,
		     RATE_WIDTH);
	pen_text(pen, STYLE_FAINT, brief ? "B/s" : " B/s  ");
}

static const float *history_of(const struct port *port, enum direction way)
{
	return port->history[(graphs_bytes(port) ? RDMARES_TX_BYTES : RDMARES_TX_PACKETS) + way];
}

static double peak_of(const float *history, int width)
{
	double peak = NAN;

	for (int i = HISTORY_LENGTH - 1; i >= 0 && i >= HISTORY_LENGTH - width; i--)
		peak = fmax(peak, history[i]);
	return peak;
}

static void draw_direction(const struct port *port, enum direction way, int y)
{
	struct pen pen = pen_at(y);

	draw_rates(&pen, port, way, false);

	int width = pen.end - pen.x - PEAK_WIDTH;
	double peak = peak_of(history_of(port, way), width);

	if (width < SHORTEST_GRAPH || isnan(peak))
		return;
	pen_graph(&pen, way == SEND ? STYLE_SEND : STYLE_RECEIVE, history_of(port, way),
		  HISTORY_LENGTH, width, peak);
	pen_text(&pen, STYLE_FAINT, " peak");
	pen_quantity(&pen, STYLE_FAINT, peak, graphs_bytes(port) ? UNIT_BYTES : UNIT_RATE,
		     RATE_WIDTH);
	pen_text(&pen, STYLE_FAINT, graphs_bytes(port) ? " B/s" : " pkt/s");
}

static void draw_full(const struct snapshot *snapshot, const struct port *port, int y,
		      int name_width)
{
	struct pen pen = pen_at(y);

	draw_link(&pen, port, name_width);
	draw_netdev(&pen, port);
	draw_classes(&pen, snapshot, port);
	draw_moving_counters(&pen, snapshot, port);
	draw_direction(port, SEND, y + 1);
	draw_direction(port, RECEIVE, y + 2);
}

/* Its one graph is of both directions together. */
static void draw_brief(const struct snapshot *snapshot, const struct port *port, int y,
		       int name_width)
{
	struct pen pen = pen_at(y);
	float both[HISTORY_LENGTH];

	draw_link(&pen, port, name_width);
	draw_rates(&pen, port, SEND, true);
	draw_rates(&pen, port, RECEIVE, true);
	pen_text(&pen, STYLE_PLAIN, " ");
	for (size_t i = 0; i < CLASSES; i++) {
		if (port_class_total(snapshot, port, classes[i].class).moving)
			pen_text(&pen, counter_class_style(classes[i].class), classes[i].letter);
		else
			pen_text(&pen, STYLE_FAINT, ".");
	}
	pen_text(&pen, STYLE_PLAIN, " ");
	for (int i = 0; i < HISTORY_LENGTH; i++)
		both[i] = history_of(port, SEND)[i] + history_of(port, RECEIVE)[i];
	pen_graph(&pen, STYLE_SEND, both, HISTORY_LENGTH, pen.end - pen.x,
		  peak_of(both, pen.end - pen.x));
}

static void draw_overflow(const struct snapshot *snapshot, size_t shown, int y)
{
	struct pen pen = pen_at(y);
	bool moving = false;

	for (size_t i = shown; i < snapshot->port_count; i++) {
		for (size_t j = 0; j < CLASSES; j++)
			moving |= port_class_total(snapshot, &snapshot->ports[i], classes[j].class)
					  .moving;
	}
	pen_format(&pen, moving ? STYLE_WARNING : STYLE_FAINT,
		   "%zu more ports%s: see the Ports tab", snapshot->port_count - shown,
		   moving ? ", with moving counters" : "");
}

int draw_ports(const struct snapshot *snapshot, int y, int most_lines)
{
	size_t count = snapshot->port_count;
	int name_width = widest_name(snapshot);

	if (most_lines < 1)
		return y;
	if (!count) {
		struct pen pen = pen_at(y);

		pen_text(&pen, STYLE_WARNING, "No RDMA device.");
		return y + 1;
	}

	bool full = count * FULL_LINES <= (size_t)most_lines;
	size_t shown = count <= (size_t)most_lines ? count : (size_t)most_lines - 1;

	for (size_t i = 0; i < shown; i++) {
		(full ? draw_full : draw_brief)(snapshot, &snapshot->ports[i], y, name_width);
		y += full ? FULL_LINES : 1;
	}
	if (shown < count)
		draw_overflow(snapshot, shown, y++);
	return y;
}
