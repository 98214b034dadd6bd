/* SPDX-License-Identifier: MIT */
/* Finding the descendants of CMD that may make RDMA calls which we do not see. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/map.h"
#include "merge.h"

struct untraced_search {
	struct merge *merge; /* gets an `untraced_child` record for each */
	struct map reported; /* by pid */
	uint64_t started;
	uint64_t due;
};

/* Looks through the process tree, if that is due. Processes that are `known` are passed over. */
void untraced_search(struct untraced_search *search, uint64_t now,
		     bool (*known)(void *context, pid_t pid), void *context);

/* For a process that has the preload library, but no segment that we can read. */
void untraced_report_offer(struct untraced_search *search, pid_t pid, int error);
