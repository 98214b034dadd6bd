// SPDX-License-Identifier: MIT
#include "tap.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <libgen.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "packets.h"
#include "status.h"
#include "text/buf.h"
#include "text/message.h"

/* Enough for the transport headers of tunnelled RoCE over IPv6; payload is not wanted. */
#define SNAP_LENGTH "192"
#define READY "listening on "
#define MOST_TRIES 500
#define RETRY_DELAY (10 * MILLISECOND)

static void add_interface(char ***argv, size_t *count, char *name)
{
	*APPEND(*argv, *count) = "-i";
	*APPEND(*argv, *count) = name;
}

/* The one beside this program, installed or in the build, comes before that on the PATH. */
static void exec_rdmadump(char **argv)
{
	static const char *const places[] = { "rdmadump", "../rdmadump/rdmadump" };
	char *self = realpath("/proc/self/exe", NULL);
	const char *directory = self ? dirname(self) : NULL;
	struct buf path = { 0 };

	for (size_t i = 0; directory && i < COUNT(places); i++) {
		path.length = 0;
		buf_printf(&path, "%s/%s", directory, places[i]);
		execv(buf_text(&path), argv);
	}
	execvp(argv[0], argv);
	print_errno("cannot run rdmadump");
	buf_free(&path);
	free(self);
}

static _Noreturn void become_rdmadump(const char *interfaces)
{
	static char *const fixed[] = { "rdmadump", "-p", "-s", SNAP_LENGTH, "-w", "-" };
	char *list = duplicate_text(interfaces, strlen(interfaces));
	glob_t devices = { 0 };
	char **argv = NULL;
	size_t count = 0;

	for (size_t i = 0; i < COUNT(fixed); i++)
		*APPEND(argv, count) = fixed[i];
	if (!*interfaces)
		glob("/sys/class/infiniband/*", 0, NULL, &devices);
	for (size_t i = 0; i < devices.gl_pathc; i++)
		add_interface(&argv, &count, basename(devices.gl_pathv[i]));
	for (char *name; *interfaces && (name = strsep(&list, ","));)
		add_interface(&argv, &count, name);
	*APPEND(argv, count) = NULL;
	exec_rdmadump(argv);
	_exit(EXIT_NOT_FOUND);
}

static bool read_line(int fd, struct buf *line)
{
	char byte = 0;

	line->length = 0;
	while (byte != '\n' && TEMP_FAILURE_RETRY(read(fd, &byte, 1)) == 1)
		buf_char(line, byte);
	return line->length;
}

/* Passes on what rdmadump says, until it listens if `until_ready`. Returns whether it does. */
static bool relay_messages(int from, int to, bool until_ready)
{
	struct buf line = { 0 };
	bool ready = false;

	while (!(ready && until_ready) && read_line(from, &line)) {
		ready = strstr(buf_text(&line), READY);
		if (!ready)
			buf_flush(&line, to);
	}
	buf_free(&line);
	return ready;
}

/* Anyone can connect to an abstract name, or take it. */
static bool is_our_user(int socket)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);

	return !getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) && peer.uid == geteuid();
}

/* Returns the socket of the last recorder, once that one has finished too. */
static int serve_recorders(int listener, int first)
{
	struct pollfd *watched = NULL;
	size_t count = 0;

	*APPEND(watched, count) = (struct pollfd){ listener, POLLIN };
	for (int joined = first;; joined = accept(listener, NULL, NULL)) {
		if (joined >= 0 && is_our_user(joined) && dprintf(joined, READY "\n") > 0)
			*APPEND(watched, count) = (struct pollfd){ joined, POLLIN };
		else if (joined >= 0)
			close(joined);
		if (count == 1)
			return -1;
		poll(watched, count, -1);
		for (size_t i = count - 1; i > 0; i--) {
			if (watched[i].revents && count == 2)
				return watched[i].fd;
			if (watched[i].revents) {
				close(watched[i].fd);
				watched[i] = watched[--count];
			}
		}
	}
}

