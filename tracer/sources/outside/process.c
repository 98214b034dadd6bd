// SPDX-License-Identifier: MIT
#include "outside.h"

#include <stdlib.h>
#include <time.h>

#include "host/launcher.h"
#include "host/proc.h"
#include "ibvtrace/schema.h"

uint64_t process_cpu_ns(pid_t pid)
{
	struct timespec time = { 0 };
	clockid_t clock;

	if (!clock_getcpuclockid(pid, &clock))
		clock_gettime(clock, &time);
	return time.tv_sec * SECOND + time.tv_nsec;
}

bool process_is_stopped(pid_t pid)
{
	struct proc_stat stat;

	return proc_read_stat(pid, &stat) && (stat.state == 'T' || stat.state == 't');
}

process_state_event read_process_state(pid_t pid, const struct segment_view *segment)
{
	struct block_walk walk = segment_walk(segment, BLOCK_LIVE_STATE);
	struct live_state live;
	process_state_event state = {
		{ .size = sizeof(state), .event = EVENT_process_state },
		.stopped = process_is_stopped(pid),
		.cpu_ns = process_cpu_ns(pid),
	};

	while (segment_next_live_state(&walk, &live)) {
		state.empty_polls += live.empty_polls;
		state.sent_bytes += live.send.posted_bytes;
		state.received_bytes += live.recv.completed_bytes + live.send.read_bytes;
	}
	return state;
}

struct record *read_untraced_process(union record_buffer *buffer, pid_t pid)
{
	process_event *process = record_init(buffer, EVENT_process, PHASE_ONCE);
	char **environment = proc_environment(pid);
	struct job job = job_from_environment(environment);
	struct proc_stat stat = { 0 };
	uint64_t uid = 0;
	char command[512];
	size_t length = proc_read(pid, "cmdline", command, sizeof(command));

	free(environment);
	proc_read_stat(pid, &stat);
	proc_status_number(pid, "Uid:", 10, &uid);
	memcpy(process->comm, stat.comm, sizeof(process->comm));
	process->ppid = stat.ppid;
	process->uid = uid;
	process->head.present = job.has_rank ? HAS_RANK : 0;
	process->rank = job.rank;
	process->ranks = job.ranks;
	process->untraced = true;
	while (length && !command[length - 1])
		length--;
	for (size_t i = 0; i < length; i++)
		command[i] = (char)(command[i] ?: ' ');
	record_set_tail(buffer, command, length);
	return &process->head;
}

void sample_empty_polls(const struct segment_view *segment, record_taker *take, void *context)
{
	struct block_walk walk = segment_walk(segment, BLOCK_LIVE_STATE);
	struct live_state live;

	while (segment_next_live_state(&walk, &live)) {
		empty_polls_event sample = {
			{ .size = sizeof(sample), .event = EVENT_empty_polls },
			.cq = live.serial,
			.total = live.empty_polls,
		};

		if (live.kind == KIND_CQ && sample.total)
			take(&sample.head, context);
	}
}
