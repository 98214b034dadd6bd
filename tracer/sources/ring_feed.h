/* SPDX-License-Identifier: MIT */
/* One thread's ring as a feed. */
#pragma once

#include "ibvtrace/ring_reader.h"
#include "merge.h"

struct ring_feed {
	struct feed feed;
	const struct clock_map *clock; /* from ticks to epoch time */
	uint32_t pid;
	bool ended; /* the writer is dead, whatever it was doing */
	bool ready; /* `current` holds the next record */
	uint64_t refreshed_at;
	uint64_t floor; /* no unpublished record is older */
	uint64_t last_time;
	bool told_corrupt;
	struct ring_feed *next;
	union record_buffer current;
	struct ring_reader reader;
};

/*
 * For the ring that `walk` has just returned. Losses come out as `lost` records. Free with free().
 */
struct ring_feed *ring_feed_new(const struct block_walk *walk, const char *host, uint32_t pid,
				const struct clock_map *clock, bool consumes);
