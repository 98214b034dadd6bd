/* SPDX-License-Identifier: MIT */
/*
 * Reads bytes without ever passing their end. A read that does not fit gives zero and sets a flag
 * that stays set, so a parser reads a whole header and asks once.
 */
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct cursor {
	const uint8_t *at;
	size_t captured; /* bytes left that can be read */
	size_t length;	 /* bytes left on the wire: never fewer than were captured */
	bool failed;
	bool too_short; /* the read would have failed even had everything been captured */
};

static inline struct cursor cursor_over(const uint8_t *data, size_t captured, size_t length)
{
	return (struct cursor){ data, captured, length < captured ? captured : length };
}

/* Returns the next `count` bytes, or NULL. */
static inline const uint8_t *cursor_take(struct cursor *in, size_t count)
{
	const uint8_t *bytes = in->at;

	if (in->failed)
		return NULL;
	if (count > in->captured) {
		in->failed = true;
		in->too_short = count > in->length;
		return NULL;
	}
	in->at += count;
	in->captured -= count;
	in->length -= count;
	return bytes;
}

/*
 * Takes a header of a fixed size as a cursor of its own. The compiler then knows that every read
 * of it fits, and leaves out their checks. False if the header is not all there.
 */
static inline bool cursor_take_header(struct cursor *in, size_t size, struct cursor *header)
{
	*header = cursor_over(in->at, size, size);
	cursor_take(in, size);
	return !in->failed;
}

/* Passes over bytes that are on the wire, whether captured or not. */
static inline void cursor_advance(struct cursor *in, size_t count)
{
	size_t present = count < in->captured ? count : in->captured;

	if (present)
		in->at += present;
	in->captured -= present;
	in->length -= count < in->length ? count : in->length;
}

/* Takes a header's word for how many bytes are left. */
static inline void cursor_limit(struct cursor *in, size_t length)
{
	in->length = length;
	if (in->captured > length)
		in->captured = length;
}

static inline void cursor_copy(struct cursor *in, void *to, size_t count)
{
	const uint8_t *bytes = cursor_take(in, count);

	if (!in->failed)
		memcpy(to, bytes, count);
	else
		memset(to, 0, count);
}

static inline uint8_t cursor_u8(struct cursor *in)
{
	uint8_t value;

	cursor_copy(in, &value, sizeof(value));
	return value;
}

static inline uint16_t cursor_be16(struct cursor *in)
{
	uint16_t value;

	cursor_copy(in, &value, sizeof(value));
	return be16toh(value);
}

static inline uint32_t cursor_be32(struct cursor *in)
{
	uint32_t value;

	cursor_copy(in, &value, sizeof(value));
	return be32toh(value);
}

static inline uint64_t cursor_be64(struct cursor *in)
{
	uint64_t value;

	cursor_copy(in, &value, sizeof(value));
	return be64toh(value);
}

/* A little-endian number of up to 8 bytes. */
static inline uint64_t cursor_le(struct cursor *in, size_t size)
{
	uint64_t value = 0;

	cursor_copy(in, &value, size);
	return le64toh(value);
}
