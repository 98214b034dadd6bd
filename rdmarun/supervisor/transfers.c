// SPDX-License-Identifier: MIT
/*
 * Completes a blocking transfer that returned early, while its thread stays stopped. The thread's
 * result is kept up to date, so that it is true even if the supervisor is killed.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/list.h"
#include "base/memory.h"
#include "host/proc.h"
#include "supervisor.h"

/* No event tells that a signal is pending for a stopped thread. */
#define SIGNAL_INTERVAL (25 * MILLISECOND)
#define STEPS_AT_A_TIME 32
/* Linux moves no more than this in one call. */
#define LARGEST_TRANSFER (INT_MAX & ~4095)

struct transfer {
	struct link link;
	struct stop stop;
	int fd;
	int file; /* the source of a sendfile(), or -1 */
	bool is_receive, only_waits;
	/* What is left of the call's buffers, or of those of one message of a sendmmsg(). */
	struct iovec parts[IOV_MAX], *next, *end;
	unsigned int message, message_done;
	uint64_t deadline, checked_at, pending_signals;
};

static struct list transfers;
static char buffer[65536];

/* These two copy from and to the thread's memory. */
static bool peek(const struct transfer *transfer, void *to, uint64_t from, size_t size)
{
	return process_vm_readv(transfer->stop.thread, &(struct iovec){ to, size }, 1,
				&(struct iovec){ (void *)from, size }, 1, 0) == (ssize_t)size;
}

static void poke(const struct transfer *transfer, uint64_t to, void *from, size_t size)
{
	process_vm_writev(transfer->stop.thread, &(struct iovec){ from, size }, 1,
			  &(struct iovec){ (void *)to, size }, 1, 0);
}

static void skip_bytes(struct transfer *transfer, size_t count)
{
	for (; transfer->next < transfer->end && count >= transfer->next->iov_len; transfer->next++)
		count -= transfer->next->iov_len;
	if (transfer->next < transfer->end) {
		transfer->next->iov_base = (char *)transfer->next->iov_base + count;
		transfer->next->iov_len -= count;
	}
}

static void load_parts(struct transfer *transfer, uint64_t address, size_t count)
{
	transfer->next = transfer->end = transfer->parts;
	if (count <= IOV_MAX &&
	    peek(transfer, transfer->parts, address, count * sizeof(struct iovec)))
		transfer->end += count;
}

static void load_message(struct transfer *transfer, uint64_t address)
{
	struct msghdr message = { 0 };

	peek(transfer, &message, address, sizeof(message));
	load_parts(transfer, (uint64_t)message.msg_iov, message.msg_iovlen);
}

static uint64_t message_address(const struct transfer *transfer)
{
	return transfer->stop.arguments[1] + transfer->message * sizeof(struct mmsghdr);
}

static uint64_t count_address(const struct transfer *transfer)
{
	return message_address(transfer) + offsetof(struct mmsghdr, msg_len);
}

static void load_rest(struct transfer *transfer)
{
	const uint64_t *arguments = transfer->stop.arguments;
	size_t done = transfer->stop.result;

	switch (transfer->stop.number) {
	case SYS_writev:
	case SYS_pwritev2:
		load_parts(transfer, arguments[1], arguments[2]);
		break;
	case SYS_sendmsg:
	case SYS_recvmsg:
		load_message(transfer, arguments[1]);
		break;
	case SYS_sendmmsg:
		transfer->message = done - 1;
		load_message(transfer, message_address(transfer));
		peek(transfer, &transfer->message_done, count_address(transfer), sizeof(int));
		done = transfer->message_done;
		break;
	case SYS_sendfile:
		transfer->file = copy_descriptor(transfer->stop.thread, (int)arguments[1]);
		transfer->parts[0].iov_len = transfer->file < 0 ? 0 : arguments[3];
		transfer->end++;
		break;
	default:
		*transfer->end++ = (struct iovec){ (void *)arguments[1], arguments[2] };
	}
	skip_bytes(transfer, done);
}

