// SPDX-License-Identifier: MIT
#include "group.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "report.h"

#define ROSTER_KEY "roster"
#define QUIET_WAIT (5 * SECOND)
#define LONGEST_SILENCE (30 * SECOND)

/*
 * A directory may hold the files of an earlier run that was killed, and the hosts' clocks may
 * differ. So a rank counts as alive only while its heartbeat is seen to change.
 */
struct heartbeat {
	uint64_t identity;
	uint64_t count;
};

struct watch {
	struct heartbeat last;
	bool has_changed;
};

struct roster_entry {
	uint64_t rank;
	uint64_t identity;
};

struct key {
	char text[LONGEST_KEY + 1];
};

static uint64_t now(void)
{
	return clock_ns(CLOCK_MONOTONIC);
}

static struct key heartbeat_key(uint32_t rank)
{
	struct key key;

	snprintf(key.text, sizeof(key.text), "alive.%u", rank);
	return key;
}

static struct key topic_key(const struct group *group, uint32_t rank, const char *topic)
{
	struct key key;

	snprintf(key.text, sizeof(key.text), "%016" PRIx64 ".%u.%s", group->epoch, rank, topic);
	return key;
}

/* These two grow with the run, so that the store gets only so many requests a second in all. */
static uint64_t beat_interval(const struct group *group)
{
	uint64_t interval = 50 * MILLISECOND + group->ranks * 2 * MILLISECOND;

	return interval < 5 * SECOND ? interval : 5 * SECOND;
}

static void pause_after(const struct group *group, uint64_t waited)
{
	uint64_t shortest = MILLISECOND + group->ranks * 50 * MICROSECOND;
	uint64_t pause = shortest + waited / 8;

	usleep((pause < beat_interval(group) ? pause : beat_interval(group)) / MICROSECOND);
}

void keep_alive(struct group *group)
{
	if (group->beats && now() - group->last_beat < beat_interval(group))
		return;

	struct heartbeat beat = { group->identity, ++group->beats };

	group->store->put(group->store, heartbeat_key(group->rank).text, &beat, sizeof(beat));
	group->last_beat = now();
}

/* Returns whether the rank's heartbeat differs from the last one seen. */
static bool look_at(struct group *group, uint32_t rank, struct watch *watch)
{
	struct buf value = { 0 };
	bool changed = false;

	if (group->store->get(group->store, heartbeat_key(rank).text, &value) &&
	    value.length == sizeof(watch->last)) {
		changed = watch->last.count && memcmp(value.data, &watch->last, value.length) != 0;
		memcpy(&watch->last, value.data, value.length);
	}
	buf_free(&value);
	watch->has_changed |= changed;
	return changed;
}

/* A roster counts only if it has this very process in it. */
static bool read_roster(struct group *group)
{
	struct buf value = { 0 };
	bool found = group->store->get(group->store, ROSTER_KEY, &value), is_member = false;
	const struct roster_entry *entries = (const void *)value.data;
	size_t count = found ? value.length / sizeof(*entries) : 0;

	for (size_t i = 0; i < count; i++) {
		if (entries[i].rank >= group->ranks ||
		    (i && entries[i].rank <= entries[i - 1].rank))
			count = 0;
		else if (entries[i].rank == group->rank && entries[i].identity == group->identity)
			is_member = true, group->own_place = i;
	}
	if (count && is_member) {
		group->epoch = entries->identity;
		group->member_count = count;
		group->members = allocate_array(count, sizeof(*group->members));
		for (size_t i = 0; i < count; i++)
			group->members[i] = entries[i].rank;
	}
	buf_free(&value);
	return group->member_count;
}

/* Waits for the higher ranks until the deadline, and lists those that came. */
static void write_roster(struct group *group, uint64_t deadline)
{
	struct watch *watches = allocate_array(group->ranks, sizeof(*watches));
	struct buf roster = { 0 };
	uint64_t start = now();

	watches[group->rank] = (struct watch){ { group->identity }, true };
	for (bool has_told = false;; pause_after(group, now() - start)) {
		bool is_last = now() > deadline;
		size_t missing = 0;

		for (uint32_t rank = group->rank; rank < group->ranks; rank++) {
			keep_alive(group);
			missing +=
				!watches[rank].has_changed && !look_at(group, rank, &watches[rank]);
		}
		if (!missing || is_last)
			break;
		if (!has_told && now() - start > QUIET_WAIT) {
			print_message("waiting up to %llu s for %s at %s", group->patience / SECOND,
				      counted(missing, "more rank"), group->store->place);
			has_told = true;
		}
	}
	for (uint32_t rank = group->rank; rank < group->ranks; rank++) {
		struct roster_entry entry = { rank, watches[rank].last.identity };

		if (watches[rank].has_changed)
			buf_bytes(&roster, &entry, sizeof(entry));
	}
	group->store->put(group->store, ROSTER_KEY, roster.data, roster.length);
	buf_free(&roster);
	free(watches);
}

