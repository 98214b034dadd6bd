// SPDX-License-Identifier: MIT
#include "collector.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/output_file.h"
#include "host/launcher.h"
#include "host/proc.h"
#include "ibvtrace/segment.h"
#include "status.h"
#include "text/buf.h"
#include "text/message.h"

#define IN_MEMORY "/dev/shm/ibvtrace-flight-"
/*
 * The kernel reports that a file was closed just before it drops the lock, so we soon look again.
 */
#define SOON_MS 2
#define SELDOM_MS 1000

static bool copy_used_part(int from, const struct segment_header *header, const char *path)
{
	struct buf partial = { 0 };
	off_t done = 0;

	buf_printf(&partial, "%s.XXXXXX", path);

	int to = mkostemp((char *)buf_text(&partial), O_CLOEXEC);

	give_to_sudo_user(to);
	while (done < header->used && sendfile(to, from, &done, header->used - done) > 0)
		continue;

	bool is_whole =
		done == header->used && pwrite(to, header, sizeof(*header), 0) == sizeof(*header);
	bool copied = !close(to) && is_whole && !rename(partial.data, path);

	if (!copied && to >= 0)
		unlink(partial.data);
	buf_free(&partial);
	return copied;
}

/*
 * Returns whether the file's process still needs us. A copy that fails leaves the link. `now` is 0
 * unless we have been watching, so that a process which is gone has only just ended.
 */
static bool collect(const char *in_memory, const char *path, uint64_t now)
{
	int fd = open(in_memory, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	struct segment_header header = { 0 };
	bool is_begun = pread(fd, &header, sizeof(header), 0) == sizeof(header);
	bool runs = !is_begun || flock(fd, LOCK_SH | LOCK_NB);

	if (fd < 0)
		return false;
	/* A process that has ended may have written more since the first reading. */
	if (!runs)
		(void)!pread(fd, &header, sizeof(header), 0);
	header.ended_at = now;
	if (header.exited && !header.exit_code) {
		unlink(path);
		unlink(in_memory);
		runs = false;
	} else if (!runs && copy_used_part(fd, &header, path)) {
		unlink(in_memory);
	}
	close(fd);
	return runs && is_begun;
}

static const char *path_in(struct buf *path, const char *directory, const char *name)
{
	path->length = 0;
	buf_printf(path, "%s/%s", directory, name);
	return buf_text(path);
}

static bool collect_all(const char *in_memory, const char *directory, uint64_t now)
{
	DIR *listing = opendir(in_memory);
	struct buf from = { 0 };
	struct buf to = { 0 };
	bool any_runs = false;

	for (const struct dirent *entry; listing && (entry = readdir(listing));) {
		if (entry->d_type == DT_REG)
			any_runs |= collect(path_in(&from, in_memory, entry->d_name),
					    path_in(&to, directory, entry->d_name), now);
	}
	if (listing)
		closedir(listing);
	buf_free(&from);
	buf_free(&to);
	return any_runs;
}

/* Returns whether there was any event. */
static bool update_links(int events, const char *in_memory, const char *directory)
{
	_Alignas(struct inotify_event) char buffer[4096];
	ssize_t length = read(events, buffer, sizeof(buffer));
	struct buf from = { 0 };
	struct buf to = { 0 };
	struct stat status;

	for (ssize_t at = 0; at < length;) {
		const struct inotify_event *event = (const void *)(buffer + at);
		const char *link = path_in(&to, directory, event->len ? event->name : "");

		at += (ssize_t)(sizeof(*event) + event->len);
		if (event->mask & IN_CREATE)
			(void)!symlink(path_in(&from, in_memory, event->name), link);
		if (event->mask & IN_DELETE && !lstat(link, &status) && S_ISLNK(status.st_mode))
			unlink(link);
	}
	buf_free(&from);
	buf_free(&to);
	return length > 0;
}

static bool writes_to(pid_t pid, const char *in_memory)
{
	char **environment = proc_environment(pid);
	const char *directory = environment_value(environment, ENV_FLIGHT);
	bool same = directory && !strcmp(directory, in_memory);

	free(environment);
	return same;
}

/*
 * Returns a process that the program has left behind, or 0. A daemon makes its first RDMA call only
 * after its parent has exited. Only pids above ours are tried, because a scheduler soon
 * kills us, and we have yet to remove the directory.
 */
static pid_t find_descendant(const char *in_memory)
{
	DIR *proc = opendir("/proc");
	pid_t found = 0;

	for (const struct dirent *entry; proc && !found && (entry = readdir(proc));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (pid > getpid() && writes_to(pid, in_memory))
			found = pid;
	}
	if (proc)
		closedir(proc);
	return found;
}

static _Noreturn void run_collector(const char *in_memory, const char *directory, pid_t program,
				    int events)
{
	sigset_t all;

	/* A scheduler's SIGTERM comes just before the SIGKILL that we are here for. */
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	setsid();
	prctl(PR_SET_NAME, "ibv-collector");
	dup2(events, STDIN_FILENO);
	closefrom(STDOUT_FILENO);

	struct pollfd watched[] = { { STDIN_FILENO, POLLIN },
				    { (int)syscall(SYS_pidfd_open, program, 0), POLLIN } };

	uint64_t now = clock_ns(CLOCK_REALTIME);

	for (bool program_runs = true;;) {
		bool changed = update_links(STDIN_FILENO, in_memory, directory);

		if (!collect_all(in_memory, directory, now) && !program_runs && !changed)
			break;
		/*
		 * Those that ended while we copied must not seem to have outlived the one copied.
		 */
		if (!poll(watched, program_runs ? 2 : 1, 0)) {
			poll(watched, program_runs ? 2 : 1, changed ? SOON_MS : SELDOM_MS);
			now = clock_ns(CLOCK_REALTIME);
		}
		if (!program_runs || (!watched[1].revents && !(kill(program, 0) && errno == ESRCH)))
			continue;
		close(watched[1].fd);
		program = find_descendant(in_memory);
		program_runs = program;
		watched[1].fd = program ? (int)syscall(SYS_pidfd_open, program, 0) : -1;
	}
	rmdir(in_memory);
	_exit(0);
}

/* The collector is no child of the program, which would find it in wait(). */
static bool spawn_collector(char *in_memory, const char *directory)
{
	if (!mkdtemp(in_memory))
		return false;

	int events = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
	pid_t program = getpid();
	pid_t pid = inotify_add_watch(events, in_memory,
				      IN_CREATE | IN_DELETE | IN_ATTRIB | IN_CLOSE_WRITE) < 0 ?
			    -1 :
			    fork();

	if (!pid && !fork())
		run_collector(in_memory, directory, program, events);
	if (!pid)
		_exit(0);
	if (pid < 0) {
		rmdir(in_memory);
		return false;
	}
	waitpid(pid, NULL, 0);
	close(events);
	return true;
}

static bool can_create_in(const char *directory)
{
	int fd = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);

	return fd >= 0 && !close(fd) && !access(directory, W_OK);
}

