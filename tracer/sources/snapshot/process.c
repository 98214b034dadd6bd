// SPDX-License-Identifier: MIT
/*
 * Snapshots of running processes. Each is looked at twice, to tell what moves and what stands
 * still.
 */
#include <errno.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

#include "../outside/outside.h"
#include "../outside/waits.h"
#include "base/descriptors.h"
#include "base/memory.h"
#include "copier.h"
#include "epoch.h"
#include "names.h"
#include "replay.h"
#include "snapshot.h"

/* This is long enough for a loaded host to run a thread that polls. */
#define BETWEEN_LOOKS (200 * MILLISECOND)

struct target {
	char name[24];
	pid_t pid;
	bool traced;
	bool failed;
	struct segment_copier copier;
	struct thread_readings *threads;
	struct buf direct; /* the records that its direct queues gave at the first look */
	struct snapshot snapshot;
};

/* What is read once for the whole host. */
struct host_readings {
	struct port_counters *ports;
	struct qp_readings *qps; /* only if some process is not traced */
};

void snapshot_add(struct snapshot *snapshot, struct record *record, uint64_t tick)
{
	record->time = tick;
	buf_bytes(&snapshot->samples, record, record->size);
}

static void add_sample(struct record *record, void *context)
{
	struct snapshot *snapshot = context;

	snapshot_add(snapshot, record, snapshot->taken_at);
}

static void explain(const struct target *target, int error)
{
	if (error == -ESRCH)
		source_warn(target->name, "there is no such process");
	else if (error == -EACCES || error == -EPERM)
		source_warn(target->name, "permission denied: run this as the process's own user, "
					  "or as root");
	else if (error == -EBADMSG || error == -EPROTONOSUPPORT)
		warn_of_segment(target->name, error);
	else
		source_warn(target->name, "cannot read its flight recorder: %s", strerror(-error));
}

static void create_empty_segment(struct target *target)
{
	struct segment_header *header = aligned_alloc(SEGMENT_ALIGN, sizeof(*header));

	if (!header)
		abort();
	*header = (struct segment_header){
		.version = SEGMENT_VERSION,
		.used = sizeof(*header),
		.pid = target->pid,
		.clock = clock_sample(TICKS_MONOTONIC, NULL),
		.epoch_offset = epoch_offset(),
	};
	memcpy(header->magic, SEGMENT_MAGIC, sizeof(header->magic));
	snprintf(header->host, sizeof(header->host), "%s", this_host());
	target->snapshot.segment = (struct segment_view){ header, sizeof(*header) };
}

static int look(struct target *target)
{
	struct snapshot *snapshot = &target->snapshot;
	struct segment_view copy;
	uint64_t tick = clock_ns(CLOCK_MONOTONIC);

	if (target->traced) {
		int error = copier_copy(&target->copier, &copy, &tick);

		free(error ? copy.header : snapshot->segment.header);
		if (error)
			return error;
		snapshot->segment = copy;
	}
	snapshot->taken_at = tick;

	process_state_event state = read_process_state(target->pid, &snapshot->segment);

	if (state.cpu_ns)
		add_sample(&state.head, snapshot);
	return 0;
}

/* Unlike /proc/PID/mem, this refuses a device's memory. */
static bool read_memory(const void *context, uint64_t address, void *to, size_t size)
{
	const struct target *target = context;

	return process_vm_readv(target->pid, &(struct iovec){ to, size }, 1,
				&(struct iovec){ (void *)address, size }, 1, 0) == (ssize_t)size;
}

static void append_record(struct record *record, void *records)
{
	buf_bytes(records, record, record->size);
}

static struct buf read_direct_queues(struct target *target)
{
	struct buf records = { 0 };

	sample_direct_queues(&target->snapshot.segment,
			     (struct process_memory){ read_memory, target }, append_record,
			     &records);
	return records;
}

/*
 * A rank that sends and then hangs leaves requests that it has not read itself. Stamped with our
 * own time, they would pass for progress. So what was there at the first look has no time.
 */
static void add_direct_queues(struct target *target)
{
	struct buf now = read_direct_queues(target);
	bool moved = now.length != target->direct.length ||
		     (now.length && memcmp(now.data, target->direct.data, now.length) != 0);

	for (size_t at = 0; at < now.length;) {
		struct record *record = (struct record *)(now.data + at);

		at += record->size;
		snapshot_add(&target->snapshot, record,
			     moved ? target->snapshot.taken_at : AFTER_LAST_RECORD);
	}
	buf_free(&now);
}

