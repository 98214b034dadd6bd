// SPDX-License-Identifier: MIT
#include "live.h"

#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "child.h"
#include "follow.h"
#include "heartbeat.h"
#include "outside/outside.h"
#include "tracee.h"
#include "untraced.h"

/* A record can be stamped just before another core sees that it is being written. */
#define MERGE_LAG (100 * MICROSECOND)
#define SHORTEST_REST (100 * MICROSECOND)
#define LONGEST_REST (10 * MILLISECOND)
/* Nothing wakes us when a ring fills, so we rest briefly for a while after a burst of records. */
#define BURST 2048
#define AFTER_BURST (2 * SECOND)
#define LONGEST_REST_AFTER_BURST (500 * MICROSECOND)
/* Processes and signals cost system calls, so they are looked at no more often than this. */
#define PROCESS_CHECK (1 * MILLISECOND)
#define CALIBRATION (20 * MILLISECOND)
#define TICK (100 * MILLISECOND)

struct recorder {
	struct merge merge;
	struct list tracees;
	struct untraced_search search;
	struct port_counters *ports; /* as they were when the first process came */
	struct live_result result;
	bool follows;

	/* While our output makes us wait, the heartbeat's thread takes offers and signals. */
	pthread_mutex_t lock;
	struct listener listener;
	struct child child;
	struct list arrivals; /* tracees that have not joined the merge yet */
	int signal;	      /* one that asks us to stop */

	struct clock_map first_sample;
	struct clock_map clocks[2]; /* by tick source, to epoch time */

	uint64_t now;
	uint64_t checked_at;
	uint64_t ticked_at;
	uint64_t active_at; /* the last record of a program's */
	uint64_t burst_at;
	int interrupt; /* a signal that is yet to be recorded */
	uint64_t undisturbed_at;
	bool stopping;
	bool childless;
};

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

/* Needs the lock. */
static void receive_offers(struct recorder *recorder)
{
	for (struct offer offer; listener_next(&recorder->listener, &offer);)
		list_append(&recorder->arrivals, &tracee_new(&offer)->link);
}

static void receive_offers_and_signals(void *context)
{
	struct recorder *recorder = context;

	pthread_mutex_lock(&recorder->lock);
	receive_offers(recorder);
	recorder->signal = child_read_signals(&recorder->child) ?: recorder->signal;
	pthread_mutex_unlock(&recorder->lock);
}

static void accept_offers(struct recorder *recorder)
{
	pthread_mutex_lock(&recorder->lock);
	receive_offers(recorder);

	struct list arrivals = recorder->arrivals;

	recorder->arrivals = (struct list){ 0 };
	pthread_mutex_unlock(&recorder->lock);
	list_for_each(struct tracee, tracee, &arrivals, link) {
		struct tracee *before = find_tracee(recorder, tracee->pid);

		/* Whether the pid still runs says nothing: the new program may have ended too. */
		if (before)
			tracee_end(before, ENDING_EXEC, 0);
		if (tracee->error) {
			untraced_report_offer(&recorder->search, tracee->pid, tracee->error);
			free(tracee);
			continue;
		}
		tracee_join(tracee, &recorder->merge, recorder->clocks);
		list_append(&recorder->tracees, &tracee->link);
		if (!recorder->result.traced++)
			recorder->ports = port_counters_read();
	}
}

static pid_t reap_child(struct recorder *recorder, int *wait_status)
{
	pthread_mutex_lock(&recorder->lock);

	pid_t pid = child_reap(&recorder->child, wait_status);

	pthread_mutex_unlock(&recorder->lock);
	return pid;
}

static void reap_children(struct recorder *recorder)
{
	int wait_status;
	pid_t pid;

	while ((pid = reap_child(recorder, &wait_status)) > 0) {
		accept_offers(recorder);

		struct tracee *tracee = find_tracee(recorder, pid);

		if (tracee)
			tracee_end_with_status(tracee, wait_status);
	}
	recorder->childless =
		recorder->follows ? !recorder->tracees.count : pid < 0 && recorder->child.pid;
}

static int take_signal(struct recorder *recorder)
{
	pthread_mutex_lock(&recorder->lock);

	int signal = child_read_signals(&recorder->child) ?: recorder->signal;

	recorder->signal = 0;
	pthread_mutex_unlock(&recorder->lock);
	return signal;
}

static bool is_known(void *context, pid_t pid)
{
	struct recorder *recorder = context;

	return find_tracee(recorder, pid) || signals_is_witness(&recorder->child.signals, pid);
}

