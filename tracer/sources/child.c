#include "child.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "launch.h"
#include "status.h"
#include "text/message.h"

static const int stop_signals[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT };

/* What the program must inherit as it would have without us. */
struct inheritance {
	sigset_t mask;
	struct sigaction on_child;
};

static sigset_t signals_to_take(void)
{
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; i < COUNT(stop_signals); i++) {
		struct sigaction action;

		/* Under nohup, for one. */
		if (!sigaction(stop_signals[i], NULL, &action) && action.sa_handler != SIG_IGN)
			sigaddset(&set, stop_signals[i]);
	}
	sigaddset(&set, SIGUSR1);
	sigaddset(&set, SIGUSR2);
	sigaddset(&set, SIGCHLD);
	return set;
}

void child_hold_signals(void)
{
	sigset_t set = signals_to_take();

	sigprocmask(SIG_BLOCK, &set, NULL);
}

static int take_signals(struct inheritance *before)
{
	sigset_t set = signals_to_take();

	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, &before->on_child);
	sigprocmask(SIG_BLOCK, &set, &before->mask);

	int fd = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);

	if (fd < 0)
		exit_with_errno(EXIT_OURS, "signalfd");
	return fd;
}

static void spawn(struct child *child, const struct options *options,
		  const struct listener *listener, const struct inheritance *before)
{
	int ends[2];
	char byte;

	launch_check(options->operands[0]);
	/* Daemons become our children, so that we can wait for them. */
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	if (pipe2(ends, O_CLOEXEC) || (child->pid = fork()) < 0)
		exit_with_errno(EXIT_OURS, "cannot start a process");
	if (!child->pid) {
		sigaction(SIGCHLD, &before->on_child, NULL);
		sigprocmask(SIG_SETMASK, &before->mask, NULL);
		listener_advertise(listener);
		if (options->drop)
			setenv(ENV_DROP, "1", 1);
		else
			unsetenv(ENV_DROP);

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
	struct inheritance before;
	struct rlimit files;

	*child = (struct child){ .signal_fd = take_signals(&before) };
	if (options->operands[0])
		spawn(child, options, listener, &before);

	/* A closed pipe or a file at its limit is an error to report, and must not end us. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	if (!getrlimit(RLIMIT_NOFILE, &files)) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
}

int child_read_signals(struct child *child)
{
	struct signalfd_siginfo info;
	int stop = 0;

	while (read(child->signal_fd, &info, sizeof(info)) == sizeof(info)) {
		int number = (int)info.ssi_signo;

		if (number == SIGCHLD)
			continue;
		/* The terminal signals the whole group, as does a program that calls kill(0, ...).
		 */
		if (child->pid && !child->ended && info.ssi_code != SI_KERNEL &&
		    info.ssi_pid != (uint32_t)child->pid)
			kill(child->pid, number);
		if (number != SIGUSR1 && number != SIGUSR2)
			stop = number;
	}
	return stop;
}

pid_t child_reap(struct child *child, int *wait_status)
{
	pid_t pid = waitpid(-1, wait_status, WNOHANG);

	if (pid > 0 && pid == child->pid) {
		child->ended = true;
		child->wait_status = *wait_status;
	}
	return pid;
}
