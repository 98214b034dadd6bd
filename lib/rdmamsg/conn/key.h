/* SPDX-License-Identifier: MIT */
/* What a struct rdmamsg_key says. */
#pragma once

#include "conn/frame.h"
#include "rdmamsg.h"

struct key {
	uint64_t address;
	uint64_t size;
	uint32_t number;
	uint32_t flags;
};

static inline struct rdmamsg_key key_encode(const struct key *key)
{
	struct rdmamsg_key encoded;
	uint8_t *cursor = encoded.bytes;

	put_number(&cursor, key->address, sizeof(key->address));
	put_number(&cursor, key->size, sizeof(key->size));
	put_number(&cursor, key->number, sizeof(key->number));
	put_number(&cursor, key->flags, sizeof(key->flags));
	return encoded;
}

static inline struct key key_decode(const struct rdmamsg_key *encoded)
{
	const uint8_t *cursor = encoded->bytes;
	struct key key;

	key.address = get_number(&cursor, sizeof(key.address));
	key.size = get_number(&cursor, sizeof(key.size));
	key.number = get_number(&cursor, sizeof(key.number));
	key.flags = get_number(&cursor, sizeof(key.flags));
	return key;
}

/* Whether `size` bytes at `offset` lie within `total`. No sum here can overflow. */
static inline bool range_fits(uint64_t offset, uint64_t size, uint64_t total)
{
	return offset <= total && size <= total - offset;
}
