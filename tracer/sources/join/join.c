/*
 * Clocks drift by more in a second than a message takes, so no fixed shift keeps a long trace in
 * order. A source whose next record is an effect waits for the cause, and then stays that much
 * later.
 */
#include "join.h"

#include <stdio.h>
#include <stdlib.h>

#include "../progress.h"
#include "base/memory.h"
#include "ibvtrace/clock.h"
#include "marks.h"

/* A cause that has not come by then is not in the trace. */
#define LONGEST_WAIT SECOND
#define MOST_MARKS 4
#define FLUSH_EVERY 4096

/* How many causes of one key have been handed on. */
struct tally {
	uint64_t key;
	uint64_t count;
	const struct lane *from;
	struct lane *waiter;
	bool unreliable; /* a wait for it was in vain */
};

struct lane {
	struct source *source;
	struct joining *joining;
	const char *host;
	uint64_t time; /* of its head, or while it waits, of the end of its patience */
	size_t place;  /* in the heap */
	struct marker marker;
	struct mark marks[MOST_MARKS]; /* of its head */
	size_t mark_count;
	struct tally *awaited;
	uint64_t needed;
};

struct joining {
	struct lane *lanes;
	struct lane **heap;
	size_t count; /* in the heap */
	struct map tallies;
	uint64_t time; /* of the last record handed on */
	bool several;
};

static bool earlier(const struct lane *a, const struct lane *b)
{
	return a->time < b->time || (a->time == b->time && a < b);
}

static void put(struct joining *joining, size_t place, struct lane *lane)
{
	joining->heap[place] = lane;
	lane->place = place;
}

/* Moves a lane to its place in the heap, after its time has changed. */
static void settle(struct joining *joining, struct lane *lane)
{
	struct lane **heap = joining->heap;
	size_t at = lane->place;

	for (; at && earlier(lane, heap[(at - 1) / 2]); at = (at - 1) / 2)
		put(joining, at, heap[(at - 1) / 2]);
	for (size_t child; (child = 2 * at + 1) < joining->count; at = child) {
		if (child + 1 < joining->count && earlier(heap[child + 1], heap[child]))
			child++;
		if (!earlier(heap[child], lane))
			break;
		put(joining, at, heap[child]);
	}
	put(joining, at, lane);
}

static void release(struct joining *joining, struct tally *tally, bool caused)
{
	struct lane *lane = tally->waiter;

	if (!lane)
		return;

	struct record *head = lane->source->head;

	if (caused && head->time < joining->time) {
		lane->source->shift += joining->time - head->time;
		head->time = joining->time;
	}
	tally->waiter = NULL;
	lane->awaited = NULL;
	lane->time = head->time;
	settle(joining, lane);
}

static void drop_tally(struct joining *joining, struct tally *tally)
{
	release(joining, tally, false);
	map_remove(&joining->tallies, tally->key, tally);
	free(tally);
}

static void count_cause(struct joining *joining, const struct lane *lane, const struct mark *mark)
{
	struct tally *tally = map_get(&joining->tallies, mark->key);

	if (!tally) {
		tally = allocate(sizeof(*tally));
		tally->key = mark->key;
		map_put(&joining->tallies, mark->key, tally);
	}
	tally->from = lane;
	tally->count = mark->ordinal;
	if (tally->waiter && tally->count >= tally->waiter->needed)
		release(joining, tally, true);
}

static void take_mark(void *context, const struct mark *mark)
{
	struct lane *lane = context;
	struct tally *ended =
		mark->role == MARK_END ? map_get(&lane->joining->tallies, mark->key) : NULL;

	if (ended && ended->from == lane)
		drop_tally(lane->joining, ended);
	if (mark->role != MARK_END && lane->mark_count < MOST_MARKS)
		lane->marks[lane->mark_count++] = *mark;
}

/* Makes the lane wait if its head is an effect whose cause is yet to come from another. */
static bool must_wait(struct joining *joining, struct lane *lane)
{
	for (size_t i = 0; i < lane->mark_count; i++) {
		const struct mark *mark = &lane->marks[i];
		struct tally *tally =
			mark->role == MARK_EFFECT ? map_get(&joining->tallies, mark->key) : NULL;

		if (tally && tally->from != lane && !tally->waiter && !tally->unreliable &&
		    tally->count < mark->ordinal) {
			tally->waiter = lane;
			lane->awaited = tally;
			lane->needed = mark->ordinal;
			lane->time += LONGEST_WAIT;
			return true;
		}
	}
	return false;
}

