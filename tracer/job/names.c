// SPDX-License-Identifier: MIT
/* Members and their states, in words. */
#include <stdlib.h>

#include "parts.h"
#include "values.h"

#define ROOM_IN_A_SENTENCE 32

static int by_rank(const void *left, const void *right)
{
	const struct member *a = *(struct member *const *)left;
	const struct member *b = *(struct member *const *)right;

	if (a->rank != b->rank)
		return a->rank < b->rank ? -1 : 1;
	return a->id < b->id ? -1 : 1;
}

struct members job_members(const struct job *job)
{
	struct members members = { 0 };

	list_for_each(struct member, member, &job->members, link)
		members_add(&members, member);
	if (members.count)
		qsort(members.items, members.count, sizeof(*members.items), by_rank);
	return members;
}

static uint64_t number_of(const struct member *member)
{
	return member->rank >= 0 ? member->rank : member->pid;
}

void buf_ranges(struct buf *out, struct members members, size_t room)
{
	size_t start = out->length;

	for (size_t first = 0, last; first < members.count; first = last + 1) {
		for (last = first;
		     last + 1 < members.count &&
		     number_of(members.items[last + 1]) == number_of(members.items[last]) + 1;)
			last++;
		if (first && out->length - start >= room)
			return buf_printf(out, " and %zu more", members.count - first);
		buf_str(out, first ? "," : "");
		buf_uint(out, number_of(members.items[first]));
		if (last > first)
			buf_printf(out, "-%" PRIu64, number_of(members.items[last]));
	}
}

const char *the_members(struct members members)
{
	struct buf *out = phrase_buffer();

	buf_printf(out, "%s%s ", members.items[0]->rank >= 0 ? "rank" : "pid",
		   members.count > 1 ? "s" : "");
	buf_ranges(out, members, ROOM_IN_A_SENTENCE);
	return buf_text(out);
}

const char *the_member(const struct member *member)
{
	return phrase("%s %" PRIu64, member->rank >= 0 ? "rank" : "pid", number_of(member));
}

uint64_t buf_missing_members(struct buf *out, const struct job *job)
{
	uint32_t *ranks = allocate_array(job->members.count + 1, sizeof(*ranks));
	size_t count = 0;

	list_for_each(struct member, member, &job->members, link)
		ranks[count++] = member->rank;

	uint64_t missing = buf_missing_ranks(out, ranks, count, job->size);

	free(ranks);
	return missing;
}

const char *the_activity(const struct member *member)
{
	static const char *const names[] = {
		[ACTIVITY_UNKNOWN] = "unknown",
		[ACTIVITY_COMMUNICATING] = "communicating",
		[ACTIVITY_POLLING] = "polling",
		[ACTIVITY_AWAITING_EVENT] = "awaiting event",
		[ACTIVITY_NOT_POLLING] = "not polling",
		[ACTIVITY_COMPUTING] = "busy, not polling",
		[ACTIVITY_ASLEEP] = "asleep",
		[ACTIVITY_STOPPED] = "stopped",
	};
	const struct member_state *state = &member->state;

	if (state->ending)
		return state->ending;
	return member->untraced && !state->activity ? "not traced" : names[state->activity];
}

const char *outcome_name(enum outcome outcome)
{
	static const char *const names[] = {
		[OUTCOME_PROGRESSING] = "progressing",
		[OUTCOME_HUNG] = "hung",
		[OUTCOME_QUIET] = "quiet",
		[OUTCOME_ENDED] = "ended",
		[OUTCOME_UNKNOWN] = "unknown",
	};

	return names[outcome];
}

const char *the_counter(const struct moved_counter *counter)
{
	return phrase("%s %s/%u %s +%" PRIu64 " in %s (%s)", the_text(counter->host, SIZE_MAX),
		      the_text(counter->device, SIZE_MAX), counter->port,
		      the_text(counter->name, SIZE_MAX), counter->change,
		      the_duration(counter->interval), the_text(counter->kind, SIZE_MAX));
}
