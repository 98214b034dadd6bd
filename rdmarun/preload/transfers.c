// SPDX-License-Identifier: MIT
/*
 * A blocking send on TCP takes all of its data. On SMC it returns as soon as the buffer is full,
 * so these wrappers send the rest. stdio does so itself. A non-blocking send goes on until it
 * fails, since only then does SMC signal the next room to an edge-triggered epoll set.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/sendfile.h>
#include <sys/uio.h>
#include <unistd.h>

#include "../unsent.h"
#include "preload.h"

/* The value of `close_count` when this thread's transfer began. */
static __thread uint64_t began_at __attribute__((tls_model("initial-exec")));

/* If another thread has closed it, its number may name somebody else's connection by now. */
static bool is_still_open(int fd)
{
	const struct descriptor *state = descriptor(fd);

	return !state || __atomic_load_n(&state->closed_at, __ATOMIC_ACQUIRE) <= began_at ||
	       state->closed_by != getpid();
}

static bool is_blocking(int fd, int flags)
{
	return !(flags & MSG_DONTWAIT) && !(fcntl(fd, F_GETFL) & O_NONBLOCK);
}

/* While it connects, TCP makes a transfer wait, where SMC would fail it. Sets errno if false. */
static bool may_transfer(int fd, int flags)
{
	struct descriptor *state = descriptor(fd);
	int err;

	if (state && !state->has_transferred)
		state->has_transferred = true;
	began_at = __atomic_load_n(&close_count, __ATOMIC_RELAXED);
	while ((err = settle(fd)) == EAGAIN && is_blocking(fd, flags)) {
		if (poll(&(struct pollfd){ fd, POLLOUT }, 1, -1) < 0)
			return false;
	}
	if (err)
		errno = err;
	return !err;
}

/* As on TCP, a signal, a timeout or an error ends the call with the count so far. */
static ssize_t send_parts(int fd, const struct iovec *parts, size_t count, int flags, ssize_t sent)
{
	size_t skip = sent;
	int saved = errno;

	for (; count && skip >= parts->iov_len; parts++, count--)
		skip -= parts->iov_len;
	if (!count || !needs_guard(fd))
		return sent;
	for (; count; parts++, count--, skip = 0) {
		while (skip < parts->iov_len) {
			if (!is_still_open(fd))
				return sent;

			ssize_t more = real(sendto)(fd, (char *)parts->iov_base + skip,
						    parts->iov_len - skip, flags | MSG_NOSIGNAL,
						    (struct sockaddr *)NULL, 0);

			if (more <= 0) {
				errno = saved;
				return sent;
			}
			skip += more;
			sent += more;
		}
	}
	return sent;
}

static ssize_t send_rest(int fd, const struct iovec *parts, size_t count, int flags, ssize_t sent)
{
	if (sent > 0) {
		sent = send_parts(fd, parts, count, flags, sent);
		hold_unsent(fd);
	}
	return sent;
}

EXPORT ssize_t write(int fd, const void *data, size_t size)
{
	if (!may_transfer(fd, 0))
		return -1;
	return send_rest(fd, &(struct iovec){ (void *)data, size }, 1, 0,
			 real(write)(fd, data, size));
}

EXPORT ssize_t writev(int fd, const struct iovec *parts, int count)
{
	if (!may_transfer(fd, 0))
		return -1;
	return send_rest(fd, parts, count, 0, real(writev)(fd, parts, count));
}

EXPORT ssize_t sendto(int fd, const void *data, size_t size, int flags, __CONST_SOCKADDR_ARG to,
		      socklen_t length)
{
	if (!may_transfer(fd, flags))
		return -1;
	return send_rest(fd, &(struct iovec){ (void *)data, size }, 1, flags,
			 real(sendto)(fd, data, size, flags, to, length));
}

EXPORT ssize_t send(int fd, const void *data, size_t size, int flags)
{
	return sendto(fd, data, size, flags, (struct sockaddr *)NULL, 0);
}

EXPORT ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
	if (!may_transfer(fd, flags))
		return -1;

	ssize_t sent = real(sendmsg)(fd, message, flags);

	return sent <= 0 ? sent : send_rest(fd, message->msg_iov, message->msg_iovlen, flags, sent);
}

