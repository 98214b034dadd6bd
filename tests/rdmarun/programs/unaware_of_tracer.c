// SPDX-License-Identifier: MIT
/* Does what would go differently under a careless tracer, and fails if it does. */
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : errx(1, "line %d: %s", __LINE__, #condition))

static char pattern[1000000], received[sizeof(pattern)];

static void wait_until_asleep(pid_t pid)
{
	char path[64], text[256] = "";

	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	while (!strstr(text, ") S ")) {
		int fd = open(path, O_RDONLY);

		CHECK(read(fd, text, sizeof(text) - 1) > 0);
		close(fd);
		usleep(1000);
	}
}

static void check_success(pid_t child)
{
	int status;

	CHECK(waitpid(child, &status, 0) == child && status == 0);
}

/* The child sends its blocked parent a signal that it ignores, and then reads or writes. */
static pid_t disturb(int fd, size_t to_write)
{
	pid_t child = fork();

	if (child)
		return child;
	wait_until_asleep(getppid());
	kill(getppid(), SIGWINCH);
	usleep(50000);
	if (to_write) {
		CHECK(write(fd, pattern + sizeof(pattern) - to_write, to_write) ==
		      (ssize_t)to_write);
	} else {
		CHECK(fread(received, sizeof(received), 1, fdopen(fd, "r")) == 1);
		CHECK(memcmp(received, pattern, sizeof(pattern)) == 0);
	}
	_exit(0);
}

static void check_ignored_signals(void)
{
	struct epoll_event event = { EPOLLIN };
	int pipe_ends[2], sockets[2], epoll = epoll_create1(0), file = memfd_create("pattern", 0);
	off_t offset = 0;

	CHECK(!pipe(pipe_ends) && !socketpair(AF_UNIX, SOCK_STREAM, 0, sockets));
	CHECK(write(file, pattern, sizeof(pattern)) == sizeof(pattern));

	pid_t child = disturb(pipe_ends[0], 0);

	CHECK(write(pipe_ends[1], pattern, sizeof(pattern)) == sizeof(pattern));
	check_success(child);

	child = disturb(sockets[0], 0);
	CHECK(sendfile(sockets[1], file, &offset, sizeof(pattern)) == sizeof(pattern));
	CHECK(offset == sizeof(pattern));
	check_success(child);

	CHECK(write(sockets[1], pattern, 100) == 100);
	child = disturb(sockets[1], sizeof(pattern) - 100);
	CHECK(recv(sockets[0], received, sizeof(received), MSG_WAITALL) == sizeof(received));
	CHECK(memcmp(received, pattern, sizeof(pattern)) == 0);
	check_success(child);

	epoll_ctl(epoll, EPOLL_CTL_ADD, pipe_ends[0], &event);
	child = disturb(pipe_ends[1], 1);
	CHECK(epoll_wait(epoll, &event, 1, -1) == 1);
	check_success(child);
}

static void check_job_control(void)
{
	pid_t child = fork();
	int status;

	if (!child)
		_exit(raise(SIGSTOP));
	CHECK(waitpid(child, &status, WUNTRACED) == child && WSTOPSIG(status) == SIGSTOP);
	usleep(50000);
	CHECK(waitpid(child, &status, WNOHANG) == 0);
	kill(child, SIGCONT);
	check_success(child);
}

static void check_debuggers(void)
{
	pid_t child = fork();
	int status;

	if (!child)
		_exit(ptrace(PTRACE_TRACEME, 0, 0, 0) != 0);
	check_success(child);

	child = fork();
	if (!child)
		_exit(pause());
	CHECK(ptrace(PTRACE_SEIZE, child, 0, 0) == 0);
	kill(child, SIGKILL);
	CHECK(waitpid(child, &status, 0) == child && status == SIGKILL);
}

int main(void)
{
	for (size_t i = 0; i < sizeof(pattern); i++)
		pattern[i] = (char)(i % 251);
	check_ignored_signals();
	check_job_control();
	check_debuggers();
	return 0;
}
