#include "live.h"

#include <limits.h>
#include <poll.h>
#include <unistd.h>

#include "child.h"
#include "host/proc.h"
#include "tracee.h"

/* A record can be stamped just before another core sees that it is being written. */
#define MERGE_LAG (100 * MICROSECOND)
#define SHORTEST_REST (100 * MICROSECOND)
#define LONGEST_REST (10 * MILLISECOND)
/* Processes and signals cost system calls, so they are looked at no more often than this. */
#define CHORES (1 * MILLISECOND)
#define CALIBRATION (20 * MILLISECOND)
#define TICK (100 * MILLISECOND)

struct recorder {
	struct merge merge;
	struct listener listener;
	struct child child;
	struct list tracees;
	struct live_result result;

	struct clock_map first_sample;
	struct clock_map clocks[2]; /* by tick source, to epoch time */

	uint64_t now;
	uint64_t chores_at;
	uint64_t ticked_at;
	uint64_t active_at; /* the last record of a program's */
	int interrupt;	    /* a signal that is yet to be recorded */
	uint64_t undisturbed_at;
	bool stopping;
	bool childless;
};

int64_t epoch_offset(void)
{
	static int64_t offset;

	if (!offset)
		offset = (int64_t)(clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_MONOTONIC));
	return offset;
}

static void read_clock(struct recorder *recorder)
{
	struct clock_map *tsc = &recorder->clocks[TICKS_TSC];
	uint64_t started = recorder->first_sample.ns + epoch_offset();

	recorder->now = clock_ns(CLOCK_MONOTONIC) + epoch_offset();
	if (recorder->now - tsc->ns < CALIBRATION && recorder->now - started > CALIBRATION)
		return;
	*tsc = clock_sample(TICKS_TSC, &recorder->first_sample);
	tsc->ns += epoch_offset();
}

static struct tracee *find_tracee(const struct recorder *recorder, pid_t pid)
{
	list_for_each(struct tracee, tracee, &recorder->tracees, link) {
		if (tracee->pid == pid && !tracee->ended)
			return tracee;
	}
	return NULL;
}

static void accept_offers(struct recorder *recorder)
{
	for (struct offer offer; listener_next(&recorder->listener, &offer);) {
		struct tracee *before = find_tracee(recorder, offer.pid);
		struct tracee *tracee =
			tracee_new(&offer, &recorder->merge, this_host(), recorder->clocks);

		/* Whether the pid still runs says nothing: the new program may have ended too. */
		if (before)
			tracee_end(before, ENDING_EXEC, 0);
		if (!tracee) {
			recorder->result.untraced++;
			continue;
		}
		list_append(&recorder->tracees, &tracee->link);
		recorder->result.traced++;
	}
}

static void reap_children(struct recorder *recorder)
{
	int wait_status;
	pid_t pid;

	while ((pid = child_reap(&recorder->child, &wait_status)) > 0) {
		accept_offers(recorder);

		struct tracee *tracee = find_tracee(recorder, pid);

		if (tracee)
			tracee_end_with_status(tracee, wait_status);
	}
	recorder->childless = pid < 0 && recorder->child.pid;
}

static void do_chores(struct recorder *recorder)
{
	int signal = child_read_signals(&recorder->child);

	recorder->chores_at = recorder->now;
	recorder->interrupt = signal ?: recorder->interrupt;
	if (!recorder->interrupt)
		recorder->undisturbed_at = recorder->now - 1;
	/* After CMD, the next signal leaves any daemons to run on. */
	recorder->stopping |= signal && (recorder->child.ended || !recorder->child.pid);
	reap_children(recorder);
	list_for_each(struct tracee, tracee, &recorder->tracees, link) {
		if (tracee->pid != recorder->child.pid)
			tracee_end_if_gone(tracee);
		if (!tracee->ended)
			tracee->alive_at = recorder->now;
		if (tracee->done) {
			list_remove(&recorder->tracees, &tracee->link);
			tracee_free(tracee);
		}
	}
}

/* Ticks thin out while nothing happens, so that an idle program's trace hardly grows. */
static bool tick_due(const struct recorder *recorder)
{
	uint64_t gap = (recorder->now - recorder->active_at) / 16;

	return recorder->active_at &&
	       recorder->now - recorder->ticked_at >= (gap > TICK ? gap : TICK);
}

static void tick(struct recorder *recorder, uint64_t time)
{
	tick_event event = { { .size = sizeof(event), .event = EVENT_tick, .time = time } };

	list_for_each(struct tracee, tracee, &recorder->tracees, link)
		tracee_report_samples(tracee, time);
	merge_emit(&recorder->merge, this_host(), &event.head);
	recorder->ticked_at = recorder->now;
}

