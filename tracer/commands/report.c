// SPDX-License-Identifier: MIT
/* ibvtrace report: merge stored records, and show them as a live run would have. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "commands.h"
#include "packets/packets.h"
#include "session.h"
#include "sources/ctf/ctf.h"
#include "sources/join/join.h"
#include "sources/progress.h"
#include "sources/snapshot/snapshot.h"
#include "status.h"
#include "text/buf.h"
#include "text/message.h"

/* systemd-coredump stores its files with zstd, xz or lz4. */
static bool is_compressed(const uint8_t start[4])
{
	return !memcmp(start, "\x28\xb5\x2f\xfd", 4) || !memcmp(start, "\3757zX", 4) ||
	       !memcmp(start, "\x04\x22\x4d\x18", 4);
}

static bool add_file(struct source_list *sources, struct captures *captures, const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	uint8_t start[4] = { 0 };
	ssize_t length = fd < 0 ? -1 : pread(fd, start, sizeof(start), 0);
	bool added = false;

	if (length < 0 && errno == ESPIPE)
		source_warn(path, "a pipe cannot be read twice; save it to a file first");
	else if (length < 0)
		source_warn(path, "%s", strerror(errno));
	else if (!length)
		source_warn(path, "the file is empty");
	else if (core_has_magic(start))
		added = core_add_source(sources, fd, path);
	else if (saved_has_magic(start) && saved_is_in_use(fd))
		source_warn(path, "its process is still running; name its directory, or use -p");
	else if (saved_has_magic(start))
		added = saved_add_source(sources, fd, path);
	else if (capture_has_magic(start))
		added = captures_add(captures, path);
	else if (is_compressed(start))
		source_warn(path,
			    "the file is compressed; unpack it first, as 'coredumpctl dump' does");
	else
		source_warn(path,
			    "this is not a trace directory, a snapshot, a core file or a capture");
	if (fd >= 0)
		close(fd);
	return added;
}

/*
 * A capture of `record --wire` lies in the directory of its rank. A bad one does not spoil the
 * trace.
 */
static bool add_directory(struct source_list *sources, struct captures *captures, const char *path)
{
	struct dirent **entries = NULL;
	int count = scandir(path, &entries, NULL, versionsort);
	struct buf file = { 0 };

	for (int i = 0; i < count; i++) {
		const char *name = entries[i]->d_name;

		file.length = 0;
		buf_printf(&file, "%s/%s", path, name);
		if (strcmp(name, WIRE_FILE) != 0)
			buf_str(&file, "/" WIRE_FILE);
		if (*name != '.' && !access(buf_text(&file), F_OK))
			captures_add(captures, buf_text(&file));
		free(entries[i]);
	}
	free(entries);
	buf_free(&file);
	return ctf_add_sources(sources, path);
}

/* Where a SOURCE is recognised. Returns false, having said why, if it cannot be used. */
static bool add_source(struct source_list *sources, struct captures *captures,
		       struct saved_files *saved, const char *path)
{
	struct stat status;

	if (stat(path, &status)) {
		source_warn(path, "%s", strerror(errno));
		return false;
	}
	if (!S_ISDIR(status.st_mode))
		return add_file(sources, captures, path);
	return saved_add_directory(sources, path, saved) || add_directory(sources, captures, path);
}

static bool add_snapshot(const struct snapshot *snapshot, void *sources)
{
	snapshot_add_source(sources, snapshot);
	return true;
}

/* Returns false if some cannot be read. */
static bool add_processes(const struct options *options, struct source_list *sources,
			  struct pid_list *processes)
{
	struct pid_list chosen = choose_processes(options->pids, options->pid_count);

	for (size_t i = 0; i < chosen.count; i++)
		*APPEND(processes->pids, processes->count) = chosen.pids[i];
	free(chosen.pids);
	return !processes->count || snapshot_processes(processes, add_snapshot, sources);
}

/* Lines that scroll by, or a pager, show progress well enough, and ours would garble them. */
static bool progress_is_welcome(const struct options *options)
{
	struct stat output;

	return options->output || options->summary || options->findings_only ||
	       (!isatty(STDOUT_FILENO) && !fstat(STDOUT_FILENO, &output) &&
		!S_ISFIFO(output.st_mode));
}

static int report(const struct options *options, struct source_list *sources,
		  struct captures *captures, struct saved_files *saved)
{
	for (int i = 0; i < options->operand_count; i++) {
		if (!add_source(sources, captures, saved, options->operands[i]))
			return EXIT_OURS;
	}

	bool whole = add_processes(options, sources, &saved->running) && !saved->unreadable;

	if (!sources->count && !whole)
		return EXIT_OURS;
	if (!sources->count && !captures->count)
		exit_with_message(EXIT_OURS, "there is nothing to report on");
	if (!sources->count)
		usage_error(
			"a capture needs the trace that goes with it; 'rdmadump -r' reads one alone");
	if (options->write_capture && !captures->count)
		usage_error(
			"-w needs a capture among the sources, or a trace from 'record --wire'");

	size_t readable = join_start(sources);

	if (!readable)
		return EXIT_OURS;

	struct sink *session = session_open(options);

	if (captures->count)
		session_add_output(session, wire_output(session_page(session), captures));
	join_align_clocks(sources);
	join_run(sources, session);

	struct verdict verdict = session_close(session);

	if (verdict.errors && options->error_exitcode > 0)
		return options->error_exitcode;
	return verdict.written && whole && readable == sources->count ? 0 : EXIT_OURS;
}

int report_command(const struct options *options)
{
	struct source_list sources = { 0 };
	struct captures captures = { 0 };
	struct saved_files saved = { 0 };

	if (!options->operand_count && !options->pid_count)
		usage_error("nothing to report on: name a directory, a core file or -p PID");
	if (progress_is_welcome(options))
		progress_allow();

	int status = report(options, &sources, &captures, &saved);

	source_close_all(&sources);
	captures_free(&captures);
	free(saved.running.pids);
	return status;
}
