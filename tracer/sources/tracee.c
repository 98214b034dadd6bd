// SPDX-License-Identifier: MIT
#include "tracee.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "heartbeat.h"
#include "host/proc.h"
#include "outside/outside.h"
#include "outside/waits.h"

/* A process that has made no call for this long is looked at, and again each time that doubles. */
#define QUIET (250 * MILLISECOND)

static struct record head_of(const struct tracee *tracee, enum event_id id, size_t size,
			     uint64_t time)
{
	return (struct record){ .size = size, .event = id, .pid = tracee->pid, .time = time };
}

static uint64_t last_record_time(const struct tracee *tracee)
{
	uint64_t time = 0;

	for (const struct ring_feed *ring = tracee->rings; ring; ring = ring->next)
		time = ring->last_time > time ? ring->last_time : time;
	return time;
}

/* The end comes after its own last record, but otherwise as early as it can have been. */
static struct record *peek(struct feed *feed)
{
	struct tracee *tracee = (struct tracee *)feed;
	uint64_t time = tracee->alive_at;

	if (!tracee->ended || tracee->done)
		return NULL;
	for (struct ring_feed *ring = tracee->rings; ring; ring = ring->next) {
		const struct record *record = ring->feed.peek(&ring->feed);

		if (record && record->time >= time)
			time = record->time + 1;
	}

	struct record *next = tracee->sample_count ?
				      &tracee->samples[tracee->sample_count - 1].head :
				      &tracee->end.head;

	next->time = time;
	return next;
}

static void skip(struct feed *feed)
{
	struct tracee *tracee = (struct tracee *)feed;

	if (tracee->sample_count)
		tracee->sample_count--;
	else
		tracee->done = true;
}

struct tracee *tracee_new(const struct offer *offer)
{
	struct tracee *tracee = allocate(sizeof(*tracee));

	tracee->pid = offer->pid;
	tracee->error = offer->error;
	if (offer->fd < 0)
		return tracee;
	tracee->error = -segment_map(&tracee->view, offer->fd, true);
	if (!tracee->error && !(tracee->heartbeat = heartbeat_add(offer->fd))) {
		tracee->error = errno;
		segment_close(&tracee->view);
	}
	close(offer->fd);
	if (!tracee->error)
		tracee->pidfd = (int)syscall(SYS_pidfd_open, offer->pid, 0);
	return tracee;
}

struct tracee *tracee_watch(pid_t pid, struct segment_view *view)
{
	struct tracee *tracee = allocate(sizeof(*tracee));

	tracee->pid = pid;
	tracee->pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
	tracee->view = *view;
	*view = (struct segment_view){ 0 };
	return tracee;
}

void tracee_join(struct tracee *tracee, struct merge *merge, const struct clock_map *clocks)
{
	tracee->feed = (struct feed){ this_host(), NULL, peek, skip };
	tracee->merge = merge;
	tracee->clock = &clocks[tracee->view.header->tick_source == TICKS_TSC];
	merge_add(merge, &tracee->feed);
}

void tracee_free(struct tracee *tracee)
{
	if (tracee->heartbeat)
		heartbeat_remove(tracee->heartbeat);
	for (struct ring_feed *ring; (ring = tracee->rings); free(ring)) {
		tracee->rings = ring->next;
		merge_remove(tracee->merge, &ring->feed);
	}
	merge_remove(tracee->merge, &tracee->feed);
	if (tracee->pidfd >= 0)
		close(tracee->pidfd);
	segment_close(&tracee->view);
	map_free(&tracee->empty_polls);
	free(tracee->samples);
	free(tracee);
}

