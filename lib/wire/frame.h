/* SPDX-License-Identifier: MIT */
/* A frame as it was captured: what files and live sources yield, and what the parser takes. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/clock.h"

/* The LINKTYPE_ numbers of capture files. */
enum link_type {
	LINK_NULL = 0,
	LINK_ETHERNET = 1,
	LINK_RAW_DLT = 12, /* Linux's DLT_RAW, which some writers store unconverted */
	LINK_RAW = 101,
	LINK_LOOP = 108,
	LINK_COOKED = 113,
	LINK_ERF = 197,
	LINK_IPV4 = 228,
	LINK_IPV6 = 229,
	LINK_INFINIBAND = 247,
	LINK_COOKED2 = 276,
};

/* Endace's record format: the only wrapping in which Wireshark reads InfiniBand. */
enum {
	ERF_HEADER_SIZE = 16,
	ERF_TYPE_ETHERNET = 2,
	ERF_TYPE_INFINIBAND = 21,
	ERF_TYPE_IPV4 = 22,
	ERF_TYPE_IPV6 = 23,
	ERF_MORE_HEADERS = 0x80,
};

/* Numbered as in pcapng. */
enum frame_direction {
	FRAME_DIRECTION_UNKNOWN,
	FRAME_INBOUND,
	FRAME_OUTBOUND,
};

struct frame {
	uint64_t number; /* from 1, as Wireshark counts */
	uint64_t time;	 /* nanoseconds since the epoch */
	const uint8_t *data;
	uint32_t captured;
	uint32_t length; /* on the wire */
	uint32_t link_type;
	uint32_t interface;
	enum frame_direction direction;
	const char *comment; /* not terminated */
	size_t comment_length;
};
