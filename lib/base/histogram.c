#include "histogram.h"

#include <stdlib.h>

#include "memory.h"

#define COLUMN_BITS 5
#define COLUMNS (1 << COLUMN_BITS)

void histogram_add(struct histogram *histogram, uint64_t value)
{
	unsigned int row = value < COLUMNS ? 0 : 64 - COLUMN_BITS - __builtin_clzll(value);

	if (!histogram->rows[row])
		histogram->rows[row] = allocate(COLUMNS * sizeof(uint64_t));
	histogram->rows[row][(row ? value >> (row - 1) : value) % COLUMNS]++;
	if (!histogram->count++ || value < histogram->least)
		histogram->least = value;
	if (value > histogram->most)
		histogram->most = value;
}

static uint64_t middle_of(unsigned int row, uint64_t column)
{
	return row ? ((COLUMNS + column) << (row - 1)) + (1ULL << (row - 1)) / 2 : column;
}

uint64_t histogram_percentile(const struct histogram *histogram, double fraction)
{
	uint64_t seen = 0;

	for (unsigned int row = 0; row < COUNT(histogram->rows); row++) {
		for (unsigned int column = 0; histogram->rows[row] && column < COLUMNS; column++) {
			seen += histogram->rows[row][column];
			if (!seen || (double)seen < fraction * (double)histogram->count)
				continue;

			uint64_t value = middle_of(row, column);

			if (seen == histogram->count &&
			    fraction * (double)seen > (double)(seen - 1))
				return histogram->most;
			value = value < histogram->least ? histogram->least : value;
			return value > histogram->most ? histogram->most : value;
		}
	}
	return 0;
}

void histogram_free(struct histogram *histogram)
{
	for (unsigned int row = 0; row < COUNT(histogram->rows); row++)
		free(histogram->rows[row]);
}
