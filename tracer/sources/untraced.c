// SPDX-License-Identifier: MIT
#include "untraced.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "epoch.h"
#include "host/proc.h"
#include "host/program.h"
#include "ibvtrace/schema.h"
#include "text/message.h"

/* Searches are frequent while a run is young, and never take more than a fiftieth of a CPU. */
#define SHORTEST_GAP (2 * MILLISECOND)
#define LONGEST_GAP (100 * MILLISECOND)
#define GAP_PER_COST 50
/* The names of the libraries that a program needs come early in its file. */
#define FILE_START (256 * 1024UL)

static void report(struct untraced_search *search, pid_t pid, const char *program,
		   const char *reason)
{
	union record_buffer buffer;
	untraced_child_event *event = record_init(&buffer, EVENT_untraced_child, PHASE_ONCE);
	size_t length = strnlen(program, RECORD_MAX - sizeof(*event));

	map_put(&search->reported, pid, search);
	event->child = pid;
	snprintf(event->reason, sizeof(event->reason), "%s", reason);
	memset(event + 1, 0, record_round(length));
	memcpy(event + 1, program, length);
	event->head.tail = length;
	event->head.size += record_round(length);
	event->head.time = search->merge->time ?: clock_ns(CLOCK_MONOTONIC) + epoch_offset();
	merge_emit(search->merge, this_host(), &event->head);
}

void untraced_report_offer(struct untraced_search *search, pid_t pid, int error)
{
	char program[PATH_MAX];

	if (error == EPROTONOSUPPORT)
		print_message("pid %d is not traced: its libibvtrace.so is of another version",
			      pid);
	else
		print_message("pid %d is not traced: no shared memory for its records: %s", pid,
			      strerror(error));
	proc_read(pid, "cmdline", program, sizeof(program));
	report(search, pid, program,
	       error == EPROTONOSUPPORT ? "has another version of libibvtrace.so" :
					  "has no shared memory for its records");
}

static bool needs_verbs(const char *path)
{
	static char start[FILE_START];
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	ssize_t length = fd < 0 ? 0 : read(fd, start, sizeof(start));

	if (fd >= 0)
		close(fd);
	return length > 0 && memmem(start, length, "libibverbs", strlen("libibverbs"));
}

/* The mappings of a privileged program are hidden, so its file is all that can be judged. */
static void examine_privileged(struct untraced_search *search, pid_t pid)
{
	char name[PATH_MAX];
	char path[PATH_MAX];
	char loader[PATH_MAX];

	proc_read(pid, "cmdline", name, sizeof(name));

	const char *reason =
		program_find(path, name, getenv("PATH")) ? program_obstacle(path, loader) : NULL;

	if (reason && needs_verbs(path))
		report(search, pid, path, reason);
}

static bool uses_verbs_without_us(FILE *maps)
{
	bool uses_verbs = false;
	bool preloaded = false;
	char *line = NULL;
	size_t room = 0;

	while (!preloaded && getline(&line, &room, maps) > 0) {
		uses_verbs |= strstr(line, "/libibverbs") || strstr(line, "/dev/infiniband/");
		preloaded = strstr(line, "/libibvtrace.so");
	}
	free(line);

	/* The list also ends early when the process exits or execs, and then reads as empty. */
	char first;

	return uses_verbs && !preloaded && pread(fileno(maps), &first, 1, 0) == 1;
}

static void examine(struct untraced_search *search, pid_t pid)
{
	FILE *maps = fopen(proc_path(pid, "maps").text, "re");
	char path[PATH_MAX] = "";
	char loader[PATH_MAX];

	if (!maps) {
		if (errno == EACCES)
			examine_privileged(search, pid);
		return;
	}
	if (uses_verbs_without_us(maps)) {
		(void)!readlink(proc_path(pid, "exe").text, path, sizeof(path) - 1);

		const char *reason = program_obstacle(path, loader);

		report(search, pid, path, reason ?: "was started without LD_PRELOAD");
	}
	fclose(maps);
}

void untraced_search(struct untraced_search *search, uint64_t now,
		     bool (*known)(void *context, pid_t pid), void *context)
{
	if (now < search->due)
		return;

	uint64_t before = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	struct pid_list descendants = { 0 };

	proc_add_descendants(&descendants, getpid());
	for (size_t i = 0; i < descendants.count; i++) {
		pid_t pid = descendants.pids[i];

		if (!known(context, pid) && !map_get(&search->reported, pid))
			examine(search, pid);
	}
	free(descendants.pids);

	uint64_t affordable = (clock_ns(CLOCK_THREAD_CPUTIME_ID) - before) * GAP_PER_COST;
	uint64_t gap;

	search->started = search->started ?: now;
	gap = SHORTEST_GAP + (now - search->started) / 16;
	gap = gap < LONGEST_GAP ? gap : LONGEST_GAP;
	search->due = now + (gap > affordable ? gap : affordable);
}
