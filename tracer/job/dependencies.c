// SPDX-License-Identifier: MIT
#include "dependencies.h"

#include "base/memory.h"

#define MOST_KINDS 64
#define NO_KIND MOST_KINDS
/* A kind that is rarer belongs to start-up, or to a library's flow control. */
#define LEAST_COUNT 4
#define LARGEST_RATIO 8

struct kind {
	struct message sample;
	int count;
	int after_pause;
	size_t last; /* its place in the window */
};

struct window {
	struct message messages[LOG_LENGTH];
	uint8_t kinds_of[LOG_LENGTH];
	size_t count;
	struct kind kinds[MOST_KINDS];
	size_t kind_count;
};

void log_message(struct message_log *log, struct message message)
{
	if (!log->ring)
		log->ring = allocate_array(LOG_LENGTH, sizeof(message));
	log->ring[log->count++ % LOG_LENGTH] = message;
}

static size_t kind_of(struct window *window, const struct message *message, bool by_length)
{
	size_t at = 0;

	for (; at < window->kind_count; at++) {
		const struct message *sample = &window->kinds[at].sample;

		if (sample->peer == message->peer && sample->sent == message->sent &&
		    (!by_length || sample->length == message->length))
			return at;
	}
	if (at < MOST_KINDS)
		window->kinds[window->kind_count++] = (struct kind){ *message };
	return at;
}

/* The latest messages get their kinds first, in case there are too many. */
static void fill_window(struct window *window, const struct message_log *log, bool by_length)
{
	uint64_t count = log->count - log->count / 4;

	window->count = count < LOG_LENGTH ? count : LOG_LENGTH;
	window->kind_count = 0;
	for (size_t i = window->count; i-- > 0;) {
		struct message *message = &window->messages[i];

		*message = log->ring[(log->count - window->count + i) % LOG_LENGTH];
		window->kinds_of[i] = kind_of(window, message, by_length);
		if (window->kinds_of[i] == NO_KIND)
			continue;

		struct kind *kind = &window->kinds[window->kinds_of[i]];

		kind->last = kind->count++ ? kind->last : i;
		kind->after_pause += message->after_pause;
	}
}

/* It is frequent, and has not been left behind with an earlier phase of the program. */
static bool is_current(const struct window *window, size_t kind)
{
	const struct kind *it = &window->kinds[kind];

	return it->count >= LEAST_COUNT && it->last >= window->count / 2;
}

/*
 * How many more of `needed` there are now than the fewest that any `sent` has had: below 0, the
 * next must wait. Returns false if the two do not keep pace with each other.
 */
static bool find_slack(const struct window *window, size_t sent, size_t needed, int *slack)
{
	int sends = window->kinds[sent].count;
	int inputs = window->kinds[needed].count;
	int per_send = inputs > sends ? (inputs + sends / 2) / sends : 1;
	int per_input = sends > inputs ? (sends + inputs / 2) / inputs : 1;
	int level = 0;
	int lowest = INT32_MAX;
	int lowest_from = 0;
	int lowest_times = 0;

	if (per_send > LARGEST_RATIO || per_input > LARGEST_RATIO)
		return false;
	for (int i = 0, done = 0; i < (int)window->count; i++) {
		if (window->kinds_of[i] == needed)
			level += per_input;
		if (window->kinds_of[i] != sent)
			continue;
		if (level < lowest) {
			lowest = level;
			lowest_from = done;
			lowest_times = 0;
		}
		lowest_times += level == lowest;
		level -= per_send;
		done++;
	}
	*slack = level < lowest ? -1 :
				  (level - lowest) / (per_input > per_send ? per_input : per_send);
	/* A level that drifts is at its lowest only at one end of the window. */
	return lowest_times > 1 && lowest_from <= sends / 2;
}

struct needs {
	int known;	  /* the kinds of input that it keeps pace with */
	int lacking;	  /* the kinds that it waits for, its own included */
	uint32_t awaited; /* the sender of one of those, or 0 */
	bool surplus;
};

static struct needs find_needs(const struct window *window, size_t sent)
{
	struct needs needs = { 0 };

	for (size_t kind = 0; kind < window->kind_count; kind++) {
		const struct message *sample = &window->kinds[kind].sample;
		int slack;

		if (kind == sent || !is_current(window, kind) ||
		    !find_slack(window, sent, kind, &slack))
			continue;
		needs.lacking += slack < 0;
		if (sample->sent)
			continue;
		needs.known++;
		needs.surplus |= slack > 0;
		if (slack < 0 && !needs.awaited)
			needs.awaited = sample->peer;
	}
	return needs;
}

static bool starts_steps(const struct window *window)
{
	for (size_t i = window->count; i-- > 0;) {
		size_t kind = window->kinds_of[i];

		if (window->messages[i].after_pause)
			return kind != NO_KIND && is_current(window, kind) &&
			       4 * window->kinds[kind].after_pause >= 3 * window->kinds[kind].count;
	}
	return false;
}

struct dependency find_dependency(const struct message_log *log, bool by_length)
{
	static struct window window;
	struct needs next = { .lacking = INT32_MAX };

	fill_window(&window, log, by_length);
	/* The kind that lacks the least is the one that it would send next. */
	for (size_t kind = 0; kind < window.kind_count; kind++) {
		if (!window.kinds[kind].sample.sent || !is_current(&window, kind))
			continue;

		struct needs needs = find_needs(&window, kind);

		if (needs.known &&
		    (needs.lacking < next.lacking ||
		     (needs.lacking == next.lacking && needs.awaited && !next.awaited)))
			next = needs;
	}
	if (!next.known)
		return (struct dependency){ READINESS_UNKNOWN };
	if (next.lacking)
		return (struct dependency){ READINESS_BLOCKED, next.awaited,
					    .starts_steps = starts_steps(&window) };
	return (struct dependency){ READINESS_READY, .has_surplus = next.surplus };
}
