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
	put_key(to, key);
	quote_if_json(to);
	buf_hex_bytes(to.out, bytes, count);
	quote_if_json(to);
}

/* Formatting an address takes longer than all the rest of a line, and the same few recur. */
void buf_address(struct buf *out, const struct address *address)
{
	static struct {
		struct address address;
		uint8_t length;
		char text[ADDRESS_TEXT_SIZE];
	} cache[1 << CACHE_BITS];
	size_t slot = address_hash(address, 0) >> (64 - CACHE_BITS);

	if (!cache[slot].length || !address_equal(&cache[slot].address, address)) {
		cache[slot].address = *address;
		address_format(address, cache[slot].text);
		cache[slot].length = strlen(cache[slot].text);
	}
	memcpy(buf_reserve(out, ADDRESS_TEXT_SIZE), cache[slot].text, ADDRESS_TEXT_SIZE);
	out->length += cache[slot].length;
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

void buf_mac(struct buf *out, const uint8_t *mac)
{
	static const char digits[] = "0123456789abcdef";
	char *at = buf_reserve(out, strlen("00:00:00:00:00:00:"));

	for (int i = 0; i < 6; i++) {
		*at++ = digits[mac[i] >> 4];
		*at++ = digits[mac[i] & 15];
		*at++ = ':';
	}
	out->length = at - 1 - out->data;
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
