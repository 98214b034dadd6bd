// SPDX-License-Identifier: MIT
/* Listening on every transport at once. The engine shakes hands, so a caller can delay nobody. */
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>

#include "conn/listener.h"

/* How long to leave callers waiting when descriptors or memory have run out. */
#define REST (100 * MILLISECOND)
/* How often to pick a free port, in the hope that it is free on every transport. */
#define PORT_TRIES 32

static struct listener *listener_of(struct rdmamsg *handle)
{
	return container_of(handle, struct listener, handle);
}

void listener_accept_one(struct listener *listener, struct acceptor *acceptor)
{
	const struct settings *settings = &listener->handle.settings;
	struct conn *conn;
	int err = conn_new(&conn, settings);

	if (!err) {
		handle_lock(&conn->handle);
		conn->listener = &listener->handle.task;
		err = acceptor->transport->accept(&conn->link, &conn->handle, acceptor);
		if (!err)
			err = conn_start(conn, clock_now() + settings->connect_timeout);
		if (err)
			conn_break(conn, err);
		handle_leave(&conn->handle);
		TAILQ_INSERT_TAIL(&listener->handshaking, conn, pending);
		listener->pending++;
	}
	if (err == -EMFILE || err == -ENFILE || err == -ENOMEM || err == -ENOBUFS)
		listener->rest_until = clock_now() + REST;
}

/* Moves on the connections that have finished their handshake, or failed to. */
static void sort_handshaking(struct listener *listener)
{
	struct conn *next;

	for (struct conn *conn = TAILQ_FIRST(&listener->handshaking); conn; conn = next) {
		next = TAILQ_NEXT(conn, pending);
		handle_lock(&conn->handle);

		bool is_open = conn->is_open;
		bool has_failed = conn->handle.failure.error;

		handle_leave(&conn->handle);
		if (is_open || has_failed)
			TAILQ_REMOVE(&listener->handshaking, conn, pending);
		if (is_open) {
			TAILQ_INSERT_TAIL(&listener->ready, conn, pending);
			listener->handle.changed = true;
		} else if (has_failed) {
			listener->pending--;
			handle_free(&conn->handle);
		}
	}
}

static int watch_acceptors(struct listener *listener, bool wanted)
{
	int err = 0;

	for (int i = 0; !err && wanted != listener->is_watching && i < TRANSPORT_COUNT; i++) {
		const struct acceptor *acceptor = listener->acceptors[i];

		if (acceptor && wanted)
			err = engine_watch(&listener->handle.task, acceptor->fd, EPOLLIN);
		else if (acceptor)
			engine_unwatch(acceptor->fd);
	}
	listener->is_watching = wanted;
	return err;
}

static bool has_room(const struct listener *listener)
{
	return listener->pending < MAX_PENDING && clock_now() >= listener->rest_until;
}

static void listener_stop(struct rdmamsg *handle)
{
	struct listener *listener = listener_of(handle);

	if (listener->sharing.workers)
		sharing_stop(listener);
	watch_acceptors(listener, false);
	for (int i = 0; i < TRANSPORT_COUNT; i++) {
		if (listener->acceptors[i])
			transports[i]->unlisten(listener->acceptors[i]);
		listener->acceptors[i] = NULL;
	}
}

static void listener_service(struct rdmamsg *handle)
{
	struct listener *listener = listener_of(handle);

	sort_handshaking(listener);
	if (listener->sharing.workers) {
		int err = sharing_service(listener);

		if (err)
			handle_fail(handle, err);
		return;
	}
	for (int i = 0; i < TRANSPORT_COUNT; i++) {
		struct acceptor *acceptor = listener->acceptors[i];

		if (acceptor && has_room(listener) && is_readable(acceptor->fd))
			listener_accept_one(listener, acceptor);
	}

	bool wanted = has_room(listener);
	int err = watch_acceptors(listener, wanted);

	if (!wanted && listener->pending < MAX_PENDING)
		engine_wake_at(&handle->task, listener->rest_until);
	if (err)
		handle_fail(handle, err);
}

static int listener_events(struct rdmamsg *handle)
{
	if (handle->failure.error)
		return POLLHUP;
	return TAILQ_EMPTY(&listener_of(handle)->ready) ? 0 : POLLIN;
}

static void listener_destroy(struct rdmamsg *handle)
{
	struct listener *listener = listener_of(handle);
	struct conn *next;

	TAILQ_CONCAT(&listener->ready, &listener->handshaking, pending);
	for (struct conn *conn = TAILQ_FIRST(&listener->ready); conn; conn = next) {
		next = TAILQ_NEXT(conn, pending);
		handle_free(&conn->handle);
	}
}

/* Connections that the parent had not accepted stay the parent's. */
static int listener_inherit(struct rdmamsg *handle)
{
	struct listener *listener = listener_of(handle);

	if (!listener->sharing.workers)
		return fail(EBADF,
			    "this listener belongs to the parent process, and is not shared");
	sharing_inherit(listener);
	TAILQ_INIT(&listener->handshaking);
	TAILQ_INIT(&listener->ready);
	listener->pending = 0;
	listener->is_asked = false;
	return 0;
}

static const struct handle_ops listener_ops = {
	.noun = "listener",
	.service = listener_service,
	.events = listener_events,
	.inherit = listener_inherit,
	.stop = listener_stop,
	.destroy = listener_destroy,
};

