/* SPDX-License-Identifier: MIT */
/* Percentiles of durations, to within 2%, in a bounded space. */
#pragma once

#include <stdint.h>

struct histogram {
	uint64_t count;
	uint64_t least;
	uint64_t most;
	/* A row for each power of two from `least` to `most`; NULL while those two are equal. */
	uint64_t *counts;
};

void histogram_add(struct histogram *histogram, uint64_t value);
/* `fraction` is from 0 to 1. Returns 0 if there are no values. */
uint64_t histogram_percentile(const struct histogram *histogram, double fraction);
void histogram_free(struct histogram *histogram);
