// SPDX-License-Identifier: MIT
/* rsockets: creating, connecting and configuring. */
#include <fcntl.h>
#include <rdma/rsocket.h>
#include <stdarg.h>

#include "../call.h"
#include "ibvtrace/convert.h"

RSOCKET_HOOK(rsocket);
int hook_rsocket(int domain, int type, int protocol)
{
	TRACE(rsocket);
	event.domain = domain;
	event.type = type;
	event.protocol = protocol;
	call_enter(&call);
	return (int)finish_count(&call, real(rsocket)(domain, type, protocol));
}

RSOCKET_HOOK(rbind);
int hook_rbind(int socket, const struct sockaddr *addr, socklen_t length)
{
	TRACE(rbind);
	event.socket = socket;
	event.addr = convert_address(addr, length);
	call_enter(&call);
	return finish_status(&call, real(rbind)(socket, addr, length));
}

RSOCKET_HOOK(rconnect);
int hook_rconnect(int socket, const struct sockaddr *addr, socklen_t length)
{
	TRACE(rconnect);
	event.socket = socket;
	event.addr = convert_address(addr, length);
	call_enter(&call);
	return finish_status(&call, real(rconnect)(socket, addr, length));
}

RSOCKET_HOOK(rlisten);
int hook_rlisten(int socket, int backlog)
{
	TRACE(rlisten);
	event.socket = socket;
	event.backlog = backlog;
	call_enter(&call);
	return finish_status(&call, real(rlisten)(socket, backlog));
}

static int get_address(struct call *call, typeof(&raccept) function, int socket,
		       struct sockaddr *addr, socklen_t *length)
{
	raccept_event *event = (raccept_event *)call->record;
	socklen_t room = addr && length ? *length : 0;

	event->socket = socket;
	call_enter(call);

	int result = function(socket, addr, length);

	if (got_count(call, result) && room) {
		event->addr = convert_address(addr, room);
		call_has(call, HAS_ADDR);
	}
	call_return(call);
	return result;
}

RSOCKET_HOOK(raccept);
int hook_raccept(int socket, struct sockaddr *addr, socklen_t *length)
{
	TRACE(raccept);
	return get_address(&call, real(raccept), socket, addr, length);
}

RSOCKET_HOOK(rgetpeername);
int hook_rgetpeername(int socket, struct sockaddr *addr, socklen_t *length)
{
	TRACE(rgetpeername);
	return get_address(&call, real(rgetpeername), socket, addr, length);
}

RSOCKET_HOOK(rgetsockname);
int hook_rgetsockname(int socket, struct sockaddr *addr, socklen_t *length)
{
	TRACE(rgetsockname);
	return get_address(&call, real(rgetsockname), socket, addr, length);
}

RSOCKET_HOOK(rshutdown);
int hook_rshutdown(int socket, int how)
{
	TRACE(rshutdown);
	event.socket = socket;
	event.how = how;
	call_enter(&call);
	return finish_status(&call, real(rshutdown)(socket, how));
}

RSOCKET_HOOK(rclose);
int hook_rclose(int socket)
{
	TRACE(rclose);
	event.socket = socket;
	call_enter(&call);
	return finish_status(&call, real(rclose)(socket));
}

static int finish_option(struct call *call, const void *value, socklen_t length, int status)
{
	if (got_status(call, status) && value && length == sizeof(int)) {
		memcpy(&((rsetsockopt_event *)call->record)->value, value, sizeof(int));
		call_has(call, HAS_ATTRIBUTES);
	}
	call_return(call);
	return status;
}

RSOCKET_HOOK(rsetsockopt);
int hook_rsetsockopt(int socket, int level, int name, const void *value, socklen_t length)
{
	TRACE(rsetsockopt);
	event.socket = socket;
	event.level = level;
	event.option = LEVELLED_OPTION(level, name);
	call_enter(&call);
	return finish_option(&call, value, length,
			     real(rsetsockopt)(socket, level, name, value, length));
}

RSOCKET_HOOK(rgetsockopt);
int hook_rgetsockopt(int socket, int level, int name, void *value, socklen_t *length)
{
	TRACE(rgetsockopt);
	event.socket = socket;
	event.level = level;
	event.option = LEVELLED_OPTION(level, name);
	call_enter(&call);

	int status = real(rgetsockopt)(socket, level, name, value, length);

	return finish_option(&call, value, !status && length ? *length : 0, status);
}

RSOCKET_HOOK(rfcntl);
int hook_rfcntl(int socket, int command, ...)
{
	va_list args;

	/* As the C library's fcntl() does: an argument that was not passed is read, and ignored. */
	va_start(args, command);

	long argument = va_arg(args, long);

	va_end(args);
	TRACE(rfcntl);
	event.socket = socket;
	event.cmd = command;
	if (command == F_SETFL) {
		event.arg = argument;
		call_has(&call, HAS_ATTRIBUTES);
	}
	call_enter(&call);
	return (int)finish_count(&call, real(rfcntl)(socket, command, argument));
}

RSOCKET_HOOK(riomap);
off_t hook_riomap(int socket, void *buf, size_t length, int prot, int flags, off_t offset)
{
	TRACE(riomap);
	event.socket = socket;
	event.buf = (uintptr_t)buf;
	event.length = length;
	event.prot = prot;
	event.flags = flags;
	event.offset = offset;
	call_has(&call, HAS_OFFSET);
	call_enter(&call);
	return finish_count(&call, real(riomap)(socket, buf, length, prot, flags, offset));
}

RSOCKET_HOOK(riounmap);
int hook_riounmap(int socket, void *buf, size_t length)
{
	TRACE(riounmap);
	event.socket = socket;
	event.buf = (uintptr_t)buf;
	event.length = length;
	call_enter(&call);
	return finish_status(&call, real(riounmap)(socket, buf, length));
}
