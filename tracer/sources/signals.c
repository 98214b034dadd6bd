// SPDX-License-Identifier: MIT
#include "signals.h"

#include <errno.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "launch.h"
#include "status.h"
#include "text/message.h"
#include "witness/witness.h"

/* A scheduler signals the processes of a job one after another, within this time. */
#define SWEEP_TIME (50 * MILLISECOND)
/* Only a witness that someone has stopped takes this many seconds to answer. */
#define ANSWER_SECONDS 5

void signals_hold(void)
{
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
}

void signals_open(struct signals *signals, struct signal_state *before)
{
	struct sigaction action;
	sigset_t all;

	*signals = (struct signals){ .in_group.socket = -1, .outside.socket = -1 };
	for (int number = 1; number < NSIG; number++) {
		if (!sigaction(number, NULL, &action) && action.sa_handler == SIG_IGN)
			sigaddset(&signals->ignored, number);
	}
	sigfillset(&all);
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, &before->on_child);
	sigprocmask(SIG_BLOCK, &all, &before->mask);
	signals->fd = signalfd(-1, &all, SFD_NONBLOCK | SFD_CLOEXEC);
	if (signals->fd < 0)
		exit_with_errno(EXIT_OURS, "signalfd");
}

void signals_restore(const struct signal_state *before)
{
	sigaction(SIGCHLD, &before->on_child, NULL);
	sigprocmask(SIG_SETMASK, &before->mask, NULL);
}

static struct witness start_witness(const char *path, short flags, const char *to_remove)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	struct witness witness;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		exit_with_errno(EXIT_OURS, "cannot create a socket");
	setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ ANSWER_SECONDS },
		   sizeof(struct timeval));
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, flags);
	errno = posix_spawn(&witness.pid, path, &actions, &attributes,
			    (char *[]){ WITNESS_PROGRAM, NULL }, environ);
	if (errno)
		exit_with_errno(EXIT_OURS, "cannot run %s", path);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	close(ends[1]);
	witness.socket = ends[0];
	/* As an argument, the path would make 'pkill -f ibvtrace' find the witness too. */
	send(witness.socket, to_remove, strlen(to_remove) + 1, MSG_NOSIGNAL);
	return witness;
}

void signals_start_witnesses(struct signals *signals, const char *socket_path)
{
	char *path = module_path(WITNESS_PROGRAM, "tracer/witness");

	signals->in_group = start_witness(path, 0, "");
	signals->outside = start_witness(path, POSIX_SPAWN_SETSID, socket_path);
	free(path);
}

static void stop_witness(struct witness *witness)
{
	if (witness->socket < 0)
		return;
	/* If it has died and was reaped, its pid may be another process's by now. */
	if (!waitpid(witness->pid, NULL, WNOHANG) && !kill(witness->pid, SIGKILL))
		waitpid(witness->pid, NULL, 0);
	close(witness->socket);
	witness->socket = -1;
}

void signals_stop_witnesses(struct signals *signals)
{
	stop_witness(&signals->in_group);
	stop_witness(&signals->outside);
}

bool signals_is_witness(const struct signals *signals, pid_t pid)
{
	return pid == signals->in_group.pid || pid == signals->outside.pid;
}

static bool has_seen(struct witness *witness, int number, uint32_t wait_ns)
{
	struct witness_question question = { number, wait_ns };
	uint8_t seen = 0;

	if (send(witness->socket, &question, sizeof(question), MSG_NOSIGNAL) < 0 ||
	    TEMP_FAILURE_RETRY(recv(witness->socket, &seen, 1, 0)) != 1)
		stop_witness(witness);
	return seen;
}

/* Whether CMD has got the signal from its sender already. Asking also clears it at the witness. */
static bool reached_command(struct signals *signals, const struct signalfd_siginfo *info,
			    pid_t command)
{
	int number = (int)info->ssi_signo;
	bool shares_group = getpgid(command) == getpgrp();
	bool repeats = (pid_t)info->ssi_pid == signals->lone_sender &&
		       clock_ns(CLOCK_MONOTONIC) - signals->lone_at < SWEEP_TIME;
	bool reached = has_seen(shares_group ? &signals->in_group : &signals->outside, number,
				repeats ? 0 : SWEEP_TIME);

	has_seen(shares_group ? &signals->outside : &signals->in_group, number, 0);
	if (!reached) {
		signals->lone_sender = (pid_t)info->ssi_pid;
		signals->lone_at = clock_ns(CLOCK_MONOTONIC);
	}
	/* What CMD sends to its parent or its group is not meant to come back. */
	return reached || (pid_t)info->ssi_pid == command;
}

/* A shell waits for us, and not for CMD, to stop after Ctrl-Z. */
static void stop_with_command(struct signals *signals, pid_t command)
{
	siginfo_t stopped = { 0 };
	sigset_t set;

	if (!signals->stop_pending ||
	    (command && !waitid(P_PID, command, &stopped, WSTOPPED | WNOHANG | WNOWAIT) &&
	     !stopped.si_pid))
		return;
	sigemptyset(&set);
	sigaddset(&set, signals->stop_pending);
	raise(signals->stop_pending);
	signals->stop_pending = 0;
	pthread_sigmask(SIG_UNBLOCK, &set, NULL);
	pthread_sigmask(SIG_BLOCK, &set, NULL);
}

/* While CMD runs, it may have a use for any but the usual four. */
static bool asks_to_stop(int number, pid_t command)
{
	if (command)
		return number == SIGINT || number == SIGTERM || number == SIGHUP ||
		       number == SIGQUIT;
	return number != SIGUSR1 && number != SIGUSR2 && number != SIGWINCH && number != SIGURG;
}

/* The kernel sends SIGPIPE and SIGXFSZ in the name of the writer, whose write then fails too. */
static bool is_our_own(const struct signalfd_siginfo *info)
{
	return (info->ssi_signo == SIGCHLD && info->ssi_code > 0) || info->ssi_code == SI_TIMER ||
	       (pid_t)info->ssi_pid == getpid();
}

int signals_pass_on(struct signals *signals, pid_t command)
{
	struct signalfd_siginfo info;
	int stop = 0;

	while (read(signals->fd, &info, sizeof(info)) == sizeof(info)) {
		int number = (int)info.ssi_signo;

		if (is_our_own(&info))
			continue;
		if (command && !reached_command(signals, &info, command)) {
			if (info.ssi_code == SI_QUEUE)
				sigqueue(command, number,
					 (union sigval){ .sival_ptr = (void *)info.ssi_ptr });
			else
				kill(command, number);
		}
		if (number == SIGTSTP || number == SIGTTIN || number == SIGTTOU)
			signals->stop_pending = number;
		else if (number == SIGCONT)
			signals->stop_pending = 0;
		else if (asks_to_stop(number, command) && !sigismember(&signals->ignored, number))
			stop = number;
	}
	stop_with_command(signals, command);
	return stop;
}
