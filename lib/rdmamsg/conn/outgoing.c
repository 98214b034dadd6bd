// SPDX-License-Identifier: MIT
/*
 * Sending a large message: offer it, and write each piece where the receiver says. The sender's
 * memory is never open to the peer, and is pinned only while a piece is in flight.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "conn/conn.h"

/* NOLINTNEXTLINE(misc-redundant-expression): the two are equal, and need not stay so */
_Static_assert(MAX_PIECE <= MAX_TRANSFER_SIZE, "a piece must be one transfer");

int on_grant(struct conn *conn, const struct frame_part *part)
{
	struct outgoing *outgoing = &conn->outgoing;
	const struct frame *frame = &part->frame;

	if (!outgoing->is_active || outgoing->grants.count == MAX_PIECES)
		return fail_unexpected(part);
	if (!frame->value || frame->value > MIN(outgoing->ungranted, MAX_PIECE))
		return fail(EPROTO, "the peer asked for a piece of %ju bytes, with %zu left",
			    (uintmax_t)frame->value, outgoing->ungranted);

	struct grant *grant = grants_add(&outgoing->grants, frame->value);

	grant->is_direct = frame->type == FRAME_GRANT;
	grant->address = frame->address;
	grant->key = frame->key;
	outgoing->ungranted -= grant->size;
	return 0;
}

static struct flight *find_flight(struct outgoing *outgoing, bool is_held)
{
	for (int i = 0; i < MAX_PIECES; i++) {
		if (outgoing->flights[i].hold.is_held == is_held)
			return &outgoing->flights[i];
	}
	return NULL;
}

static void advance(struct outgoing *outgoing, struct grant *grant, size_t size)
{
	outgoing->next += size;
	outgoing->unsent -= size;
	grant->filled += size;
	if (grant->filled == grant->size)
		grants_remove_oldest(&outgoing->grants);
}

static int write_piece(struct conn *conn, struct grant *grant, struct flight *flight)
{
	struct outgoing *outgoing = &conn->outgoing;
	struct transfer transfer = {
		.local = (char *)outgoing->next,
		.size = grant->size,
		.address = grant->address,
		.key = grant->key,
	};
	int err = flight_start(conn, flight, transfer);

	if (!outgoing->copy)
		conn->handle.stats.direct_bytes_sent += grant->size;
	advance(outgoing, grant, grant->size);
	return err ? err : stream_send(conn, (struct frame){ FRAME_PLACED }, NULL);
}

static int stream_piece(struct conn *conn, struct grant *grant)
{
	size_t size = MIN(grant->size - grant->filled, MAX_PAYLOAD);
	int err = stream_send(conn, (struct frame){ FRAME_PIECE, .payload_size = size },
			      conn->outgoing.next);

	advance(&conn->outgoing, grant, size);
	return err;
}

/* Returns 1 if it sent something. */
static int serve_grant(struct conn *conn, struct grant *grant)
{
	struct flight *flight = find_flight(&conn->outgoing, false);
	int err;

	if (grant->is_direct ? !flight : conn->backlog.size > 0)
		return 0;

	if (grant->is_direct &&
	    hold_take(conn, &flight->hold, conn->outgoing.next, grant->size, 0)) {
		err = write_piece(conn, grant, flight);
	} else {
		grant->is_direct = false;
		err = stream_piece(conn, grant);
	}
	return err ? err : 1;
}

void outgoing_drop(struct conn *conn)
{
	struct outgoing *outgoing = &conn->outgoing;

	for (int i = 0; i < MAX_PIECES; i++)
		hold_release(conn, &outgoing->flights[i].hold);
	if (outgoing->is_active && !outgoing->unsent)
		conn->offers_kept++;
	free(outgoing->copy);
	*outgoing = (struct outgoing){};
	conn->handle.changed = true;
}

int outgoing_pump(struct conn *conn)
{
	struct outgoing *outgoing = &conn->outgoing;
	struct grant *grant = grants_oldest(&outgoing->grants);

	if (!outgoing->is_active)
		return 0;

	for (int i = 0; i < MAX_PIECES; i++) {
		if (outgoing->flights[i].transfer.is_done)
			hold_release(conn, &outgoing->flights[i].hold);
	}
	if (!outgoing->unsent && !find_flight(outgoing, true)) {
		outgoing_drop(conn);
		return 0;
	}
	return grant && !outgoing->is_paused ? serve_grant(conn, grant) : 0;
}

/* Once one offer is done, another thread may make the next. */
static bool is_pending(const struct conn *conn, uint64_t offer)
{
	return conn->outgoing.is_active && conn->offers_made == offer;
}

/* Lets the caller have its buffer back, by copying what is unsent. */
static void detach(struct conn *conn, uint64_t offer)
{
	struct outgoing *outgoing = &conn->outgoing;
	struct wait wait = wait_uninterruptible(conn->handle.settings.peer_timeout);

	outgoing->is_paused = true;
	while (is_pending(conn, offer) && find_flight(outgoing, true)) {
		if (handle_wait(&conn->handle, &wait))
			conn_break(conn,
				   fail(ECONNRESET, "the peer stopped in the middle of a message"));
	}
	if (!is_pending(conn, offer))
		return;

	outgoing->copy = malloc(outgoing->unsent);
	if (!outgoing->copy) {
		conn_break(conn, fail(ENOMEM, "no memory to keep the rest of a message"));
		return;
	}
	outgoing->next = memcpy(outgoing->copy, outgoing->next, outgoing->unsent);
	outgoing->is_paused = false;
	conn_pump(conn);
}

/* Once offered, a message is sent: a caller who cannot wait leaves a copy, as with a socket. */
int outgoing_send(struct conn *conn, const void *data, size_t size, struct wait *wait)
{
	uint64_t offer = ++conn->offers_made;
	int err = stream_send(conn, (struct frame){ FRAME_OFFER, .value = size }, NULL);

	if (err)
		return conn_break(conn, err);
	conn->handle.stats.messages_sent++;
	conn->handle.stats.bytes_sent += size;
	conn->outgoing = (struct outgoing){
		.is_active = true,
		.next = data,
		.unsent = size,
		.ungranted = size,
	};

	while (is_pending(conn, offer) && !err)
		err = handle_wait(&conn->handle, wait);
	if (is_pending(conn, offer))
		detach(conn, offer);
	return conn->offers_kept >= offer ? 0 : conn_check_usable(conn);
}
