// SPDX-License-Identifier: MIT
#include "base/histogram.h"
#include "unit.h"

START_TEST(equal_values_take_no_room)
{
	struct histogram histogram = { 0 };

	ck_assert_uint_eq(histogram_percentile(&histogram, 0.5), 0);
	for (int i = 0; i < 9; i++)
		histogram_add(&histogram, 4097);
	ck_assert_ptr_null(histogram.counts);
	ck_assert_uint_eq(histogram_percentile(&histogram, 0.5), 4097);
	histogram_add(&histogram, 3);
	ck_assert_uint_eq(histogram_percentile(&histogram, 0.1), 3);
	ck_assert_uint_eq(histogram_percentile(&histogram, 0.2), 4097);
	histogram_free(&histogram);
}
END_TEST

/* The values start in the middle, so that it must grow at both ends. */
START_TEST(percentiles_are_right_to_two_percent)
{
	struct histogram histogram = { 0 };

	for (uint64_t i = 0; i < 5000; i++) {
		histogram_add(&histogram, (5001 + i) * 1000);
		histogram_add(&histogram, (5000 - i) * 1000);
	}
	for (int percent = 1; percent <= 100; percent++)
		ck_assert_double_eq_tol((double)histogram_percentile(&histogram, percent / 100.0),
					percent * 1e5, percent * 2e3);
	histogram_free(&histogram);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, equal_values_take_no_room);
	tcase_add_test(tests, percentiles_are_right_to_two_percent);
}
