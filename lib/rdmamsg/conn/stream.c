// SPDX-License-Identifier: MIT
/* Frames to the link, and from it to their handlers. */
#include <sys/param.h>

#include "conn/conn.h"

static int (*const handlers[FRAME_TYPES])(struct conn *conn, const struct frame_part *part) = {
	[FRAME_HELLO] = on_hello, [FRAME_MESSAGE] = on_message, [FRAME_CREDIT] = on_credit,
	[FRAME_OFFER] = on_offer, [FRAME_GRANT] = on_grant,	[FRAME_PULL] = on_grant,
	[FRAME_PIECE] = on_piece, [FRAME_PLACED] = on_placed,	[FRAME_END] = on_end,
	[FRAME_CLOSE] = on_close, [FRAME_CLOSED] = on_closed,	[FRAME_PUT] = on_put,
	[FRAME_GET] = on_get,	  [FRAME_REPLY] = on_reply,	[FRAME_REFUSED] = on_refused,
};

static int emit(struct conn *conn, const struct frame *frame, const void *payload, bool at_once,
		bool in_place)
{
	uint8_t header[MAX_HEADER];
	const struct iovec parts[] = {
		{ header, frame_encode(frame, header) },
		{ (void *)payload, frame->payload_size },
	};
	ssize_t taken = at_once ? conn->link->transport->send(conn->link, parts, 2) : 0;
	int err = (int)MIN(taken, 0);

	for (int i = 0; !err && i < 2; i++) {
		size_t skip = MIN((size_t)taken, parts[i].iov_len);

		if (skip < parts[i].iov_len)
			err = (in_place && i ? backlog_refer : backlog_append)(
				&conn->backlog, (char *)parts[i].iov_base + skip,
				parts[i].iov_len - skip);
		taken -= (ssize_t)skip;
	}
	return err;
}

int stream_queue(struct conn *conn, struct frame frame, const void *payload)
{
	return emit(conn, &frame, payload, false, false);
}

int stream_send(struct conn *conn, struct frame frame, const void *payload)
{
	return emit(conn, &frame, payload, !conn->backlog.size, false);
}

int stream_send_in_place(struct conn *conn, struct frame frame, const void *payload)
{
	return emit(conn, &frame, payload, !conn->backlog.size, true);
}

int stream_flush(struct conn *conn)
{
	struct backlog *backlog = &conn->backlog;

	conn->is_corked = false;
	if (!backlog->size)
		return 0;

	struct iovec parts[BACKLOG_PARTS];
	ssize_t taken =
		conn->link->transport->send(conn->link, parts, backlog_peek(backlog, parts));

	if (taken < 0)
		return (int)taken;
	backlog_consume(backlog, taken);
	return 0;
}

int fail_unexpected(const struct frame_part *part)
{
	return fail(EPROTO, "the peer sent %s out of turn", frame_name(part->frame.type));
}

int stream_deliver(struct rdmamsg *handle, const void *bytes, size_t count)
{
	struct conn *conn = conn_of(handle);
	const uint8_t *input = bytes;
	struct frame_part part;
	int result = count ? handshake_check_start(conn, input[0]) : 0;

	conn->wants_pause = false;
	while (!result && (result = frame_parse(&conn->parser, &input, &count, &part)) > 0) {
		if (conn->peer_closed && part.frame.type != FRAME_CLOSED)
			return fail_unexpected(&part);
		result = handlers[part.frame.type](conn, &part);
	}
	return !result && conn->wants_pause ? DELIVER_PAUSE : result;
}
