// SPDX-License-Identifier: MIT
/* Follows the command's threads with ptrace(2), and keeps them from noticing. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/list.h"
#include "base/memory.h"
#include "host/proc.h"
#include "supervisor.h"
#include "text/message.h"

#define PIDFD_OF_THREAD O_EXCL
#define CODE_SEGMENT_64 0x33
#define STOPS_AT_A_TIME 64

/* An event that is handled when its thread has stopped. */
struct request {
	struct link link;
	struct probe_socket_event event;
};

/* A debugger that waits, stopped, until the supervisor has let go of its target. */
struct debugger {
	struct link link;
	struct stop stop;
	pid_t target;
};

static struct list requests, debuggers;

bool trace_command(pid_t pid)
{
	return !ptrace(PTRACE_SEIZE, pid, 0,
		       PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE |
			       PTRACE_O_TRACEEXEC);
}

int copy_descriptor(pid_t thread, int fd)
{
	int handle = syscall(SYSCALL_PIDFD_OPEN, thread, PIDFD_OF_THREAD);

	if (handle < 0)
		return -1;

	int copy = syscall(SYSCALL_PIDFD_GETFD, handle, fd, 0);

	close(handle);
	return copy;
}

uint64_t ignored_signals(pid_t thread)
{
	uint64_t by_default = SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGURG) |
			      SIGNAL_BIT(SIGWINCH);
	uint64_t ignored = 0, caught = 0;

	proc_status_number(thread, "SigIgn:", 16, &ignored);
	proc_status_number(thread, "SigCgt:", 16, &caught);
	return ignored | (by_default & ~caught);
}

static void read_call(struct stop *stop)
{
	struct user_regs_struct regs;

	stop->number = -1;
	if (ptrace(PTRACE_GETREGS, stop->thread, 0, &regs) || regs.cs != CODE_SEGMENT_64)
		return;
	stop->number = regs.orig_rax;
	stop->result = regs.rax;
	memcpy(stop->arguments,
	       (uint64_t[]){ regs.rdi, regs.rsi, regs.rdx, regs.r10, regs.r8, regs.r9 },
	       sizeof(stop->arguments));
}

void set_result(struct stop *stop, long result)
{
	stop->result = result;
	ptrace(PTRACE_POKEUSER, stop->thread, offsetof(struct user, regs.rax), result);
}

static bool may_wait_on(pid_t thread, int fd)
{
	char text[64], *rest;

	proc_read(thread, "syscall", text, sizeof(text));

	long number = strtol(text, &rest, 10);

	return rest != text && (number == SYS_poll || number == SYS_ppoll || number == SYS_select ||
				number == SYS_pselect6 || (int)strtoul(rest, NULL, 16) == fd);
}

void interrupt_other_callers(const struct stop *stop)
{
	DIR *threads = opendir(proc_path(stop->thread, "task").text);

	if (!threads)
		return;
	for (const struct dirent *entry; (entry = readdir(threads));) {
		pid_t other = (pid_t)strtol(entry->d_name, NULL, 10);

		if (other > 0 && other != stop->thread &&
		    may_wait_on(other, (int)stop->arguments[0]))
			ptrace(PTRACE_INTERRUPT, other, 0, 0);
	}
	closedir(threads);
}

/* Lets the debuggers that want the thread try again. */
static void resume_debuggers_of(pid_t thread)
{
	list_for_each(struct debugger, debugger, &debuggers, link) {
		if (debugger->target != thread)
			continue;
		if (debugger->stop.thread != thread)
			ptrace(PTRACE_CONT, debugger->stop.thread, 0, debugger->stop.signal);
		list_remove(&debuggers, &debugger->link);
		free(debugger);
	}
}

void resume(const struct stop *stop)
{
	bool is_wanted = false;

	list_for_each(struct debugger, debugger, &debuggers, link)
		is_wanted |= debugger->target == stop->thread;
	if (is_wanted && !stop->awaits_own_signal) {
		ptrace(PTRACE_DETACH, stop->thread, 0, stop->signal);
		resume_debuggers_of(stop->thread);
	} else {
		ptrace(stop->is_group_stop ? PTRACE_LISTEN : PTRACE_CONT, stop->thread, 0,
		       stop->signal);
	}
}

/* A thread can have only one tracer, so the supervisor gives it up. */
static void yield_to_debugger(struct stop *stop)
{
	static bool was_told;
	uint64_t request = stop->arguments[0];
	pid_t target = request == PTRACE_TRACEME ? stop->thread : (pid_t)stop->arguments[1];
	bool attaches = request == PTRACE_ATTACH || request == PTRACE_SEIZE;

	if (stop->number != SYS_ptrace ||
	    (request != PTRACE_TRACEME && (!attaches || ptrace(PTRACE_INTERRUPT, target, 0, 0)))) {
		resume(stop);
		return;
	}
	if (!was_told && !reporting.quiet)
		print_message("a process that a debugger traces gets TCP sockets, which are not "
			      "counted; to debug over RDMA, use --preload");
	was_told = true;

	struct debugger *debugger = allocate(sizeof(*debugger));

	set_result(stop, RESTART_ALWAYS);
	*debugger = (struct debugger){ .stop = *stop, .target = target };
	list_append(&debuggers, &debugger->link);
	if (target == stop->thread)
		resume(stop);
}

