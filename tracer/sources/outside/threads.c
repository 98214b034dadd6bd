// SPDX-License-Identifier: MIT
/* What each thread of a process is doing. */
#include <dirent.h>
#include <stdlib.h>

#include "base/map.h"
#include "base/memory.h"
#include "host/proc.h"
#include "ibvtrace/schema.h"
#include "outside.h"
#include "unwind.h"

#define MOST_THREADS 1024
/* Each takes locked memory, of which a user has little. */
#define MOST_CPU_SAMPLES 4

struct thread_reading {
	pid_t tid;
	uint64_t cpu_ns;
	struct cpu_sample *sample;
};

struct thread_readings {
	pid_t pid;
	struct thread_reading *threads;
	size_t count;
};

/* /proc does not list a thread's own directory, but has one. */
static uint64_t thread_cpu_ns(pid_t tid)
{
	char text[64];

	proc_read(tid, "schedstat", text, sizeof(text));
	return strtoull(text, NULL, 10);
}

struct thread_readings *thread_readings_begin(pid_t pid)
{
	struct thread_readings *readings = allocate(sizeof(*readings));
	DIR *tasks = opendir(proc_path(pid, "task").text);
	unsigned int sampled = 0;

	readings->pid = pid;
	for (const struct dirent *entry;
	     tasks && readings->count < MOST_THREADS && (entry = readdir(tasks));) {
		pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);
		struct proc_stat stat;

		if (!tid || !proc_read_stat(tid, &stat))
			continue;
		*APPEND(readings->threads, readings->count) = (struct thread_reading){
			tid,
			thread_cpu_ns(tid),
			stat.state == 'R' && sampled++ < MOST_CPU_SAMPLES ? cpu_sample_begin(tid) :
									    NULL,
		};
	}
	if (tasks)
		closedir(tasks);
	return readings;
}

static bool read_thread(thread_state_event *state, const struct thread_reading *first)
{
	uint64_t cpu_ns = thread_cpu_ns(first->tid);
	struct proc_stat stat;

	if (!proc_read_stat(first->tid, &stat))
		return false;
	state->head.tid = first->tid;
	memcpy(state->name, stat.comm, strlen(stat.comm));
	state->state[0] = stat.state;
	state->busy_ns = cpu_ns > first->cpu_ns ? cpu_ns - first->cpu_ns : 0;
	proc_read(first->tid, "wchan", state->wait_channel, sizeof(state->wait_channel));
	if (!strcmp(state->wait_channel, "0"))
		*state->wait_channel = '\0';
	return true;
}

void thread_readings_compare(struct thread_readings *first, record_taker *take, void *context)
{
	struct unwinder *unwinder = unwinder_new(first->pid);
	struct python python = unwinder ? unwinder_python(unwinder) : (struct python){ 0 };
	struct map modules = { 0 };
	struct buf tail = { 0 };

	for (const struct thread_reading *thread = first->threads;
	     thread < first->threads + first->count; thread++) {
		union record_buffer buffer;
		uint64_t frames[MOST_FRAMES];
		size_t count =
			unwinder ? unwind_thread(unwinder, thread->tid, thread->sample, frames) : 0;

		for (size_t i = 0; i < count; i++) {
			struct record *module = unwinder_module(unwinder, frames[i], &buffer);

			if (!module || map_get(&modules, ((module_event *)module)->start))
				continue;
			map_put(&modules, ((module_event *)module)->start, first);
			take(module, context);
		}

		thread_state_event *state = record_init(&buffer, EVENT_thread_state, PHASE_ONCE);

		if (!read_thread(state, thread))
			continue;
		state->frame_count = count;
		tail.length = 0;
		buf_bytes(&tail, frames, count * sizeof(*frames));
		python_stack(&python, thread->tid, &tail,
			     sizeof(buffer) - sizeof(*state) - sizeof(uint64_t));
		record_set_tail(&buffer, tail.data, tail.length);
		take(&buffer.record, context);
	}
	buf_free(&tail);
	map_free(&modules);
	unwinder_free(unwinder);
}

void thread_readings_free(struct thread_readings *readings)
{
	for (size_t i = 0; readings && i < readings->count; i++)
		cpu_sample_free(readings->threads[i].sample);
	if (readings)
		free(readings->threads);
	free(readings);
}
