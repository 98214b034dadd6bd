// SPDX-License-Identifier: MIT
/* Sending and receiving messages, and the window that holds a sender back. */
#include <string.h>

#include "conn/conn.h"

/* RDMAMSG_MORE holds messages back until there are this many bytes, or for this long. */
#define CORK_SIZE ((size_t)32 << 10)
#define CORK_DELAY MILLISECOND

/* From this size on, sparing a message a copy gains more than handling several together. */
#define WORTH_SPARING ((size_t)8 << 10)
/* If the link takes nothing for this long, the peer is busy elsewhere. */
#define STREAM_PATIENCE (20 * MILLISECOND)

/* One message may overdraw the window, so whether a send must wait does not depend on its size. */
bool messages_can_send(const struct conn *conn)
{
	return conn->is_open && !conn->outgoing.is_active && conn->window_used < WINDOW;
}

static int check_send(const struct conn *conn, size_t size)
{
	int err = conn_check_usable(conn);

	if (err)
		return err;
	if (conn->is_ending)
		return fail(EPIPE, "the connection is shut down for sending");
	if (conn->is_open && size > conn->handle.max_send)
		return fail(EMSGSIZE,
			    "the message has %zu bytes, and this connection's limit is %zu", size,
			    conn->handle.max_send);
	return 0;
}

static void count_sent(struct conn *conn, size_t size)
{
	conn->window_used += size + MESSAGE_OVERHEAD;
	conn->handle.stats.messages_sent++;
	conn->handle.stats.bytes_sent += size;
}

static int send_small(struct conn *conn, const void *data, size_t size, bool more)
{
	struct frame frame = { FRAME_MESSAGE, .payload_size = size };
	bool corks = more && conn->backlog.size + size < CORK_SIZE;
	bool was_empty = !conn->backlog.size;
	int err = corks ? stream_queue(conn, frame, data) : stream_send(conn, frame, data);

	if (err)
		return conn_break(conn, err);
	count_sent(conn, size);

	if (corks && was_empty) {
		conn->is_corked = true;
		engine_wake_at(&conn->handle.task, clock_now() + CORK_DELAY);
	} else if (!corks && conn->backlog.size) {
		handle_poll(&conn->handle);
	}
	return 0;
}

/*
 * A sender that has filled the window would only wait there again. It waits for the link instead,
 * so that its message is not copied to the backlog. Any other sender must not: the peer may be
 * waiting for it on another connection.
 */
static bool is_streaming(const struct conn *conn, const struct wait *wait)
{
	return wait->timeout == NEVER && (wait->started_at || clock_now() < conn->streaming_until);
}

static int await_link(struct conn *conn)
{
	struct wait wait = { .timeout = STREAM_PATIENCE, .interruptible = true };
	uint64_t before = conn->backlog.consumed;
	int err = 0;

	while (!err && conn->link && conn->backlog.consumed == before)
		err = handle_wait(&conn->handle, &wait);
	return err;
}

/* A wait that fails leaves the rest of the message in the backlog, so it is sent all the same. */
static int send_streaming(struct conn *conn, const void *data, size_t size)
{
	struct frame frame = { FRAME_MESSAGE, .payload_size = size };
	int err = stream_send_in_place(conn, frame, data);
	uint64_t end = backlog_end(&conn->backlog);

	if (err)
		return conn_break(conn, err);
	count_sent(conn, size);

	while (!err && conn->link && conn->backlog.consumed < end)
		err = await_link(conn);
	backlog_settle(&conn->backlog, end);
	conn->streaming_until = err ? 0 : clock_now() + STREAM_PATIENCE;
	return conn->link || conn->backlog.consumed >= end ? 0 : conn_check_usable(conn);
}

