/* SPDX-License-Identifier: MIT */
/* The library that rdmarun preloads. Its functions may run in a signal handler or after vfork(). */
#pragma once

#include <dlfcn.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <sys/types.h>

#include "../notice.h"

#define EXPORT __attribute__((visibility("default")))

/* clang-format off */
#define WRAPPED(X) \
	X(socket) X(connect) X(accept4) X(getsockopt) X(setsockopt) X(getsockname) X(getpeername) \
	X(write) X(writev) X(sendto) X(sendmsg) X(sendmmsg) X(sendfile) \
	X(read) X(readv) X(recvfrom) X(recvmsg) X(splice) \
	X(close) X(shutdown) X(dup2) X(dup3) X(fclose) X(fflush) X(epoll_ctl) X(_exit)
/* clang-format on */

#define DECLARE_REAL(name) extern void *real_##name;
WRAPPED(DECLARE_REAL)

/* Another library's constructor may call a wrapper before this library's has run. */
#define real(name) ((typeof(&name))(real_##name ? real_##name : dlsym(RTLD_NEXT, #name)))

struct descriptor {
	bool is_connecting;   /* its connect() has returned, and the outcome is not reported yet */
	int epoll;	      /* the set to which it was last added, */
	pid_t epoll_owner;    /* by this process; 0 if it is in none */
	uint64_t held_at;     /* when rdmarun was last asked to hold it, or 0 */
	uint64_t closed_at;   /* the value of `close_count` when it was last closed, */
	pid_t closed_by;      /* by this process; a child of vfork() shares the table */
	bool has_transferred; /* closes are noted only then, which spares the table's pages */
	bool is_no_socket;
	bool is_shut_listener;
	ino_t posing_inode; /* that of an IPv4 socket which poses as an IPv6 one, or 0 */
};

extern bool rdma_is_required;
/* The supervisor switches, guards and reports the sockets, so the library does none of that. */
extern bool is_supervised;

extern uint64_t close_count;

/* NULL for a descriptor beyond the table. */
struct descriptor *descriptor(int fd);

/* These four keep errno. A socket that has fallen back to TCP is no longer SMC's. */
int socket_option(int fd, int name);
bool is_smc(int fd);
bool needs_guard(int fd);
/* Passes `fd` along unless it is -1. Returns false if rdmarun did not get the notice. */
bool notify(struct notice *notice, int fd);

/* After a send, passes a socket with unsent data to rdmarun, in case the process is killed. */
void hold_unsent(int fd);

/* Does what shutdown() does to a TCP listener. Returns false if `fd` is no SMC listener. */
bool stop_listening(int fd);

/* connect(), after replacing an IPv6 socket that is to reach an IPv4 host. */
int connect_unmapped(int fd, const struct sockaddr *address, socklen_t length);

/*
 * Reports the outcome of a connect() that did not wait for it. Returns 0, EAGAIN while the
 * connection is being made, or ECONNREFUSED if --require has ended it. Keeps errno.
 */
int settle(int fd);
