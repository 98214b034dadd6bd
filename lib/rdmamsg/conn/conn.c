// SPDX-License-Identifier: MIT
/* A connection as a handle: its progress, its timers and its end. */
#include "conn/conn.h"

#include <poll.h>
#include <stdlib.h>

int conn_new(struct conn **conn, const struct settings *settings)
{
	struct rdmamsg *handle;
	int err = handle_new(&handle, sizeof(**conn), &conn_ops, settings);

	if (!err)
		*conn = conn_of(handle);
	return err;
}

int conn_start(struct conn *conn, uint64_t deadline)
{
	conn->link->deliver = stream_deliver;
	conn->parser = (struct parser){};
	conn->open_by = deadline;
	engine_wake_at(&conn->handle.task, 0);
	return handshake_send_hello(conn);
}

void conn_drop_link(struct conn *conn)
{
	struct link *link = conn->link;

	if (!link)
		return;

	/* Memory is unpinned only once the device can no longer reach for it. */
	if (link->transport->stop)
		link->transport->stop(link);
	outgoing_drop(conn);
	incoming_drop(conn);
	hold_release(conn, &conn->request.flight.hold);
	regions_unpin(conn);
	link->transport->destroy(link);

	conn->link = NULL;
	conn->handle.watched_events = 0;
	backlog_clear(&conn->backlog);
}

int conn_break(struct conn *conn, int error)
{
	struct rdmamsg *handle = &conn->handle;

	if (conn->dialer && !handle->failure.error) {
		error = dial_next(conn, error);
		if (!error)
			return 0;
	}

	/* Once the peer has closed, it does not matter how the link went. */
	failure_keep(&handle->failure, conn->peer_closed ? fail_peer_closed() : error);
	conn_drop_link(conn);
	handle->changed = true;
	if (conn->listener)
		engine_wake_at(conn->listener, 0);
	return failure_report(&handle->failure);
}

int conn_check_usable(const struct conn *conn)
{
	return conn->peer_closed ? fail_peer_closed() : failure_report(&conn->handle.failure);
}

int conn_check_open(const struct conn *conn)
{
	int err = conn_check_usable(conn);

	return err || conn->is_open ? err : fail(EINPROGRESS, "still connecting");
}

/* Returns 1 if there may be more to send. */
static int pump_once(struct conn *conn)
{
	int err = stream_flush(conn);

	if (err || conn_is_quiet(conn))
		return err;

	size_t before = conn->backlog.size;
	int moved = outgoing_pump(conn);

	err = moved < 0 ? moved : incoming_pump(conn);
	if (!err)
		err = messages_pump(conn);
	if (!err)
		err = closing_pump(conn);
	return err ? err : moved || conn->backlog.size != before;
}

void conn_pump(struct conn *conn)
{
	int result = conn->link && conn->link->is_up;

	while (result > 0)
		result = pump_once(conn);
	if (result < 0)
		conn_break(conn, result);
}

static bool conn_poll(struct rdmamsg *handle)
{
	struct conn *conn = conn_of(handle);

	/* A link that cannot send must fail before the peer's HELLO makes it look connected. */
	if (!conn->is_open)
		conn_pump(conn);
	if (!conn->link)
		return false;

	int moved = conn->link->transport->poll(conn->link);

	/* No key of the program's is at fault: a dying process loses its memory before its link. */
	if (moved == -EACCES && !conn->request.is_active)
		moved = link_fail_reset();
	if (moved < 0)
		conn_break(conn, moved);

	/* The descriptor may show a message only when it can be had without waiting. */
	if (handle->poll_fd.is_open || conn->is_closing)
		incoming_buffer_if_free(conn);
	if (moved > 0 || conn->backlog.size)
		conn_pump(conn);
	return moved != 0;
}

/* On a grid, so that the checks of all connections share one wake-up. */
static void schedule_check(struct conn *conn, uint64_t now)
{
	uint64_t interval = conn->handle.settings.peer_timeout / CHECKS_PER_TIMEOUT;

	conn->check_at = (now + interval + interval / 2) / interval * interval;
}

