/* SPDX-License-Identifier: MIT */
/* --perfetto: a timeline in the Trace Event format, written as the records go by. */
#pragma once

#include "output.h"

/* Sets page->timeline until it is closed. Exits if the file cannot be written. */
struct output *timeline_output(struct page *page);

struct packet_mark {
	uint64_t time;
	const char *name;
	bool inbound;
	uint32_t psn;
	uint64_t frame;
	uint64_t wr_id;
};

/* Puts a packet on the track of the QP whose request it belongs to. */
void timeline_packet(struct timeline *timeline, const struct qp *qp,
		     const struct packet_mark *mark);
