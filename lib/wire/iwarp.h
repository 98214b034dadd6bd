/* SPDX-License-Identifier: MIT */
/* iWARP's headers: MPA (RFC 5044, RFC 6581), DDP (RFC 5041) and RDMAP (RFC 5040, RFC 7306). */
#pragma once

#include "cursor.h"
#include "names/names.h"

#define MPA_KEY_SIZE 16
#define MPA_SETUP_SIZE 20
#define MPA_REQUEST_KEY "MPA ID Req Frame"
#define MPA_REPLY_KEY "MPA ID Rep Frame"
#define DDP_TAGGED_SIZE 14
#define DDP_UNTAGGED_SIZE 18

/* A request or a reply. Its private data is the packet's payload. */
struct mpa {
	bool reply;
	bool markers; /* wanted in what the sender receives */
	bool crc;
	bool rejected;
	bool enhanced; /* has the two depths */
	uint8_t revision;
	uint16_t ird;
	uint16_t ord;
};

enum rdmap_opcode {
	RDMAP_WRITE,
	RDMAP_READ_REQUEST,
	RDMAP_READ_RESPONSE,
	RDMAP_SEND,
	RDMAP_SEND_INVALIDATE,
	RDMAP_SEND_SOLICITED,
	RDMAP_SEND_SOLICITED_INVALIDATE,
	RDMAP_TERMINATE,
	RDMAP_IMMEDIATE,
	RDMAP_IMMEDIATE_SOLICITED,
	RDMAP_ATOMIC_REQUEST,
	RDMAP_ATOMIC_RESPONSE,
};

enum rdmap_atomic {
	RDMAP_FETCH_ADD,
	RDMAP_SWAP,
	RDMAP_COMPARE_SWAP,
};

struct ddp {
	bool tagged;
	bool last;
	bool invalidates;
	uint8_t version;
	uint8_t rdmap_version;
	uint8_t opcode;
	uint16_t length; /* of the whole segment */
	uint32_t stag;	 /* a tagged segment's, the one to invalidate, or a request's target */
	uint64_t offset; /* likewise */
	uint32_t queue;
	uint32_t msn;
	uint32_t message_offset;

	/* With HEADER_RDMAP, by opcode. */
	uint32_t sink_stag;
	uint64_t sink_offset;
	uint32_t read_length;
	uint16_t error; /* layer, type and code, as in terminate_names */
	uint8_t atomic_opcode;
	uint32_t request_id;
	uint64_t data; /* immediate; to add or swap; original */
	uint64_t compare;
};

extern const struct name terminate_names[];
extern const struct name rdmap_atomic_names[];

/* Whether bytes could begin a framed segment, by the strictest reading of their first fields. */
bool ddp_is_plausible(struct cursor in);
