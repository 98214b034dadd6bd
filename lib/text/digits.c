// SPDX-License-Identifier: MIT
#include "digits.h"

/* clang-format off */
#define TEN(p) p "0" p "1" p "2" p "3" p "4" p "5" p "6" p "7" p "8" p "9"
#define SIXTEEN(p) TEN(p) p "a" p "b" p "c" p "d" p "e" p "f"
#define HUNDRED(p) TEN(p "0") TEN(p "1") TEN(p "2") TEN(p "3") TEN(p "4") \
		   TEN(p "5") TEN(p "6") TEN(p "7") TEN(p "8") TEN(p "9")

const char decimal_triples[] =
	HUNDRED("0") HUNDRED("1") HUNDRED("2") HUNDRED("3") HUNDRED("4")
	HUNDRED("5") HUNDRED("6") HUNDRED("7") HUNDRED("8") HUNDRED("9");

const char hex_pairs[] =
	SIXTEEN("0") SIXTEEN("1") SIXTEEN("2") SIXTEEN("3") SIXTEEN("4") SIXTEEN("5")
	SIXTEEN("6") SIXTEEN("7") SIXTEEN("8") SIXTEEN("9") SIXTEEN("a") SIXTEEN("b")
	SIXTEEN("c") SIXTEEN("d") SIXTEEN("e") SIXTEEN("f");
/* clang-format on */

/* Apart, so that smaller numbers need no stack frame. */
static __attribute__((noinline)) char *write_billions(char *at, uint64_t value)
{
	return write_9_digits(write_decimal(at, value / 1000000000), value % 1000000000);
}

char *write_long_decimal(char *at, uint64_t value)
{
	uint32_t low = value;

	if (value < 1000)
		return write_short_decimal(at, low);
	if (value < 1000000)
		return write_3_digits(write_short_decimal(at, low / 1000), low % 1000);
	if (value < 1000000000)
		return write_6_digits(write_short_decimal(at, low / 1000000), low % 1000000);
	return write_billions(at, value);
}

static inline void write_8_hex_digits(char *at, uint32_t value)
{
	write_hex_byte(at, value >> 24);
	write_hex_byte(at + 2, value >> 16);
	write_hex_byte(at + 4, value >> 8);
	write_hex_byte(at + 6, value);
}

char *write_hex(char *at, uint64_t value)
{
	unsigned int zeroes = __builtin_clzll(value | 1) / 4;

	/* The leading zeroes go to the end, where they are written but not counted. */
	value <<= 4 * zeroes;
	*at++ = '0';
	*at++ = 'x';
	write_8_hex_digits(at, value >> 32);
	if (zeroes < 8)
		write_8_hex_digits(at + 8, value);
	return at + 16 - zeroes;
}
