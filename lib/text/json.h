/* SPDX-License-Identifier: MIT */
/*
 * A streaming JSON writer. Each function adds one member to the open object, or, with a NULL key,
 * one element to the open array or a top-level value. Keys are the program's own and not escaped.
 */
#pragma once

#include <stdbool.h>

#include "buf.h"

/* Starts a member whose value the caller appends. It is inline so that a key is a few stores. */
static inline void json_key(struct buf *out, const char *key)
{
	size_t length = key ? strlen(key) : 0;
	char *end = buf_reserve(out, length + strlen(",\"\":"));

	/* The last byte written tells whether a comma is due, so the writer needs no state. */
	if (out->length && end[-1] != '{' && end[-1] != '[' && end[-1] != '\n')
		*end++ = ',';
	if (key) {
		*end++ = '"';
		memcpy(end, key, length + 1);
		end += length;
		*end++ = '"';
		*end++ = ':';
	}
	out->length = end - out->data;
}

static inline void json_null(struct buf *out, const char *key)
{
	json_key(out, key);
	buf_str(out, "null");
}

static inline void json_uint(struct buf *out, const char *key, uint64_t value)
{
	json_key(out, key);
	buf_uint(out, value);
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
