// SPDX-License-Identifier: MIT
/* The summary of a connection, for --flows. */
#include <inttypes.h>
#include <sys/param.h>

#include "headers.h"
#include "print.h"
#include "text/escape.h"
#include "text/units.h"

#define MOST_UNANSWERED_LINES 3
#define WIDEST_CELL 15

enum column {
	PACKETS,
	MESSAGES,
	BYTES,
	RETRANSMISSIONS,
	DUPLICATES,
	GAPS,
	NAKS,
	RNRS,
	CNPS,
	CONGESTED,
	BAD_CRCS,
	REORDERED,
	COLUMNS
};

static const struct {
	const char *key;
	const char *heading;
	int width;
} columns[COLUMNS] = {
	[PACKETS] = { "packets", "packets", 9 },
	[MESSAGES] = { "messages", "messages", 9 },
	[BYTES] = { "bytes", "bytes", 12 },
	[RETRANSMISSIONS] = { "retransmissions", "retrans", 7 },
	[DUPLICATES] = { "duplicates", "dups", 5 },
	[GAPS] = { "gaps", "gaps", 5 },
	[NAKS] = { "naks", "NAKs", 5 },
	[RNRS] = { "rnrs", "RNRs", 5 },
	[CNPS] = { "cnps", "CNPs", 5 },
	[CONGESTED] = { "ecn_marks", "ECN", 5 },
	[BAD_CRCS] = { "bad_crcs", "badCRC", 6 },
	[REORDERED] = { "reordered", "reord", 5 },
};

static const char *const state_names[] = {
	[CONNECTION_UNKNOWN] = NULL,
	[CONNECTION_REQUESTED] = "requested",
	[CONNECTION_ESTABLISHED] = "established",
	[CONNECTION_REJECTED] = "rejected",
	[CONNECTION_CLOSED] = "closed",
};

/* One direction: what an end sent, and the NAKs, RNRs and CNPs that it got for it. */
struct row {
	uint64_t values[COLUMNS];
	struct latency latency;
	uint64_t resending_ns;
	uint64_t bytes_per_second; /* 0 if unknown */
};

/* From its first payload to its last, stalls included. */
static uint64_t rate_of(const struct flow_counts *sent)
{
	if (sent->last_time <= sent->first_time)
		return 0;
	return (uint64_t)MIN(
		(double)sent->bytes * SECOND / (double)(sent->last_time - sent->first_time), 1e18);
}

static struct row row_of(const struct connection *connection, unsigned int side)
{
	const struct flow_counts *sent = &connection->ends[side].sent;
	const struct flow_counts *got = &connection->ends[connection->looped ? side : !side].sent;

	return (struct row){
		.values = {
			[PACKETS] = sent->packets,
			[MESSAGES] = sent->messages,
			[BYTES] = sent->bytes,
			[RETRANSMISSIONS] = sent->retransmissions,
			[DUPLICATES] = sent->duplicates,
			[GAPS] = sent->gaps,
			[NAKS] = got->naks,
			[RNRS] = got->rnrs,
			[CNPS] = got->cnps,
			[CONGESTED] = sent->congested,
			[BAD_CRCS] = sent->bad_crcs,
			[REORDERED] = sent->reordered,
		},
		.latency = sent->latency,
		.resending_ns = sent->resending_ns,
		.bytes_per_second = rate_of(sent),
	};
}

static bool is_empty(const struct row *row)
{
	static const uint64_t zeroes[COLUMNS];

	return !memcmp(row->values, zeroes, sizeof(zeroes));
}

static const char *service_of(const struct connection *connection)
{
	return name_of(service_names, connection->service);
}

static void put_json_end(struct fields to, const struct connection *connection, unsigned int side,
			 const char *const keys[3])
{
	const struct flow_end *end = &connection->ends[side];

	put_address(to, keys[0], &end->address);
	if (connection->protocol == PROTOCOL_IWARP)
		put_uint(to, keys[2], end->qp);
	else if (end->qp == QP_UNKNOWN)
		json_null(to.out, keys[1]);
	else
		put_uint(to, keys[1], end->qp);
	if (end->port && connection->protocol != PROTOCOL_IWARP)
		put_uint(to, keys[2], end->port);
}

static void put_json_ends(struct fields to, const struct connection *connection, unsigned int side)
{
	put_json_end(to, connection, side, (const char *[]){ "src", "src_qp", "src_port" });
	put_json_end(to, connection, !side, (const char *[]){ "dest", "dest_qp", "dest_port" });
}

