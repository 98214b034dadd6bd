/* SPDX-License-Identifier: MIT */
/* Where frames were captured, as a pcapng file describes it. */
#pragma once

#include <stdint.h>

#include "wire/frame.h"

#define CAPFILE_UNKNOWN UINT64_MAX
/* The longest frame that is read or written; also Wireshark's and libpcap's limit. */
#define CAPFILE_MAX_FRAME 262144

struct capfile_interface {
	uint32_t link_type;
	uint32_t snap_length; /* 0 for none */
	char name[64];
	char description[128];
};

/* Each may be CAPFILE_UNKNOWN. */
struct capfile_statistics {
	uint64_t received;
	uint64_t dropped; /* for want of room, before the capturing program saw them */
};
