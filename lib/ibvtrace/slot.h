/* SPDX-License-Identifier: MIT */
/* The record that a queue's slot stands for. */
#pragma once

#include "segment.h"
#include "semantics.h"

/* The `caller_up` of a request from a direct queue. Two return addresses are never this close. */
#define SLOT_DIRECT 1

static inline bool slot_is_direct(const struct slot *slot)
{
	return slot->caller_up == SLOT_DIRECT;
}

/*
 * A slot has room for remote memory or for a destination. A request from a direct queue has no call
 * site, so that place holds its destination, and it keeps both.
 */
static inline void slot_set_destination(struct slot *slot, uint32_t parts,
					const struct send_extras *extras)
{
	uint64_t destination = (uint64_t)extras->ah << 32 | extras->remote_qpn;

	if (parts & IS_DIRECT)
		slot->caller = destination;
	else if (!(parts & HAS_RKEY))
		slot->remote = destination;
	if (!(parts & HAS_RKEY))
		slot->rkey = extras->remote_qkey;
}

/*
 * Rebuilds as much of a request's record as its slot holds, with the time in ticks. The SGE is
 * there only if it was the only one.
 */
void slot_record(union record_buffer *out, const struct live_state *live, enum queue_side side,
		 const struct slot *slot, uint32_t pid);