static void put_json_direction(struct fields to, const struct connection *connection,
			       unsigned int side, const struct row *row)
{
	to = begin_object(to, NULL);
	put_json_ends(to, connection, side);
	for (enum column column = 0; column < COLUMNS; column++) {
		if (column < REORDERED || row->values[column])
			put_uint(to, columns[column].key, row->values[column]);
	}
	put_latency(to, "ack_latency_ns", &row->latency);
	json_object_end(to.out);
}

static void put_label(struct fields to, const char *key, const char *text)
{
	if (*text)
		put_text(to, key, text, strlen(text));
}

static void put_json_unanswered(struct fields to, const struct connection *connection)
{
	if (!connection->unanswered_count)
		return;
	json_array(to.out, "unanswered");
	for (size_t i = 0; i < connection->unanswered_count; i++) {
		const struct unanswered *request = &connection->unanswered[i];

		to = begin_object(to, NULL);
		put_address(to, "src", &connection->ends[request->sender].address);
		put_word(to, "operation", request->operation);
		if (request->operation)
			put_uint(to, connection->application == APPLICATION_NVME ? "cid" : "xid",
				 request->id);
		else if (connection->protocol != PROTOCOL_IWARP)
			put_uint(to, "psn", request->id);
		json_time(to.out, "time", request->time);
		put_uint(to, "waited_ns", request->waited);
		json_object_end(to.out);
	}
	json_array_end(to.out);
}

static void put_json_use(struct fields to, const struct connection *connection)
{
	put_word(to, "application", application_name(connection->application, STYLE_JSON));
	if (connection->application == APPLICATION_NVME && connection->queue != QUEUE_UNKNOWN)
		put_uint(to, "queue", connection->queue);
	if (!connection->labels)
		return;
	put_label(to, "serves", connection->labels->serves);
	put_label(to, "src_owner", connection->labels->owners[0]);
	put_label(to, "dest_owner", connection->labels->owners[1]);
}

static void print_json(struct printer *printer, const struct connection *connection,
		       const struct row *rows)
{
	struct buf *out = &printer->out;
	struct fields to = { out, STYLE_JSON };

	json_object(out, NULL);
	put_word(to, "protocol", protocol_name(connection->protocol));
	put_word(to, "service", service_of(connection));
	put_json_ends(to, connection, 0);
	put_word(to, "state", state_names[connection->state]);
	put_uint(to, "first_frame", connection->first_frame);
	json_time(out, "first_time", connection->first_time);
	json_time(out, "last_time", connection->last_time);
	for (enum column column = 0; column < COLUMNS; column++)
		put_uint(to, columns[column].key, rows[0].values[column] + rows[1].values[column]);
	put_uint(to, "retransmission_time_ns", rows[0].resending_ns + rows[1].resending_ns);
	if (rows[0].bytes_per_second || rows[1].bytes_per_second)
		put_uint(to, "bytes_per_second",
			 rows[0].bytes_per_second + rows[1].bytes_per_second);
	put_json_use(to, connection);
	print_operations(printer, connection);
	put_json_unanswered(to, connection);
	json_array(out, "directions");
	for (unsigned int side = 0; side < 2; side++)
		put_json_direction(to, connection, side, &rows[side]);
	json_array_end(out);
	json_object_end(out);
	buf_char(out, '\n');
}

static void print_heading(struct buf *out)
{
	buf_str(out, "   ");
	for (enum column column = 0; column < COLUMNS; column++)
		buf_printf(out, " %*s", columns[column].width, columns[column].heading);
	buf_printf(out, " %10s %9s", "bytes/s", "time lost");
	buf_str(out, "  ACK latency: min / mean / max\n");
}

static void print_end(struct buf *out, const struct connection *connection, unsigned int side)
{
	const struct flow_end *end = &connection->ends[side];

	if (connection->protocol == PROTOCOL_IWARP) {
		buf_address_and_port(out, &end->address, end->qp);
		return;
	}
	if (end->port)
		buf_address_and_port(out, &end->address, end->port);
	else
		buf_address(out, &end->address);
	if (end->qp == QP_UNKNOWN)
		buf_str(out, " qp ?");
	else if (end->qp == QP_MULTICAST)
		buf_str(out, " multicast");
	else
		put_uint((struct fields){ out, STYLE_LINE }, "qp", end->qp);
}

/* Leaves a space, and what more puts a text of this length at the right of its cell. */
static char *indent_cell(char *at, size_t width, size_t length)
{
	memset(at, ' ', WIDEST_CELL + 1);
	return at + 1 + width - MIN(length, width);
}

