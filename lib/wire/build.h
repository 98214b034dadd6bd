/* SPDX-License-Identifier: MIT */
/* Plain structs -> packet bytes, for what the kernel shows without its outer headers. */
#pragma once

#include "packet.h"

/* A UD SEND. InfiniBand begins with its LRH, and RoCE with an Ethernet header of zero addresses. */
struct datagram {
	enum protocol protocol;
	uint16_t source_lid;
	uint16_t dest_lid;
	uint8_t sl;
	bool has_gids; /* RoCE has them regardless */
	struct address source;
	struct address destination;
	uint8_t traffic_class;
	uint8_t hop_limit;
	uint32_t flow_label;
	uint16_t pkey;
	uint32_t source_qp;
	uint32_t dest_qp;
	uint32_t qkey;
	const uint8_t *payload;
	size_t length;
};

/* The most that headers, padding and CRCs add to a payload. */
#define DATAGRAM_OVERHEAD 96

/* Returns the frame's size. Its PSN is 0, and its checksums and CRCs are valid. */
size_t build_datagram(uint8_t *frame, const struct datagram *datagram);

/* Returns the header's end. */
uint8_t *build_ethernet(uint8_t *at, const uint8_t *destination, const uint8_t *source,
			uint16_t type);

/*
 * Sets the checksum that a UDP packet must have, if enough of it is there: IPv4's of its header, or
 * UDP's own over IPv6. The ICRC covers neither.
 */
void build_checksums(uint8_t *ip, size_t captured);
