/* SPDX-License-Identifier: MIT */
/* Stored records, which `ibvtrace report` draws from one at a time so that it can merge them. */
#pragma once

#include "ibvtrace/record.h"
#include "progress.h"

struct source {
	/*
	 * The next record as a sink takes it, valid until the next call; or NULL at the end. What
	 * is missing has then been said on stderr, and marked by `lost` records.
	 */
	struct record *(*next)(struct source *source);
	void (*close)(struct source *source);
	/*
	 * Starts again, after a reading ahead to compare clocks, during which `quiet` is set and
	 * warnings are kept back. If this is NULL, the source's clock is taken as it is.
	 */
	void (*rewind)(struct source *source);
	bool quiet;

	/* These are known once next() has been called. */
	bool failed;	      /* it could not be read at all, and has said why */
	const char *host;     /* from host_named() */
	uint8_t boot[16];     /* sources with the same host and boot share a clock */
	int64_t epoch_offset; /* its times less that clock's, or 0 if unknown */
	uint64_t expected;    /* roughly how many records there are, or 0 */
	bool has_rank;
	uint32_t rank;
	uint32_t ranks; /* the size of its job, or 0 */

	/* The merge's. */
	struct record *head; /* what next() gave last */
	uint64_t shift;	     /* to add to its times */
};

struct source_list {
	struct source **items;
	size_t count;
};

void source_add(struct source_list *list, struct source *source);
void source_close_all(struct source_list *list);

/* One lasting copy of each name. */
const char *host_named(const char *name, size_t most);
