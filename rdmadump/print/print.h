/* SPDX-License-Identifier: MIT */
/* Packets and connections as text or JSON, appended to a buffer. */
#pragma once

#include <time.h>

#include "flows/flows.h"
#include "text/buf.h"

/* By the number of tcpdump's -t. */
enum time_format {
	TIME_OF_DAY,
	TIME_NONE,
	TIME_EPOCH,
	TIME_SINCE_PREVIOUS,
	TIME_WITH_DATE,
	TIME_SINCE_FIRST,
};

struct printer {
	struct buf out;
	bool json;
	bool verbose;
	bool hex;
	bool colour;
	bool ascii;
	bool link_header;
	bool quiet;
	enum time_format time_format;

	bool has_table_heading;
	bool has_clock;
	time_t clock_second;
	char clock[32]; /* that second as text */
	size_t clock_length;
	uint64_t reference_time; /* of the previous or the first packet */

	struct operation_counts *totals;
	size_t total_count;
	size_t storage_connections;
};

/* `comment`, of that length, is shown with details and in JSON. */
void print_packet(struct printer *printer, const struct packet *packet,
		  const struct analysis *analysis, const char *comment, size_t comment_length);
void print_connection(struct printer *printer, const struct connection *connection);
void print_operations(struct printer *printer, const struct connection *connection);
/* Follows the last connection. */
void print_totals(struct printer *printer);

/* The one line, without its end. */
void print_line(struct printer *printer, const struct packet *packet,
		const struct analysis *analysis);
