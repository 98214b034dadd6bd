/* SPDX-License-Identifier: MIT */
/*
 * Which notes text shows without -v. Those about probes are left out, and one that many processes
 * share is shown for the first of them.
 */
#pragma once

#include "base/list.h"
#include "base/map.h"
#include "findings/finding.h"

/* All zeroes is empty. */
struct note_filter {
	struct map index;
	struct list groups;
};

/* Errors and warnings are always accepted. `again` is as in report_function. */
bool note_filter_accepts(struct note_filter *filter, const struct finding *finding, bool again);
/* Calls `repeats` for each note that other processes had too, and frees the filter. */
void note_filter_finish(struct note_filter *filter,
			void (*repeats)(void *context, const struct finding *finding),
			void *context);
