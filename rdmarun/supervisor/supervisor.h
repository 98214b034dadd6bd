/* SPDX-License-Identifier: MIT */
/*
 * The supervisor: a process that traces the command and its descendants, and holds their SMC
 * sockets. The kernel probes stop a thread only when it needs something from the supervisor.
 */
#pragma once

#include <poll.h>
#include <stdint.h>

#include "../rdmarun.h"
#include "kernel-probes/plans.h"

/* The C libraries that this is built with may be older than these. */
#define SYSCALL_PIDFD_OPEN 434
#define SYSCALL_CLOSE_RANGE 436
#define SYSCALL_PIDFD_GETFD 438
#define SYSCALL_EPOLL_PWAIT2 441

/* Results that make the kernel repeat a system call, unless a signal handler intervenes. */
#define RESTART_IF_ALLOWED (-512)   /* ERESTARTSYS */
#define RESTART_ALWAYS (-513)	    /* ERESTARTNOINTR */
#define RESTART_IF_UNHANDLED (-514) /* ERESTARTNOHAND */

#define NEVER UINT64_MAX

/* A thread that waits for the supervisor. */
struct stop {
	pid_t thread;
	int signal; /* to deliver when it resumes, or 0 */
	bool is_group_stop;
	bool awaits_own_signal; /* the probes' signal is still to come */
	/* The system call from which it is returning; `number` is -1 if there is none. */
	long number, result;
	uint64_t arguments[6];
	uint64_t sent_on; /* the id of the connection on which that call was a short send, or 0 */
};

/* supervisor.c */
extern struct probes *probes;

/* threads.c */
bool trace_command(pid_t pid);
/* Handles the probes' records and all stops. Returns false once no thread is left. */
bool serve_threads(void);
void set_result(struct stop *stop, long result);
void resume(const struct stop *stop);
/* Returns a descriptor of the supervisor's for the same open file, or -1. */
int copy_descriptor(pid_t thread, int fd);

/* Makes the process's other threads repeat their calls on the descriptor that this call names. */
void interrupt_other_callers(const struct stop *stop);

/* A set of signals has bit 0 for signal 1. */
#define SIGNAL_BIT(number) (1ULL << ((number)-1))
uint64_t ignored_signals(pid_t thread);

/* connections.c */
/* `stop` is that of the event's thread, or NULL if it does not stop. */
void handle_socket_event(const struct probe_socket_event *event, struct stop *stop);
/* Returns when it is to be called again, as does advance_transfers(). */
uint64_t review_connections(void);
bool awaits_shutdown(int fd);
bool has_connections(void);
bool has_undelivered_data(void);

/* transfers.c: each of these three either resumes the thread, or does so when the call is done. */
void finish_transfer(const struct stop *stop);
void repeat_when_ready(struct stop *stop, int number, bool is_receive);
void splice_by_copying(struct stop *stop);
bool is_transfer(const struct stop *stop);
void cancel_transfer(pid_t thread);
uint64_t advance_transfers(void);
/* Appends what the transfers wait for. */
void add_transfer_waits(struct pollfd **waits, size_t *count);
