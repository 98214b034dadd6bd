// SPDX-License-Identifier: MIT
#include "parse.h"

#define DDP_TAGGED 0x80
#define DDP_LAST 0x40

const struct name terminate_names[] = {
	{ 0x0000, "RDMAP: local catastrophic error" },
	{ 0x0100, "RDMAP: invalid STag" },
	{ 0x0101, "RDMAP: base or bounds violation" },
	{ 0x0102, "RDMAP: access rights violation" },
	{ 0x0103, "RDMAP: STag not associated with this stream" },
	{ 0x0104, "RDMAP: tagged offset wraps" },
	{ 0x0109, "RDMAP: STag cannot be invalidated" },
	{ 0x01ff, "RDMAP: remote protection error" },
	{ 0x0205, "RDMAP: invalid version" },
	{ 0x0206, "RDMAP: unexpected opcode" },
	{ 0x0207, "RDMAP: catastrophic error in this stream" },
	{ 0x0208, "RDMAP: global catastrophic error" },
	{ 0x0209, "RDMAP: STag cannot be invalidated" },
	{ 0x02ff, "RDMAP: remote operation error" },
	{ 0x1000, "DDP: local catastrophic error" },
	{ 0x1100, "DDP: invalid STag" },
	{ 0x1101, "DDP: base or bounds violation" },
	{ 0x1102, "DDP: STag not associated with this stream" },
	{ 0x1103, "DDP: tagged offset wraps" },
	{ 0x1104, "DDP: invalid version" },
	{ 0x1201, "DDP: invalid queue number" },
	{ 0x1202, "DDP: no receive buffer" },
	{ 0x1203, "DDP: MSN out of range" },
	{ 0x1204, "DDP: invalid message offset" },
	{ 0x1205, "DDP: message too long for the buffer" },
	{ 0x1206, "DDP: invalid version" },
	{ 0x2001, "MPA: TCP connection lost" },
	{ 0x2002, "MPA: CRC error" },
	{ 0x2003, "MPA: marker and length disagree" },
	{ 0x2004, "MPA: invalid request or reply" },
	{ 0x2005, "MPA: local catastrophic error" },
	{ 0x2006, "MPA: insufficient IRD" },
	{ 0x2007, "MPA: no matching ready-to-receive option" },
	{ 0 },
};

const struct name rdmap_atomic_names[] = {
	{ RDMAP_FETCH_ADD, "FETCH_ADD" },
	{ RDMAP_SWAP, "SWAP" },
	{ RDMAP_COMPARE_SWAP, "COMPARE_SWAP" },
	{ 0 },
};

#define NO_QUEUE (-1)

static const struct {
	const char *name;
	enum operation operation;
	int queue; /* where an untagged message goes */
} opcodes[16] = {
	[RDMAP_WRITE] = { "WRITE", OPERATION_WRITE, NO_QUEUE },
	[RDMAP_READ_REQUEST] = { "READ_REQUEST", OPERATION_READ_REQUEST, 1 },
	[RDMAP_READ_RESPONSE] = { "READ_RESPONSE", OPERATION_READ_RESPONSE, NO_QUEUE },
	[RDMAP_SEND] = { "SEND", OPERATION_SEND, 0 },
	[RDMAP_SEND_INVALIDATE] = { "SEND_WITH_INV", OPERATION_SEND, 0 },
	[RDMAP_SEND_SOLICITED] = { "SEND_WITH_SE", OPERATION_SEND, 0 },
	[RDMAP_SEND_SOLICITED_INVALIDATE] = { "SEND_WITH_SE_AND_INV", OPERATION_SEND, 0 },
	[RDMAP_TERMINATE] = { "TERMINATE", OPERATION_TERMINATE, 2 },
	[RDMAP_IMMEDIATE] = { "IMMEDIATE", OPERATION_SEND, 0 },
	[RDMAP_IMMEDIATE_SOLICITED] = { "IMMEDIATE_WITH_SE", OPERATION_SEND, 0 },
	[RDMAP_ATOMIC_REQUEST] = { "ATOMIC_REQUEST", OPERATION_ATOMIC, 1 },
	[RDMAP_ATOMIC_RESPONSE] = { "ATOMIC_RESPONSE", OPERATION_ATOMIC_RESPONSE, 3 },
};

