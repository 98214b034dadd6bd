// SPDX-License-Identifier: MIT
#include "opcode.h"

const struct name service_names[] = {
	{ SERVICE_RC, "RC" }, { SERVICE_UC, "UC" },   { SERVICE_RD, "RD" },
	{ SERVICE_UD, "UD" }, { SERVICE_XRC, "XRC" }, { 0 },
};

const struct name nak_names[] = {
	{ NAK_SEQUENCE_ERROR, "PSN sequence error" },
	{ 1, "invalid request" },
	{ 2, "remote access error" },
	{ 3, "remote operational error" },
	{ 4, "invalid RD request" },
	{ 0 },
};

#define FIRST true, false
#define MIDDLE false, false
#define LAST false, true
#define ONLY true, true

/* By an opcode's low five bits. */
static const struct opcode operations[32] = {
	[0x00] = { "SEND_FIRST", OPERATION_SEND, 0, FIRST },
	[0x01] = { "SEND_MIDDLE", OPERATION_SEND, 0, MIDDLE },
	[0x02] = { "SEND_LAST", OPERATION_SEND, 0, LAST },
	[0x03] = { "SEND_LAST_WITH_IMM", OPERATION_SEND, HEADER_IMMEDIATE, LAST },
	[0x04] = { "SEND_ONLY", OPERATION_SEND, 0, ONLY },
	[0x05] = { "SEND_ONLY_WITH_IMM", OPERATION_SEND, HEADER_IMMEDIATE, ONLY },
	[0x06] = { "WRITE_FIRST", OPERATION_WRITE, HEADER_RETH, FIRST },
	[0x07] = { "WRITE_MIDDLE", OPERATION_WRITE, 0, MIDDLE },
	[0x08] = { "WRITE_LAST", OPERATION_WRITE, 0, LAST },
	[0x09] = { "WRITE_LAST_WITH_IMM", OPERATION_WRITE, HEADER_IMMEDIATE, LAST },
	[0x0a] = { "WRITE_ONLY", OPERATION_WRITE, HEADER_RETH, ONLY },
	[0x0b] = { "WRITE_ONLY_WITH_IMM", OPERATION_WRITE, HEADER_RETH | HEADER_IMMEDIATE, ONLY },
	[0x0c] = { "READ_REQUEST", OPERATION_READ_REQUEST, HEADER_RETH, ONLY },
	[0x0d] = { "READ_RESPONSE_FIRST", OPERATION_READ_RESPONSE, HEADER_AETH, FIRST },
	[0x0e] = { "READ_RESPONSE_MIDDLE", OPERATION_READ_RESPONSE, 0, MIDDLE },
	[0x0f] = { "READ_RESPONSE_LAST", OPERATION_READ_RESPONSE, HEADER_AETH, LAST },
	[0x10] = { "READ_RESPONSE_ONLY", OPERATION_READ_RESPONSE, HEADER_AETH, ONLY },
	[0x11] = { "ACKNOWLEDGE", OPERATION_ACKNOWLEDGE, HEADER_AETH, ONLY },
	[0x12] = { "ATOMIC_ACK", OPERATION_ATOMIC_RESPONSE, HEADER_AETH | HEADER_ATOMIC_ACK, ONLY },
	[0x13] = { "COMPARE_SWAP", OPERATION_ATOMIC, HEADER_ATOMIC, ONLY },
	[0x14] = { "FETCH_ADD", OPERATION_ATOMIC, HEADER_ATOMIC, ONLY },
	[0x15] = { "RESYNC", OPERATION_RESYNC, 0, ONLY },
	[0x16] = { "SEND_LAST_WITH_INV", OPERATION_SEND, HEADER_IETH, LAST },
	[0x17] = { "SEND_ONLY_WITH_INV", OPERATION_SEND, HEADER_IETH, ONLY },
	[0x1c] = { "FLUSH", OPERATION_FLUSH, HEADER_FETH | HEADER_RETH, ONLY },
	[0x1d] = { "ATOMIC_WRITE", OPERATION_ATOMIC_WRITE, HEADER_RETH, ONLY },
};

static const struct {
	uint32_t operations; /* a bit for each entry of the table above that the service has */
	uint32_t request_headers;
	uint32_t response_headers;
} services[8] = {
	[SERVICE_RC] = { 0x30dfffff },
	[SERVICE_UC] = { 0x00000fff },
	[SERVICE_RD] = { 0x103fffff, HEADER_RDETH | HEADER_DETH, HEADER_RDETH },
	[SERVICE_UD] = { 0x00000030, HEADER_DETH },
	[SERVICE_XRC] = { 0x30dfffff, HEADER_XRCETH },
};

struct opcode opcode_describe(uint8_t opcode)
{
	enum service service = opcode_service(opcode);
	unsigned int index = opcode & 31;

	/* InfiniBand's is 0x80, and RoCEv2's 0x81. */
	if (service == SERVICE_CNP && index <= 1)
		return (struct opcode){ "CNP", OPERATION_CNP, 0, ONLY };
	if (!(services[service].operations >> index & 1))
		return (struct opcode){ 0 };

	struct opcode found = operations[index];

	if (operation_is_response(found.operation))
		found.headers |= services[service].response_headers;
	else
		found.headers |= services[service].request_headers;
	return found;
}

/* Timers and credits both count 0, 1, 2, 3, 4, 6, 8, 12, 16, 24... */
static unsigned int half_octaves(unsigned int code)
{
	return code < 2 ? code : (2 + (code & 1)) << (code / 2 - 1);
}

uint64_t rnr_timer_ns(uint8_t code)
{
	return half_octaves(code ? code : 32) * 10000ULL;
}

int ack_credits(uint8_t code)
{
	return code < 31 ? (int)half_octaves(code) : -1;
}