static int send_message(struct conn *conn, const void *data, size_t size, int flags)
{
	struct wait wait = wait_as_asked(&conn->handle, flags);
	int err = check_send(conn, size);

	while (!err && !messages_can_send(conn)) {
		err = handle_wait(&conn->handle, &wait);
		if (!err)
			err = check_send(conn, size);
	}
	if (err)
		return err;
	if (size > MAX_PAYLOAD)
		return outgoing_send(conn, data, size, &wait);
	if (size >= WORTH_SPARING && is_streaming(conn, &wait))
		return send_streaming(conn, data, size);
	return send_small(conn, data, size, flags & RDMAMSG_MORE);
}

int rdmamsg_send(struct rdmamsg *conn, const void *data, size_t size, int flags)
{
	int err = check_flags(flags, RDMAMSG_DONTWAIT | RDMAMSG_MORE);

	if (!err)
		err = handle_enter(conn, &conn_ops);
	if (err)
		return err;
	err = send_message(conn_of(conn), data, size, flags);
	handle_leave(conn);
	return err;
}

int on_credit(struct conn *conn, const struct frame_part *part)
{
	if (part->frame.value > conn->window_used)
		return fail(EPROTO, "the peer returned credit that was never used");
	conn->window_used -= part->frame.value;
	return 0;
}

int messages_admit(const struct conn *conn, const struct frame_part *part, uint64_t size)
{
	if (conn->peer_ended || conn->incoming.is_active)
		return fail_unexpected(part);
	if (size > conn->handle.settings.max_message)
		return fail(EPROTO, "the peer sent a message of %ju bytes; the limit is %zu",
			    (uintmax_t)size, conn->handle.settings.max_message);
	if (conn->peer_window_used >= WINDOW)
		return fail(EPROTO, "the peer sent more than it had credit for");
	return 0;
}

/* A large message costs no credit: it comes only when it is asked for. */
static void owe_credit(struct conn *conn, size_t size)
{
	if (size <= MAX_PAYLOAD)
		conn->window_owed += size + MESSAGE_OVERHEAD;
}

void messages_arrive(struct conn *conn, struct message *message)
{
	conn->messages_arrived++;
	inbox_add(&conn->handle.inbox, message);
	if (conn->is_closing)
		messages_discard(conn);
}

void messages_bypass(struct conn *conn, struct receiver *receiver, size_t size)
{
	receiver->bypassed = true;
	receiver->size = size;
	conn->messages_arrived++;
	conn->handle.stats.messages_received++;
	conn->handle.stats.bytes_received += size;
	owe_credit(conn, size);
}

/* A call that is already waiting for this message is spared a copy. */
static int start_arriving(struct conn *conn, const struct frame_part *part)
{
	struct receiver *receiver = conn->first_receiver;
	size_t size = part->frame.payload_size;
	int err = messages_admit(conn, part, size);

	if (err)
		return err;
	conn->peer_window_used += size + MESSAGE_OVERHEAD;

	if (receiver && !receiver->bypassed && size <= receiver->capacity &&
	    !inbox_first(&conn->handle.inbox)) {
		conn->arriving_for = receiver;
		return 0;
	}
	conn->arriving = message_new(size);
	return conn->arriving ? 0 : -ENOMEM;
}

int on_message(struct conn *conn, const struct frame_part *part)
{
	int err = part->offset ? 0 : start_arriving(conn, part);

	if (err)
		return err;

	char *memory = conn->arriving ? conn->arriving->data : conn->arriving_for->buffer;

	memcpy(memory + part->offset, part->bytes, part->count);
	if (!part_is_last(part))
		return 0;

	if (conn->arriving)
		messages_arrive(conn, conn->arriving);
	else
		messages_bypass(conn, conn->arriving_for, part->frame.payload_size);
	conn->wants_pause |= !conn->arriving && part->frame.payload_size >= WORTH_SPARING;
	conn->arriving = NULL;
	conn->arriving_for = NULL;
	return 0;
}

