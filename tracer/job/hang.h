/* SPDX-License-Identifier: MIT */
/* The diagnosis of a job that may hang: hung.c measures its silence, and culprits.c explains it. */
#pragma once

#include "parts.h"

/* A rank that is stopped or gone will not go on, so this much silence is enough. */
#define SURE_AFTER (300 * MILLISECOND)

struct hang {
	struct jobs *jobs;
	struct job *job;
	struct members all;
	struct members left; /* that had not ended, or ended only with the rest */
	struct members waiting;
	struct members culprits;
	uint64_t quiet; /* how long nothing has moved, unless `undated` */
	bool undated;
	bool overdue;		/* for longer than is usual in this job */
	struct member *laggard; /* or NULL */
	struct finding finding;
};

static inline enum activity last_activity(const struct member *member)
{
	return member->state.last_activity;
}

static inline bool has_ended(const struct member *member)
{
	return member->state.ending;
}

/* A watchdog or a scheduler kills the ranks of a hung job within a moment of each other. */
bool ended_with_rest(const struct hang *hang, const struct member *member);
/* Fills in `culprits` and `finding`, or returns false. */
bool find_culprits(struct hang *hang);