static bool load_next_message(struct transfer *transfer)
{
	if (transfer->stop.number != SYS_sendmmsg ||
	    ++transfer->message >= MIN((unsigned int)transfer->stop.arguments[2], IOV_MAX))
		return false;
	transfer->message_done = 0;
	load_message(transfer, message_address(transfer));
	skip_bytes(transfer, 0);
	return true;
}

/* A named pipe does not know RWF_NOWAIT, but it can be opened again as non-blocking. */
static ssize_t put(int fd, ssize_t size)
{
	ssize_t sent =
		size <= 0 ? 0 : pwritev2(fd, &(struct iovec){ buffer, size }, 1, -1, RWF_NOWAIT);

	if (sent >= 0 || errno != EOPNOTSUPP || fcntl(fd, F_GETPIPE_SZ) < 0)
		return sent;

	int again = open(proc_path(0, "fd/%d", fd).text, O_WRONLY | O_NONBLOCK);

	if (again < 0)
		return -1;
	sent = write(again, buffer, size);
	close(again);
	return sent;
}

static ssize_t send_from_file(const struct transfer *transfer)
{
	uint64_t offset_address = transfer->stop.arguments[2];
	off_t offset = lseek(transfer->file, 0, SEEK_CUR);

	if (offset_address && !peek(transfer, &offset, offset_address, sizeof(offset)))
		return 0;

	ssize_t sent =
		put(transfer->fd, pread(transfer->file, buffer,
					MIN(sizeof(buffer), transfer->next->iov_len), offset));

	offset += sent;
	if (sent > 0 && offset_address)
		poke(transfer, offset_address, &offset, sizeof(offset));
	else if (sent > 0)
		lseek(transfer->file, offset, SEEK_SET);
	return sent;
}

/* Returns how many bytes it moved, 0 if no more will, or -1 with errno. */
static ssize_t move_bytes(const struct transfer *transfer)
{
	pid_t thread = transfer->stop.thread;
	struct iovec whole = { buffer, sizeof(buffer) };

	if (transfer->file >= 0)
		return send_from_file(transfer);
	if (!transfer->is_receive)
		return put(transfer->fd, process_vm_readv(thread, &whole, 1, transfer->next,
							  transfer->end - transfer->next, 0));

	ssize_t size = recv(transfer->fd, buffer, MIN(sizeof(buffer), transfer->next->iov_len),
			    MSG_DONTWAIT);

	if (size > 0)
		poke(transfer, (uint64_t)transfer->next->iov_base, buffer, size);
	return size;
}

static void count_bytes(struct transfer *transfer, size_t count)
{
	skip_bytes(transfer, count);
	if (transfer->stop.number == SYS_sendmmsg) {
		transfer->message_done += count;
		poke(transfer, count_address(transfer), &transfer->message_done, sizeof(int));
		set_result(&transfer->stop, transfer->message + 1);
	} else {
		set_result(&transfer->stop, transfer->stop.result + (long)count);
	}
}

static struct pollfd wait_of(const struct transfer *transfer)
{
	return (struct pollfd){ transfer->fd, transfer->is_receive ? POLLIN : POLLOUT };
}

/* An error is left in the socket for the thread's next call, which a transfer here would clear. */
static bool makes_progress(struct transfer *transfer)
{
	for (int step = 0; step < STEPS_AT_A_TIME; step++) {
		struct pollfd state = wait_of(transfer);

		if (transfer->only_waits)
			return poll(&state, 1, 0) == 0;
		while (transfer->next == transfer->end) {
			count_bytes(transfer, 0);
			if (!load_next_message(transfer))
				return false;
		}
		if (poll(&state, 1, 0) == 0)
			return true;
		if (state.revents & POLLERR ||
		    transfer->stop.result > LARGEST_TRANSFER - (long)sizeof(buffer))
			return false;

		ssize_t moved = move_bytes(transfer);

		if (moved <= 0)
			return moved < 0 && errno == EAGAIN;
		count_bytes(transfer, moved);
	}
	return true;
}