void collector_start(const char *directory)
{
	char in_memory[] = IN_MEMORY "XXXXXX";
	char absolute[PATH_MAX];
	struct statfs filesystem;

	unsetenv(ENV_FLIGHT);
	unsetenv(ENV_COLLECTED);
	if ((!create_directories(directory, 0777) && errno != EEXIST) ||
	    !realpath(directory, absolute) || statfs(absolute, &filesystem) ||
	    !can_create_in(absolute)) {
		if (errno != ENOSPC && errno != EDQUOT && errno != EIO)
			exit_with_errno(EXIT_OURS, "cannot keep flight recorders in %s", directory);
		print_errno("the program runs without its flight recorder in %s", directory);
	} else if (filesystem.f_type == TMPFS_MAGIC) {
		setenv(ENV_FLIGHT, absolute, 1);
	} else if (!spawn_collector(in_memory, absolute)) {
		print_errno(
			"the program runs without its flight recorder in %s, which needs /dev/shm",
			directory);
	} else {
		setenv(ENV_FLIGHT, in_memory, 1);
		setenv(ENV_COLLECTED, "1", 1);
		if (getpid() == 1)
			print_message(
				"a container ends with its first process, before anything is copied to "
				"%s; use a volume in memory, or start the program from a shell",
				directory);
	}
}

void collect_leftovers(const char *directory)
{
	DIR *listing = opendir(directory);
	struct buf link = { 0 };

	for (const struct dirent *entry; listing && (entry = readdir(listing));) {
		char target[PATH_MAX] = "";

		if (readlink(path_in(&link, directory, entry->d_name), target, sizeof(target) - 1) <
			    0 ||
		    strncmp(target, IN_MEMORY, strlen(IN_MEMORY)) != 0 || strstr(target, "/..") ||
		    strcmp(basename(target), entry->d_name) != 0)
			continue;
		collect(target, buf_text(&link), 0);
	}
	if (listing)
		closedir(listing);
	buf_free(&link);
}
