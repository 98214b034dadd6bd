// SPDX-License-Identifier: MIT
#include "link.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launch.h"
#include "status.h"
#include "text/message.h"

static void close_from(int first)
{
	if (!syscall(SYS_close_range, first, ~0U, 0))
		return;
	for (long fd = sysconf(_SC_OPEN_MAX) - 1; fd >= first; fd--)
		close((int)fd);
}

/* Whoever started us may be waiting for the end of our output, so the keeper holds none of it. */
static void keep_only(const int *fds)
{
	int copies[KEEPER_FDS];

	for (int i = 0; i < KEEPER_FDS; i++)
		copies[i] = fcntl(fds[i], F_DUPFD, KEEPER_FDS);
	for (int i = 0; i < KEEPER_FDS; i++)
		dup2(copies[i], i);
	close_from(KEEPER_FDS);
}

static _Noreturn void run_keeper(const char *program, const struct destination *destination,
				 const int *fds)
{
	struct keeper_message message = { KEEPER_TROUBLE };
	char recorders[16];

	setsid();
	(void)!(destination->url ? chdir("/") : fchdir(destination->directory));
	keep_only(fds);
	snprintf(recorders, sizeof(recorders), "%u", destination->job.local_ranks);
	signal(SIGTERM, SIG_IGN);
	if (fork() > 0) {
		close_from(0);
		wait(NULL);
		_exit(0);
	}
	execl(program, KEEPER_PROGRAM, destination->label, recorders, destination->url, NULL);
	snprintf(message.text, sizeof(message.text), "cannot run %s: %s", program, strerror(errno));
	send(KEEPER_SOCKET, &message, sizeof(message), MSG_NOSIGNAL);
	_exit(EXIT_OURS);
}

static pid_t fork_orphan(void)
{
	pid_t pid = fork();

	if (!pid && fork())
		_exit(0);
	if (pid > 0)
		waitpid(pid, NULL, 0);
	return pid;
}

void keeper_spawn(struct keeper *keeper, const struct destination *destination, int clock_page,
		  const char *clock_module)
{
	char *program = module_path(KEEPER_PROGRAM, "tracer/lttng");
	int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
	int module = open(clock_module, O_RDONLY | O_CLOEXEC);
	int ends[2];

	if (nothing < 0 || module < 0 ||
	    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		exit_with_errno(EXIT_OURS, "cannot start " KEEPER_PROGRAM);

	/*
	 * We will wait for all our children, and as a container's first process we would get even
	 * an orphan back. But wait() overlooks a child that has no exit signal, as long as it does
	 * not exec: so such a child is the keeper's parent.
	 */
	long pid = syscall(SYS_clone, 0, 0, 0, 0, 0);

	/*
	 * qemu-user refuses such a child. An orphan does as well anywhere but in a first process.
	 */
	if (pid < 0 && errno == EINVAL)
		pid = fork_orphan();
	if (pid < 0)
		exit_with_errno(EXIT_OURS, "cannot start " KEEPER_PROGRAM);
	if (!pid)
		run_keeper(program, destination,
			   (int[KEEPER_FDS]){ nothing, nothing, nothing, ends[1], clock_page,
					      module });
	*keeper = (struct keeper){ ends[0], .parent = (pid_t)pid };
	close(ends[1]);
	close(module);
	close(nothing);
	free(program);
}

static void note_trouble(struct keeper *keeper, const char *text)
{
	if (!*keeper->trouble)
		snprintf(keeper->trouble, sizeof(keeper->trouble), "%s", text);
}

/* Returns the next word, or -1 if there is none. */
static int hear(struct keeper *keeper, int flags)
{
	struct keeper_message message;

	if (keeper->gone)
		return -1;

	ssize_t size = TEMP_FAILURE_RETRY(recv(keeper->socket, &message, sizeof(message), flags));

	if (size < 0 && errno == EAGAIN)
		return -1;
	if (size != sizeof(message)) {
		note_trouble(keeper, KEEPER_PROGRAM " was killed");
		if (*keeper->home)
			scratch_remove(keeper->home);
		message.word = KEEPER_DONE;
	}
	keeper->gone = message.word == KEEPER_DONE;
	if (message.word == KEEPER_TROUBLE)
		note_trouble(keeper, message.text);
	if (message.word == KEEPER_READY)
		memcpy(keeper->home, message.text, sizeof(keeper->home) - 1);
	return (int)message.word;
}

bool keeper_await(struct keeper *keeper, enum keeper_word word)
{
	return hear(keeper, 0) == (int)word;
}

void keeper_tell(struct keeper *keeper, enum keeper_word word)
{
	struct keeper_message message = { word };

	send(keeper->socket, &message, sizeof(message), MSG_NOSIGNAL);
}

void keeper_listen(struct keeper *keeper)
{
	while (hear(keeper, MSG_DONTWAIT) >= 0)
		continue;
}

void keeper_dismiss(struct keeper *keeper)
{
	shutdown(keeper->socket, SHUT_WR);
	while (hear(keeper, 0) >= 0)
		continue;
	close(keeper->socket);
	waitpid(keeper->parent, NULL, __WCLONE);
}