/*
 * As on TCP, a signal ends the call with the count so far. One that is seen only once may be on
 * its way to another thread.
 */
static bool is_interrupted(struct transfer *transfer, uint64_t now)
{
	const struct stop *stop = &transfer->stop;
	uint64_t own = 0, shared = 0, blocked = 0, earlier = transfer->pending_signals;

	if (now >= transfer->deadline)
		return true;
	if (now - transfer->checked_at < SIGNAL_INTERVAL)
		return false;
	transfer->checked_at = now;
	proc_status_number(stop->thread, "SigPnd:", 16, &own);
	proc_status_number(stop->thread, "ShdPnd:", 16, &shared);
	proc_status_number(stop->thread, "SigBlk:", 16, &blocked);
	if (stop->awaits_own_signal)
		own &= ~(SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGSTOP));
	if (stop->signal)
		own |= SIGNAL_BIT(stop->signal);
	transfer->pending_signals = (own | shared) & ~blocked;
	return stop->is_group_stop || (!transfer->is_receive && awaits_shutdown(transfer->fd)) ||
	       (earlier & transfer->pending_signals &&
		earlier & transfer->pending_signals & ~ignored_signals(stop->thread));
}

static void destroy(struct transfer *transfer)
{
	close(transfer->fd);
	if (transfer->file >= 0)
		close(transfer->file);
	list_remove(&transfers, &transfer->link);
	free(transfer);
}

uint64_t advance_transfers(void)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);

	list_for_each(struct transfer, transfer, &transfers, link) {
		if (makes_progress(transfer) && !is_interrupted(transfer, now))
			continue;

		struct stop stop = transfer->stop;

		if (transfer->only_waits && now >= transfer->deadline)
			set_result(&stop, -EAGAIN);
		destroy(transfer);
		resume(&stop);
	}
	return transfers.count ? now + SIGNAL_INTERVAL : NEVER;
}

void add_transfer_waits(struct pollfd **waits, size_t *count)
{
	list_for_each(struct transfer, transfer, &transfers, link)
		*APPEND(*waits, *count) = wait_of(transfer);
}

void cancel_transfer(pid_t thread)
{
	list_for_each(struct transfer, transfer, &transfers, link) {
		if (transfer->stop.thread == thread)
			destroy(transfer);
	}
}

/* Whether the call has moved bytes, and is one that would block until it had moved them all. */
bool is_transfer(const struct stop *stop)
{
	const int not_whole = MSG_DONTWAIT | MSG_OOB | MSG_PEEK | MSG_TRUNC | MSG_ERRQUEUE;
	uint64_t flags =
		stop->arguments[stop->number == SYS_sendmsg || stop->number == SYS_recvmsg ? 2 : 3];

	switch (stop->result > 0 ? stop->number : -1) {
	case SYS_write:
	case SYS_writev:
	case SYS_sendfile:
		return true;
	case SYS_pwritev2:
		return !(stop->arguments[5] & RWF_NOWAIT);
	case SYS_sendto:
	case SYS_sendmsg:
	case SYS_sendmmsg:
		return !(flags & not_whole);
	case SYS_recvfrom:
	case SYS_recvmsg:
		return (flags & (not_whole | MSG_WAITALL)) == MSG_WAITALL;
	default:
		return false;
	}
}

static int socket_option(int fd, int name)
{
	int value = -1;

	getsockopt(fd, SOL_SOCKET, name, &value, &(socklen_t){ sizeof(value) });
	return value;
}

static bool is_blocking(int fd)
{
	return !(fcntl(fd, F_GETFL) & O_NONBLOCK);
}

/* What is sent on a Unix socket carries the sender's user ID, which must not become root's. */
static bool can_act_for(pid_t thread, int fd)
{
	struct stat status;
	uint64_t user;

	if (socket_option(fd, SO_DOMAIN) == AF_UNIX &&
	    (!proc_status_number(thread, "Uid:", 10, &user) || user != getuid()))
		return false;
	return !fstat(fd, &status) && is_blocking(fd) &&
	       (S_ISFIFO(status.st_mode) || socket_option(fd, SO_TYPE) == SOCK_STREAM);
}

