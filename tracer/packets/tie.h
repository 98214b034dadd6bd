/* SPDX-License-Identifier: MIT */
/* The packets of one request in one capture, and what they say became of it. */
#pragma once

#include "capture.h"
#include "model/finished.h"

/* The later one outweighs the earlier, where captures differ. */
enum fate {
	FATE_UNSEEN,
	FATE_PLAIN,
	FATE_RESENT,	 /* only because of a packet before its own */
	FATE_CONGESTED,	 /* CNPs came while it was under way */
	FATE_TIMED_OUT,	 /* it or its acknowledgement was lost */
	FATE_UNANSWERED, /* to the end */
	FATE_LOST,
	FATE_NOT_READY,
	FATE_REFUSED,
	FATE_COUNT,
};

struct tied_packet {
	struct captured *captured;
	bool inbound;
};

struct tie {
	struct tied_packet *packets; /* in the order of the capture */
	size_t count;
	size_t room;
	int64_t offset; /* the capture's clock less the trace's, at a guess */

	enum fate fate;
	uint32_t sent; /* packets */
	uint32_t retransmissions;
	uint32_t naks;
	uint32_t rnrs;
	uint32_t cnps;
	uint32_t responses;
	uint32_t lost_psn; /* FATE_LOST: the first */
	uint8_t nak_code;  /* FATE_REFUSED */
};

/* Claims the request's packets for `owner`. The tie keeps its memory from one call to the next. */
void tie_request(struct tie *tie, struct capture *capture, const struct qp *qp,
		 const struct finished_send *send, uint32_t owner);
