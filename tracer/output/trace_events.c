// SPDX-License-Identifier: MIT
#include "trace_events.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/output_file.h"
#include "phrases.h"
#include "status.h"
#include "text/json.h"
#include "text/message.h"

#define WRITE_SIZE (256 * 1024UL)
/* Above any real pid. Processes of several hosts can have the same one. */
#define PID_STRIDE 10000000
/* --from and --to are dates if they are later than this, and otherwise count from the start. */
#define EARLIEST_DATE (1000000000 * SECOND)

void trace_file_open(struct trace_file *file, const struct options *options)
{
	*file = (struct trace_file){ options };
	file->fd = create_output_file(options->perfetto);
	if (file->fd < 0)
		exit_with_errno(EXIT_OURS, "cannot write %s", options->perfetto);
	buf_str(&file->out, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[");
}

void trace_file_start(struct trace_file *file, uint64_t origin)
{
	const struct options *options = file->options;

	file->origin = origin;
	file->from = options->from < EARLIEST_DATE ? origin + options->from : options->from;
	file->to = options->to < EARLIEST_DATE ? origin + options->to : options->to;
	if (file->from < origin)
		file->from = origin;
}

static void flush(struct trace_file *file)
{
	if (!file->error)
		file->error = -buf_flush(&file->out, file->fd);
	file->out.length = 0;
}

bool trace_file_close(struct trace_file *file)
{
	buf_str(&file->out, "\n],\"otherData\":{");
	json_time(&file->out, "start", file->origin);
	json_str(&file->out, "version", "ibvtrace " RDMASCOPE_VERSION);
	buf_str(&file->out, "}}\n");
	flush(file);
	if (close(file->fd) && !file->error)
		file->error = errno;
	if (file->error)
		print_message("cannot write %s: %s", file->options->perfetto,
			      strerror(file->error));
	else if (!file->pids.count && file->origin)
		print_message("%s is empty: nothing happened between --from and --to",
			      file->options->perfetto);
	buf_free(&file->out);
	map_free(&file->pids);
	map_free(&file->taken);
	map_free(&file->tracks);
	return !file->error;
}

bool trace_clip(const struct trace_file *file, uint64_t *start, uint64_t *end)
{
	if (*start < file->from)
		*start = file->from;
	if (*end > file->to)
		*end = file->to;
	return *start <= *end;
}

static void write_microseconds(struct buf *out, const char *key, uint64_t ns)
{
	json_uint(out, key, ns / MICROSECOND);
	buf_char(out, '.');
	buf_uint_padded(out, ns % MICROSECOND, 3);
}

static void open_event(struct trace_file *file, const char *phase, const char *name, uint32_t pid,
		       uint32_t tid)
{
	/* The first event is the name of the first process. */
	buf_str(&file->out, file->pids.count ? ",\n{" : "\n{");
	json_str(&file->out, "ph", phase);
	json_str(&file->out, "name", name);
	json_uint(&file->out, "pid", pid);
	json_uint(&file->out, "tid", tid);
}

static void write_name(struct trace_file *file, const char *of, uint32_t pid, uint32_t tid,
		       const char *name)
{
	open_event(file, "M", of, pid, tid);
	json_object(&file->out, "args");
	json_str(&file->out, "name", name);
	json_object_end(&file->out);
	trace_event_end(file);
}

static uint32_t pid_of(struct trace_file *file, const struct process *process)
{
	uint32_t pid = (uintptr_t)map_get(&file->pids, process->id);
	struct buf name = { 0 };

	if (pid)
		return pid;
	for (pid = process->pid; !pid || map_get(&file->taken, pid);)
		pid = (pid + PID_STRIDE + 1) % INT32_MAX;
	/* Viewers that ignore the sort index go by the name. */
	if (process->rank >= 0)
		buf_printf(&name,
			   "rank %0*lld: ", snprintf(NULL, 0, "%u", (process->ranks ?: 1) - 1),
			   (long long)process->rank);
	buf_process(&name, process);
	write_name(file, "process_name", pid, pid, buf_text(&name));
	buf_free(&name);
	map_put(&file->pids, process->id, (void *)(uintptr_t)pid);
	map_put(&file->taken, pid, file);
	if (process->rank >= 0) {
		open_event(file, "M", "process_sort_index", pid, pid);
		json_object(&file->out, "args");
		json_int(&file->out, "sort_index", process->rank);
		json_object_end(&file->out);
		trace_event_end(file);
	}
	return pid;
}

/* A thread's id moves with its process's. */
static uint32_t tid_of(const struct process *process, uint32_t pid, uint32_t tid)
{
	return tid ? (tid + pid - process->pid) & INT32_MAX : pid;
}

void trace_event(struct trace_file *file, const char *phase, const char *category, const char *name,
		 const struct process *process, uint32_t tid, uint64_t time)
{
	uint32_t pid = pid_of(file, process);

	open_event(file, phase, name, pid, tid_of(process, pid, tid));
	json_str(&file->out, "cat", category);
	write_microseconds(&file->out, "ts", time - file->origin);
}

void trace_duration(struct trace_file *file, uint64_t ns)
{
	write_microseconds(&file->out, "dur", ns);
}

void trace_event_end(struct trace_file *file)
{
	json_object_end(&file->out);
	if (file->out.length >= WRITE_SIZE)
		flush(file);
}

void trace_name_track(struct trace_file *file, const struct process *process, uint32_t tid,
		      const char *name)
{
	uint64_t key = (uint64_t)process->id << 32 | tid;
	uint32_t pid = pid_of(file, process);

	if (map_get(&file->tracks, key))
		return;
	map_put(&file->tracks, key, file);
	write_name(file, "thread_name", pid, tid_of(process, pid, tid), name);
}
