/* SPDX-License-Identifier: MIT */
/*
 * Flow control for a stream carried by SENDs, apart from any device. Each end keeps SLOTS receives
 * posted, and a sender spends a credit on each, so no SEND can find the peer unready.
 *
 * A SEND's immediate data is one byte of ours and up to three of the stream. A frame header is
 * three bytes, so a message of 4,096 bytes still fits one packet of 4,096.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SLOTS 16
#define SLOT_PAYLOAD 16384
/* For a connection of a process that is short of locked memory, and for its peer. */
#define SMALL_SLOT_PAYLOAD 960
#define LEAD_BYTES 3

/* The immediate data, in the order of the wire. */
struct immediate {
	uint8_t tag; /* how many lead bytes, in the top two bits; credits returned, in the rest */
	uint8_t lead[LEAD_BYTES];
};

struct slots {
	unsigned int spent; /* credits that the peer has not returned */
	unsigned int owed;  /* receives posted again, which the peer has not heard of */
	uint32_t posted;    /* SENDs so far */
	uint32_t retired;   /* those known to have left the send queue */
};

bool slots_can_send(const struct slots *slots);
/* Whether to send credits with no data, which may spend the last credit. */
bool slots_must_return(const struct slots *slots);

/* Accounts for one SEND, and returns its tag. */
uint8_t slots_send(struct slots *slots, size_t lead_count);
/* Checks and accounts for a SEND from the peer. Returns its count of lead bytes. */
int slots_receive(struct slots *slots, uint8_t tag, size_t payload_size);