/* It comes as early as it can have been, ahead of the program's cleaning up or dying of it. */
static size_t mark_interrupt(struct recorder *recorder, uint64_t until)
{
	uint64_t time = recorder->undisturbed_at < until ? recorder->undisturbed_at : until;
	size_t count = merge_drain(&recorder->merge, time);
	interrupt_event interrupt = {
		{ .size = sizeof(interrupt), .event = EVENT_interrupt, .time = time },
		recorder->interrupt
	};

	merge_emit(&recorder->merge, this_host(), &interrupt.head);
	recorder->interrupt = 0;
	return count;
}

/* Returns how many records it handed on. */
static size_t pass(struct recorder *recorder, bool last)
{
	read_clock(recorder);
	/* A process offers its segment before it stamps a record, so none before `now` is missed.
	 */
	accept_offers(recorder);
	if (recorder->now - recorder->chores_at >= CHORES)
		do_chores(recorder);

	bool ticking = tick_due(recorder) || recorder->interrupt;

	list_for_each(struct tracee, tracee, &recorder->tracees, link) {
		tracee_attend(tracee);
		if (ticking)
			tracee_sample(tracee);
	}

	uint64_t until = merge_refresh(&recorder->merge, recorder->now);

	if (until > recorder->now - MERGE_LAG)
		until = recorder->now - MERGE_LAG;
	list_for_each(struct tracee, tracee, &recorder->tracees, link)
		tracee_report_drops(tracee);

	size_t count = recorder->interrupt ? mark_interrupt(recorder, until) : 0;

	count += merge_drain(&recorder->merge, last ? UINT64_MAX : until);
	if (count)
		recorder->active_at = recorder->now;
	if (ticking)
		tick(recorder, until);
	return count;
}

static void rest(const struct recorder *recorder, uint64_t ns)
{
	struct pollfd fds[] = {
		{ recorder->child.signal_fd, POLLIN },
		{ recorder->listener.fds[0], POLLIN },
		{ recorder->listener.fds[1], POLLIN },
	};

	ppoll(fds, sizeof(fds) / sizeof(*fds), &(struct timespec){ .tv_nsec = (long)ns }, NULL);
}

/* Until the last process has ended, or the sink gives out. */
static void record(struct recorder *recorder)
{
	struct sink *sink = recorder->merge.sink;
	uint64_t nap = SHORTEST_REST;

	while (!recorder->childless && !recorder->stopping) {
		size_t count = pass(recorder, false);

		if (!sink->flush(sink))
			return;
		nap = count ? SHORTEST_REST : 2 * nap;
		if (nap > LONGEST_REST)
			nap = LONGEST_REST;
		/* Under load there is always more to read. */
		if (count < 256 && !recorder->childless) {
			rest(recorder, nap);
			recorder->chores_at = nap > SHORTEST_REST ? 0 : recorder->chores_at;
		}
	}
	accept_offers(recorder);
	list_for_each(struct tracee, tracee, &recorder->tracees, link) {
		tracee_end_if_gone(tracee);
		tracee_end(tracee, ENDING_RUNNING, 0);
	}
	pass(recorder, true);
	sink->flush(sink);
}

static void wait_for_command(struct recorder *recorder)
{
	while (recorder->child.pid && !recorder->child.ended) {
		rest(recorder, LONGEST_REST);
		do_chores(recorder);
	}
}

struct live_result live_run(const struct options *options, struct sink *sink, struct feed *extra)
{
	struct recorder recorder = {
		.merge.sink = sink,
		.first_sample = clock_sample(TICKS_TSC, NULL),
		.clocks[TICKS_MONOTONIC] = clock_sample(TICKS_MONOTONIC, NULL),
	};

	recorder.clocks[TICKS_MONOTONIC].ns += epoch_offset();
	if (extra)
		merge_add(&recorder.merge, extra);
	listener_open(&recorder.listener);
	child_start(&recorder.child, options, &recorder.listener);
	record(&recorder);

	/* If the sink gave out, this frees the program. */
	listener_close(&recorder.listener);
	list_for_each(struct tracee, tracee, &recorder.tracees, link)
		tracee_free(tracee);
	recorder.tracees = (struct list){ 0 };
	wait_for_command(&recorder);

	close(recorder.child.signal_fd);
	merge_free(&recorder.merge);
	recorder.result.started = recorder.child.started;
	recorder.result.wait_status = recorder.child.wait_status;
	return recorder.result;
}
