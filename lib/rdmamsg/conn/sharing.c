// SPDX-License-Identifier: MIT
/*
 * A listener with RDMAMSG_SHARED, which children of fork() accept from too. All have the one TCP
 * socket, and each has an RDMA port of its own. Whichever holds the public RDMA port refers
 * callers.
 */
#include <sys/epoll.h>
#include <unistd.h>

#include "conn/listener.h"

#define RDMA 0
#define TCP 1

/* Nothing tells this process that a worker has become free, or that the public port has. */
#define WORKER_POLL (5 * MILLISECOND)
#define PORT_POLL SECOND

int sharing_start(struct listener *listener)
{
	struct sharing *sharing = &listener->sharing;

	sharing->front = listener->acceptors[RDMA];
	listener->acceptors[RDMA] = NULL;
	if (listener->acceptors[TCP])
		listener->acceptors[TCP]->is_shared = true;
	engine_wake_at(&listener->handle.task, 0);
	return workers_open(&sharing->workers);
}

void sharing_inherit(struct listener *listener)
{
	struct sharing *sharing = &listener->sharing;

	/* These copies would keep the parent's RDMA ports bound after its death. */
	if (sharing->front)
		close(sharing->front->fd);
	if (listener->acceptors[RDMA])
		close(listener->acceptors[RDMA]->fd);
	listener->acceptors[RDMA] = NULL;
	*sharing = (struct sharing){ sharing->workers, .front_retry_at = clock_now() + PORT_POLL };
}

static bool serves_rdma(const struct listener *listener)
{
	return listener->handle.transport & RDMAMSG_RDMA;
}

/* A worker that gets no port of its own still serves TCP. */
static void join(struct listener *listener)
{
	struct sharing *sharing = &listener->sharing;
	union address address = listener->handle.local;

	address_set_port(&address, 0);
	sharing->has_joined = true;
	sharing->worker = workers_join(sharing->workers);
	if (!sharing->worker || !serves_rdma(listener) ||
	    rdma_transport.listen(&listener->acceptors[RDMA], &address))
		return;
	if (engine_watch(&listener->handle.task, listener->acceptors[RDMA]->fd, EPOLLIN)) {
		rdma_transport.unlisten(listener->acceptors[RDMA]);
		listener->acceptors[RDMA] = NULL;
	}
}

static int watch(struct listener *listener, const struct acceptor *acceptor, bool wanted)
{
	if (acceptor && !wanted)
		engine_unwatch(acceptor->fd);
	return acceptor && wanted ? engine_watch(&listener->handle.task, acceptor->fd, EPOLLIN) : 0;
}

static int refer_callers(struct listener *listener, uint64_t now)
{
	struct sharing *sharing = &listener->sharing;
	struct task *task = &listener->handle.task;

	if (!sharing->front && now >= sharing->front_retry_at) {
		sharing->front_retry_at = now + PORT_POLL;
		rdma_transport.listen(&sharing->front, &listener->handle.local);
	}
	if (!sharing->front) {
		engine_wake_at(task, sharing->front_retry_at);
		return 0;
	}
	while (is_readable(sharing->front->fd)) {
		uint16_t port = workers_reserve(sharing->workers);

		if (!port) {
			engine_wake_at(task, now + WORKER_POLL);
			return watch(listener, sharing->front, false);
		}
		rdma_transport.refer(sharing->front, port);
	}
	return watch(listener, sharing->front, true);
}

/* A connection cannot move to another process, so this one takes a caller only when it is free. */
static bool is_free(struct listener *listener, uint64_t now)
{
	struct sharing *sharing = &listener->sharing;
	uint64_t busy_until = listener->rest_until;

	if (!TAILQ_EMPTY(&listener->handshaking) && sharing->handshake_until > busy_until)
		busy_until = sharing->handshake_until;
	if (now < busy_until)
		engine_wake_at(&listener->handle.task, busy_until);
	return (listener->is_asked || listener->handle.poll_fd.is_open) &&
	       TAILQ_EMPTY(&listener->ready) && listener->pending < MAX_PENDING &&
	       now >= busy_until;
}

static void take_caller(struct listener *listener, struct acceptor *acceptor, uint64_t now)
{
	unsigned int before = listener->pending;

	listener_accept_one(listener, acceptor);
	if (listener->pending > before)
		listener->sharing.handshake_until = now + WORKER_RESERVATION;
}

int sharing_service(struct listener *listener)
{
	struct sharing *sharing = &listener->sharing;
	struct acceptor *tcp = listener->acceptors[TCP];
	uint64_t now = clock_now();

	if (!sharing->has_joined && is_free(listener, now))
		join(listener);

	struct acceptor *own = listener->acceptors[RDMA];

	if (own && is_readable(own->fd)) {
		sharing->worker->offered_port = 0;
		sharing->worker->reserved_until = 0;
		take_caller(listener, own, now);
	}

	uint64_t reserved_until = own ? sharing->worker->reserved_until : 0;

	if (now < reserved_until)
		engine_wake_at(&listener->handle.task, reserved_until);
	else if (tcp && is_free(listener, now) && is_readable(tcp->fd))
		take_caller(listener, tcp, now);
	if (own)
		sharing->worker->offered_port = is_free(listener, now) ? own->port : 0;

	int err = watch(listener, tcp, now >= reserved_until && is_free(listener, now));

	return err || !serves_rdma(listener) ? err : refer_callers(listener, now);
}

void sharing_stop(struct listener *listener)
{
	struct sharing *sharing = &listener->sharing;

	if (sharing->worker)
		workers_leave(sharing->worker);
	for (int i = 0; i < TRANSPORT_COUNT; i++)
		watch(listener, listener->acceptors[i], false);
	watch(listener, sharing->front, false);
	if (sharing->front)
		rdma_transport.unlisten(sharing->front);
	workers_close(sharing->workers);
	*sharing = (struct sharing){};
}
