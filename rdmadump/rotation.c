// SPDX-License-Identifier: MIT
#include "rotation.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <pwd.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/output_file.h"
#include "privileges.h"
#include "text/buf.h"
#include "text/message.h"

struct rotation {
	int socket;
	pid_t creator;
};

union descriptor_message {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int))];
};

static bool is_input(const char *path, const char *input)
{
	struct stat out;
	struct stat in;

	if (!input || stat(path, &out) || !S_ISREG(out.st_mode))
		return false;
	if (strcmp(input, "-") != 0 ? stat(input, &in) : fstat(STDIN_FILENO, &in))
		return false;
	return in.st_dev == out.st_dev && in.st_ino == out.st_ino;
}

/* Anyone can foresee the names of a series, and plant a link or a file in a shared directory. */
static int create_anew(const char *path)
{
	unlink(path);

	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd >= 0)
		give_to_sudo_user(fd);
	return fd;
}

static int create(const char *path, const char *input, int (*open_file)(const char *path))
{
	if (is_input(path, input)) {
		print_message("%s is the file being read: writing it would destroy it", path);
		return -EINVAL;
	}

	int fd = open_file(path);

	if (fd >= 0)
		return fd;
	print_errno("cannot write %s", path);
	return -errno;
}

int create_capture(const char *path, const char *input)
{
	return create(path, input, create_output_file);
}

/* The state of the process that creates the files. */
struct series {
	const struct options *options;
	uint64_t number;
	char stem[PATH_MAX]; /* the last name with its time, and without a number */
	char **names;	     /* of the files that are kept, oldest first */
	size_t count;
	bool has_failed;
};

/* A name with the time in it needs a number only if several files could share that time. */
static char *next_name(struct series *series, uint64_t time)
{
	const struct options *options = series->options;
	time_t second = (time_t)(time / SECOND);
	struct buf name = { 0 };
	char path[PATH_MAX];
	struct tm local;

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
	if (!options->rotate_seconds || !localtime_r(&second, &local) ||
	    !strftime(path, sizeof(path), options->write_path, &local))
		snprintf(path, sizeof(path), "%s", options->write_path);
#pragma GCC diagnostic pop

	bool is_unique = strcmp(path, options->write_path) != 0 &&
			 strcmp(path, series->stem) != 0 && !options->rotate_bytes &&
			 !options->rotate_packets;
	const char *extension = strrchr(path, '.');

	memcpy(series->stem, path, sizeof(path));
	series->number++;
	if (is_unique)
		return duplicate_text(path, sizeof(path));
	if (!extension || strchr(extension, '/') || extension == path || extension[-1] == '/')
		extension = path + strlen(path);
	buf_printf(&name, "%.*s.%05" PRIu64 "%s", (int)(extension - path), path, series->number,
		   extension);
	buf_text(&name);
	return name.data;
}

static void reap_commands(struct series *series, int flags)
{
	for (int status; waitpid(-1, &status, flags) > 0;) {
		if (status)
			print_message("-z: %s failed on a file", series->options->after_rotation);
		series->has_failed |= status != 0;
	}
}

/* The command is its user's choice, so it has that user's rights and not sudo's. */
static void run_command(struct series *series, const char *path)
{
	const struct options *options = series->options;
	struct buf argument = { 0 };
	pid_t child = fork();

	if (child < 0) {
		print_errno("-z: cannot run %s", options->after_rotation);
		series->has_failed = true;
	}
	if (child)
		return;
	if (options->user || getenv("SUDO_UID"))
		privileges_drop(options->user);
	buf_printf(&argument, "%s%s", *path == '-' ? "./" : "", path);
	execlp(options->after_rotation, options->after_rotation, buf_text(&argument), NULL);
	print_errno("-z: cannot run %s", options->after_rotation);
	_exit(EXIT_FAILURE);
}

/* -z has probably compressed the file, and so changed its name. */
static void delete_file(struct series *series, const char *path)
{
	static const char *const suffixes[] = { ".gz", ".bz2", ".xz", ".zst", ".lz4" };
	struct buf name = { 0 };

	unlink(path);
	for (size_t i = 0; series->options->after_rotation && i < COUNT(suffixes); i++) {
		name.length = 0;
		buf_printf(&name, "%s%s", path, suffixes[i]);
		if (!is_input(buf_text(&name), series->options->read_path))
			unlink(buf_text(&name));
	}
	buf_free(&name);
}

