// SPDX-License-Identifier: MIT
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "names/names.h"
#include "text/escape.h"
#include "text/json.h"
#include "text/units.h"
#include "unit.h"

static struct buf out;

#define WRITES(call, expected)                              \
	do {                                                \
		out.length = 0;                             \
		call;                                       \
		ck_assert_str_eq(buf_text(&out), expected); \
	} while (0)

START_TEST(numbers)
{
	WRITES(buf_uint(&out, UINT64_MAX), "18446744073709551615");
	WRITES(buf_int(&out, INT64_MIN), "-9223372036854775808");
	WRITES(buf_hex(&out, 0), "0x0");
	WRITES(buf_hex(&out, 0x10), "0x10");
	WRITES(buf_hex(&out, UINT64_MAX), "0xffffffffffffffff");
	WRITES(buf_duration(&out, 999), "999 ns");
	WRITES(buf_duration(&out, 1050), "1.05 us");
	WRITES(buf_duration(&out, 5000999999999), "5000 s");
	WRITES(buf_size(&out, 12800), "12.5 KiB");
}

static void check_around(uint64_t edge)
{
	char expected[32];

	for (uint64_t value = edge - 1; value != edge + 2; value++) {
		snprintf(expected, sizeof(expected), "%" PRIu64, value);
		WRITES(buf_uint(&out, value), expected);
		snprintf(expected, sizeof(expected), "%09" PRIu64, value);
		WRITES(buf_uint_padded(&out, value, 9), expected);
		snprintf(expected, sizeof(expected), "0x%" PRIx64, value);
		WRITES(buf_hex(&out, value), expected);
	}
}

START_TEST(numbers_are_printfs_wherever_their_length_may_change)
{
	uint64_t ten = 1;

	for (int power = 0; power < 20; power++, ten *= 10)
		check_around(ten);
	for (int power = 0; power < 64; power++)
		check_around(1ULL << power);
}

START_TEST(the_tables_of_digits_are_whole)
{
	for (uint64_t value = 0; value < 1000; value++) {
		check_around(value);
		check_around(value * 1001001001);
	}
}

START_TEST(numbers_are_decimal_or_hex)
{
	uint64_t value;

	ck_assert(parse_number("010", 10, &value) && value == 10);
	ck_assert(parse_number("0X1f", 31, &value) && value == 31);
	ck_assert(!parse_number("32", 31, &value));
	ck_assert(!parse_number("-1", UINT64_MAX, &value));
	ck_assert(!parse_number("0x", UINT64_MAX, &value));
	ck_assert(!parse_number("18446744073709551616", UINT64_MAX, &value));
}

START_TEST(hostile_text_stays_text)
{
	static const char text[] = "\x1b[2J\"\\\n\xc3\xa9\xc2\x9b\xff";

	WRITES(buf_escaped(&out, text, sizeof(text) - 1),
	       "\\x1b[2J\"\\\\\\n\xc3\xa9\\xc2\\x9b\\xff");
	WRITES(buf_quoted(&out, "a\"\0", 3), "\"a\\\"\\x00\"");
	WRITES(json_str(&out, NULL, text), "\"\\u001b[2J\\\"\\\\\\n\xc3\xa9\\u009b\\ufffd\"");
}

START_TEST(json_nests)
{
	json_object(&out, NULL);
	json_time(&out, "time", 1000000001);
	json_array(&out, "list");
	json_hex(&out, NULL, 255);
	json_double(&out, NULL, NAN);
	json_array_end(&out);
	json_bool(&out, "ok", true);
	json_object_end(&out);
	ck_assert_str_eq(buf_text(&out),
			 "{\"time\":\"1.000000001\",\"list\":[\"0xff\",null],\"ok\":true}");
}

START_TEST(unknown_constants_are_shown)
{
	static const struct name table[] = { { 1, "A" }, { 2, "B" }, { 0 } };

	WRITES(buf_flags(&out, table, 0), "0");
	WRITES(buf_flags(&out, table, 3), "A|B");
	WRITES(buf_flags(&out, table, 0x42), "B|0x40");
	WRITES(buf_enum(&out, table, 7), "7");
}

void add_tests(TCase *tests)
{
	tcase_add_test(tests, numbers);
	tcase_add_test(tests, numbers_are_printfs_wherever_their_length_may_change);
	tcase_add_test(tests, the_tables_of_digits_are_whole);
	tcase_add_test(tests, numbers_are_decimal_or_hex);
	tcase_add_test(tests, hostile_text_stays_text);
	tcase_add_test(tests, json_nests);
	tcase_add_test(tests, unknown_constants_are_shown);
}
