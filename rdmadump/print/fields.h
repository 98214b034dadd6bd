/* SPDX-License-Identifier: MIT */
/* One way to name a value, which comes out as "key value" in text or as a member in JSON. */
#pragma once

#include "text/json.h"
#include "wire/packet.h"

enum style {
	STYLE_LINE,    /* part of a packet's one line */
	STYLE_VERBOSE, /* a line for each header */
	STYLE_JSON,
};

struct fields {
	struct buf *out;
	enum style style;
};

/* Only where these are inlined is a key's length known, and writing it a few stores. */
#define WITH_KEY static inline __attribute__((always_inline))

void buf_address(struct buf *out, const struct address *address);
/* "192.0.2.1:80" or "[2001:db8::1]:80". */
void buf_address_and_port(struct buf *out, const struct address *address, uint16_t port);
void buf_mac(struct buf *out, const uint8_t *mac);

/* Begins a header's fields: a new line, where each has one. */
static inline void put_heading(struct fields to, const char *heading)
{
	if (to.style != STYLE_VERBOSE)
		return;
	buf_str(to.out, "\n    ");
	buf_str(to.out, heading);
	buf_char(to.out, ':');
}

WITH_KEY void put_key(struct fields to, const char *key)
{
	if (to.style == STYLE_JSON) {
		json_key(to.out, key);
		return;
	}

	size_t length = strlen(key);
	char *at = buf_reserve(to.out, length + 2);

	at[0] = ' ';
	*(char *)mempcpy(at + 1, key, length) = ' ';
	to.out->length += length + 2;
}

WITH_KEY void put_uint(struct fields to, const char *key, uint64_t value)
{
	put_key(to, key);
	if (value < 10)
		buf_char(to.out, (char)('0' + value));
	else
		buf_uint(to.out, value);
}

/* Keys and identifiers of up to 32 bits: hex in text, and a number in JSON. */
WITH_KEY void put_hex32(struct fields to, const char *key, uint32_t value)
{
	put_key(to, key);
	if (to.style == STYLE_JSON)
		buf_uint(to.out, value);
	else
		buf_hex(to.out, value);
}

static inline void quote_if_json(struct fields to)
{
	if (to.style == STYLE_JSON)
		buf_char(to.out, '"');
}

/* Hex in both, since JSON readers round large numbers. */
WITH_KEY void put_hex64(struct fields to, const char *key, uint64_t value)
{
	put_key(to, key);
	quote_if_json(to);
	buf_hex(to.out, value);
	quote_if_json(to);
}

void put_set_flag(struct fields to, const char *key);

/* Shown only when set, in text by its key alone. */
static inline void put_flag(struct fields to, const char *key, bool value)
{
	if (value)
		put_set_flag(to, key);
}

/* The program's own text; left out if NULL. */
WITH_KEY void put_word(struct fields to, const char *key, const char *word)
{
	if (!word)
		return;
	put_key(to, key);
	quote_if_json(to);
	buf_str(to.out, word);
	quote_if_json(to);
}

WITH_KEY void put_address(struct fields to, const char *key, const struct address *address)
{
	put_key(to, key);
	quote_if_json(to);
	buf_address(to.out, address);
	quote_if_json(to);
}

WITH_KEY void put_mac(struct fields to, const char *key, const uint8_t *mac)
{
	put_key(to, key);
	quote_if_json(to);
	buf_mac(to.out, mac);
	quote_if_json(to);
}

/* Anyone's text. */
void put_text(struct fields to, const char *key, const char *text, size_t length);
/* In hex; text leaves out the zeroes at the end, and the key if that is all. */
void put_bytes(struct fields to, const char *key, const uint8_t *bytes, size_t count);

const char *protocol_name(enum protocol protocol);
