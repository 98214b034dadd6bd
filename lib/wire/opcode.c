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
	[0x00] = { "SEND_FIRST", 0, OPERATION_SEND, FIRST },
	[0x01] = { "SEND_MIDDLE", 0, OPERATION_SEND, MIDDLE },
	[0x02] = { "SEND_LAST", 0, OPERATION_SEND, LAST },
	[0x03] = { "SEND_LAST_WITH_IMM", HEADER_IMMEDIATE, OPERATION_SEND, LAST },
	[0x04] = { "SEND_ONLY", 0, OPERATION_SEND, ONLY },
	[0x05] = { "SEND_ONLY_WITH_IMM", HEADER_IMMEDIATE, OPERATION_SEND, ONLY },
	[0x06] = { "WRITE_FIRST", HEADER_RETH, OPERATION_WRITE, FIRST },
	[0x07] = { "WRITE_MIDDLE", 0, OPERATION_WRITE, MIDDLE },
	[0x08] = { "WRITE_LAST", 0, OPERATION_WRITE, LAST },
	[0x09] = { "WRITE_LAST_WITH_IMM", HEADER_IMMEDIATE, OPERATION_WRITE, LAST },
	[0x0a] = { "WRITE_ONLY", HEADER_RETH, OPERATION_WRITE, ONLY },
	[0x0b] = { "WRITE_ONLY_WITH_IMM", HEADER_RETH | HEADER_IMMEDIATE, OPERATION_WRITE, ONLY },
	[0x0c] = { "READ_REQUEST", HEADER_RETH, OPERATION_READ_REQUEST, ONLY },
	[0x0d] = { "READ_RESPONSE_FIRST", HEADER_AETH, OPERATION_READ_RESPONSE, FIRST },
	[0x0e] = { "READ_RESPONSE_MIDDLE", 0, OPERATION_READ_RESPONSE, MIDDLE },
	[0x0f] = { "READ_RESPONSE_LAST", HEADER_AETH, OPERATION_READ_RESPONSE, LAST },
	[0x10] = { "READ_RESPONSE_ONLY", HEADER_AETH, OPERATION_READ_RESPONSE, ONLY },
	[0x11] = { "ACKNOWLEDGE", HEADER_AETH, OPERATION_ACKNOWLEDGE, ONLY },
	[0x12] = { "ATOMIC_ACK", HEADER_AETH | HEADER_ATOMIC_ACK, OPERATION_ATOMIC_RESPONSE, ONLY },
	[0x13] = { "COMPARE_SWAP", HEADER_ATOMIC, OPERATION_ATOMIC, ONLY },
	[0x14] = { "FETCH_ADD", HEADER_ATOMIC, OPERATION_ATOMIC, ONLY },
	[0x15] = { "RESYNC", 0, OPERATION_RESYNC, ONLY },
	[0x16] = { "SEND_LAST_WITH_INV", HEADER_IETH, OPERATION_SEND, LAST },
	[0x17] = { "SEND_ONLY_WITH_INV", HEADER_IETH, OPERATION_SEND, ONLY },
	[0x1c] = { "FLUSH", HEADER_FETH | HEADER_RETH, OPERATION_FLUSH, ONLY },
	[0x1d] = { "ATOMIC_WRITE", HEADER_RETH, OPERATION_ATOMIC_WRITE, ONLY },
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
		return (struct opcode){ "CNP", 0, OPERATION_CNP, ONLY };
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
