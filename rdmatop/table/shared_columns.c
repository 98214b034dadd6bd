// SPDX-License-Identifier: MIT
#include "table.h"

static void cell_occupancy(struct cell *cell, const struct exact_counters *exact,
			   enum direction way)
{
	cell_number(cell, known(exact->outstanding[way]), UNIT_COUNT);
	if (isnan(cell->number) || exact->depth[way] == RDMARES_UNKNOWN)
		return;
	buf_uint(&cell->text, exact->outstanding[way]);
	buf_char(&cell->text, '/');
	buf_uint(&cell->text, exact->depth[way]);
}

void cell_traffic(struct cell *cell, const struct traffic *traffic, enum traffic_column which)
{
	const struct exact_counters *exact = &traffic->exact;

	switch (which) {
	case SQ_PACKETS:
	case RQ_PACKETS:
		cell_rate(cell, traffic->packets[which - SQ_PACKETS], UNIT_RATE);
		break;
	case SENT_BYTES:
	case RECEIVED_BYTES:
		cell_rate(cell, traffic->bytes[which - SENT_BYTES], UNIT_BYTES);
		break;
	case SENT_REQUESTS:
	case RECEIVED_REQUESTS:
		cell_rate(cell, traffic->requests[which - SENT_REQUESTS], UNIT_RATE);
		break;
	case SENT_TOTAL:
	case RECEIVED_TOTAL:
		cell_number(cell, known(exact->bytes[which - SENT_TOTAL]), UNIT_BYTES);
		break;
	case SQ_OCCUPANCY:
	case RQ_OCCUPANCY:
		cell_occupancy(cell, exact, which == SQ_OCCUPANCY ? SEND : RECEIVE);
		break;
	case ERROR_COMPLETIONS:
		cell_number(cell, known(exact->error_completions), UNIT_COUNT);
		if (cell->number > 0)
			cell->style = STYLE_ALARM;
		break;
	case OLDEST_SEND:
		cell_number(cell, known(exact->oldest_send_ns), UNIT_NANOSECONDS);
		if (cell->number >= STALLED_NS)
			cell->style = STYLE_ALARM;
		break;
	}
}