static int take_first_look(struct target *target, struct host_readings *host)
{
	struct snapshot *snapshot = &target->snapshot;
	int error = copier_open(&target->copier, target->pid);
	union record_buffer buffer;

	target->traced = !error;
	if (error == -ENOENT) {
		create_empty_segment(target);
		snapshot_add(snapshot, read_untraced_process(&buffer, target->pid), 0);
		host->qps = host->qps ?: qp_readings_begin();
	} else if (error) {
		return error;
	}
	error = look(target);
	if (error)
		return error;
	sample_empty_polls(&snapshot->segment, add_sample, snapshot);
	target->direct = read_direct_queues(target);
	target->threads = thread_readings_begin(target->pid);
	return 0;
}

static void add_waits(struct snapshot *snapshot)
{
	struct block_walk walk = segment_walk(&snapshot->segment, BLOCK_LIVE_STATE);
	struct map waiters = { 0 };
	struct live_state live;

	find_waiters((pid_t)snapshot->pid, &waiters);
	while (segment_next_live_state(&walk, &live)) {
		channel_wait_event wait = { { .size = sizeof(wait), .event = EVENT_channel_wait },
					    live.serial };

		wait.head.tid = (uintptr_t)map_get(&waiters, live.number);
		if (live.kind == KIND_CHANNEL && wait.head.tid)
			add_sample(&wait.head, snapshot);
	}
	map_free(&waiters);
}

/* It may have ended since the first look. */
static void note_ending(struct snapshot *snapshot)
{
	const struct segment_header *header = snapshot->segment.header;
	struct proc_stat stat;
	uint64_t threads = 0;

	/* A main thread that has called pthread_exit() is a zombie, while the others run on. */
	proc_status_number((pid_t)snapshot->pid, "Threads:", 10, &threads);
	if (proc_read_stat((pid_t)snapshot->pid, &stat) && (stat.state != 'Z' || threads > 1))
		snapshot->how = ENDING_RUNNING;
	else
		snapshot->how = header->exited ? ENDING_EXIT : ENDING_UNKNOWN;
	snapshot->code = snapshot->how == ENDING_EXIT ? header->exit_code : 0;
}

static void add_details(struct target *target, struct host_readings *host)
{
	struct snapshot *snapshot = &target->snapshot;
	tcp_traffic_event tcp;

	add_direct_queues(target);
	add_waits(snapshot);
	thread_readings_compare(target->threads, add_sample, snapshot);
	if (read_tcp_traffic(&tcp, target->pid))
		add_sample(&tcp.head, snapshot);
	if (!target->traced)
		qp_readings_compare(host->qps, target->pid, add_sample, snapshot);
	/* The counters are the host's, so only its first snapshot has them. */
	port_counters_compare(host->ports, add_sample, snapshot);
	port_counters_free(host->ports);
	host->ports = NULL;
	snapshot_name_call_sites(snapshot);
}

static void tell_of_untraced(const struct target *targets, size_t count)
{
	const struct target *first = NULL;
	size_t untraced = 0;
	char name[64];

	for (const struct target *target = targets; target < targets + count; target++) {
		if (!target->traced && !target->failed && !untraced++)
			first = target;
	}
	if (!first)
		return;
	snprintf(name, sizeof(name), untraced > 1 ? "%s and %zu more" : "%s", first->name,
		 untraced - 1);
	source_warn(name,
		    "not traced, or no RDMA call yet, so only seen from outside. For its calls and "
		    "requests, start it with 'ibvtrace flight'");
}

bool snapshot_processes(const struct pid_list *processes,
			bool (*use)(const struct snapshot *snapshot, void *context), void *context)
{
	struct target *targets = allocate_array(processes->count, sizeof(*targets));
	struct target *end = targets + processes->count;
	struct host_readings host = { port_counters_read() };
	bool whole = true;

	/* Each thread that runs takes a descriptor until the second look. */
	raise_descriptor_limit();
	for (struct target *target = targets; target < end; target++) {
		target->snapshot.pid = target->pid = processes->pids[target - targets];
		snprintf(target->name, sizeof(target->name), "pid %d", target->pid);

		int error = take_first_look(target, &host);

		target->failed = error;
		if (error)
			explain(target, error);
	}
	tell_of_untraced(targets, processes->count);
	nanosleep(&(struct timespec){ .tv_nsec = BETWEEN_LOOKS }, NULL);

	/* All are copied before the slow work, so that they show nearly one moment. */
	for (struct target *target = targets; target < end; target++) {
		if (target->failed)
			continue;
		/* If it has just gone, the first look is the last. */
		look(target);
		note_ending(&target->snapshot);
	}
	for (struct target *target = targets; target < end; target++) {
		if (!target->failed)
			add_details(target, &host);
		whole &= !target->failed && use(&target->snapshot, context);
		copier_close(&target->copier);
		thread_readings_free(target->threads);
		free(target->snapshot.segment.header);
		buf_free(&target->snapshot.samples);
		buf_free(&target->direct);
	}
	port_counters_free(host.ports);
	qp_readings_free(host.qps);
	free(targets);
	return whole;
}