static void check_processes(struct recorder *recorder)
{
	int signal = take_signal(recorder);

	recorder->checked_at = recorder->now;
	recorder->interrupt = signal ?: recorder->interrupt;
	if (!recorder->interrupt)
		recorder->undisturbed_at = recorder->now - 1;
	/* After CMD, the next signal leaves any daemons to run on. */
	recorder->stopping |= signal && (recorder->child.ended || !recorder->child.pid);
	reap_children(recorder);
	if (recorder->child.pid)
		untraced_search(&recorder->search, recorder->now, is_known, recorder);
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
		tracee_report_samples(tracee, time, false);
	merge_emit(&recorder->merge, this_host(), &event.head);
	recorder->ticked_at = recorder->now;
}

static void emit_for_host(struct record *record, void *context)
{
	struct recorder *recorder = context;

	merge_emit(&recorder->merge, this_host(), record);
}

static void report_ports(struct recorder *recorder)
{
	if (recorder->merge.time)
		port_counters_compare(recorder->ports, emit_for_host, recorder);
	port_counters_free(recorder->ports);
	recorder->ports = NULL;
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

	list_for_each(struct tracee, tracee, &recorder->tracees, link)
		tracee_report_samples(tracee, time, true);
	report_ports(recorder);
	merge_emit(&recorder->merge, this_host(), &interrupt.head);
	recorder->interrupt = 0;
	return count;
}

/* Returns how many records it handed on. */
static size_t pass(struct recorder *recorder, bool last)
{
	read_clock(recorder);
	/*
	 * A process offers its segment before it stamps a record, so none before `now` is missed.
	 */
	accept_offers(recorder);
	if (recorder->now - recorder->checked_at >= PROCESS_CHECK)
		check_processes(recorder);

	bool ticking = tick_due(recorder) || recorder->interrupt;

	list_for_each(struct tracee, tracee, &recorder->tracees, link) {
		tracee_add_rings(tracee);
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
		{ recorder->child.signals.fd, POLLIN },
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
		if (count >= BURST)
			recorder->burst_at = recorder->now;

		uint64_t longest = recorder->now - recorder->burst_at < AFTER_BURST ?
					   LONGEST_REST_AFTER_BURST :
					   LONGEST_REST;

		nap = count ? SHORTEST_REST : 2 * nap;
		if (nap > longest)
			nap = longest;
		/* Under load there is always more to read. */
		if (count < 256 && !recorder->childless) {
			rest(recorder, nap);
			recorder->checked_at = nap > SHORTEST_REST ? 0 : recorder->checked_at;
		}
	}
	accept_offers(recorder);
	list_for_each(struct tracee, tracee, &recorder->tracees, link) {
		tracee_end_if_gone(tracee);
		tracee_end(tracee, ENDING_RUNNING, 0);
	}
	pass(recorder, true);
	report_ports(recorder);
	sink->flush(sink);
}

/* If the sink gave out, this frees the program. */
static void detach(struct recorder *recorder)
{
	heartbeat_stop();
	accept_offers(recorder);
	listener_close(&recorder->listener);
	list_for_each(struct tracee, tracee, &recorder->tracees, link)
		tracee_free(tracee);
	recorder->tracees = (struct list){ 0 };
}

static void wait_for_command(struct recorder *recorder)
{
	while (recorder->child.pid && !recorder->child.ended) {
		rest(recorder, LONGEST_REST);
		take_signal(recorder);
		reap_children(recorder);
	}
}

static struct live_result run(const struct options *options, struct sink *sink, struct feed *extra,
			      const struct pid_list *followed)
{
	struct recorder recorder = {
		.merge.sink = sink,
		.search.merge = &recorder.merge,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.first_sample = clock_sample(TICKS_TSC, NULL),
		.clocks[TICKS_MONOTONIC] = clock_sample(TICKS_MONOTONIC, NULL),
	};

	recorder.clocks[TICKS_MONOTONIC].ns += epoch_offset();
	if (extra)
		merge_add(&recorder.merge, extra);
	listener_open(&recorder.listener);
	child_start(&recorder.child, options, &recorder.listener);
	heartbeat_start(receive_offers_and_signals, &recorder);
	if (followed) {
		recorder.follows = true;
		recorder.ports = port_counters_read();
		follow_processes(followed, &recorder.merge, recorder.clocks, &recorder.tracees);
		recorder.result.traced = recorder.tracees.count;
		recorder.active_at = recorder.merge.time;
	}
	record(&recorder);
	detach(&recorder);
	wait_for_command(&recorder);

	child_close(&recorder.child);
	port_counters_free(recorder.ports);
	recorder.result.untraced = recorder.search.reported.count;
	map_free(&recorder.search.reported);
	merge_free(&recorder.merge);
	recorder.result.started = recorder.child.started;
	recorder.result.wait_status = recorder.child.wait_status;
	return recorder.result;
}

struct live_result live_run(const struct options *options, struct sink *sink, struct feed *extra)
{
	return run(options, sink, extra, NULL);
}

struct live_result live_follow(const struct options *options, struct sink *sink,
			       const struct pid_list *processes)
{
	return run(options, sink, NULL, processes);
}
