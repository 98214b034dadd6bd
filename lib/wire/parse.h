/* SPDX-License-Identifier: MIT */
/* What the parsers of this library's layers share. */
#pragma once

#include "packet.h"

/* Notes a header as read, or why it could not be. */
static inline bool header_done(struct packet *packet, const struct cursor *in, uint32_t header)
{
	if (!in->failed)
		packet->headers |= header;
	else if (!in->too_short)
		packet->truncated = true;
	else if (!packet->malformed)
		packet->malformed = "too short for its headers";
	return !in->failed;
}

/* An IPv6 header or a GRH, which are laid out alike. Returns the next header's type. */
uint8_t parse_ipv6_header(struct packet *packet, struct cursor *in, uint16_t *payload_length);
/* Believes a length field, and notes when the frame is shorter than that. */
void limit_to_length(struct packet *packet, struct cursor *in, size_t length);

void parse_infiniband(struct packet *packet, struct cursor *in);
void parse_roce_v1(struct packet *packet, struct cursor *in);
/* From the BTH to the ICRC, which must be where the cursor ends. */
void parse_transport(struct packet *packet, struct cursor *in);
void parse_mad(struct packet *packet);
void parse_cm(struct mad *mad);
void parse_mpa(struct packet *packet, struct cursor *in);
void parse_ddp(struct packet *packet, struct cursor *in);
