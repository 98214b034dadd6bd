/* SPDX-License-Identifier: MIT */
/*
 * Flow control for a stream carried by SENDs, apart from any device. Each end has SLOTS receives,
 * and a sender spends a credit on each, so no SEND can find the peer unready. A receive is small or
 * large, and its credit says which.
 *
 * A SEND's immediate data is one byte of ours and up to three of the stream. A frame header is
 * three bytes, so a message of 4,096 bytes still fits one packet of 4,096.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SLOTS 16
#define ALL_SLOTS ((1 << SLOTS) - 1)
#define SMALL_SLOT ((size_t)1 << 10)
#define LARGE_SLOT ((size_t)16 << 10)
#define LEAD_BYTES 3

/* The immediate data, in the order of the wire. */
struct immediate {
	uint8_t tag; /* the count of lead bytes, a bit for small receives, and credits returned */
	uint8_t lead[LEAD_BYTES];
};

struct slots {
	unsigned int spent; /* credits that the peer has not returned */
	unsigned int owed;  /* receives that the peer has used, and not been credited for */
	uint32_t posted;    /* SENDs so far */
	uint32_t retired;   /* those known to have left the send queue */

	/* Bit n % SLOTS is set if SEND n, which is yet to be posted, will meet a large receive. */
	unsigned int large_credits;
	bool posts_small;
	bool peer_posts_small;
	bool must_announce; /* the peer has not heard of a change to `posts_small` */
};

static inline unsigned int slots_unretired(const struct slots *slots)
{
	return slots->posted - slots->retired;
}

bool slots_can_send(const struct slots *slots);
/* The size of the receive that the next SEND will meet. */
size_t slots_room(const struct slots *slots);
/* Whether a SEND is due although there is no data. It may spend the last credit. */
bool slots_must_send_empty(const struct slots *slots);

/* Accounts for one SEND, and returns its tag. */
uint8_t slots_send(struct slots *slots, size_t lead_count);
/* Checks and accounts for a SEND from the peer. Returns its count of lead bytes. */
int slots_receive(struct slots *slots, uint8_t tag, size_t payload_size);
