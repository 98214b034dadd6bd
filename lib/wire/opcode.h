/* SPDX-License-Identifier: MIT */
/* What each opcode of the Base Transport Header means: IBA volume 1, 9.2.1. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "names/names.h"

/* An opcode's top three bits. */
enum service {
	SERVICE_RC,
	SERVICE_UC,
	SERVICE_RD,
	SERVICE_UD,
	SERVICE_CNP,
	SERVICE_XRC,
};

/* What a packet is for, in terms that iWARP shares. */
enum __attribute__((packed)) operation {
	OPERATION_NONE,
	OPERATION_SEND,
	OPERATION_WRITE,
	OPERATION_READ_REQUEST,
	OPERATION_READ_RESPONSE,
	OPERATION_ACKNOWLEDGE,
	OPERATION_ATOMIC,
	OPERATION_ATOMIC_RESPONSE,
	OPERATION_ATOMIC_WRITE,
	OPERATION_FLUSH,
	OPERATION_RESYNC,
	OPERATION_CNP,
	OPERATION_TERMINATE,
};

/* From HEADER_BTH on, in the order they have on the wire. */
enum header {
	HEADER_ETHERNET = 1 << 0,
	HEADER_IP = 1 << 1,
	HEADER_PORTS = 1 << 2,
	HEADER_LRH = 1 << 3,
	HEADER_GRH = 1 << 4,
	HEADER_BTH = 1 << 5,
	HEADER_RDETH = 1 << 6,
	HEADER_DETH = 1 << 7,
	HEADER_XRCETH = 1 << 8,
	HEADER_FETH = 1 << 9,
	HEADER_RETH = 1 << 10,
	HEADER_ATOMIC = 1 << 11,
	HEADER_AETH = 1 << 12,
	HEADER_ATOMIC_ACK = 1 << 13,
	HEADER_IMMEDIATE = 1 << 14,
	HEADER_IETH = 1 << 15,
	HEADER_MAD = 1 << 16,
	HEADER_MPA = 1 << 17,
	HEADER_DDP = 1 << 18,
	HEADER_RDMAP = 1 << 19, /* what follows the DDP header in a read request, and the like */
	HEADER_PAUSE = 1 << 20,
};

/* At 16 bytes it is returned in registers. */
struct opcode {
	const char *name; /* without the service; NULL if reserved or a vendor's own */
	uint32_t headers; /* those after the BTH */
	enum operation operation;
	bool first; /* of its message */
	bool last;
};

extern const struct name service_names[];

struct opcode opcode_describe(uint8_t opcode);

static inline enum service opcode_service(uint8_t opcode)
{
	return opcode >> 5;
}

static inline bool operation_is_response(enum operation operation)
{
	return operation == OPERATION_READ_RESPONSE || operation == OPERATION_ACKNOWLEDGE ||
	       operation == OPERATION_ATOMIC_RESPONSE;
}

/* The syndrome of the ACK Extended Transport Header: IBA volume 1, 9.7.5.2. */
enum ack_kind {
	ACK_POSITIVE = 0,
	ACK_RNR = 1,
	ACK_RESERVED = 2,
	ACK_NAK = 3,
};

#define NAK_SEQUENCE_ERROR 0

extern const struct name nak_names[];

/* How long an RNR NAK asks the sender to wait. */
uint64_t rnr_timer_ns(uint8_t code);
/* The receive requests that an ACK advertises; -1 if it does not say. */
int ack_credits(uint8_t code);