static int create_next(struct series *series, uint64_t time)
{
	const struct options *options = series->options;
	const struct passwd *user = options->user ? getpwnam(options->user) : NULL;
	char *name = next_name(series, time);
	int fd = create(name, options->read_path, create_anew);

	if (fd < 0) {
		free(name);
		return fd;
	}
	if (user && options->after_rotation && fchown(fd, user->pw_uid, user->pw_gid))
		print_errno("cannot give %s to %s", name, options->user);
	series->names = reallocate(series->names, series->count + 1, sizeof(char *));
	series->names[series->count++] = name;
	return fd;
}

/* Without --keep-files, only the current file's name is needed. */
static void forget_oldest(struct series *series)
{
	const char *newest = series->names[series->count - 1];

	if (series->count <= MAX(series->options->keep_files, 1))
		return;
	/* A name with the time in it may have come round again. */
	if (series->options->keep_files && strcmp(series->names[0], newest) != 0)
		delete_file(series, series->names[0]);
	free(series->names[0]);
	memmove(series->names, series->names + 1, --series->count * sizeof(char *));
}

/* A byte, with the descriptor if there is one. */
static void send_descriptor(int socket, int fd)
{
	union descriptor_message control = {
		.header = { .cmsg_len = CMSG_LEN(sizeof(fd)),
			    .cmsg_level = SOL_SOCKET,
			    .cmsg_type = SCM_RIGHTS },
	};
	struct msghdr message = {
		.msg_iov = &(struct iovec){ "", 1 },
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = fd >= 0 ? sizeof(control) : 0,
	};

	memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
	sendmsg(socket, &message, MSG_NOSIGNAL);
}

static _Noreturn void create_files(int socket, const struct options *options)
{
	struct series series = { options };
	bool is_open = false;
	uint64_t time;

	/* Signals meant for the capture leave it a backlog to write. This ends when it does. */
	signal(SIGINT, SIG_IGN);
	signal(SIGTERM, SIG_IGN);
	signal(SIGHUP, SIG_IGN);
	for (;;) {
		bool goes_on = read(socket, &time, sizeof(time)) == sizeof(time);
		const char *finished = is_open ? series.names[series.count - 1] : NULL;
		int fd = goes_on ? create_next(&series, time) : -1;

		if (goes_on)
			send_descriptor(socket, fd);
		if (finished && options->after_rotation)
			run_command(&series, finished);
		reap_commands(&series, goes_on ? WNOHANG : 0);
		if (!goes_on)
			_exit(series.has_failed ? EXIT_FAILURE : EXIT_SUCCESS);
		is_open = fd >= 0;
		if (is_open) {
			close(fd);
			forget_oldest(&series);
		}
	}
}

struct rotation *rotation_start(const struct options *options)
{
	struct rotation *rotation = allocate(sizeof(*rotation));
	int sockets[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets))
		exit_with_errno(EXIT_FAILURE, "cannot prepare to rotate files");
	rotation->socket = sockets[0];
	rotation->creator = fork();
	if (rotation->creator < 0)
		exit_with_errno(EXIT_FAILURE, "cannot prepare to rotate files");
	if (!rotation->creator) {
		close(sockets[0]);
		create_files(sockets[1], options);
	}
	close(sockets[1]);
	return rotation;
}

int rotation_next(struct rotation *rotation, uint64_t time)
{
	union descriptor_message control;
	char byte = 0;
	struct msghdr message = {
		.msg_iov = &(struct iovec){ &byte, 1 },
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = sizeof(control),
	};
	int fd = -EIO;

	if (TEMP_FAILURE_RETRY(send(rotation->socket, &time, sizeof(time), MSG_NOSIGNAL)) < 0 ||
	    TEMP_FAILURE_RETRY(recvmsg(rotation->socket, &message, MSG_CMSG_CLOEXEC)) != 1)
		print_message("cannot start the next file: the process that creates them has gone");
	else if (CMSG_FIRSTHDR(&message))
		memcpy(&fd, CMSG_DATA(&control.header), sizeof(fd));
	return fd;
}

bool rotation_end(struct rotation *rotation)
{
	int status = 0;

	close(rotation->socket);
	TEMP_FAILURE_RETRY(waitpid(rotation->creator, &status, 0));
	free(rotation);
	return !status;
}