/*
 * The supervisor outlives the rank that started it, whose exit a launcher must see at once. It is
 * no child of the recorder, which waits for all of those, and is out of reach of Ctrl-C.
 */
static _Noreturn void supervise(int listener, int file, const char *interfaces)
{
	int messages[2];

	if (fork())
		_exit(0);
	setsid();
	signal(SIGPIPE, SIG_IGN);
	dup2(listener, STDIN_FILENO);
	dup2(file, STDOUT_FILENO);
	closefrom(STDERR_FILENO);

	int first = accept4(STDIN_FILENO, NULL, NULL, SOCK_CLOEXEC);
	pid_t pid = first < 0 || pipe2(messages, O_CLOEXEC) ? -1 : fork();

	if (pid < 0)
		_exit(EXIT_OURS);
	if (!pid) {
		dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
		dup2(messages[1], STDERR_FILENO);
		become_rdmadump(interfaces);
	}
	close(messages[1]);

	int last = relay_messages(messages[0], first, true) ? serve_recorders(STDIN_FILENO, first) :
							      -1;

	close(STDIN_FILENO);
	kill(pid, SIGTERM);
	relay_messages(messages[0], last, false);
	waitpid(pid, NULL, 0);
	_exit(0);
}

static bool start_supervisor(int listener, int directory, const char *interfaces)
{
	int file = openat(directory, WIRE_FILE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	pid_t pid = file < 0 ? -1 : fork();

	if (!pid)
		supervise(listener, file, interfaces);
	if (file >= 0)
		close(file);
	return pid > 0 && waitpid(pid, NULL, 0) == pid;
}

/* The ranks of a job share the directory above their own, and find each other by its inode. */
static socklen_t name_capture(struct sockaddr_un *address, int directory)
{
	struct stat job = { 0 };

	fstatat(directory, "..", &job, 0);
	*address = (struct sockaddr_un){ AF_UNIX };
	return offsetof(struct sockaddr_un, sun_path) + 1 +
	       sprintf(address->sun_path + 1, "ibvtrace-wire-%u-%jx-%jx", geteuid(),
		       (uintmax_t)job.st_dev, (uintmax_t)job.st_ino);
}

/* Joins this host's capture, or starts it. Returns whether packets are being captured. */
static bool join_capture(struct tap *tap, int directory, const char *interfaces, bool *started)
{
	struct sockaddr_un address;
	socklen_t length = name_capture(&address, directory);
	int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	*started = !bind(listener, (struct sockaddr *)&address, length) &&
		   !listen(listener, SOMAXCONN);
	tap->socket = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	bool connected = !connect(tap->socket, (struct sockaddr *)&address, length) &&
			 is_our_user(tap->socket);

	if (*started && !(connected && start_supervisor(listener, directory, interfaces))) {
		print_errno("--wire: cannot start the capture");
		connected = false;
	}
	close(listener);
	if (connected && relay_messages(tap->socket, STDERR_FILENO, true))
		return true;
	close(tap->socket);
	tap->socket = -1;
	return false;
}

bool tap_start(struct tap *tap, int directory, const char *interfaces)
{
	bool started = false;

	tap->socket = -1;
	if (!interfaces)
		return true;

	/* Another rank's capture may be just about to listen, or just ending. */
	for (int tries = 0; tries < MOST_TRIES && !started; tries++) {
		if (join_capture(tap, directory, interfaces, &started))
			return true;
		nanosleep(&(struct timespec){ .tv_nsec = RETRY_DELAY }, NULL);
	}
	print_message(
		"--wire: the capture did not start; --wire=INTERFACE names what to capture on");
	return false;
}

void tap_stop(struct tap *tap)
{
	if (tap->socket < 0)
		return;
	shutdown(tap->socket, SHUT_WR);
	relay_messages(tap->socket, STDERR_FILENO, false);
	close(tap->socket);
	tap->socket = -1;
}
