// SPDX-License-Identifier: MIT
#include "child.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/descriptors.h"
#include "host/proc.h"
#include "launch.h"
#include "options/inject.h"
#include "status.h"
#include "text/message.h"

static void spawn(struct child *child, const struct options *options,
		  const struct listener *listener, const struct signal_state *before)
{
	int ends[2];
	char byte;

	launch_check(options->operands[0]);
	/* Daemons become our children, so that we can wait for them. */
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	if (pipe2(ends, O_CLOEXEC) || (child->pid = fork()) < 0)
		exit_with_errno(EXIT_OURS, "cannot start a process");
	if (!child->pid) {
		signals_restore(before);
		listener_advertise(listener);
		if (options->drop)
			setenv(ENV_DROP, "1", 1);
		else
			unsetenv(ENV_DROP);
		inject_export(options);

		int status = launch_exec(options->operands);

		/* A good exec closes the pipe instead. */
		(void)!write(ends[1], "", 1);
		_exit(status);
	}
	close(ends[1]);
	child->started = TEMP_FAILURE_RETRY(read(ends[0], &byte, 1)) != 1;
	close(ends[0]);
}

void child_start(struct child *child, const struct options *options,
		 const struct listener *listener)
{
	struct signal_state before;

	*child = (struct child){ 0 };
	signals_open(&child->signals, &before);
	signals_start_witnesses(&child->signals, listener->path);
	if (options->operands[0])
		spawn(child, options, listener, &before);

	raise_descriptor_limit();
}

int child_read_signals(struct child *child)
{
	return signals_pass_on(&child->signals, child->ended ? 0 : child->pid);
}

static bool has_descendants(const struct child *child)
{
	struct pid_list children = { 0 };
	bool found = false;

	proc_add_children(&children, getpid());
	for (size_t i = 0; i < children.count; i++) {
		/* A helper that has no exit signal is not waited for, and waitid() fails for it. */
		found |= !signals_is_witness(&child->signals, children.pids[i]) &&
			 !waitid(P_PID, children.pids[i], &(siginfo_t){ 0 },
				 WEXITED | WNOHANG | WNOWAIT);
	}
	free(children.pids);
	return found;
}

pid_t child_reap(struct child *child, int *wait_status)
{
	pid_t pid = waitpid(-1, wait_status, WNOHANG);

	if (pid > 0 && pid == child->pid) {
		child->ended = true;
		child->wait_status = *wait_status;
	}
	/* The witnesses are our children too, and would otherwise be waited for like daemons. */
	if (pid > 0 && child->ended && !has_descendants(child))
		signals_stop_witnesses(&child->signals);
	return pid;
}

void child_close(struct child *child)
{
	signals_stop_witnesses(&child->signals);
	close(child->signals.fd);
}
