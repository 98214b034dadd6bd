// SPDX-License-Identifier: MIT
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
#include "points.h"

/* A cause that has not come by then is not in the trace. */
#define LONGEST_WAIT SECOND
#define MOST_POINTS 4
#define FLUSH_EVERY 4096

/* How many causes of one key have been handed on. */
struct tally {
	uint64_t key;
	uint64_t count;
	const struct input *from;
	struct input *waiter;
	bool unreliable; /* a wait for it was in vain */
};

struct input {
	struct source *source;
	struct joining *joining;
	const char *host;
	uint64_t time; /* of its head, or while it waits, of the end of its patience */
	size_t place;  /* in the heap */
	struct point_finder finder;
	struct sync_point points[MOST_POINTS]; /* of its head */
	size_t point_count;
	struct tally *awaited;
	uint64_t needed;
};

struct joining {
	struct input *inputs;
	struct input **heap;
	size_t count; /* in the heap */
	struct map tallies;
	uint64_t time; /* of the last record handed on */
	bool several;
};

static bool earlier(const struct input *a, const struct input *b)
{
	return a->time < b->time || (a->time == b->time && a < b);
}

static void put(struct joining *joining, size_t place, struct input *input)
{
	joining->heap[place] = input;
	input->place = place;
}

/* Moves a input to its place in the heap, after its time has changed. */
static void settle(struct joining *joining, struct input *input)
{
	struct input **heap = joining->heap;
	size_t at = input->place;

	for (; at && earlier(input, heap[(at - 1) / 2]); at = (at - 1) / 2)
		put(joining, at, heap[(at - 1) / 2]);
	for (size_t child; (child = 2 * at + 1) < joining->count; at = child) {
		if (child + 1 < joining->count && earlier(heap[child + 1], heap[child]))
			child++;
		if (!earlier(heap[child], input))
			break;
		put(joining, at, heap[child]);
	}
	put(joining, at, input);
}

static void release(struct joining *joining, struct tally *tally, bool caused)
{
	struct input *input = tally->waiter;

	if (!input)
		return;

	struct record *head = input->source->head;

	if (caused && head->time < joining->time) {
		input->source->shift += joining->time - head->time;
		head->time = joining->time;
	}
	tally->waiter = NULL;
	input->awaited = NULL;
	input->time = head->time;
	settle(joining, input);
}

static void drop_tally(struct joining *joining, struct tally *tally)
{
	release(joining, tally, false);
	map_remove(&joining->tallies, tally->key, tally);
	free(tally);
}

static void count_cause(struct joining *joining, const struct input *input,
			const struct sync_point *point)
{
	struct tally *tally = map_get(&joining->tallies, point->key);

	if (!tally) {
		tally = allocate(sizeof(*tally));
		tally->key = point->key;
		map_put(&joining->tallies, point->key, tally);
	}
	tally->from = input;
	tally->count = point->ordinal;
	if (tally->waiter && tally->count >= tally->waiter->needed)
		release(joining, tally, true);
}

static void take_point(void *context, const struct sync_point *point)
{
	struct input *input = context;
	struct tally *ended =
		point->role == POINT_END ? map_get(&input->joining->tallies, point->key) : NULL;

	if (ended && ended->from == input)
		drop_tally(input->joining, ended);
	if (point->role != POINT_END && input->point_count < MOST_POINTS)
		input->points[input->point_count++] = *point;
}

/* Makes the input wait if its head is an effect whose cause is yet to come from another. */
static bool must_wait(struct joining *joining, struct input *input)
{
	for (size_t i = 0; i < input->point_count; i++) {
		const struct sync_point *point = &input->points[i];
		struct tally *tally =
			point->role == POINT_EFFECT ? map_get(&joining->tallies, point->key) : NULL;

		if (tally && tally->from != input && !tally->waiter && !tally->unreliable &&
		    tally->count < point->ordinal) {
			tally->waiter = input;
			input->awaited = tally;
			input->needed = point->ordinal;
			input->time += LONGEST_WAIT;
			return true;
		}
	}
	return false;
}

/* For a input whose source has a new head or has ended. */
static void take_head(struct joining *joining, struct input *input)
{
	struct record *head = input->source->head;

	input->point_count = 0;
	if (!head) {
		struct input *last = joining->heap[--joining->count];

		if (last != input) {
			put(joining, input->place, last);
			settle(joining, last);
		}
		point_finder_free(&input->finder);
		return;
	}
	head->time += input->source->shift;
	input->time = head->time;
	if (joining->several) {
		settle(joining, input);
		find_points(&input->finder, head);
	}
}

static void hand_on(struct joining *joining, struct input *input, struct sink *sink)
{
	struct record *head = input->source->head;

	if (head->time < joining->time)
		head->time = joining->time;
	joining->time = head->time;
	sink->take(sink, input->host, head);
	for (size_t i = 0; i < input->point_count; i++) {
		if (input->points[i].role == POINT_CAUSE)
			count_cause(joining, input, &input->points[i]);
	}
	input->source->head = input->source->next(input->source);
	take_head(joining, input);
}

/* Hosts that have one name, as "localhost" do, must not be taken for one host: their pids clash. */
static const char *distinct_host(const struct input *inputs, size_t index)
{
	const struct source *source = inputs[index].source;
	bool clashes = false;
	char name[96];

	for (size_t i = 0; i < index; i++) {
		if (inputs[i].source->host != source->host)
			continue;
		if (!memcmp(inputs[i].source->boot, source->boot, sizeof(source->boot)))
			return inputs[i].host;
		clashes = true;
	}
	snprintf(name, sizeof(name), "%s#%zu", source->host, index + 1);
	return clashes ? host_named(name, sizeof(name)) : source->host;
}

static uint64_t open_inputs(struct joining *joining, const struct source_list *sources)
{
	uint64_t expected = 0;
	bool all_known = true;

	for (size_t i = 0; i < sources->count; i++) {
		struct input *input = &joining->inputs[joining->count];

		if (!sources->items[i]->head)
			continue;
		*input = (struct input){ sources->items[i], joining,
					 .finder = { take_point, input, true } };
		input->host = distinct_host(joining->inputs, joining->count);
		put(joining, joining->count++, input);
		take_head(joining, input);
		expected += input->source->expected;
		all_known &= input->source->expected > 0;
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
			sink->take(sink, joining->inputs->host ?: source->host, &begin.head);
	}
}

void join_run(const struct source_list *sources, struct sink *sink)
{
	struct joining joining = {
		.inputs = allocate(sources->count * sizeof(*joining.inputs)),
		.heap = allocate(sources->count * sizeof(*joining.heap)),
		.several = sources->count > 1,
	};
	uint64_t expected = open_inputs(&joining, sources);
	size_t inputs = joining.count;

	for (uint64_t done = 0; joining.count;) {
		struct input *input = joining.heap[0];

		if (input->awaited) {
			input->awaited->unreliable = true;
			release(&joining, input->awaited, false);
		} else if (must_wait(&joining, input)) {
			settle(&joining, input);
		} else {
			hand_on(&joining, input, sink);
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
	for (size_t i = 0; i < inputs; i++)
		point_finder_free(&joining.inputs[i].finder);
	map_for_each(struct tally, tally, &joining.tallies)
		free(tally);
	map_free(&joining.tallies);
	free(joining.inputs);
	free(joining.heap);
}