/* Returns false if the deadline passes before there is a roster with this rank. */
static bool await_roster(struct group *group, uint64_t deadline)
{
	for (uint64_t start = now(); !read_roster(group); pause_after(group, now() - start)) {
		if (now() > deadline)
			return false;
		keep_alive(group);
	}
	return true;
}

static uint64_t look_time(const struct group *group)
{
	return SECOND + 3 * beat_interval(group);
}

/* The nearest lower ranks are tried first, so that few ranks need look at more than one. */
static bool lower_rank_is_alive(struct group *group)
{
	struct watch *watches = allocate_array(group->rank, sizeof(*watches));
	bool alive = false;

	for (uint32_t end = group->rank, width = 1; end && !alive; width *= 32) {
		uint32_t first = end > width ? end - width : 0;

		for (uint32_t rank = first; rank < end; rank++) {
			keep_alive(group);
			look_at(group, rank, &watches[rank]);
		}
		alive = await_roster(group, now() + look_time(group));
		for (uint32_t rank = first; rank < end && !alive; rank++) {
			keep_alive(group);
			alive = look_at(group, rank, &watches[rank]);
		}
		end = first;
	}
	free(watches);
	return alive;
}

/*
 * The lowest rank that is alive writes the roster. Only rank 0 knows at once that it is that one.
 */
bool join_group(struct group *group)
{
	uint64_t deadline = now() + group->patience;

	if (getrandom(&group->identity, sizeof(group->identity), 0) < 0)
		exit_with_errno(EXIT_TROUBLE, "cannot get a random number");
	keep_alive(group);
	if (group->rank && await_roster(group, deadline))
		return true;
	if (group->rank && lower_rank_is_alive(group))
		return group->member_count ||
		       await_roster(group, now() + group->patience + 6 * look_time(group));
	write_roster(group, group->rank ? now() + look_time(group) : deadline);
	return read_roster(group);
}

void publish(struct group *group, const char *topic, const void *value, size_t size)
{
	group->store->put(group->store, topic_key(group, group->rank, topic).text, value, size);
}

/* The first rank to give up on another says so, which spares its later partners the wait. */
bool await(struct group *group, uint32_t rank, const char *topic, struct buf *value)
{
	struct store *store = group->store;
	struct key key = topic_key(group, rank, topic), gone = topic_key(group, rank, "gone");
	uint64_t limit = group->patience < LONGEST_SILENCE ? group->patience : LONGEST_SILENCE;
	uint64_t start = now(), last_look = 0, last_sign = start;
	struct watch watch = { 0 };

	for (; !store->get(store, key.text, value); pause_after(group, now() - start)) {
		keep_alive(group);
		if (now() - last_look < beat_interval(group))
			continue;
		last_look = now();
		if (look_at(group, rank, &watch)) {
			last_sign = now();
		} else if (now() - last_sign > limit + look_time(group)) {
			store->put(store, gone.text, "", 0);
			return store->get(store, key.text, value);
		} else if (last_sign == start && now() - start > look_time(group) &&
			   store->get(store, gone.text, value)) {
			return store->get(store, key.text, value);
		}
	}
	return true;
}

void leave_group(struct group *group)
{
	struct store *store = group->store;
	bool is_first = group->member_count && group->own_place == 0;

	if (store->remove) {
		store->remove(store, heartbeat_key(group->rank).text);
		for (uint32_t i = 1; is_first && i < group->member_count; i++)
			store->remove(store, heartbeat_key(group->members[i]).text);
		if (is_first)
			store->remove(store, ROSTER_KEY);
	}
	store->close(store, is_first ? phrase("%016" PRIx64, group->epoch) : NULL);
}
