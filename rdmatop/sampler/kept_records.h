/* SPDX-License-Identifier: MIT */
/* What the records that a traced process keeps of its live objects add to netlink's lists. */
#pragma once

#include "base/map.h"
#include "ibvtrace/segment_reader.h"
#include "snapshot.h"

/* A QP's attributes, as its program last set them. */
struct kept_qp {
	uint64_t state_time;
	uint64_t peer_time;
	uint64_t failure_time; /* of an error completion, or 0 */
	uint32_t port;	       /* 0 if unknown */
	uint32_t rqpn;	       /* or RDMARES_NONE */
	uint8_t state;	       /* or RDMARES_QP_STATE_UNKNOWN */
};

struct kept_records {
	struct map qps;		  /* by serial, to a struct kept_qp */
	uint64_t address_handles; /* or RDMARES_UNKNOWN */
	bool is_whole;
};

struct kept_records kept_records_read(const struct segment_view *segment);
void kept_records_free(struct kept_records *kept);
