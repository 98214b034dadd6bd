// SPDX-License-Identifier: MIT
/*
 * The orderly end. CLOSE follows the last message, and is answered with CLOSED, so the answer
 * proves delivery. Whoever gets CLOSED hangs up, and so neither end sends to one that has gone.
 */
#include "conn/conn.h"

/* How long a connection that was closed without waiting is kept for a peer that does not read. */
#define ORPHAN_TIMEOUT (300 * SECOND)

int fail_peer_closed(void)
{
	return fail(EPIPE, "the peer has closed the connection");
}

int rdmamsg_shutdown(struct rdmamsg *handle)
{
	int err = handle_enter(handle, &conn_ops);

	if (err)
		return err;

	struct conn *conn = conn_of(handle);

	err = conn->peer_closed ? 0 : conn_check_open(conn);
	if (!err) {
		conn->is_ending = true;
		handle->changed = true;
		conn_pump(conn);
	}
	handle_leave(handle);
	return err;
}

/* Messages in the inbox count as delivered, unless the program has given up on them. */
static int queue_close_frame(struct conn *conn, enum frame_type type)
{
	uint64_t received =
		conn->is_closing ? conn->handle.stats.messages_received : conn->messages_arrived;

	return stream_queue(conn, (struct frame){ type, .value = received }, NULL);
}

int closing_pump(struct conn *conn)
{
	if (conn->outgoing.unsent)
		return 0;
	if (conn->is_closing) {
		conn->sent_close = true;
		return queue_close_frame(conn, FRAME_CLOSE);
	}
	if (conn->is_ending && !conn->sent_end) {
		conn->sent_end = true;
		return stream_queue(conn, (struct frame){ FRAME_END }, NULL);
	}
	return 0;
}

int on_end(struct conn *conn, const struct frame_part *part)
{
	if (conn->peer_ended || conn->incoming.is_active)
		return fail_unexpected(part);
	conn->peer_ended = true;
	return 0;
}

int on_close(struct conn *conn, const struct frame_part *part)
{
	if (conn->incoming.is_active)
		return fail_unexpected(part);
	conn->peer_ended = true;
	conn->peer_closed = true;
	conn->peer_received = part->frame.value;
	conn->owes_closed = conn->handle.settings.confirms && !conn->took_end;
	return conn->owes_closed ? 0 : queue_close_frame(conn, FRAME_CLOSED);
}

void closing_confirm(struct conn *conn)
{
	conn->took_end = true;
	if (!conn->owes_closed || !conn->link)
		return;
	conn->owes_closed = false;

	int err = queue_close_frame(conn, FRAME_CLOSED);

	if (err)
		conn_break(conn, err);
	conn_pump(conn);
}

int on_closed(struct conn *conn, const struct frame_part *part)
{
	if (!conn->sent_close)
		return fail_unexpected(part);
	conn->peer_closed = true;
	conn->peer_received = part->frame.value;
	return fail_peer_closed();
}

static int check_delivery(const struct conn *conn)
{
	uint64_t sent = conn->handle.stats.messages_sent;

	if (conn->peer_received >= sent)
		return 0;
	return fail(EPIPE, "the peer closed the connection after %ju of %ju messages",
		    (uintmax_t)conn->peer_received, (uintmax_t)sent);
}

static void start_closing(struct conn *conn)
{
	conn->is_closing = true;
	messages_discard(conn);
	closing_confirm(conn);
	conn_pump(conn);
}

/*
 * What the link has taken arrives without the peer's program, so a stopped peer is not waited for.
 * What is still here would have held up the send on a socket, and holds up the exit instead.
 */
bool closing_linger(struct rdmamsg *handle, uint64_t elapsed)
{
	struct conn *conn = conn_of(handle);

	if (!conn->is_open || conn->listener)
		return false;
	if (!conn->is_closing)
		start_closing(conn);
	handle_poll(handle);
	if (!conn->link || (conn->peer_closed && !conn->backlog.size))
		return false;
	return elapsed < handle->settings.peer_timeout ||
	       ((conn->backlog.size || conn->outgoing.is_active) && handle->timeout == NEVER);
}

/* The program may free the memory of its regions as soon as its call returns. */
static int finish_in_background(struct conn *conn)
{
	regions_unpin(conn);
	regions_free(conn);
	LIST_INIT(&conn->regions);
	conn->handle.orphaned_until = clock_now() + ORPHAN_TIMEOUT;
	return conn->peer_closed ? check_delivery(conn) : 0;
}

int closing_finish(struct rdmamsg *handle)
{
	struct conn *conn = conn_of(handle);
	struct wait wait = wait_as_asked(handle, 0);
	int err = 0;

	if (!conn->is_open || handle->failure.error == -ECONNABORTED)
		return 0;

	start_closing(conn);
	if (!wait.timeout && conn->link)
		return finish_in_background(conn);

	while (!err && conn->link)
		err = handle_wait(handle, &wait);
	if (conn->peer_closed)
		return check_delivery(conn);
	if (err)
		return fail(-err, "closed before the peer confirmed delivery: %s",
			    rdmamsg_reason());
	return failure_report(&handle->failure);
}
