// SPDX-License-Identifier: MIT
/*
 * Receiving a large message: open the buffer to the peer a piece at a time, and close each piece
 * as soon as it is written. Memory that cannot be pinned is filled from the stream instead.
 */
#include <string.h>
#include <sys/param.h>

#include "conn/conn.h"

/*
 * How long an offer waits for a receive call, which would spare a copy. After that it is buffered,
 * so that two peers who both send before they receive do not wait for each other.
 */
#define GRACE (50 * MILLISECOND)

static char *destination(const struct incoming *incoming)
{
	return incoming->message ? incoming->message->data : incoming->receiver->buffer;
}

bool incoming_is_unclaimed(const struct conn *conn)
{
	return conn->incoming.is_active && !conn->incoming.receiver && !conn->incoming.message;
}

void incoming_restart_grace(struct conn *conn)
{
	conn->incoming.buffer_at = clock_now() + GRACE;
	engine_wake_at(&conn->handle.task, conn->incoming.buffer_at);
}

int on_offer(struct conn *conn, const struct frame_part *part)
{
	int err = messages_admit(conn, part, part->frame.value);

	if (err)
		return err;
	if (part->frame.value <= MAX_PAYLOAD)
		return fail(EPROTO, "the peer offered a message that it should have sent");
	conn->incoming = (struct incoming){ .is_active = true, .size = part->frame.value };
	incoming_restart_grace(conn);
	return 0;
}

void incoming_claim(struct conn *conn, struct receiver *receiver)
{
	conn->incoming.receiver = receiver;
	conn_pump(conn);
}

void incoming_buffer(struct conn *conn)
{
	struct incoming *incoming = &conn->incoming;
	struct message *message = message_new(incoming->size);

	if (!message) {
		conn_break(conn, -ENOMEM);
		return;
	}
	if (incoming->arrived)
		memcpy(message->data, destination(incoming), incoming->arrived);
	incoming->message = message;
	incoming->receiver = NULL;
	incoming->direct_bytes = 0;
	incoming->is_paused = false;
	conn_pump(conn);
}

void incoming_buffer_if_free(struct conn *conn)
{
	bool is_wanted = !conn->receivers && !conn->listener && !conn_is_quiet(conn);

	if (incoming_is_unclaimed(conn) && is_wanted && conn->handle.inbox.cost < MAX_PAYLOAD)
		incoming_buffer(conn);
}

static bool is_exposed(const struct incoming *incoming)
{
	for (int i = 0; i < MAX_PIECES; i++) {
		if (incoming->grants.ring[i].hold.is_held)
			return true;
	}
	return false;
}

void incoming_release(struct conn *conn, struct receiver *receiver)
{
	struct incoming *incoming = &conn->incoming;
	struct wait wait = wait_uninterruptible(conn->handle.settings.peer_timeout);

	/* Withdrawing a grant would break the connection, so the peer gets time to use it. */
	incoming->is_paused = true;
	while (incoming->receiver == receiver && is_exposed(incoming)) {
		if (handle_wait(&conn->handle, &wait))
			conn_break(conn,
				   fail(ECONNRESET, "the peer stopped in the middle of a message"));
	}
	if (incoming->receiver == receiver)
		incoming_buffer(conn);
}

static int grant_piece(struct conn *conn)
{
	struct incoming *incoming = &conn->incoming;
	struct grant *grant =
		grants_add(&incoming->grants, MIN(incoming->size - incoming->granted, MAX_PIECE));
	struct frame frame = { FRAME_PULL, .value = grant->size };
	char *memory = destination(incoming) + incoming->granted;

	incoming->granted += grant->size;
	grant->is_direct = hold_take(conn, &grant->hold, memory, grant->size, ACCESS_REMOTE_WRITE);
	if (grant->is_direct) {
		/*
		 * Nothing shows what the peer wrote: it must not pass old contents off as its
		 * message.
		 */
		if (!grant->hold.region)
			memset(memory, 0, grant->size);
		frame.type = FRAME_GRANT;
		frame.address = (uintptr_t)memory;
		frame.key = grant->hold.pin.remote_key;
	}
	return stream_send(conn, frame, NULL);
}

int incoming_pump(struct conn *conn)
{
	struct incoming *incoming = &conn->incoming;
	int err = 0;

	if (!incoming->is_active || incoming_is_unclaimed(conn) || incoming->is_paused)
		return 0;
	while (!err && incoming->granted < incoming->size && incoming->grants.count < MAX_PIECES)
		err = grant_piece(conn);
	return err;
}

static void finish(struct conn *conn)
{
	struct incoming *incoming = &conn->incoming;

	if (incoming->message) {
		incoming->message->direct_bytes = incoming->direct_bytes;
		messages_arrive(conn, incoming->message);
	} else {
		messages_bypass(conn, incoming->receiver, incoming->size);
		conn->handle.stats.direct_bytes_received += incoming->direct_bytes;
	}
	*incoming = (struct incoming){};
}

static void advance(struct conn *conn, struct grant *grant, size_t size)
{
	struct incoming *incoming = &conn->incoming;

	incoming->arrived += size;
	grant->filled += size;
	if (grant->filled < grant->size)
		return;
	hold_release(conn, &grant->hold);
	grants_remove_oldest(&incoming->grants);
	if (incoming->arrived == incoming->size)
		finish(conn);
}

int on_piece(struct conn *conn, const struct frame_part *part)
{
	struct incoming *incoming = &conn->incoming;
	struct grant *grant = grants_oldest(&incoming->grants);

	if (!grant)
		return fail_unexpected(part);
	if (part->frame.payload_size - part->offset > grant->size - grant->filled)
		return fail(EPROTO, "the peer sent a longer piece than was asked for");
	memcpy(destination(incoming) + incoming->arrived, part->bytes, part->count);
	advance(conn, grant, part->count);
	return 0;
}

int on_placed(struct conn *conn, const struct frame_part *part)
{
	struct grant *grant = grants_oldest(&conn->incoming.grants);

	if (!grant || !grant->is_direct || grant->filled)
		return fail_unexpected(part);
	conn->incoming.direct_bytes += grant->size;
	advance(conn, grant, grant->size);
	return 0;
}

void incoming_drop(struct conn *conn)
{
	struct incoming *incoming = &conn->incoming;

	for (int i = 0; i < MAX_PIECES; i++)
		hold_release(conn, &incoming->grants.ring[i].hold);
	message_free(incoming->message);
	*incoming = (struct incoming){};
}
