// SPDX-License-Identifier: MIT
/*
 * The supervisor's process. It has its own session, so that nothing meant for the command stops or
 * ends it, and it lives until the command's last descendant and connection have ended.
 */
#include "supervisor.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/descriptors.h"
#include "base/memory.h"
#include "host/smc.h"
#include "text/message.h"

/* This is Linux's default for fs.nr_open. */
#define MOST_DESCRIPTORS (1 << 20)
#define CONTROL_FD 3

struct probes *probes;

static void answer(bool yes)
{
	send(CONTROL_FD, &yes, sizeof(yes), MSG_NOSIGNAL);
}

static void silence(int fd)
{
	int null = open("/dev/null", O_RDWR);

	if (null != fd) {
		dup2(null, fd);
		close(null);
	}
}

/* Whoever reads from an inherited pipe must see its end when the command ends. */
static void leave_command(int control)
{
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	setsid();
	prctl(PR_SET_NAME, SMC_SUPERVISOR_NAME);
	dup2(control, CONTROL_FD);
	syscall(SYSCALL_CLOSE_RANGE, CONTROL_FD + 1, ~0U, 0);
	silence(STDIN_FILENO);
	silence(STDOUT_FILENO);
	if (control == STDERR_FILENO || fcntl(STDERR_FILENO, F_GETFD) < 0)
		silence(STDERR_FILENO);
	if (chdir("/"))
		print_errno("cannot leave the working directory");
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ MOST_DESCRIPTORS, MOST_DESCRIPTORS });
	raise_descriptor_limit();
}

static bool take_charge(pid_t command, struct buf *why)
{
	int fd = socket(AF_INET, SOCK_STREAM, SMC_IP_PROTOCOL);

	if (fd < 0) {
		buf_str(why, "switching their sockets needs Linux 6.11 or later");
		return false;
	}
	close(fd);
	if (!trace_command(command)) {
		buf_printf(why, "cannot trace the command (%s), perhaps since a debugger does",
			   strerror(errno));
		return false;
	}
	probes = probes_switch_sockets(reporting.require, why);
	return probes;
}

/* rdmarun asks for the summary when the command has ended, and may be killed before that. */
static void say_goodbye(bool is_asked)
{
	uint64_t lost = probes_lost(probes);

	if (is_asked && lost)
		print_message("lost %llu records, so some connections were not counted or guarded",
			      (unsigned long long)lost);
	if (is_asked)
		answer(summarize() && !lost);
	silence(STDERR_FILENO);
	silence(CONTROL_FD);
}

static void wait_for_work(int signals, int control, uint64_t until)
{
	struct pollfd *waits = NULL;
	struct signalfd_siginfo info;
	size_t count = 0;
	uint64_t now = clock_ns(CLOCK_MONOTONIC), left = until > now ? until - now : 0;

	*APPEND(waits, count) = (struct pollfd){ signals, POLLIN };
	*APPEND(waits, count) = (struct pollfd){ probes_fd(probes), POLLIN };
	*APPEND(waits, count) = (struct pollfd){ control, POLLIN };
	add_transfer_waits(&waits, &count);
	ppoll(waits, count,
	      until == NEVER ? NULL : &(struct timespec){ left / SECOND, left % SECOND }, NULL);
	while (waits[0].revents && read(signals, &info, sizeof(info)) > 0)
		continue;
	free(waits);
}

static void supervise(void)
{
	sigset_t child;
	int control = CONTROL_FD;
	/* When the first process of a container ends, the kernel kills all others. */
	bool must_deliver_first = getppid() == 1, is_asked = false;

	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);

	int signals = signalfd(-1, &child, SFD_NONBLOCK);

	for (;;) {
		char byte;
		ssize_t got =
			control >= 0 && !is_asked ? recv(control, &byte, 1, MSG_DONTWAIT) : -1;
		bool has_threads = serve_threads();
		uint64_t until = advance_transfers(), review_at = review_connections();

		is_asked |= got > 0;
		if (got == 0 || (is_asked && !(must_deliver_first && has_undelivered_data()))) {
			say_goodbye(is_asked);
			control = -1;
			is_asked = false;
		}
		if (control < 0 && !has_threads && !has_connections())
			return;
		wait_for_work(signals, is_asked ? -1 : control, MIN(until, review_at));
	}
}

int start_supervisor(pid_t command, struct buf *why)
{
	char reason[1024];
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		exit_with_errno(EXIT_TROUBLE, "cannot create a Unix socket");

	pid_t pid = fork();

	if (pid < 0)
		exit_with_errno(EXIT_TROUBLE, "cannot start a process");
	if (pid == 0) {
		close(ends[0]);
		leave_command(ends[1]);
		if (take_charge(command, why)) {
			reporting.is_supervised = true;
			answer(true);
			supervise();
		} else {
			send(CONTROL_FD, buf_text(why), strlen(buf_text(why)), MSG_NOSIGNAL);
		}
		_exit(0);
	}
	close(ends[1]);

	ssize_t size = recv(ends[0], reason, sizeof(reason) - 1, 0);

	if (size == sizeof(bool))
		return ends[0];
	reason[MAX(size, 0)] = '\0';
	reason[strcspn(reason, "\n")] = '\0';
	buf_str(why, *reason ? reason : "the supervisor died");
	close(ends[0]);
	waitpid(pid, NULL, 0);
	return -1;
}
