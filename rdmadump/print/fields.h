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
	bool has_members; /* JSON's open object is known not to be empty; false is always safe */
};

#define MAC_ROOM sizeof("00:00:00:00:00:00")

/* These two are for room that is reserved, and return the end, like those of text/digits.h. */
char *write_address(char *at, const struct address *address);
char *write_mac(char *at, const uint8_t *mac);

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

/* Opens an object in JSON, and returns what to put its members with. */
static inline struct fields begin_object(struct fields to, const char *key)
{
	json_object(to.out, key);
	return (struct fields){ to.out, STYLE_JSON };
}

/* Starts a field, and returns `room` bytes for its value, which the caller commits. */
WITH_KEY char *begin_field(struct fields to, const char *key, size_t room)
{
	size_t length = strlen(key);

	if (to.style == STYLE_JSON && to.has_members)
		return json_reserve_next(to.out, key, room);
	if (to.style == STYLE_JSON)
		return json_reserve(to.out, key, room);

	char *at = buf_reserve(to.out, length + 2 + room);

	*at++ = ' ';
	at = mempcpy(at, key, length);
	*at++ = ' ';
	return at;
}

static inline char *quote_if_json(struct fields to, char *at)
{
	if (to.style == STYLE_JSON)
		*at++ = '"';
	return at;
}

/* The same for a value that JSON has as a string, and which end_string() commits. */
WITH_KEY char *begin_string(struct fields to, const char *key, size_t room)
{
	return quote_if_json(to, begin_field(to, key, room + 2));
}

static inline void end_string(struct fields to, char *end)
{
	buf_commit(to.out, quote_if_json(to, end));
}

/* Starts a field whose value the caller appends. */
WITH_KEY void put_key(struct fields to, const char *key)
{
	buf_commit(to.out, begin_field(to, key, 0));
}

WITH_KEY void put_uint(struct fields to, const char *key, uint64_t value)
{
	buf_commit(to.out, write_decimal(begin_field(to, key, NUMBER_ROOM), value));
}

/* Keys and identifiers of up to 32 bits: hex in text, and a number in JSON. */
WITH_KEY void put_hex32(struct fields to, const char *key, uint32_t value)
{
	char *at = begin_field(to, key, NUMBER_ROOM);

	buf_commit(to.out,
		   to.style == STYLE_JSON ? write_decimal(at, value) : write_hex(at, value));
}

/* Hex in both, since JSON readers round large numbers. */
WITH_KEY void put_hex64(struct fields to, const char *key, uint64_t value)
{
	end_string(to, write_hex(begin_string(to, key, NUMBER_ROOM), value));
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

	size_t length = strlen(word);

	end_string(to, mempcpy(begin_string(to, key, length), word, length));
}

WITH_KEY void put_address(struct fields to, const char *key, const struct address *address)
{
	end_string(to, write_address(begin_string(to, key, ADDRESS_TEXT_SIZE), address));
}

WITH_KEY void put_mac(struct fields to, const char *key, const uint8_t *mac)
{
	end_string(to, write_mac(begin_string(to, key, MAC_ROOM), mac));
}

/* Anyone's text. */
void put_text(struct fields to, const char *key, const char *text, size_t length);
/* In hex; text leaves out the zeroes at the end, and the key if that is all. */
void put_bytes(struct fields to, const char *key, const uint8_t *bytes, size_t count);

const char *protocol_name(enum protocol protocol);
