/* SPDX-License-Identifier: MIT */
/*
 * A streaming JSON writer. Each function adds one member to the open object, or, with a NULL key,
 * one element to the open array or a top-level value. Keys are the program's own and not escaped.
 */
#pragma once

#include <stdbool.h>

#include "buf.h"
#include "digits.h"

/* Only where such a function is inlined is its key's length known, and writing it a few stores. */
#define WITH_KEY static inline __attribute__((always_inline))

/* Starts a member, and returns `room` bytes for its value, which the caller commits. */
WITH_KEY char *json_reserve(struct buf *out, const char *key, size_t room)
{
	size_t length = key ? strlen(key) : 0;
	char *at = buf_reserve(out, strlen(",\"\":") + length + room);

	/* The last byte written tells whether a comma is due, so the writer needs no state. */
	if (out->length && at[-1] != '{' && (key || (at[-1] != '[' && at[-1] != '\n')))
		*at++ = ',';
	if (!key)
		return at;
	*at++ = '"';
	return write_literal(mempcpy(at, key, length), "\":");
}

/* The same for a member that is known to follow another, which spares reading the last byte. */
WITH_KEY char *json_reserve_next(struct buf *out, const char *key, size_t room)
{
	size_t length = strlen(key);
	char *at = buf_reserve(out, strlen(",\"\":") + length + room);

	return write_literal(mempcpy(write_literal(at, ",\""), key, length), "\":");
}

/* Starts a member whose value the caller appends. */
static inline void json_key(struct buf *out, const char *key)
{
	buf_commit(out, json_reserve(out, key, 0));
}

static inline void json_null(struct buf *out, const char *key)
{
	json_key(out, key);
	buf_str(out, "null");
}

static inline void json_uint(struct buf *out, const char *key, uint64_t value)
{
	buf_commit(out, write_decimal(json_reserve(out, key, NUMBER_ROOM), value));
}

void json_object(struct buf *out, const char *key);
void json_object_end(struct buf *out);
void json_array(struct buf *out, const char *key);
void json_array_end(struct buf *out);

void json_bool(struct buf *out, const char *key, bool value);
void json_int(struct buf *out, const char *key, int64_t value);
/* Infinities and NaN become null. */
void json_double(struct buf *out, const char *key, double value);
/* NULL becomes null; bytes that are not UTF-8 become U+FFFD. */
void json_str(struct buf *out, const char *key, const char *text);
void json_strn(struct buf *out, const char *key, const char *text, size_t length);

/* JSON readers round large numbers, so these are strings: "0x7f00" and "1700000000.000000001". */
void json_hex(struct buf *out, const char *key, uint64_t value);
void json_time(struct buf *out, const char *key, uint64_t epoch_ns);
