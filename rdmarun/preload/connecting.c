// SPDX-License-Identifier: MIT
/* Creates SMC sockets in place of TCP ones, and reports how each connection turned out. */
#include <errno.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/smc.h"
#include "preload.h"

#define SMC_PROTOCOL_IPV4 0
#define SMC_PROTOCOL_IPV6 1

static int start_afresh(int fd)
{
	if (descriptor(fd))
		*descriptor(fd) = (struct descriptor){ 0 };
	return fd;
}

EXPORT int socket(int domain, int type, int protocol)
{
	int saved = errno, fd = -1;

	if (!is_supervised && (domain == AF_INET || domain == AF_INET6) &&
	    (type & ~(SOCK_NONBLOCK | SOCK_CLOEXEC)) == SOCK_STREAM &&
	    (protocol == 0 || protocol == IPPROTO_TCP))
		fd = real(socket)(SMC_FAMILY, type,
				  domain == AF_INET ? SMC_PROTOCOL_IPV4 : SMC_PROTOCOL_IPV6);
	errno = saved;
	return start_afresh(fd >= 0 ? fd : real(socket)(domain, type, protocol));
}

static bool is_local(int fd, const union peer_address *peer)
{
	const struct in6_addr *v6 = &peer->v6.sin6_addr;
	union peer_address own = { 0 };

	getsockname(fd, &own.any, &(socklen_t){ sizeof(own) });
	if (peer->any.sa_family == AF_INET)
		return peer->v4.sin_addr.s_addr == own.v4.sin_addr.s_addr ||
		       ntohl(peer->v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
	return IN6_ARE_ADDR_EQUAL(v6, &own.v6.sin6_addr) ||
	       (IN6_IS_ADDR_V4MAPPED(v6) && v6->s6_addr[12] == IN_LOOPBACKNET);
}

struct search {
	uint64_t inode;
	struct notice *notice;
};

static bool note_outcome(const struct smc_socket *socket, void *context)
{
	const struct search *search = context;
	struct notice *notice = search->notice;

	if (socket->inode != search->inode)
		return true;
	notice->kind = socket->mode == SMC_MODE_RDMA ? NOTICE_RDMA :
		       socket->mode == SMC_MODE_TCP  ? NOTICE_FELL_BACK :
						       NOTICE_LOCAL;
	notice->reason = socket->reason;
	notice->peer_reason = socket->peer_reason;
	memcpy(notice->device, socket->device, sizeof(notice->device));
	return false;
}

/* Returns false if --require forbids the connection, which is then shut down. Keeps errno. */
static bool report(int fd, bool is_accepted)
{
	struct notice notice = { .kind = NOTICE_LOCAL, .is_accepted = is_accepted };
	struct stat status;
	int saved = errno;

	if (getpeername(fd, &notice.peer.any, &(socklen_t){ sizeof(notice.peer) }) < 0 ||
	    (notice.peer.any.sa_family != AF_INET && notice.peer.any.sa_family != AF_INET6) ||
	    socket_option(fd, SO_TYPE) != SOCK_STREAM || fstat(fd, &status) < 0) {
		errno = saved;
		return true;
	}
	if (!is_local(fd, &notice.peer)) {
		notice.kind = NOTICE_NOT_SWITCHED;

		int err =
			smc_visit_sockets(note_outcome, &(struct search){ status.st_ino, &notice });

		if (err) {
			notice.kind = NOTICE_UNKNOWN;
			notice.reason = -err;
		}
	}
	notify(&notice, -1);

	bool allowed =
		!rdma_is_required || notice.kind == NOTICE_RDMA || notice.kind == NOTICE_LOCAL;

	if (!allowed)
		real(shutdown)(fd, SHUT_RDWR);
	errno = saved;
	return allowed;
}

int settle(int fd)
{
	struct descriptor *state = descriptor(fd);

	if (!state || !state->is_connecting)
		return 0;

	struct pollfd ready = { fd, POLLIN | POLLOUT };
	int saved = errno;
	bool is_waiting = poll(&ready, 1, 0) == 0;

	errno = saved;
	if (is_waiting)
		return is_smc(fd) ? EAGAIN : 0;
	if (!__atomic_exchange_n(&state->is_connecting, false, __ATOMIC_RELAXED))
		return 0;
	return report(fd, false) ? 0 : ECONNREFUSED;
}

EXPORT int connect(int fd, __CONST_SOCKADDR_ARG address, socklen_t length)
{
	int result = connect_unmapped(fd, address.__sockaddr__, length);
	struct descriptor *state = descriptor(fd);

	if (!state || is_supervised)
		return result;
	if (result == 0) {
		state->is_connecting = false;
		if (!report(fd, false)) {
			errno = ECONNREFUSED;
			return -1;
		}
	} else if (errno == EINPROGRESS) {
		state->is_connecting = true;
	}
	return result;
}

/* Only a caller wakes a thread that waits for an SMC listener. */
static void call_own_listener(int listener)
{
	union peer_address address = { 0 };
	socklen_t length = sizeof(address);

	real(getsockname)(listener, &address.any, &length);

	int fd = real(socket)(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return;
	/* A listener whose queue is full does not answer, and has nobody waiting either. */
	real(setsockopt)(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){ 0, 100000 },
			 sizeof(struct timeval));
	real(connect)(fd, &address.any, length);
	real(close)(fd);
}

bool stop_listening(int fd)
{
	struct descriptor *state = descriptor(fd);
	int saved = errno;

	if (!state || !needs_guard(fd) || socket_option(fd, SO_ACCEPTCONN) != 1)
		return false;
	state->is_shut_listener = true;
	call_own_listener(fd);
	errno = saved;
	return true;
}

EXPORT int accept4(int listener, __SOCKADDR_ARG address, socklen_t *length, int flags)
{
	const struct descriptor *state = descriptor(listener);
	socklen_t room = length ? *length : 0;

	while (!state || !state->is_shut_listener) {
		int fd = start_afresh(real(accept4)(listener, address, length, flags));
		bool is_shut = state && state->is_shut_listener;

		if (fd < 0 || is_supervised || (!is_shut && report(fd, true)))
			return fd;
		real(close)(fd);
		/* Another thread may be waiting too. */
		if (is_shut)
			call_own_listener(listener);
		if (length)
			*length = room;
	}
	errno = EINVAL;
	return -1;
}

EXPORT int accept(int listener, __SOCKADDR_ARG address, socklen_t *length)
{
	return accept4(listener, address, length, 0);
}

/* The program must see the TCP socket that it asked for. */
EXPORT int getsockopt(int fd, int level, int name, void *value, socklen_t *length)
{
	bool is_refused = level == SOL_SOCKET && name == SO_ERROR && settle(fd) == ECONNREFUSED;
	int result = real(getsockopt)(fd, level, name, value, length);
	union peer_address local = { 0 };
	int answer;

	if (result < 0 || level != SOL_SOCKET || *length != sizeof(answer))
		return result;
	if (is_refused)
		answer = ECONNREFUSED;
	else if (name == SO_PROTOCOL && is_smc(fd))
		answer = IPPROTO_TCP;
	else if (name == SO_DOMAIN && is_smc(fd) &&
		 getsockname(fd, &local.any, &(socklen_t){ sizeof(local) }) == 0)
		answer = local.any.sa_family;
	else
		return result;
	memcpy(value, &answer, sizeof(answer));
	return result;
}
