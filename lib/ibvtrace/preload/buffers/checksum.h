/* SPDX-License-Identifier: MIT */
/* Checksums of buffers. They stay in the process, and no byte of a buffer is kept. */
#pragma once

#include "regions.h"

#define MOST_PIECES 4
#define CHECKSUM_PARTS 16

/* The memory of a request. Only its first SGEs are followed. */
struct pieces {
	uint32_t count;
	struct range at[MOST_PIECES];
};

/*
 * One sum for each part of a buffer. The parts double in size, so that what lies beyond a short
 * message can be compared on its own.
 */
struct checksum {
	uint32_t parts[CHECKSUM_PARTS];
};

uint64_t pieces_length(const struct pieces *pieces);
bool pieces_overlap(const struct pieces *one, const struct pieces *other);

/* Returns false if the kernel cannot read it all, as with a device's memory. Callers take turns. */
bool checksum_compute(struct checksum *sum, const struct pieces *pieces);
/* The offsets of the parts that differ, of those that begin at `from` or later; or nothing. */
struct range checksum_difference(const struct checksum *one, const struct checksum *other,
				 uint64_t from, uint64_t length);
