/* SPDX-License-Identifier: MIT */
/* What the points of several clocks say about how far apart they are. */
#pragma once

#include "points.h"

#define NO_BOUND INT64_MAX

struct evidence {
	size_t clocks;
	struct map meetings; /* by key */
};

void evidence_add(struct evidence *evidence, size_t clock, const struct sync_point *point);
void evidence_free(struct evidence *evidence);

/*
 * Returns a matrix, to be freed: with corrections that keep each cause ahead of its effect,
 * correction[a] - correction[b] <= bounds[a * clocks + b]. It holds no contradiction.
 */
int64_t *evidence_bounds(const struct evidence *evidence);

struct correction {
	int64_t shift; /* to add to the clock's times */
	int64_t doubt; /* half the range that was open to it, or NO_BOUND */
};

/* Clocks are left alone where they can be, the first one always. */
void choose_corrections(const int64_t *bounds, size_t clocks, struct correction *corrections);