/* To repeat such a wait would also start its time anew, and might keep timers from ever firing. */
static bool is_timed_epoll(const struct stop *stop)
{
	if (stop->number == SYS_epoll_wait || stop->number == SYS_epoll_pwait)
		return (int)stop->arguments[3] > 0;
	return stop->number == SYSCALL_EPOLL_PWAIT2 && stop->arguments[3];
}

/* A signal that is ignored interrupts only a thread that is traced, and this undoes that. */
static void resume_unharmed(struct stop *stop, bool is_own_signal)
{
	bool can_restart = stop->number >= 0 && stop->result == -EINTR && !is_timed_epoll(stop) &&
			   stop->number != SYS_close && stop->number != SYS_connect;
	bool may_be_short = stop->signal && is_transfer(stop);

	if ((can_restart || may_be_short) &&
	    (is_own_signal ||
	     (stop->signal && ignored_signals(stop->thread) & SIGNAL_BIT(stop->signal)))) {
		if (may_be_short) {
			finish_transfer(stop);
			return;
		}
		set_result(stop, RESTART_IF_UNHANDLED);
	}
	resume(stop);
}

static bool queue_record(void *context, const void *record, size_t size)
{
	struct request *request = allocate(sizeof(*request));

	request->event = *(const struct probe_socket_event *)record;
	list_append(request->event.will_stop ? &requests : context, &request->link);
	return true;
}

/* A record that another CPU is still writing hides those behind it, until it is done. */
static void read_records(void)
{
	struct list others = { 0 };

	do
		probes_read(probes, queue_record, &others);
	while (poll(&(struct pollfd){ probes_fd(probes), POLLIN }, 1, 0) > 0);
	list_for_each(struct request, other, &others, link) {
		handle_socket_event(&other->event, NULL);
		free(other);
	}
}

/* Returns the kind of the thread's last request, or -1. `stop` is NULL if the thread has ended. */
static int handle_requests(pid_t thread, struct stop *stop)
{
	int kind = -1;

	list_for_each(struct request, request, &requests, link) {
		if ((pid_t)request->event.thread != thread)
			continue;
		kind = request->event.kind;
		if (stop && kind == CALL_SENT_SHORT)
			stop->sent_on = request->event.id;
		handle_socket_event(&request->event, stop);
		list_remove(&requests, &request->link);
		free(request);
	}
	return kind;
}

/* The kernel's own SIGCHLD has a code that tells what became of a child. */
static bool is_from_probes(const struct stop *stop)
{
	siginfo_t info;

	return (stop->signal == SIGCHLD || stop->signal == SIGSTOP) &&
	       !ptrace(PTRACE_GETSIGINFO, stop->thread, 0, &info) && info.si_code == SI_KERNEL;
}

/* A request is handled at the thread's first stop, since another signal may precede the probes'. */
static void handle_stop(pid_t thread, int status)
{
	int event = status >> 16;
	struct stop stop = {
		.thread = thread,
		.signal = event ? 0 : WSTOPSIG(status),
		.is_group_stop = event == PTRACE_EVENT_STOP && WSTOPSIG(status) != SIGTRAP,
	};
	bool is_own_signal = is_from_probes(&stop);

	if (is_own_signal)
		stop.signal = 0;
	read_call(&stop);

	int kind = handle_requests(thread, &stop);
	bool is_early = stop.number >= 0 && stop.result == -ENOTCONN;

	stop.awaits_own_signal = kind >= 0 && !is_own_signal;
	if (kind == CALL_WOULD_BLOCK && is_early)
		set_result(&stop, -EAGAIN);
	if (kind == CALL_MUST_WAIT && is_early)
		repeat_when_ready(&stop, (int)stop.arguments[0], false);
	else if (kind == CALL_SENT_SHORT && is_transfer(&stop))
		finish_transfer(&stop);
	else if (kind == CALL_SPLICE && stop.number == SYS_splice)
		splice_by_copying(&stop);
	else if (kind == CALL_PTRACE)
		yield_to_debugger(&stop);
	else
		resume_unharmed(&stop, is_own_signal);
}

/* It returns after a few stops, so that busy threads do not starve the other work. */
bool serve_threads(void)
{
	for (int i = 0; i < STOPS_AT_A_TIME; i++) {
		int status;
		pid_t thread = waitpid(-1, &status, WNOHANG | __WALL);

		read_records();
		if (thread <= 0)
			return thread == 0;
		cancel_transfer(thread);
		if (WIFSTOPPED(status)) {
			handle_stop(thread, status);
		} else {
			handle_requests(thread, NULL);
			resume_debuggers_of(thread);
		}
	}
	/* No other signal may come for the stops that are left. */
	raise(SIGCHLD);
	return true;
}
