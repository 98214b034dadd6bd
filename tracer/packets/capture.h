/* SPDX-License-Identifier: MIT */
/*
 * A capture, boiled down to what ties its packets to requests. It is read whole before the trace,
 * and searched by QP and PSN, because its clock need not be any traced host's.
 */
#pragma once

#include "base/map.h"
#include "wire/address.h"
#include "wire/opcode.h"

/* Later frames are left out. Each takes some 40 bytes. */
#define MOST_FRAMES 50000000

enum stream_kind {
	STREAM_REQUESTS,   /* to a QP */
	STREAM_RESPONSES,  /* to a QP, about its requests */
	STREAM_CONGESTION, /* CNPs to a QP */
	STREAM_DATAGRAMS,  /* from a QP */
};

/* One packet. */
struct captured {
	uint64_t time;
	uint32_t frame;
	uint32_t psn;
	uint32_t addr;	/* the low bits of a RETH's */
	uint32_t owner; /* one more than the index of its request, or 0 */
	uint8_t opcode;
	uint8_t ack_kind;
	uint8_t ack_code;
	bool has_addr : 1;
	bool has_ack : 1;
	bool copy : 1;	    /* seen on a second interface */
	bool goes_back : 1; /* the one before it had this PSN or a later one */
	bool behind : 1;    /* an earlier packet had this PSN or a later one */
	bool resent : 1;    /* it is behind, and so is a neighbour: it was not just reordered */
};

struct stream {
	struct captured *packets; /* by PSN and then by frame, once the capture is read */
	size_t count;

	/* These are used only while the capture is read. */
	uint64_t tap;
	size_t previous; /* one more than the index of the last with data */
	uint32_t highest;

	/* The capture's clock less the trace's lies between these, once a request is tied. */
	bool anchored;
	int64_t least_offset;
	int64_t most_offset;
	uint64_t anchored_at;
};

struct capture {
	char *path;
	struct map streams;
	uint64_t frames;
	uint64_t packets; /* that a program's request can have made */
	uint64_t iwarp_or_tcp;
	uint64_t dropped; /* by the program that captured */
	uint64_t tied;
};

struct stream *capture_stream(const struct capture *capture, enum stream_kind kind,
			      const struct address *address, uint32_t qp);
/* The first captured whose PSN is `psn` and whose time is at least `time`, or else the next. */
size_t stream_seek(const struct stream *stream, uint32_t psn, uint64_t time);

/* "RDMA_WRITE_FIRST", "ACK", "RNR NAK" or "NAK". */
const char *captured_name(const struct captured *captured);

static inline bool captured_is(const struct captured *captured, enum ack_kind kind)
{
	return captured->has_ack && captured->ack_kind == kind;
}