/* The receiver leaves with half a message in its buffer. */
static void keep_arriving(struct conn *conn)
{
	const char *half = conn->arriving_for->buffer;

	conn->arriving_for = NULL;
	conn->arriving = message_new(conn->parser.frame.payload_size);
	if (conn->arriving)
		memcpy(conn->arriving->data, half, conn->parser.offset);
	else
		conn_break(conn, -ENOMEM);
}

/* The receiver has come while the message is arriving, and the rest can go straight to it. */
static void take_over_arriving(struct conn *conn, struct receiver *receiver)
{
	struct message *half = conn->arriving;

	if (!half || half->size > receiver->capacity || inbox_first(&conn->handle.inbox))
		return;
	memcpy(receiver->buffer, half->data, conn->parser.offset);
	message_free(half);
	conn->arriving = NULL;
	conn->arriving_for = receiver;
}

static bool credit_is_due(const struct conn *conn)
{
	return conn->window_owed >= WINDOW / 4;
}

void messages_discard(struct conn *conn)
{
	struct message *message;

	while ((message = inbox_take(&conn->handle.inbox))) {
		owe_credit(conn, message->size);
		message_free(message);
	}
}

void messages_taken(struct rdmamsg *handle, struct message *message)
{
	struct conn *conn = conn_of(handle);

	owe_credit(conn, message->size);
	if (credit_is_due(conn))
		conn_pump(conn);

	/* A large message may have been waiting for this room. */
	if (incoming_is_unclaimed(conn) && handle->poll_fd.is_open)
		incoming_buffer_if_free(conn);
	else if (incoming_is_unclaimed(conn))
		incoming_restart_grace(conn);
}

int messages_pump(struct conn *conn)
{
	struct frame credit = { FRAME_CREDIT, .value = conn->window_owed };

	if (!credit_is_due(conn))
		return 0;
	conn->peer_window_used -= conn->window_owed;
	conn->window_owed = 0;
	return stream_queue(conn, credit, NULL);
}

/* Decides where a large message goes, now that it is the next one. */
static void meet_offer(struct conn *conn, struct receiver *receiver, const struct wait *wait)
{
	/* A buffer that the peer may write to cannot be taken back at once. */
	if (!wait->timeout || receiver->allocates) {
		incoming_buffer(conn);
	} else if (conn->incoming.size <= receiver->capacity) {
		incoming_claim(conn, receiver);
	} else {
		receiver->bypassed = true;
		receiver->size = conn->incoming.size;
	}
}

/* Returns 1 when there is a message for this receiver. */
static int look_for_message(struct conn *conn, struct receiver *receiver, const struct wait *wait)
{
	bool has_queued = inbox_first(&conn->handle.inbox);

	if (!receiver->bypassed && !has_queued && incoming_is_unclaimed(conn))
		meet_offer(conn, receiver, wait);
	if (receiver->bypassed || has_queued)
		return 1;
	if (conn->peer_ended)
		return fail(-RDMAMSG_EOF, "the peer has sent its last message");
	return failure_report(&conn->handle.failure);
}

int messages_await(struct rdmamsg *handle, struct receiver *receiver, struct wait *wait)
{
	struct conn *conn = conn_of(handle);
	int result = 0;

	conn->receivers++;
	if (!conn->first_receiver && receiver->buffer && wait->timeout) {
		conn->first_receiver = receiver;
		take_over_arriving(conn, receiver);
	}

	while (!result && !(result = look_for_message(conn, receiver, wait)))
		result = handle_wait(handle, wait);

	if (conn->first_receiver == receiver)
		conn->first_receiver = NULL;
	if (conn->arriving_for == receiver)
		keep_arriving(conn);
	if (conn->incoming.receiver == receiver)
		incoming_release(conn, receiver);
	conn->receivers--;
	if (result == RDMAMSG_EOF)
		closing_confirm(conn);

	if (receiver->bypassed && incoming_is_unclaimed(conn))
		incoming_restart_grace(conn);
	return result > 0 || receiver->bypassed ? 0 : result;
}
