// SPDX-License-Identifier: MIT
/* rsockets: moving data, and waiting. */
#include <limits.h>
#include <rdma/rsocket.h>

#include "../call.h"
#include "ibvtrace/convert.h"

static void buffer_begin(struct call *call, int socket, const void *buf, size_t length, int flags)
{
	rsend_event *event = (rsend_event *)call->record;

	event->socket = socket;
	event->buf = (uintptr_t)buf;
	event->length = length;
	event->flags = flags;
	call_has(call, HAS_ADDR);
	call_enter(call);
}

static void vector_begin(struct call *call, int socket, const struct iovec *parts, int64_t count,
			 int flags)
{
	rsend_event *event = (rsend_event *)call->record;

	event->socket = socket;
	event->iovcnt = count;
	event->flags = flags;
	for (int64_t i = 0; parts && count <= IOV_MAX && i < count; i++)
		event->length += parts[i].iov_len;
	call_has(call, HAS_ATTRIBUTES);
	call_enter(call);
}

static void message_begin(struct call *call, int socket, const struct msghdr *message, int flags)
{
	vector_begin(call, socket, message ? message->msg_iov : NULL,
		     message ? (int64_t)message->msg_iovlen : 0, flags);
}

RSOCKET_HOOK(rsend);
ssize_t hook_rsend(int socket, const void *buf, size_t length, int flags)
{
	TRACE(rsend);
	buffer_begin(&call, socket, buf, length, flags);
	return finish_count(&call, real(rsend)(socket, buf, length, flags));
}

RSOCKET_HOOK(rsendto);
ssize_t hook_rsendto(int socket, const void *buf, size_t length, int flags,
		     const struct sockaddr *addr, socklen_t addr_length)
{
	TRACE(rsendto);
	event.dest_addr = convert_address(addr, addr_length);
	buffer_begin(&call, socket, buf, length, flags);
	return finish_count(&call, real(rsendto)(socket, buf, length, flags, addr, addr_length));
}

RSOCKET_HOOK(rsendmsg);
ssize_t hook_rsendmsg(int socket, const struct msghdr *message, int flags)
{
	TRACE(rsendmsg);
	message_begin(&call, socket, message, flags);
	return finish_count(&call, real(rsendmsg)(socket, message, flags));
}

RSOCKET_HOOK(rwrite);
ssize_t hook_rwrite(int socket, const void *buf, size_t length)
{
	TRACE(rwrite);
	buffer_begin(&call, socket, buf, length, 0);
	return finish_count(&call, real(rwrite)(socket, buf, length));
}

RSOCKET_HOOK(rwritev);
ssize_t hook_rwritev(int socket, const struct iovec *parts, int count)
{
	TRACE(rwritev);
	vector_begin(&call, socket, parts, count, 0);
	return finish_count(&call, real(rwritev)(socket, parts, count));
}

RSOCKET_HOOK(riowrite);
size_t hook_riowrite(int socket, const void *buf, size_t length, off_t offset, int flags)
{
	TRACE(riowrite);
	event.offset = offset;
	call_has(&call, HAS_OFFSET);
	buffer_begin(&call, socket, buf, length, flags);
	return finish_count(&call, (int64_t)real(riowrite)(socket, buf, length, offset, flags));
}

RSOCKET_HOOK(rrecv);
ssize_t hook_rrecv(int socket, void *buf, size_t length, int flags)
{
	TRACE(rrecv);
	buffer_begin(&call, socket, buf, length, flags);
	return finish_count(&call, real(rrecv)(socket, buf, length, flags));
}

RSOCKET_HOOK(rrecvfrom);
ssize_t hook_rrecvfrom(int socket, void *buf, size_t length, int flags, struct sockaddr *addr,
		       socklen_t *addr_length)
{
	socklen_t room = addr && addr_length ? *addr_length : 0;

	TRACE(rrecvfrom);
	buffer_begin(&call, socket, buf, length, flags);

	ssize_t count = real(rrecvfrom)(socket, buf, length, flags, addr, addr_length);

	if (got_count(&call, count) && count && room) {
		event.src_addr = convert_address(addr, room);
		call_has(&call, HAS_SOURCE);
	}
	call_return(&call);
	return count;
}

RSOCKET_HOOK(rrecvmsg);
ssize_t hook_rrecvmsg(int socket, struct msghdr *message, int flags)
{
	TRACE(rrecvmsg);
	message_begin(&call, socket, message, flags);
	return finish_count(&call, real(rrecvmsg)(socket, message, flags));
}

RSOCKET_HOOK(rread);
ssize_t hook_rread(int socket, void *buf, size_t length)
{
	TRACE(rread);
	buffer_begin(&call, socket, buf, length, 0);
	return finish_count(&call, real(rread)(socket, buf, length));
}

RSOCKET_HOOK(rreadv);
ssize_t hook_rreadv(int socket, const struct iovec *parts, int count)
{
	TRACE(rreadv);
	vector_begin(&call, socket, parts, count, 0);
	return finish_count(&call, real(rreadv)(socket, parts, count));
}

RSOCKET_HOOK(rpoll);
int hook_rpoll(struct pollfd *fds, nfds_t count, int timeout_ms)
{
	TRACE(rpoll);
	event.nfds = count;
	event.timeout_ms = timeout_ms;
	call_enter(&call);
	return (int)finish_count(&call, real(rpoll)(fds, count, timeout_ms));
}

RSOCKET_HOOK(rselect);
int hook_rselect(int count, fd_set *readable, fd_set *writable, fd_set *exceptional,
		 struct timeval *timeout)
{
	TRACE(rselect);
	event.nfds = count;
	event.timeout_ms =
		timeout ? (int64_t)(timeout->tv_sec * 1000ULL + timeout->tv_usec / 1000) : -1;
	call_enter(&call);
	return (int)finish_count(&call,
				 real(rselect)(count, readable, writable, exceptional, timeout));
}
