/* SPDX-License-Identifier: MIT */
/*
 * Management attributes have hundreds of fields that are only ever shown. Tables describe them, so
 * that one loop can show them all.
 */
#pragma once

#include "cursor.h"
#include "names/names.h"

enum field_format {
	FIELD_DECIMAL,
	FIELD_HEX,
	FIELD_NAMED,
	FIELD_FLAGS,
	FIELD_MTU, /* 1 for 256 bytes, up to 5 for 4096 */
	FIELD_GID,
	FIELD_TEXT,
	FIELD_BYTES,
};

enum field_rank {
	FIELD_DETAIL,
	FIELD_KEY,	  /* worth a place in a one-line summary */
	FIELD_KEY_IF_SET, /* likewise, unless zero */
};

/* A layout is an array of these, ended by a NULL name. */
struct field {
	const char *name;
	uint16_t byte;
	uint8_t bit;	/* from the most significant */
	uint16_t width; /* in bits */
	enum field_format format;
	enum field_rank rank;
	const struct name *names;
};

/* The bytes that hold a field, or NULL if they were not captured. */
static inline const uint8_t *field_bytes(const struct field *field, struct cursor record)
{
	cursor_take(&record, field->byte);
	return cursor_take(&record, (field->bit + field->width + 7) / 8);
}

/* The value of a field of up to 64 bits, given its bytes. */
static inline uint64_t field_number(const struct field *field, const uint8_t *bytes)
{
	unsigned int end = field->bit + field->width;
	uint64_t value = 0;

	for (unsigned int i = 0; i < (end + 7) / 8; i++)
		value = value << 8 | bytes[i];
	value >>= -end % 8;
	return field->width < 64 ? value & ((1ULL << field->width) - 1) : value;
}

/* 0 if the code is not an MTU's. */
static inline unsigned int mtu_bytes(uint64_t code)
{
	return code >= 1 && code <= 5 ? 128U << code : 0;
}