void tracee_add_rings(struct tracee *tracee)
{
	struct block_walk walk = segment_walk(&tracee->view, BLOCK_RING);
	uint32_t known = tracee->newest_ring;

	for (struct ring *ring; walk.next > known && (ring = segment_next(&walk, sizeof(*ring)));) {
		/* Only the newest can be half made. */
		if (!load_acquire(ring->block.generation))
			continue;

		struct ring_feed *feed = ring_feed_new(&walk, tracee->feed.host, tracee->pid,
						       tracee->clock, tracee->heartbeat);

		feed->next = tracee->rings;
		tracee->rings = feed;
		merge_add(tracee->merge, &feed->feed);
		if (walk.offset > tracee->newest_ring)
			tracee->newest_ring = walk.offset;
	}
}

static void report_drop(struct tracee *tracee, uint64_t total, uint64_t *told, enum loss reason)
{
	lost_event lost = { head_of(tracee, EVENT_lost, sizeof(lost), 0), total - *told, reason };

	if (total <= *told)
		return;
	*told = total;
	merge_emit(tracee->merge, tracee->feed.host, &lost.head);
}

void tracee_report_drops(struct tracee *tracee)
{
	const struct segment_header *header = tracee->view.header;
	uint64_t data = load_acquire(header->dropped_data);
	uint64_t other = load_acquire(header->dropped_other);

	if (data <= tracee->dropped_data && other <= tracee->dropped_other)
		return;
	/* The process's own first record must come before any other about it. */
	for (struct ring_feed *ring = tracee->rings; ring; ring = ring->next) {
		const struct record *first = ring->feed.peek(&ring->feed);

		if (first && first->event == EVENT_process)
			merge_drain(tracee->merge, first->time);
	}
	report_drop(tracee, data, &tracee->dropped_data, LOSS_DATA_PATH);
	report_drop(tracee, other, &tracee->dropped_other, LOSS_DROPPED);
}

void tracee_end(struct tracee *tracee, enum ending how, int code)
{
	if (tracee->ended)
		return;
	tracee_add_rings(tracee);
	tracee_sample(tracee);
	tracee->ended = true;
	tracee->end =
		(process_exit_event){ head_of(tracee, EVENT_process_exit, sizeof(tracee->end), 0),
				      how, code };
	for (struct ring_feed *ring = tracee->rings; ring; ring = ring->next)
		ring->ended = true;
}

void tracee_end_with_status(struct tracee *tracee, int wait_status)
{
	if (WIFSIGNALED(wait_status))
		tracee_end(tracee, ENDING_SIGNAL, WTERMSIG(wait_status));
	else
		tracee_end(tracee, ENDING_EXIT, WEXITSTATUS(wait_status));
}

/* The last field of a zombie's stat, which is there until its parent waits for it. */
static bool read_zombie_status(pid_t pid, int *wait_status)
{
	char text[1024];

	proc_read(pid, "stat", text, sizeof(text));

	const char *name_end = strrchr(text, ')');

	if (!name_end || strncmp(name_end, ") Z", 3) != 0)
		return false;
	*wait_status = (int)strtol(strrchr(text, ' '), NULL, 10);
	return true;
}

void tracee_end_if_gone(struct tracee *tracee)
{
	const struct segment_header *header = tracee->view.header;
	bool gone = tracee->pidfd >= 0 ? poll(&(struct pollfd){ tracee->pidfd, POLLIN }, 1, 0) > 0 :
					 kill(tracee->pid, 0) && errno == ESRCH;
	int wait_status;

	if (tracee->ended || !gone)
		return;
	/* It also reads as 0 when we may not see it. */
	if (read_zombie_status(tracee->pid, &wait_status) && wait_status)
		tracee_end_with_status(tracee, wait_status);
	else if (load_acquire(header->exited))
		tracee_end(tracee, ENDING_EXIT, header->exit_code);
	else
		tracee_end(tracee, ENDING_UNKNOWN, 0);
}

