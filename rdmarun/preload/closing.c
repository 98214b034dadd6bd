// SPDX-License-Identifier: MIT
/* Hands a socket with unsent data to rdmarun before the program lets go of it. See unsent.h. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../unsent.h"
#include "preload.h"

uint64_t close_count;

/* Returns true if rdmarun has the socket now. Otherwise nothing is left to deliver. */
static bool hand_over(int fd, enum notice_kind kind)
{
	struct delivery delivery = { .fd = fd };
	const struct descriptor *state = descriptor(fd);
	int saved = errno;
	bool is_taken = false, may_be_held = kind == NOTICE_CLOSE && state && state->held_at;

	settle(fd);
	if (needs_guard(fd) && (may_be_held || delivery_continues(&delivery))) {
		is_taken = notify(&(struct notice){ .kind = kind }, fd);
		while (!is_taken && delivery_continues(&delivery))
			poll(NULL, 0, (int)(delivery_interval(&delivery) / MILLISECOND));
	}
	errno = saved;
	return is_taken;
}

void hold_unsent(int fd)
{
	struct descriptor *state = descriptor(fd);

	if (is_supervised || !state || state->is_no_socket)
		return;

	uint64_t now = clock_ns(CLOCK_MONOTONIC);
	int saved = errno;

	if (state->held_at && now - state->held_at < HOLD_TIME)
		return;

	state->is_no_socket = socket_option(fd, SO_DOMAIN) < 0;
	if (!state->is_no_socket && unsent_bytes(fd) && is_smc(fd)) {
		state->held_at = now;
		notify(&(struct notice){ .kind = NOTICE_HOLD }, fd);
	}
	errno = saved;
}

/* Closing takes a socket out of its epoll set, but not while rdmarun has it open too. */
static void before_close(int fd)
{
	struct descriptor *state = descriptor(fd);
	int saved = errno;

	if (hand_over(fd, NOTICE_CLOSE) && state && state->epoll_owner == getpid())
		real(epoll_ctl)(state->epoll, EPOLL_CTL_DEL, fd, NULL);
	if (state && state->has_transferred) {
		state->closed_by = getpid();
		__atomic_store_n(&state->closed_at,
				 __atomic_add_fetch(&close_count, 1, __ATOMIC_RELAXED),
				 __ATOMIC_RELEASE);
	}
	if (state && (state->held_at || state->is_no_socket || state->is_shut_listener)) {
		state->held_at = 0;
		state->is_no_socket = state->is_shut_listener = false;
	}
	errno = saved;
}

EXPORT int epoll_ctl(int epoll, int operation, int fd, struct epoll_event *event)
{
	int result = real(epoll_ctl)(epoll, operation, fd, event);
	struct descriptor *state = descriptor(fd);

	if (result == 0 && state && operation == EPOLL_CTL_ADD) {
		state->epoll = epoll;
		state->epoll_owner = getpid();
	}
	return result;
}

EXPORT int close(int fd)
{
	before_close(fd);
	return real(close)(fd);
}

EXPORT int dup2(int from, int to)
{
	if (from != to)
		before_close(to);
	return real(dup2)(from, to);
}

EXPORT int dup3(int from, int to, int flags)
{
	if (from != to)
		before_close(to);
	return real(dup3)(from, to, flags);
}

EXPORT int fclose(FILE *stream)
{
	int saved = errno, fd = fileno(stream);

	errno = saved;

	int flushed = needs_guard(fd) ? fflush(stream) : 0;

	before_close(fd);
	return real(fclose)(stream) ? EOF : flushed;
}

/* stdio writes without calling write(). */
EXPORT int fflush(FILE *stream)
{
	int result = real(fflush)(stream), saved = errno;

	if (stream)
		hold_unsent(fileno(stream));
	errno = saved;
	return result;
}

/* SMC's SHUT_RD wakes no reader, but setting the size of a send buffer that has room does. */
static int stop_reading(int fd)
{
	int result = real(shutdown)(fd, SHUT_RD), size = socket_option(fd, SO_SNDBUF) / 2;

	if (result == 0 && needs_guard(fd))
		real(setsockopt)(fd, SOL_SOCKET, SO_SNDBUF, &size, sizeof(size));
	return result;
}

EXPORT int shutdown(int fd, int how)
{
	if ((how == SHUT_RD || how == SHUT_RDWR) && stop_listening(fd))
		return 0;
	if (how == SHUT_WR && hand_over(fd, NOTICE_SHUT_WRITING))
		return 0;
	if (how == SHUT_RD || (how == SHUT_RDWR && hand_over(fd, NOTICE_SHUT_BOTH)))
		return stop_reading(fd);
	return real(shutdown)(fd, how);
}

/* opendir() would allocate, which a signal handler that calls _exit() must not. */
static void hand_over_all(bool flush)
{
	_Alignas(struct dirent64) char entries[1024];
	int directory =
		is_supervised ? -1 : open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	long size;

	if (directory < 0)
		return;
	while ((size = syscall(SYS_getdents64, directory, entries, sizeof(entries))) > 0) {
		for (long at = 0; at < size; at += ((struct dirent64 *)(entries + at))->d_reclen) {
			const char *name = entries + at + offsetof(struct dirent64, d_name);
			int fd = name[0] == '.' ? -1 : (int)strtol(name, NULL, 10);

			/* glibc's fcloseall() is the flush that exit() would do after this. */
			if (flush && needs_guard(fd)) {
				fcloseall();
				flush = false;
			}
			hand_over(fd, NOTICE_CLOSE);
		}
	}
	real(close)(directory);
}

__attribute__((destructor)) static void at_exit(void)
{
	hand_over_all(true);
}

EXPORT void _exit(int status)
{
	hand_over_all(false);
	real(_exit)(status);
	__builtin_unreachable();
}

EXPORT void _Exit(int status)
{
	_exit(status);
}