void parse_mpa(struct packet *packet, struct cursor *in)
{
	struct mpa *mpa = &packet->mpa;
	const uint8_t *key = cursor_take(in, MPA_KEY_SIZE);
	uint8_t flags = cursor_u8(in);

	mpa->reply = key && !memcmp(key, MPA_REPLY_KEY, MPA_KEY_SIZE);
	mpa->markers = flags & 0x80;
	mpa->crc = flags & 0x40;
	mpa->rejected = flags & 0x20;
	mpa->revision = cursor_u8(in);
	cursor_take(in, 2);
	if (!header_done(packet, in, HEADER_MPA))
		return;
	if (mpa->revision >= 2 && (flags & 0x10) && in->captured >= 4) {
		mpa->enhanced = true;
		mpa->ird = cursor_be16(in) & 0x3fff;
		mpa->ord = cursor_be16(in) & 0x3fff;
	}
	packet->payload = *in;
}

/* Returns whether the opcode has a header of its own. */
static bool parse_rdmap(struct cursor *in, struct ddp *ddp)
{
	switch (ddp->opcode) {
	case RDMAP_READ_REQUEST:
		ddp->sink_stag = cursor_be32(in);
		ddp->sink_offset = cursor_be64(in);
		ddp->read_length = cursor_be32(in);
		ddp->stag = cursor_be32(in);
		ddp->offset = cursor_be64(in);
		return true;
	case RDMAP_TERMINATE:
		ddp->error = cursor_be32(in) >> 16;
		return true;
	case RDMAP_IMMEDIATE:
	case RDMAP_IMMEDIATE_SOLICITED:
		ddp->data = cursor_be64(in);
		return true;
	case RDMAP_ATOMIC_REQUEST:
		ddp->atomic_opcode = cursor_be32(in) & 15;
		ddp->request_id = cursor_be32(in);
		ddp->stag = cursor_be32(in);
		ddp->offset = cursor_be64(in);
		ddp->data = cursor_be64(in);
		cursor_take(in, 8);
		ddp->compare = cursor_be64(in);
		cursor_take(in, 8);
		return true;
	case RDMAP_ATOMIC_RESPONSE:
		ddp->request_id = cursor_be32(in);
		ddp->data = cursor_be64(in);
		return true;
	default:
		return false;
	}
}

static void parse_ddp_header(struct cursor *in, struct ddp *ddp)
{
	uint8_t control = cursor_u8(in);

	ddp->tagged = control & DDP_TAGGED;
	ddp->last = control & DDP_LAST;
	ddp->version = control & 3;
	control = cursor_u8(in);
	ddp->rdmap_version = control >> 6;
	ddp->opcode = control & 15;
	ddp->stag = cursor_be32(in);
	if (ddp->tagged) {
		ddp->offset = cursor_be64(in);
		return;
	}
	ddp->invalidates = ddp->opcode == RDMAP_SEND_INVALIDATE ||
			   ddp->opcode == RDMAP_SEND_SOLICITED_INVALIDATE;
	ddp->queue = cursor_be32(in);
	ddp->msn = cursor_be32(in);
	ddp->message_offset = cursor_be32(in);
}

void parse_ddp(struct packet *packet, struct cursor *in)
{
	struct ddp *ddp = &packet->ddp;

	ddp->length = in->length;
	parse_ddp_header(in, ddp);
	if (!header_done(packet, in, HEADER_DDP))
		return;
	packet->opcode.name = opcodes[ddp->opcode].name;
	packet->opcode.operation = opcodes[ddp->opcode].operation;
	packet->opcode.last = ddp->last;
	if (ddp->version > 1)
		packet->malformed = "unknown DDP version";
	else if (packet->opcode.name && ddp->tagged != (opcodes[ddp->opcode].queue == NO_QUEUE))
		packet->malformed = "the tagged flag does not suit the opcode";
	else if (parse_rdmap(in, ddp))
		header_done(packet, in, HEADER_RDMAP);
	else
		packet->payload = *in;
}

bool ddp_is_plausible(struct cursor in)
{
	uint16_t length = cursor_be16(&in);
	struct cursor controls = in;
	struct ddp ddp = { 0 };

	parse_ddp_header(&in, &ddp);
	/* Both versions are 1, and the reserved bits are clear. */
	if (in.failed || (cursor_be16(&controls) & 0x3ff0) != 0x0140 || !opcodes[ddp.opcode].name)
		return false;
	if (ddp.tagged)
		return length >= DDP_TAGGED_SIZE && opcodes[ddp.opcode].queue == NO_QUEUE;
	return length >= DDP_UNTAGGED_SIZE && ddp.queue == (uint32_t)opcodes[ddp.opcode].queue;
}
