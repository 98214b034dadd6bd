/* Percentiles of durations, to within 2%, in a fixed space. */
#pragma once

#include <stdint.h>

struct histogram {
	uint64_t count;
	uint64_t least;
	uint64_t most;
	uint64_t *rows[64]; /* one for each power of two that has occurred */
};

void histogram_add(struct histogram *histogram, uint64_t value);
/* `fraction` is from 0 to 1. Returns 0 if there are no values. */
uint64_t histogram_percentile(const struct histogram *histogram, double fraction);
void histogram_free(struct histogram *histogram);
