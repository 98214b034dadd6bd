// SPDX-License-Identifier: MIT
#include "fields.h"

#include "text/escape.h"

#define CACHE_BITS 10

void put_set_flag(struct fields to, const char *key)
{
	if (to.style == STYLE_JSON) {
		json_bool(to.out, key, true);
		return;
	}
	buf_char(to.out, ' ');
	buf_str(to.out, key);
}

void put_text(struct fields to, const char *key, const char *text, size_t length)
{
	if (to.style == STYLE_JSON) {
		json_strn(to.out, key, text, length);
		return;
	}
	put_key(to, key);
	buf_quoted(to.out, text, length);
}

void put_bytes(struct fields to, const char *key, const uint8_t *bytes, size_t count)
{
	while (to.style != STYLE_JSON && count && !bytes[count - 1])
		count--;
	if (!count)
		return;

	char *at = begin_string(to, key, 2 * count);

	for (size_t i = 0; i < count; i++)
		at = write_hex_byte(at, bytes[i]);
	end_string(to, at);
}

struct address_text {
	struct address address;
	char text[ADDRESS_TEXT_SIZE];
	uint8_t length;
};

/* A collision costs only time, so one multiplication will do. */
static size_t slot_of(const struct address *address)
{
	uint64_t words[2];

	memcpy(words, address, sizeof(words));
	return (words[0] ^ be64toh(words[1])) * 0x9e3779b97f4a7c15 >> (64 - CACHE_BITS);
}

static __attribute__((noinline)) char *write_new_address(char *at, const struct address *address,
							 struct address_text *cached)
{
	cached->address = *address;
	address_format(address, cached->text);
	cached->length = strlen(cached->text);
	return mempcpy(at, cached->text, cached->length);
}

/* Formatting an address takes longer than all the rest of a line, and the same few recur. */
char *write_address(char *at, const struct address *address)
{
	static struct address_text cache[1 << CACHE_BITS];
	struct address_text *cached = &cache[slot_of(address)];

	if (!cached->length || !address_equal(&cached->address, address))
		return write_new_address(at, address, cached);
	memcpy(at, cached->text, ADDRESS_TEXT_SIZE);
	return at + cached->length;
}

void buf_address(struct buf *out, const struct address *address)
{
	buf_commit(out, write_address(buf_reserve(out, ADDRESS_TEXT_SIZE), address));
}

void buf_address_and_port(struct buf *out, const struct address *address, uint16_t port)
{
	bool bracketed = !address_is_ipv4(address);

	if (bracketed)
		buf_char(out, '[');
	buf_address(out, address);
	buf_str(out, bracketed ? "]:" : ":");
	buf_uint(out, port);
}

char *write_mac(char *at, const uint8_t *mac)
{
#pragma GCC unroll 6
	for (int i = 0; i < 6; i++) {
		at = write_hex_byte(at, mac[i]);
		*at++ = ':';
	}
	return at - 1;
}

void buf_mac(struct buf *out, const uint8_t *mac)
{
	buf_commit(out, write_mac(buf_reserve(out, MAC_ROOM), mac));
}

const char *protocol_name(enum protocol protocol)
{
	static const char *const names[] = {
		[PROTOCOL_OTHER] = "other",    [PROTOCOL_ROCE_V2] = "RoCEv2",
		[PROTOCOL_ROCE_V1] = "RoCEv1", [PROTOCOL_INFINIBAND] = "InfiniBand",
		[PROTOCOL_PAUSE] = "pause",    [PROTOCOL_TCP] = "TCP",
		[PROTOCOL_IWARP] = "iWARP",
	};

	return names[protocol];
}