void tracee_sample(struct tracee *tracee)
{
	struct block_walk walk = segment_walk(&tracee->view, BLOCK_LIVE_STATE);
	struct map counts = { 0 };

	if (tracee->ended)
		return;
	for (const struct live_state *live; (live = segment_next(&walk, sizeof(*live)));) {
		uint32_t generation = load_acquire(live->block.generation);
		uint32_t cq = load_relaxed(live->kind) == KIND_CQ ? load_acquire(live->serial) : 0;
		uint64_t total = load_acquire(live->empty_polls);

		/* The list runs downwards through blocks that mostly lie side by side. */
		__builtin_prefetch((const void *)((uintptr_t)live - 16UL * walk.size));
		if (!cq || !total || !(generation & 1) ||
		    load_relaxed(live->block.generation) != generation)
			continue;
		map_put(&counts, cq, (void *)(uintptr_t)total);
		if (total == (uintptr_t)map_get(&tracee->empty_polls, cq))
			continue;
		*APPEND(tracee->samples, tracee->sample_count) = (empty_polls_event){
			head_of(tracee, EVENT_empty_polls, sizeof(empty_polls_event), 0),
			.cq = cq,
			.total = total,
		};
	}
	map_free(&tracee->empty_polls);
	tracee->empty_polls = counts;
}

static void report_waits(struct tracee *tracee, uint64_t time)
{
	uint64_t last = last_record_time(tracee);
	struct block_walk walk = segment_walk(&tracee->view, BLOCK_LIVE_STATE);
	struct map waiters = { 0 };
	bool sought = false;
	struct live_state live;

	if (time < last + QUIET ||
	    (tracee->waits_sought_at > last && time - last < 2 * (tracee->waits_sought_at - last)))
		return;
	tracee->waits_sought_at = time;
	while (segment_next_live_state(&walk, &live)) {
		if (live.kind != KIND_CHANNEL)
			continue;
		if (!sought)
			find_waiters(tracee->pid, &waiters);
		sought = true;

		channel_wait_event wait = { head_of(tracee, EVENT_channel_wait, sizeof(wait), time),
					    live.serial };

		wait.head.tid = (uintptr_t)map_get(&waiters, live.number);
		if (wait.head.tid)
			merge_emit(tracee->merge, tracee->feed.host, &wait.head);
	}
	map_free(&waiters);
}

static bool has_begun(const struct tracee *tracee)
{
	for (const struct ring_feed *ring = tracee->rings; ring; ring = ring->next) {
		if (ring->reader.records > 1)
			return true;
	}
	return false;
}

static void emit_sample(struct tracee *tracee, struct record *record, uint64_t time)
{
	record->pid = tracee->pid;
	record->time = time;
	merge_emit(tracee->merge, tracee->feed.host, record);
}

static void report_state(struct tracee *tracee, uint64_t time, bool interrupted)
{
	bool stopped = time > last_record_time(tracee) + QUIET && process_is_stopped(tracee->pid);

	if (stopped == tracee->stopped && !interrupted)
		return;

	process_state_event state = read_process_state(tracee->pid, &tracee->view);

	tracee->stopped = state.stopped;
	emit_sample(tracee, &state.head, time);
}

/*
 * Listing the host's sockets is costly, so it is done each time that the process's age has doubled.
 */
static void report_tcp(struct tracee *tracee, uint64_t time, bool interrupted)
{
	tcp_traffic_event traffic;

	tracee->first_sampled_at = tracee->first_sampled_at ?: time;
	if (time < tracee->tcp_due && !interrupted)
		return;
	tracee->tcp_due = time + (time - tracee->first_sampled_at);
	if (read_tcp_traffic(&traffic, tracee->pid))
		emit_sample(tracee, &traffic.head, time);
}

void tracee_report_samples(struct tracee *tracee, uint64_t time, bool interrupted)
{
	if (tracee->ended)
		return;
	for (size_t i = 0; i < tracee->sample_count; i++) {
		tracee->samples[i].head.time = time;
		merge_emit(tracee->merge, tracee->feed.host, &tracee->samples[i].head);
	}
	tracee->sample_count = 0;
	report_waits(tracee, time);
	/* Nothing may be said of a process ahead of its own first record. */
	if (has_begun(tracee)) {
		report_state(tracee, time, interrupted);
		report_tcp(tracee, time, interrupted);
	}
}