/* For a lane whose source has a new head or has ended. */
static void take_head(struct joining *joining, struct lane *lane)
{
	struct record *head = lane->source->head;

	lane->mark_count = 0;
	if (!head) {
		struct lane *last = joining->heap[--joining->count];

		if (last != lane) {
			put(joining, lane->place, last);
			settle(joining, last);
		}
		marker_free(&lane->marker);
		return;
	}
	head->time += lane->source->shift;
	lane->time = head->time;
	if (joining->several) {
		settle(joining, lane);
		marker_read(&lane->marker, head);
	}
}

static void hand_on(struct joining *joining, struct lane *lane, struct sink *sink)
{
	struct record *head = lane->source->head;

	if (head->time < joining->time)
		head->time = joining->time;
	joining->time = head->time;
	sink->take(sink, lane->host, head);
	for (size_t i = 0; i < lane->mark_count; i++) {
		if (lane->marks[i].role == MARK_CAUSE)
			count_cause(joining, lane, &lane->marks[i]);
	}
	lane->source->head = lane->source->next(lane->source);
	take_head(joining, lane);
}

/* Hosts that have one name, as "localhost" do, must not be taken for one host: their pids clash. */
static const char *distinct_host(const struct lane *lanes, size_t index)
{
	const struct source *source = lanes[index].source;
	bool clashes = false;
	char name[96];

	for (size_t i = 0; i < index; i++) {
		if (lanes[i].source->host != source->host)
			continue;
		if (!memcmp(lanes[i].source->boot, source->boot, sizeof(source->boot)))
			return lanes[i].host;
		clashes = true;
	}
	snprintf(name, sizeof(name), "%s#%zu", source->host, index + 1);
	return clashes ? host_named(name, sizeof(name)) : source->host;
}

static uint64_t open_lanes(struct joining *joining, const struct source_list *sources)
{
	uint64_t expected = 0;
	bool all_known = true;

	for (size_t i = 0; i < sources->count; i++) {
		struct lane *lane = &joining->lanes[joining->count];

		if (!sources->items[i]->head)
			continue;
		*lane = (struct lane){ sources->items[i], joining,
				       .marker = { take_mark, lane, true } };
		lane->host = distinct_host(joining->lanes, joining->count);
		put(joining, joining->count++, lane);
		take_head(joining, lane);
		expected += lane->source->expected;
		all_known &= lane->source->expected > 0;
	}
	return all_known ? expected : 0;
}

/* A rank that made no RDMA call has no process in its trace, and is not missing. */
static void hand_on_ranks(const struct joining *joining, const struct source_list *sources,
			  struct sink *sink)
{
	for (size_t i = 0; i < sources->count; i++) {
		const struct source *source = sources->items[i];
		const trace_begin_event begin = {
			{ sizeof(begin), EVENT_trace_begin, .time = joining->time,
			  .present = HAS_RANK },
			.rank = source->rank,
			.ranks = source->ranks,
		};

		if (source->has_rank)
			sink->take(sink, joining->lanes->host ?: source->host, &begin.head);
	}
}

void join_run(const struct source_list *sources, struct sink *sink)
{
	struct joining joining = {
		.lanes = allocate(sources->count * sizeof(*joining.lanes)),
		.heap = allocate(sources->count * sizeof(*joining.heap)),
		.several = sources->count > 1,
	};
	uint64_t expected = open_lanes(&joining, sources);
	size_t lanes = joining.count;

	for (uint64_t done = 0; joining.count;) {
		struct lane *lane = joining.heap[0];

		if (lane->awaited) {
			lane->awaited->unreliable = true;
			release(&joining, lane->awaited, false);
		} else if (must_wait(&joining, lane)) {
			settle(&joining, lane);
		} else {
			hand_on(&joining, lane, sink);
			if (++done % FLUSH_EVERY)
				continue;
			if (!sink->flush(sink))
				break;
			progress_show("reading", done, expected, "records");
		}
	}
	progress_clear();
	if (!joining.count)
		hand_on_ranks(&joining, sources, sink);
	for (size_t i = 0; i < lanes; i++)
		marker_free(&joining.lanes[i].marker);
	map_for_each(struct tally, tally, &joining.tallies)
		free(tally);
	map_free(&joining.tallies);
	free(joining.lanes);
	free(joining.heap);
}