/* Listens at the first of the addresses that works. */
static int listen_on_transport(struct listener *listener, int index, struct addresses *addresses)
{
	int err = 0;

	for (unsigned int i = 0; i < addresses->count && err != -EADDRINUSE; i++) {
		err = transports[index]->listen(&listener->acceptors[index], &addresses->list[i]);
		if (err)
			continue;

		/* The other transports must use the same address, and the same port. */
		address_set_port(&addresses->list[i], listener->acceptors[index]->port);
		listener->handle.local = addresses->list[i];
		*addresses = (struct addresses){ .list = { listener->handle.local }, .count = 1 };
		listener->handle.transport |= transports[index]->id;
		break;
	}
	return err;
}

/* A port in use is no reason to fall back: callers would reach the other program first. */
static int listen_on_all(struct listener *listener, struct addresses addresses, char *notes)
{
	int err = 0;

	listener_stop(&listener->handle);
	listener->handle.transport = 0;
	notes[0] = '\0';

	for (int i = 0; i < TRANSPORT_COUNT && err != -EADDRINUSE; i++) {
		if (!transport_is_allowed(transports[i], &listener->handle.settings))
			continue;
		err = listen_on_transport(listener, i, &addresses);
		if (err)
			transport_note_failure(transports[i], notes);
	}
	return listener->handle.transport && err != -EADDRINUSE ? 0 : err;
}

static void describe_transports(struct listener *listener, const char *notes)
{
	struct rdmamsg *handle = &listener->handle;
	char names[REASON_SIZE / 4] = "";

	for (int i = 0; i < TRANSPORT_COUNT; i++) {
		size_t length = strlen(names);

		if (listener->acceptors[i])
			snprintf(names + length, sizeof(names) - length, "%s%s",
				 length ? " and " : "", transports[i]->name);
	}
	handle_describe_transport(handle, names,
				  handle->settings.transport == RDMAMSG_ANY ? notes : "as asked");
}

static int start_listening(struct listener *listener, const struct addresses *addresses)
{
	uint16_t port = address_port(&addresses->list[0]);
	char notes[REASON_SIZE];
	int err = listen_on_all(listener, *addresses, notes);

	for (int tries = 1; err == -EADDRINUSE && !port && tries < PORT_TRIES; tries++)
		err = listen_on_all(listener, *addresses, notes);
	if (err)
		return fail(-err, "cannot listen on port %u (%s)", port, notes);

	describe_transports(listener, notes);
	listener->handle.max_send = listener->handle.settings.max_message;
	err = listener->handle.settings.is_shared ? sharing_start(listener) :
						    watch_acceptors(listener, true);
	return !err && notes[0] ? handle_report_fallback(&listener->handle) : err;
}

int rdmamsg_listen(struct rdmamsg **handle, const char *host, const char *port,
		   const struct rdmamsg_options *options)
{
	struct addresses addresses;
	struct settings settings;
	int result = settings_read(&settings, options, RDMAMSG_CONFIRM | RDMAMSG_SHARED);

	*handle = NULL;
	if (!result)
		result = address_resolve(&addresses, host, port);
	if (!result)
		result = handle_new(handle, sizeof(struct listener), &listener_ops, &settings);
	if (result)
		return result;

	struct listener *listener = listener_of(*handle);

	handle_lock(*handle);
	TAILQ_INIT(&listener->handshaking);
	TAILQ_INIT(&listener->ready);
	result = start_listening(listener, &addresses);
	handle_leave(*handle);
	if (result < 0) {
		handle_free(*handle);
		*handle = NULL;
	}
	return result;
}

static int hand_over(struct listener *listener, struct rdmamsg **accepted)
{
	struct conn *conn = TAILQ_FIRST(&listener->ready);

	TAILQ_REMOVE(&listener->ready, conn, pending);
	listener->is_asked = false;
	listener->handle.changed = true;
	if (listener->pending-- == MAX_PENDING || listener->sharing.workers)
		engine_wake_at(&listener->handle.task, 0);

	handle_lock(&conn->handle);
	conn->listener = NULL;
	address_set_port(&conn->handle.local, address_port(&listener->handle.local));
	if (incoming_is_unclaimed(conn))
		incoming_restart_grace(conn);
	handle_leave(&conn->handle);

	*accepted = &conn->handle;
	return conn->fell_back ? handle_report_fallback(&conn->handle) : 0;
}

int rdmamsg_accept(struct rdmamsg *handle, struct rdmamsg **conn, int flags)
{
	int result = check_flags(flags, RDMAMSG_DONTWAIT);

	*conn = NULL;
	if (!result)
		result = handle_enter(handle, &listener_ops);
	if (result)
		return result;

	struct listener *listener = listener_of(handle);
	struct wait wait = wait_as_asked(handle, flags);

	while (!result && !handle->failure.error && TAILQ_EMPTY(&listener->ready)) {
		if (!listener->is_asked && listener->sharing.workers)
			engine_wake_at(&handle->task, 0);
		listener->is_asked = true;
		result = handle_wait(handle, &wait);
	}
	if (!result)
		result = failure_report(&handle->failure);
	if (!result)
		result = hand_over(listener, conn);
	handle_leave(handle);
	return result;
}