EXPORT int sendmmsg(int fd, struct mmsghdr *messages, unsigned int count, int flags)
{
	if (!may_transfer(fd, flags))
		return -1;
	if (!needs_guard(fd))
		return real(sendmmsg)(fd, messages, count, flags);
	for (unsigned int done = 0; done < count; done++) {
		const struct msghdr *message = &messages[done].msg_hdr;
		ssize_t sent = sendmsg(fd, message, flags);

		if (sent < 0)
			return done ? (int)done : -1;
		messages[done].msg_len = sent;
		for (size_t part = 0; part < message->msg_iovlen; part++)
			sent -= message->msg_iov[part].iov_len;
		if (sent < 0)
			return done + 1;
	}
	return count;
}

/* Meson defines _FILE_OFFSET_BITS, which gives sendfile() this name; programs use both. */
EXPORT ssize_t sendfile64(int fd, int file, off64_t *offset, size_t size)
{
	if (!may_transfer(fd, 0))
		return -1;

	ssize_t sent = real(sendfile)(fd, file, offset, size), more;

	if (sent <= 0 || !needs_guard(fd))
		return sent;
	while ((size_t)sent < size && is_still_open(fd) &&
	       (more = real(sendfile)(fd, file, offset, size - sent)) > 0)
		sent += more;
	/* The kernel has told SMC to wait for the rest, which the file may not have. */
	if ((size_t)sent < size)
		push_corked_data(fd);
	hold_unsent(fd);
	return sent;
}

EXPORT extern typeof(sendfile64) plain_sendfile __asm__("sendfile")
	__attribute__((alias("sendfile64"), nothrow, leaf));

EXPORT ssize_t read(int fd, void *data, size_t size)
{
	return may_transfer(fd, 0) ? real(read)(fd, data, size) : -1;
}

EXPORT ssize_t readv(int fd, const struct iovec *parts, int count)
{
	return may_transfer(fd, 0) ? real(readv)(fd, parts, count) : -1;
}

EXPORT ssize_t recvfrom(int fd, void *data, size_t size, int flags, __SOCKADDR_ARG from,
			socklen_t *length)
{
	return may_transfer(fd, flags) ? real(recvfrom)(fd, data, size, flags, from, length) : -1;
}

EXPORT ssize_t recv(int fd, void *data, size_t size, int flags)
{
	return recvfrom(fd, data, size, flags, (struct sockaddr *)NULL, NULL);
}

EXPORT ssize_t recvmsg(int fd, struct msghdr *message, int flags)
{
	return may_transfer(fd, flags) ? real(recvmsg)(fd, message, flags) : -1;
}

/* Moves what a pipe with room is sure to take. `waits` tells whether the call may block. */
static ssize_t copy_to_pipe(int from, int to, size_t size, unsigned int flags, bool waits)
{
	char buffer[PIPE_BUF];
	bool awaits_room = waits && !(flags & SPLICE_F_NONBLOCK) && is_blocking(to, 0);

	if (TEMP_FAILURE_RETRY(poll(&(struct pollfd){ to, POLLOUT }, 1, awaits_room ? -1 : 0)) <=
	    0) {
		errno = EAGAIN;
		return -1;
	}

	ssize_t moved = recv(from, buffer, MIN(size, sizeof(buffer)),
			     MSG_PEEK | (waits ? 0 : MSG_DONTWAIT));

	if (moved > 0)
		moved = real(write)(to, buffer, moved);
	return moved > 0 ? recv(from, buffer, moved, MSG_DONTWAIT) : moved;
}

/*
 * SMC puts the pages of its receive buffer into the pipe, and lets the peer reuse them once they
 * leave it, when a TCP or Unix socket may still hold them. So the data is copied.
 */
EXPORT ssize_t splice(int from, off64_t *from_offset, int to, off64_t *to_offset, size_t size,
		      unsigned int flags)
{
	ssize_t moved, more;

	if (from_offset || to_offset || !size || !needs_guard(from) ||
	    fcntl(to, F_GETPIPE_SZ) < 0) {
		moved = real(splice)(from, from_offset, to, to_offset, size, flags);
		if (moved > 0)
			hold_unsent(to);
		return moved;
	}
	moved = copy_to_pipe(from, to, size, flags, true);
	while (moved > 0 && (size_t)moved < size &&
	       (more = copy_to_pipe(from, to, size - moved, flags, false)) > 0)
		moved += more;
	return moved;
}
