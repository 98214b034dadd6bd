// SPDX-License-Identifier: MIT
/* InfiniBand's link, network and transport headers: IBA volume 1, chapters 7 to 9. */
#include "parse.h"

#define ICRC_SIZE 4
#define VCRC_SIZE 2
#define LRH_SIZE 8
#define CNP_RESERVED_SIZE 16

/* Base Transport Header, 9.2. */
static void parse_bth(struct cursor *in, struct bth *bth)
{
	bth->start = in->at;
	bth->opcode = cursor_u8(in);

	uint8_t flags = cursor_u8(in);

	bth->solicited = flags & 0x80;
	bth->migrated = flags & 0x40;
	bth->pad = flags >> 4 & 3;
	bth->version = flags & 15;
	bth->pkey = cursor_be16(in);

	uint32_t word = cursor_be32(in);

	bth->fecn = word >> 31;
	bth->becn = word >> 30 & 1;
	bth->dest_qp = word & 0xffffff;
	word = cursor_be32(in);
	bth->ack_request = word >> 31;
	bth->psn = word & PSN_MASK;
}

/* Extended transport headers, 9.3. */
static void parse_extension(struct cursor *in, enum header header, struct extensions *ext)
{
	uint32_t word;

	switch (header) {
	case HEADER_RDETH:
		ext->ee_context = cursor_be32(in) & 0xffffff;
		break;
	case HEADER_DETH:
		ext->qkey = cursor_be32(in);
		ext->src_qp = cursor_be32(in) & 0xffffff;
		break;
	case HEADER_XRCETH:
		ext->xrc_srq = cursor_be32(in) & 0xffffff;
		break;
	case HEADER_FETH:
		word = cursor_be32(in);
		ext->selectivity = word >> 4 & 3;
		ext->placement = word & 15;
		break;
	case HEADER_RETH:
		ext->addr = cursor_be64(in);
		ext->rkey = cursor_be32(in);
		ext->dma_length = cursor_be32(in);
		break;
	case HEADER_ATOMIC:
		ext->addr = cursor_be64(in);
		ext->rkey = cursor_be32(in);
		ext->swap_add = cursor_be64(in);
		ext->compare = cursor_be64(in);
		break;
	case HEADER_AETH:
		word = cursor_be32(in);
		ext->ack_kind = word >> 29 & 3;
		ext->ack_code = word >> 24 & 31;
		ext->msn = word & 0xffffff;
		break;
	case HEADER_ATOMIC_ACK:
		ext->original = cursor_be64(in);
		break;
	case HEADER_IMMEDIATE:
		ext->immediate = cursor_be32(in);
		break;
	case HEADER_IETH:
		ext->rkey = cursor_be32(in);
		break;
	default:
		break;
	}
}

static size_t extension_size(enum header header)
{
	switch (header) {
	case HEADER_DETH:
	case HEADER_ATOMIC_ACK:
		return 8;
	case HEADER_RETH:
		return 16;
	case HEADER_ATOMIC:
		return 28;
	default:
		return 4;
	}
}

/* Leaves the cursor at the payload, so that its length is known even if headers were cut off. */
static void parse_extensions(struct packet *packet, struct cursor *in)
{
	for (uint32_t left = packet->opcode.headers; left; left &= left - 1) {
		enum header header = left & -left;
		size_t size = extension_size(header);
		struct cursor own = cursor_over(in->at, in->captured, in->length);

		parse_extension(&own, header, &packet->ext);
		own.too_short = size > in->length;
		header_done(packet, &own, header);
		cursor_advance(in, size);
	}
}

void parse_transport(struct packet *packet, struct cursor *in)
{
	size_t length = in->length > ICRC_SIZE ? in->length - ICRC_SIZE : 0;

	if (!in->failed && in->captured >= length + ICRC_SIZE)
		packet->icrc = in->at + length;
	cursor_limit(in, length);
	parse_bth(in, &packet->bth);
	if (!header_done(packet, in, HEADER_BTH)) {
		packet->bth = (struct bth){ 0 };
		return;
	}
	packet->opcode = opcode_describe(packet->bth.opcode);
	parse_extensions(packet, in);
	if (packet->opcode.operation == OPERATION_CNP)
		cursor_advance(in, CNP_RESERVED_SIZE);

	if (packet->bth.pad > in->length && !packet->malformed)
		packet->malformed = "more padding than payload";
	cursor_limit(in, in->length > packet->bth.pad ? in->length - packet->bth.pad : 0);
	packet->payload.at = in->at;
	packet->payload.captured = in->captured;
	packet->payload.length = in->length;

	if (opcode_service(packet->bth.opcode) == SERVICE_UD && (packet->headers & HEADER_DETH) &&
	    packet->bth.dest_qp <= QP_GSI)
		parse_mad(packet);
}

/* Global Route Header, 8.3. */
static bool parse_grh(struct packet *packet, struct cursor *in, uint16_t *payload_length)
{
	parse_ipv6_header(packet, in, payload_length);
	return header_done(packet, in, HEADER_GRH);
}

void parse_roce_v1(struct packet *packet, struct cursor *in)
{
	uint16_t length;

	packet->protocol = PROTOCOL_ROCE_V1;
	if (!parse_grh(packet, in, &length))
		return;
	limit_to_length(packet, in, length);
	parse_transport(packet, in);
}

/* Local Route Header, 7.7. */
void parse_infiniband(struct packet *packet, struct cursor *in)
{
	struct lrh *lrh = &packet->lrh;

	lrh->start = in->at;
	lrh->vl = cursor_u8(in) >> 4;

	uint8_t second = cursor_u8(in);
	enum link_next_header next = second & 3;

	lrh->sl = second >> 4;
	lrh->dlid = cursor_be16(in);

	size_t length = (size_t)(cursor_be16(in) & 0x7ff) * 4;

	lrh->slid = cursor_be16(in);
	if (!in->failed && next != LNH_LOCAL && next != LNH_GLOBAL)
		return; /* a raw packet, with no transport */
	packet->protocol = PROTOCOL_INFINIBAND;
	if (!header_done(packet, in, HEADER_LRH))
		return;
	packet->source = address_from_lid(lrh->slid);
	packet->destination = address_from_lid(lrh->dlid);

	length = length > LRH_SIZE ? length - LRH_SIZE : 0;
	if (in->captured >= length + VCRC_SIZE)
		packet->vcrc = in->at + length;
	limit_to_length(packet, in, length);

	uint16_t unused;

	if (next == LNH_LOCAL || parse_grh(packet, in, &unused))
		parse_transport(packet, in);
}

bool packet_is_error(const struct packet *packet)
{
	if (packet->malformed || packet->crc == CHECK_BAD)
		return true;
	if (packet->headers & HEADER_MAD)
		return mad_is_error(&packet->mad);
	if (packet->headers & HEADER_MPA)
		return packet->mpa.reply && packet->mpa.rejected;
	return packet_has_ack(packet, ACK_NAK) || packet_has_ack(packet, ACK_RNR) ||
	       packet->opcode.operation == OPERATION_TERMINATE;
}