/* There may be millions of rows, which printf would take most of the time over. */
static void print_counts(struct buf *out, const uint64_t *values)
{
	char *at = buf_reserve(out, (size_t)COLUMNS * (WIDEST_CELL + NUMBER_ROOM));

#pragma GCC unroll 16
	for (enum column column = 0; column < COLUMNS; column++) {
		uint64_t value = values[column];

		at = indent_cell(at, columns[column].width, value < 10 ? 1 : decimal_length(value));
		at = write_decimal(at, value);
	}
	buf_commit(out, at);
}

static void print_cell(struct buf *out, size_t width, const char *text, size_t length)
{
	char *at = indent_cell(buf_reserve(out, WIDEST_CELL + 1 + length), width, length);

	buf_commit(out, mempcpy(at, text, length));
}

/* A value with its unit, or a dash for 0. */
static void print_amount(struct buf *out, size_t width, void (*format)(struct buf *, uint64_t),
			 uint64_t value)
{
	char text[2 * NUMBER_ROOM];
	size_t start = out->length;

	if (!value) {
		print_cell(out, width, "-", 1);
		return;
	}
	format(out, value);

	size_t length = out->length - start;

	memcpy(text, out->data + start, length);
	out->length = start;
	print_cell(out, width, text, length);
}

static void print_row(struct buf *out, char arrow, const struct row *row)
{
	buf_str(out, "  ");
	buf_char(out, arrow);
	print_counts(out, row->values);
	print_amount(out, 10, buf_size, row->bytes_per_second);
	print_amount(out, 9, buf_duration, row->resending_ns);
	put_latency((struct fields){ out, STYLE_LINE }, NULL, &row->latency);
	buf_char(out, '\n');
}

static void print_word(struct buf *out, const char *before, const char *word)
{
	if (!word)
		return;
	buf_str(out, before);
	buf_str(out, word);
}

static void print_label(struct buf *out, const char *before, const char *text)
{
	if (!*text)
		return;
	buf_str(out, before);
	buf_escaped(out, text, strlen(text));
}

static void print_use(struct buf *out, const struct connection *connection)
{
	const struct connection_labels *labels = connection->labels;

	print_word(out, ", ", application_name(connection->application, STYLE_LINE));
	if (connection->application == APPLICATION_NVME && connection->queue != QUEUE_UNKNOWN)
		buf_printf(out, " queue %u", connection->queue);
	if (!labels)
		return;
	print_label(out, " of ", labels->serves);
	print_label(out, ", from ", labels->owners[0]);
	print_label(out, *labels->owners[0] ? " to " : ", to ", labels->owners[1]);
}

static void print_unanswered(struct buf *out, const struct connection *connection)
{
	size_t shown = MIN(connection->unanswered_count, MOST_UNANSWERED_LINES);

	for (size_t i = 0; i < shown; i++) {
		const struct unanswered *request = &connection->unanswered[i];

		buf_printf(out, "  %c unanswered: ", request->sender ? '<' : '>');
		if (request->operation && connection->application == APPLICATION_NVME)
			buf_printf(out, "%s cid %u had no reply", request->operation, request->id);
		else if (request->operation)
			buf_printf(out, "%s xid %#x had no reply", request->operation, request->id);
		else if (connection->protocol == PROTOCOL_IWARP)
			buf_str(out, "a TCP segment had no acknowledgement");
		else
			buf_printf(out, "psn %u had no acknowledgement", request->id);
		buf_str(out, " in the capture's last ");
		buf_duration(out, request->waited);
		buf_char(out, '\n');
	}
	if (connection->unanswered_count > shown)
		buf_printf(out, "    and %zu more\n", connection->unanswered_count - shown);
}

void print_connection(struct printer *printer, const struct connection *connection)
{
	struct row rows[2] = { row_of(connection, 0), row_of(connection, 1) };
	struct buf *out = &printer->out;

	if (printer->json) {
		print_json(printer, connection, rows);
		return;
	}
	if (!printer->has_table_heading)
		print_heading(out);
	printer->has_table_heading = true;

	print_end(out, connection, 0);
	buf_str(out, connection->service == SERVICE_UD ? " > " : " <> ");
	print_end(out, connection, 1);
	print_word(out, ", ", protocol_name(connection->protocol));
	print_word(out, " ", service_of(connection));
	print_word(out, ", ", state_names[connection->state]);
	print_use(out, connection);
	buf_char(out, '\n');
	for (unsigned int side = 0; side < 2; side++) {
		if (!is_empty(&rows[side]))
			print_row(out, side ? '<' : '>', &rows[side]);
	}
	print_operations(printer, connection);
	print_unanswered(out, connection);
}