/* While a send was blocked, another thread may have closed its descriptor and reused the number. */
static bool is_reused(const struct stop *stop, int fd)
{
	struct stat status;

	return stop->sent_on &&
	       (fstat(fd, &status) || status.st_ino != CONNECTION_INODE(stop->sent_on));
}

/* Returns NULL, having resumed the thread, if its descriptor is no blocking stream. */
static struct transfer *create(const struct stop *stop, int number, bool is_receive)
{
	int fd = copy_descriptor(stop->thread, number);

	if (fd < 0 || is_reused(stop, fd) || !can_act_for(stop->thread, fd)) {
		if (fd >= 0)
			close(fd);
		resume(stop);
		return NULL;
	}

	struct transfer *transfer = allocate(sizeof(*transfer));
	struct timeval limit = { 0 };

	transfer->stop = *stop;
	transfer->fd = fd;
	transfer->file = -1;
	transfer->is_receive = is_receive;
	transfer->next = transfer->end = transfer->parts;
	transfer->checked_at = clock_ns(CLOCK_MONOTONIC);
	getsockopt(fd, SOL_SOCKET, is_receive ? SO_RCVTIMEO : SO_SNDTIMEO, &limit,
		   &(socklen_t){ sizeof(limit) });
	transfer->deadline = timerisset(&limit) ? transfer->checked_at + limit.tv_sec * SECOND +
							  limit.tv_usec * MICROSECOND :
						  NEVER;
	list_append(&transfers, &transfer->link);
	return transfer;
}

void finish_transfer(const struct stop *stop)
{
	struct transfer *transfer =
		create(stop, (int)stop->arguments[0],
		       stop->number == SYS_recvfrom || stop->number == SYS_recvmsg);

	if (transfer)
		load_rest(transfer);
}

void repeat_when_ready(struct stop *stop, int number, bool is_receive)
{
	set_result(stop, RESTART_IF_ALLOWED);

	struct transfer *transfer = create(stop, number, is_receive);

	if (transfer)
		transfer->only_waits = true;
}

/* Returns the call's result. With -EAGAIN, `is_full` tells whether the pipe is the cause. */
static long copy_to_pipe(int socket, int pipe, size_t limit, bool *is_full)
{
	if (socket_option(socket, SO_TYPE) != SOCK_STREAM || fcntl(pipe, F_GETPIPE_SZ) < 0)
		return -EINVAL;

	ssize_t size = recv(socket, buffer, MIN(sizeof(buffer), limit), MSG_DONTWAIT | MSG_PEEK);

	*is_full = size > 0;
	if (size > 0)
		size = put(pipe, size);
	if (size > 0)
		recv(socket, buffer, size, MSG_DONTWAIT);
	return size < 0 ? -errno : size;
}

/*
 * SMC puts the pages of its receive buffer into the pipe, and lets the peer reuse them once they
 * leave it, when a TCP or Unix socket may still hold them.
 */
void splice_by_copying(struct stop *stop)
{
	int from = (int)stop->arguments[0], to = (int)stop->arguments[2];
	int socket = copy_descriptor(stop->thread, from), pipe = copy_descriptor(stop->thread, to);
	bool is_full = false;
	long result = copy_to_pipe(socket, pipe, stop->arguments[4], &is_full);
	bool may_wait = is_full ? is_blocking(pipe) && !(stop->arguments[5] & SPLICE_F_NONBLOCK) :
				  is_blocking(socket);

	close(socket);
	close(pipe);
	if (result == -EAGAIN && may_wait) {
		repeat_when_ready(stop, is_full ? to : from, !is_full);
		return;
	}
	if (result == -EPIPE && is_full)
		syscall(SYS_tkill, stop->thread, SIGPIPE);
	set_result(stop, result);
	resume(stop);
}
