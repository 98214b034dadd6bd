// SPDX-License-Identifier: MIT
/* Reading and writing the peer's regions: by RDMA where that works, or else through the stream. */
#include <string.h>
#include <sys/param.h>

#include "conn/conn.h"
#include "conn/key.h"

_Static_assert(MAX_PIECES + 1 <= MAX_TRANSFERS, "a link must take a message's transfers and ours");

int on_reply(struct conn *conn, const struct frame_part *part)
{
	struct request *request = &conn->request;

	if (!request->awaits_reply || part->frame.payload_size != request->reply_size)
		return fail_unexpected(part);
	if (part->count)
		memcpy(request->reply + part->offset, part->bytes, part->count);
	request->awaits_reply = !part_is_last(part);
	return 0;
}

/* A device ends the connection over a bad key, so this does too. */
int on_refused(struct conn *conn, const struct frame_part *part)
{
	if (!conn->request.awaits_reply)
		return fail_unexpected(part);
	return fail(EACCES, "the peer refused access to its memory");
}

static int ask_through_stream(struct conn *conn, const struct transfer *piece)
{
	struct request *request = &conn->request;
	struct frame frame = {
		.type = piece->is_read ? FRAME_GET : FRAME_PUT,
		.address = piece->address,
		.key = piece->key,
		.value = piece->size,
		.payload_size = piece->is_read ? 0 : piece->size,
	};

	request->awaits_reply = true;
	request->reply = piece->local;
	request->reply_size = piece->is_read ? piece->size : 0;
	return stream_send(conn, frame, piece->local);
}

/* Moves the piece, or a first part of it, and leaves the size that it moved. */
static int move_piece(struct conn *conn, struct transfer *piece)
{
	struct request *request = &conn->request;
	struct flight *flight = &request->flight;
	struct wait wait = wait_uninterruptible(conn->handle.settings.peer_timeout);
	bool is_direct = hold_take(conn, &flight->hold, piece->local, piece->size,
				   piece->is_read ? ACCESS_LOCAL_WRITE : 0);

	if (!is_direct)
		piece->size = MIN(piece->size, MAX_PAYLOAD);

	int err = is_direct ? flight_start(conn, flight, *piece) : ask_through_stream(conn, piece);

	while (!err && (is_direct ? !flight->transfer.is_done : request->awaits_reply)) {
		err = failure_report(&conn->handle.failure);
		if (!err && handle_wait(&conn->handle, &wait))
			err = fail(ECONNRESET, "the peer did not answer a read or a write in time");
	}
	if (err)
		return conn_break(conn, err);
	hold_release(conn, &flight->hold);
	return 0;
}

static int move_all(struct conn *conn, struct transfer piece, size_t size)
{
	struct wait turn = wait_uninterruptible(NEVER);
	int err = conn_check_open(conn);

	while (conn->request.is_active)
		handle_wait(&conn->handle, &turn);
	conn->request.is_active = true;

	while (!err && size) {
		piece.size = MIN(size, MAX_TRANSFER_SIZE);
		err = conn_check_usable(conn);
		if (!err)
			err = move_piece(conn, &piece);
		piece.local += piece.size;
		piece.address += piece.size;
		size -= piece.size;
	}
	conn->request.is_active = false;
	conn->handle.changed = true;
	return err;
}

/* What the key itself rules out is refused here, where it does the connection no harm. */
static int access_region(struct rdmamsg *conn, bool is_read, char *local, size_t size,
			 const struct rdmamsg_key *encoded, uint64_t offset)
{
	struct key key = key_decode(encoded);
	struct transfer first = {
		.is_read = is_read,
		.local = local,
		.address = key.address + offset,
		.key = key.number,
	};

	if (!(key.flags & (is_read ? RDMAMSG_REMOTE_READ : RDMAMSG_REMOTE_WRITE)))
		return fail(EACCES, "the region may not be %s", is_read ? "read" : "written");
	if (!range_fits(offset, size, key.size))
		return fail(ERANGE, "%zu bytes at offset %ju leave the region, which has %ju", size,
			    (uintmax_t)offset, (uintmax_t)key.size);

	int err = handle_enter(conn, &conn_ops);

	if (err)
		return err;
	err = move_all(conn_of(conn), first, size);
	handle_leave(conn);
	return err;
}

int rdmamsg_read(struct rdmamsg *conn, void *buffer, size_t size, const struct rdmamsg_key *key,
		 uint64_t offset)
{
	return access_region(conn, true, buffer, size, key, offset);
}

int rdmamsg_write(struct rdmamsg *conn, const void *data, size_t size,
		  const struct rdmamsg_key *key, uint64_t offset)
{
	return access_region(conn, false, (char *)data, size, key, offset);
}