static int check_peer(struct conn *conn, uint64_t now)
{
	uintmax_t timeout_ms = conn->handle.settings.peer_timeout / MILLISECOND;

	schedule_check(conn, now);
	if (conn->peer_closed && !conn->owes_closed)
		return ++conn->checks_since_close > CHECKS_PER_TIMEOUT ? fail_peer_closed() : 0;

	int result = conn->link->transport->check_peer(conn->link);

	if (result > 0)
		return fail(ECONNRESET, "the peer has not answered for %ju ms", timeout_ms);
	return result;
}

static int run_timers(struct conn *conn)
{
	struct task *task = &conn->handle.task;
	uint64_t now = clock_now();

	if (!conn->is_open) {
		engine_wake_at(task, conn->open_by);
		return now < conn->open_by ? 0 : fail(ETIMEDOUT, "no answer in time");
	}

	if (!conn->check_at)
		schedule_check(conn, now);

	int err = now < conn->check_at ? 0 : check_peer(conn, now);

	if (err)
		return err;
	engine_wake_at(task, conn->check_at);

	if (incoming_is_unclaimed(conn) && now < conn->incoming.buffer_at)
		engine_wake_at(task, conn->incoming.buffer_at);
	else
		incoming_buffer_if_free(conn);
	return 0;
}

static void conn_service(struct rdmamsg *handle)
{
	struct conn *conn = conn_of(handle);

	if (!conn->link)
		return;

	int err = conn->link->transport->service ? conn->link->transport->service(conn->link) : 0;

	if (!err)
		handle_poll(handle);
	if (!err && conn->link)
		err = run_timers(conn);
	if (err)
		conn_break(conn, err);
}

static bool conn_arm(struct rdmamsg *handle)
{
	struct conn *conn = conn_of(handle);
	int result = conn->link && conn->link->transport->arm ?
			     conn->link->transport->arm(conn->link) :
			     0;

	if (result < 0)
		conn_break(conn, result);
	return result != 0;
}

static struct pollfd conn_traffic(struct rdmamsg *handle)
{
	const struct link *link = conn_of(handle)->link;

	return link ? link->traffic : NO_TRAFFIC;
}

static void conn_take_event(struct rdmamsg *handle, bool has_shown)
{
	struct link *link = conn_of(handle)->link;

	if (link && link->transport->take_event)
		link->transport->take_event(link, has_shown);
}

static bool conn_is_busy(struct rdmamsg *handle)
{
	struct conn *conn = conn_of(handle);

	return !conn->is_open || (conn->backlog.size && !conn->is_corked) ||
	       conn->outgoing.is_active || conn->incoming.message;
}

static int conn_events(struct rdmamsg *handle)
{
	struct conn *conn = conn_of(handle);

	if (handle->failure.error || conn->peer_closed)
		return POLLHUP;
	return (inbox_first(&handle->inbox) || conn->peer_ended ? POLLIN : 0) |
	       (messages_can_send(conn) || conn->is_ending ? POLLOUT : 0);
}

static void conn_stop(struct rdmamsg *handle)
{
	conn_drop_link(conn_of(handle));
}

static void conn_destroy(struct rdmamsg *handle)
{
	struct conn *conn = conn_of(handle);

	regions_free(conn);
	message_free(conn->arriving);
	free(conn->dialer);
}

const struct handle_ops conn_ops = {
	.noun = "connection",
	.poll = conn_poll,
	.service = conn_service,
	.arm = conn_arm,
	.traffic = conn_traffic,
	.take_event = conn_take_event,
	.is_busy = conn_is_busy,
	.events = conn_events,
	.await = messages_await,
	.taken = messages_taken,
	.finish = closing_finish,
	.linger = closing_linger,
	.stop = conn_stop,
	.destroy = conn_destroy,
};
