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

/* Returns true if rdmarun has the socket now. Otherwise nothing is left to deliver. */
static bool hand_over(int fd, enum notice_kind kind)
{
	struct delivery delivery = { .fd = fd };
	int saved = errno;
	bool is_taken = false;

	settle(fd);
	if (is_smc(fd) && delivery_continues(&delivery)) {
		is_taken = notify(&(struct notice){ .kind = kind }, fd);
		while (!is_taken && delivery_continues(&delivery))
			poll(NULL, 0, DELIVERY_INTERVAL_MS);
	}
	errno = saved;
	return is_taken;
}

/* Closing takes a socket out of its epoll set, but not while rdmarun has it open too. */
static void before_close(int fd)
{
	const struct descriptor *state = descriptor(fd);
	int saved = errno;

	if (hand_over(fd, NOTICE_CLOSE) && state && state->epoll_owner == getpid())
		real(epoll_ctl)(state->epoll, EPOLL_CTL_DEL, fd, NULL);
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
	if (!is_smc(fd))
		return real(fclose)(stream);

	int flushed = fflush(stream);

	before_close(fd);
	return real(fclose)(stream) ? EOF : flushed;
}

EXPORT int shutdown(int fd, int how)
{
	if ((how == SHUT_WR && hand_over(fd, NOTICE_SHUT_WRITING)) ||
	    (how == SHUT_RDWR && hand_over(fd, NOTICE_SHUT_BOTH)))
		return 0;
	return real(shutdown)(fd, how);
}

/* opendir() would allocate, which a signal handler that calls _exit() must not. */
static void hand_over_all(bool flush)
{
	_Alignas(struct dirent64) char entries[1024];
	int directory = open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	long size;

	if (directory < 0)
		return;
	while ((size = syscall(SYS_getdents64, directory, entries, sizeof(entries))) > 0) {
		for (long at = 0; at < size; at += ((struct dirent64 *)(entries + at))->d_reclen) {
			const char *name = entries + at + offsetof(struct dirent64, d_name);
			int fd = name[0] == '.' ? -1 : (int)strtol(name, NULL, 10);

			/* glibc's fcloseall() is the flush that exit() would do after this. */
			if (flush && is_smc(fd)) {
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
