/* SPDX-License-Identifier: MIT */
/*
 * Replaying a segment as the records of a live run, so that the same model and rules apply.
 *
 * The rings hold only the end of a run. Before `complete_from`, where some ring's records are gone,
 * the model gets only what the segment keeps whole: objects, outstanding requests, calls in
 * progress and first failures. Whatever else is left from that time is shown, but not judged.
 */
#pragma once

#include "../source.h"
#include "base/list.h"
#include "direct.h"
#include "ibvtrace/segment_reader.h"

/* Where the segment held a record. Of two copies, the earlier kind is the fuller. */
enum holder {
	HELD_IN_RING = 1 << 0,
	HELD_AS_OPEN_CALL = 1 << 1,
	HELD_AS_KEPT = 1 << 2,
	HELD_IN_SLOT = 1 << 3,
	HELD_AS_SAMPLE = 1 << 4, /* no record of the program's, but something seen from outside */
};

struct entry {
	struct record *record; /* in its full form, but with times in ticks */
	uint32_t order;	       /* in which it was found */
	uint8_t holders;
};

struct replay {
	struct source source;
	struct entry *entries;
	size_t count;

	/* What the opener knows. */
	uint32_t pid; /* 0 for the one that the process knew itself by */
	enum ending how;
	int code;
	uint32_t ending_thread;
	struct process_memory memory; /* of a core file, while it is loaded */
	uint64_t taken_at;	      /* the tick at which a running process was looked at, or 0 */

	bool goes_on; /* the process is followed from here on, so the replay has no ending */

	/* What is missing. */
	uint64_t complete_from;
	uint64_t overwritten;
	uint64_t damaged;
	bool queues_unknown;

	size_t position;
	union record_buffer current;
};

struct replay *replay_new(void);
void replay_add(struct replay *replay, const struct record *full, enum holder holder);
/* Copies out all that a segment holds. The view must not change meanwhile. */
void replay_gather(struct replay *replay, const struct segment_view *view);
/* Adds records that lie end to end, and are not trusted. */
void replay_add_samples(struct replay *replay, const char *records, size_t size);
/* Marks the sorted entries that the model must not see. */
void replay_mark_unjudgeable(struct replay *replay, const struct segment_header *header);
/* Gathers, sorts and marks, after which the source can be read and the view is not needed. */
void replay_load(struct replay *replay, const struct segment_view *view);

/* Makes the lists of a segment whole again, of which only the first `size` bytes are there. */
void segment_salvage(struct segment_header *header, size_t size);

/* Says why segment_wrap() refused a segment. */
void warn_of_segment(const char *name, int error);
