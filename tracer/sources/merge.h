/* SPDX-License-Identifier: MIT */
/* Merging streams of records, each in time order, into one. */
#pragma once

#include "ibvtrace/sink.h"

struct merge;

struct feed {
	const char *host;

	/*
	 * Looks for new records, at the epoch time `now`. Returns the time up to which it has them
	 * all: UINT64_MAX unless it knows of one on its way. May be NULL.
	 */
	uint64_t (*refresh)(struct feed *feed, uint64_t now);

	/* The next record in its full form, or NULL. The merge may move its time forward. */
	struct record *(*peek)(struct feed *feed);
	void (*skip)(struct feed *feed);

	/*
	 * Called after skip(). Hands on as many records up to a time as it can do quickly, and
	 * returns their number. May be NULL.
	 */
	size_t (*drain)(struct feed *feed, struct merge *merge, uint64_t until);
};

struct merge_entry {
	uint64_t time;
	struct feed *feed;
};

struct merge {
	struct sink *sink;
	uint64_t time; /* of the last record handed on */
	struct feed **feeds;
	size_t count;
	struct merge_entry *heap;
};

void merge_add(struct merge *merge, struct feed *feed);
void merge_remove(struct merge *merge, struct feed *feed);
void merge_free(struct merge *merge);

/* Refreshes every feed, and returns the time up to which all are complete. */
uint64_t merge_refresh(struct merge *merge, uint64_t now);

/* Hands on the records up to a time, and returns their number. */
size_t merge_drain(struct merge *merge, uint64_t until);

/* Hands on a record from outside the feeds. A straggler gets the time of the record before it. */
static inline void merge_emit(struct merge *merge, const char *host, struct record *record)
{
	if (record->time < merge->time)
		record->time = merge->time;
	merge->time = record->time;
	merge->sink->take(merge->sink, host, record);
}
