/* SPDX-License-Identifier: MIT */
/*
 * Numbers as text, for callers that have reserved the room. Each function returns the end of what
 * it wrote, and may overwrite bytes beyond that, within NUMBER_ROOM of the start.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define NUMBER_ROOM 24

/* "000001002" up to "999", and "000102" up to "ff". */
extern const char decimal_triples[];
extern const char hex_pairs[];

char *write_long_decimal(char *at, uint64_t value);
/* With a leading "0x". */
char *write_hex(char *at, uint64_t value);

/* A value below 1,000, without leading zeroes. Four bytes are one move, and three would be two. */
static inline char *write_short_decimal(char *at, size_t value)
{
	size_t zeroes = (value < 100) + (value < 10);

	memcpy(at, decimal_triples + 3 * value + zeroes, 4);
	return at + 3 - zeroes;
}

static inline char *write_decimal(char *at, uint64_t value)
{
	if (value >= 10)
		return write_long_decimal(at, value);
	*at = (char)('0' + value);
	return at + 1;
}

/* These three take a value that fits, and keep its leading zeroes. */
static inline char *write_3_digits(char *at, size_t value)
{
	memcpy(at, decimal_triples + 3 * value, 4);
	return at + 3;
}

static inline char *write_6_digits(char *at, uint32_t value)
{
	return write_3_digits(write_3_digits(at, value / 1000), value % 1000);
}

static inline char *write_9_digits(char *at, uint32_t value)
{
	return write_3_digits(write_6_digits(at, value / 1000), value % 1000);
}

static inline char *write_hex_byte(char *at, uint8_t byte)
{
	memcpy(at, hex_pairs + (size_t)2 * byte, 2);
	return at + 2;
}

static inline size_t decimal_length(uint64_t value)
{
	static const uint64_t powers[20] = {
		0,    1e1,  1e2,  1e3,	1e4,  1e5,  1e6,  1e7,	1e8,  1e9,
		1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19,
	};
	/* 1233 / 4096 is just under log10(2). */
	size_t guess = (64 - __builtin_clzll(value | 1)) * 1233 >> 12;

	return guess + (value >= powers[guess]);
}
