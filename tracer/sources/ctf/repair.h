/* SPDX-License-Identifier: MIT */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "lttng/scratch.h"

/* What to copy even if it is whole, since it may grow. */
enum freeze {
	FREEZE_NOTHING,
	FREEZE_METADATA,
	FREEZE_ALL,
};

struct repair {
	char copy[SCRATCH_PATH_MAX]; /* where the temporary trace is, while there is one */
	bool truncated;
	bool bad_index;
};

/*
 * If a stream of the trace ends in the middle of a packet, an index is wrong, or something is to be
 * frozen, this creates a temporary trace of what is whole, without indexes. Returns false with
 * errno set, to EBADMSG if the metadata is past repair.
 */
bool repair_trace(const char *directory, enum freeze freeze, struct repair *repair);

/* The sum of the sizes of its files. */
off_t trace_size(const char *directory);
