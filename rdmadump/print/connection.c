/* The summary of a connection, for --flows. */
#include <inttypes.h>

#include "fields.h"
#include "print.h"
#include "text/units.h"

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
};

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
}

static void put_json_ends(struct fields to, const struct connection *connection, unsigned int side)
{
	put_json_end(to, connection, side, (const char *[]){ "src", "src_qp", "src_port" });
	put_json_end(to, connection, !side, (const char *[]){ "dest", "dest_qp", "dest_port" });
}

static void put_json_direction(struct fields to, const struct connection *connection,
			       unsigned int side, const struct row *row)
{
	json_object(to.out, NULL);
	put_json_ends(to, connection, side);
	for (enum column column = 0; column < COLUMNS; column++) {
		if (column < REORDERED || row->values[column])
			put_uint(to, columns[column].key, row->values[column]);
	}
	if (row->latency.samples) {
		json_object(to.out, "ack_latency_ns");
		put_uint(to, "samples", row->latency.samples);
		put_uint(to, "min", row->latency.least);
		put_uint(to, "mean", row->latency.total / row->latency.samples);
		put_uint(to, "max", row->latency.most);
		json_object_end(to.out);
	}
	json_object_end(to.out);
}

static void print_json(struct buf *out, const struct connection *connection, const struct row *rows)
{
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
	buf_str(out, "  ACK latency: min / mean / max\n");
}

static void print_end(struct buf *out, const struct connection *connection, unsigned int side)
{
	const struct flow_end *end = &connection->ends[side];

	if (connection->protocol == PROTOCOL_IWARP) {
		buf_address_and_port(out, &end->address, end->qp);
		return;
	}
	buf_address(out, &end->address);
	if (end->qp == QP_UNKNOWN)
		buf_str(out, " qp ?");
	else if (end->qp == QP_MULTICAST)
		buf_str(out, " multicast");
	else
		buf_printf(out, " qp %u", end->qp);
}

static void print_row(struct buf *out, const char *arrow, const struct row *row)
{
	buf_printf(out, "  %s", arrow);
	for (enum column column = 0; column < COLUMNS; column++)
		buf_printf(out, " %*" PRIu64, columns[column].width, row->values[column]);
	if (row->latency.samples) {
		buf_str(out, "  ");
		buf_duration(out, row->latency.least);
		buf_str(out, " / ");
		buf_duration(out, row->latency.total / row->latency.samples);
		buf_str(out, " / ");
		buf_duration(out, row->latency.most);
	} else if (row->latency.clocks_differ) {
		buf_str(out, "  unknown: the two directions' clocks differ");
	}
	buf_char(out, '\n');
}

void print_connection(struct printer *printer, const struct connection *connection)
{
	struct row rows[2] = { row_of(connection, 0), row_of(connection, 1) };
	const char *service = service_of(connection);
	struct buf *out = &printer->out;

	if (printer->json) {
		print_json(out, connection, rows);
		return;
	}
	if (!printer->has_table_heading)
		print_heading(out);
	printer->has_table_heading = true;

	print_end(out, connection, 0);
	buf_str(out, connection->service == SERVICE_UD ? " > " : " <> ");
	print_end(out, connection, 1);
	buf_printf(out, ", %s", protocol_name(connection->protocol));
	if (service)
		buf_printf(out, " %s", service);
	if (connection->state)
		buf_printf(out, ", %s", state_names[connection->state]);
	buf_char(out, '\n');
	for (unsigned int side = 0; side < 2; side++) {
		if (!is_empty(&rows[side]))
			print_row(out, side ? "<" : ">", &rows[side]);
	}
}
