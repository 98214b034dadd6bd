// SPDX-License-Identifier: MIT
#include "pipe.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

/* A live run lasts while ibvtrace has children, so the command runs in an orphan. */
static void __attribute__((noreturn)) run_in_orphan(const char *command, int input)
{
	pid_t orphan = fork();

	if (orphan)
		_exit(orphan < 0 ? errno : 0);
	/* What an interrupt makes ibvtrace print is the most wanted part of a trace. */
	signal(SIGINT, SIG_IGN);
	signal(SIGQUIT, SIG_IGN);
	dup2(input, STDIN_FILENO);
	_exit(system(command) != 0); // NOLINT(cert-env33-c): the user has asked for a shell.
}

int pipe_to_command(const char *command, int *done)
{
	int data[2];
	int alive[2];
	int status = 0;

	if (pipe2(data, O_CLOEXEC) || pipe2(alive, O_CLOEXEC))
		return -1;

	pid_t child = fork();

	if (child < 0)
		return -1;
	if (!child) {
		close(data[1]);
		run_in_orphan(command, data[0]);
	}
	close(data[0]);
	close(alive[1]);
	waitpid(child, &status, 0);
	errno = WEXITSTATUS(status);
	*done = alive[0];
	return errno ? -1 : data[1];
}

void wait_for_piped_command(int done)
{
	char byte;

	while (read(done, &byte, 1) < 0 && errno == EINTR)
		continue;
	close(done);
}
