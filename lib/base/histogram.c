// SPDX-License-Identifier: MIT
#include "histogram.h"

#include <stdlib.h>
#include <string.h>

#include "memory.h"

#define COLUMN_BITS 5
#define COLUMNS (1 << COLUMN_BITS)

static unsigned int row_of(uint64_t value)
{
	return value < COLUMNS ? 0 : 64 - COLUMN_BITS - __builtin_clzll(value);
}

static uint64_t *count_of(const struct histogram *histogram, uint64_t value)
{
	unsigned int row = row_of(value);

	return &histogram->counts[(row - row_of(histogram->least)) * COLUMNS +
				  (row ? value >> (row - 1) : value) % COLUMNS];
}

static size_t cells_of(const struct histogram *histogram)
{
	return (size_t)(row_of(histogram->most) - row_of(histogram->least) + 1) * COLUMNS;
}

/* A large job has a histogram for each QP, so each takes only the rows that it needs. */
static void widen(struct histogram *histogram, uint64_t value)
{
	struct histogram old = *histogram;

	*(value < old.least ? &histogram->least : &histogram->most) = value;
	if (old.counts && cells_of(histogram) == cells_of(&old))
		return;
	histogram->counts = allocate_array(cells_of(histogram), sizeof(uint64_t));
	if (old.counts)
		memcpy(histogram->counts +
			       (value < old.least ? cells_of(histogram) - cells_of(&old) : 0),
		       old.counts, cells_of(&old) * sizeof(uint64_t));
	else
		*count_of(histogram, old.least) = old.count;
	free(old.counts);
}

void histogram_add(struct histogram *histogram, uint64_t value)
{
	if (!histogram->count)
		histogram->least = histogram->most = value;
	if (value < histogram->least || value > histogram->most)
		widen(histogram, value);
	if (histogram->counts)
		++*count_of(histogram, value);
	histogram->count++;
}

static uint64_t middle_of(unsigned int row, uint64_t column)
{
	return row ? ((COLUMNS + column) << (row - 1)) + (1ULL << (row - 1)) / 2 : column;
}

uint64_t histogram_percentile(const struct histogram *histogram, double fraction)
{
	uint64_t seen = 0;

	for (size_t cell = 0; histogram->counts && cell < cells_of(histogram); cell++) {
		seen += histogram->counts[cell];
		if (!seen || (double)seen < fraction * (double)histogram->count)
			continue;

		uint64_t value =
			middle_of(row_of(histogram->least) + cell / COLUMNS, cell % COLUMNS);

		if (seen == histogram->count && fraction * (double)seen > (double)(seen - 1))
			return histogram->most;
		value = value < histogram->least ? histogram->least : value;
		return value > histogram->most ? histogram->most : value;
	}
	return histogram->most;
}

void histogram_free(struct histogram *histogram)
{
	free(histogram->counts);
}
