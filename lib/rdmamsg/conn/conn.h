/* SPDX-License-Identifier: MIT */
/*
 * A connection: the protocol, over any link. Every function here needs its lock.
 *
 * The on_FRAME() handlers run inside the link's poll. They may queue frames but not send them, and
 * an error that they return ends the connection.
 */
#pragma once

#include "conn/backlog.h"
#include "conn/frame.h"
#include "link/link.h"

/* The use of some memory by the device: a pin of its own, or a share in a region's. */
struct hold {
	bool is_held;
	struct pin pin;
	struct rdmamsg_region *region;
};

/* Room for the next piece of a large message, as the sender was told of it. */
struct grant {
	bool is_direct;
	uint64_t address;
	uint32_t key;
	size_t size;
	size_t filled;
	struct hold hold; /* the receiver's */
};

struct grants {
	struct grant ring[MAX_PIECES];
	unsigned int first;
	unsigned int count;
};

/* A transfer, and the memory that it keeps pinned. Free unless held. */
struct flight {
	struct transfer transfer;
	struct hold hold;
};

/* The large message being sent. Nothing overtakes it, so there is one at most. */
struct outgoing {
	bool is_active;
	bool is_paused;
	const char *next;
	size_t unsent;
	size_t ungranted;
	char *copy; /* once the caller has stopped waiting */
	struct grants grants;
	struct flight flights[MAX_PIECES];
};

/* The large message being received: into a caller's buffer or a new message, once it has one. */
struct incoming {
	bool is_active;
	bool is_paused;
	size_t size;
	size_t granted;
	size_t arrived;
	size_t direct_bytes;
	uint64_t buffer_at;
	struct receiver *receiver;
	struct message *message;
	struct grants grants;
};

/* The rdmamsg_read() or rdmamsg_write() in progress. */
struct request {
	bool is_active;
	struct flight flight;
	bool awaits_reply;
	char *reply;
	size_t reply_size;
};

struct conn {
	struct rdmamsg handle;
	struct link *link;
	struct parser parser;
	struct backlog backlog;
	bool is_corked;
	/* Until then the program counts as sending faster than the peer receives. */
	uint64_t streaming_until;

	/* Until it is open, or accepted. */
	struct dialer *dialer;
	struct task *listener;
	TAILQ_ENTRY(conn) pending;
	uint64_t open_by;
	bool is_open;
	bool fell_back;

	uint64_t check_at;

	/*
	 * Costs of small messages: ours unreceived; the peer's uncredited; and of those, received.
	 */
	size_t window_used;
	size_t peer_window_used;
	size_t window_owed;
	uint64_t messages_arrived;

	/* The small message now arriving goes to one of these two. */
	struct message *arriving;
	struct receiver *arriving_for;
	struct receiver *first_receiver;
	bool wants_pause; /* it has just got a message that was worth sparing a copy */
	unsigned int receivers;

	struct outgoing outgoing;
	/* Large messages: how many were offered, and how many of those went out whole. */
	uint64_t offers_made;
	uint64_t offers_kept;
	struct incoming incoming;

	LIST_HEAD(, rdmamsg_region) regions;
	uint32_t last_region_key;
	struct request request;

	bool is_ending;
	bool is_closing;
	bool sent_end;
	bool sent_close;
	bool peer_ended;
	bool peer_closed;
	bool owes_closed; /* with RDMAMSG_CONFIRM, until the program has taken the end */
	bool took_end;
	uint64_t peer_received;
	unsigned int checks_since_close;
};

extern const struct handle_ops conn_ops;

static inline struct conn *conn_of(struct rdmamsg *handle)
{
	return container_of(handle, struct conn, handle);
}

/* After a CLOSE either way, nothing is said but CLOSED. */
static inline bool conn_is_quiet(const struct conn *conn)
{
	return conn->sent_close || conn->peer_closed;
}

/* conn.c */
int conn_new(struct conn **conn, const struct settings *settings);
/* Starts the handshake on conn->link, which has until `deadline` to finish. */
int conn_start(struct conn *conn, uint64_t deadline);
void conn_drop_link(struct conn *conn);
/* Ends the connection, for this thread's reason. Returns the error that it ended with. */
int conn_break(struct conn *conn, int error);
/* Sends whatever can be sent now. */
void conn_pump(struct conn *conn);
/* 0, or why nothing new can be sent. */
int conn_check_usable(const struct conn *conn);
/* The same, for calls that do not wait for the connection to be made. */
int conn_check_open(const struct conn *conn);

/* stream.c */
int stream_queue(struct conn *conn, struct frame frame, const void *payload);
/* Queues only what the link does not take at once. */
int stream_send(struct conn *conn, struct frame frame, const void *payload);
/* The same, but a payload stays where it is, and must be kept until backlog_settle(). */
int stream_send_in_place(struct conn *conn, struct frame frame, const void *payload);
int stream_flush(struct conn *conn);
int stream_deliver(struct rdmamsg *handle, const void *bytes, size_t count);
int fail_unexpected(const struct frame_part *part);

/* handshake.c */
int handshake_send_hello(struct conn *conn);
int handshake_check_start(const struct conn *conn, uint8_t first_byte);
int on_hello(struct conn *conn, const struct frame_part *part);

/* dial.c */
/* Notes why the link failed, and tries the next way. Fails when none is left. */
int dial_next(struct conn *conn, int error);
/* Why the transports before the link's failed. */
const char *dial_notes(const struct conn *conn);
/* The port that the program asked for, whichever a shared listener referred it to. */
uint16_t dial_port(const struct conn *conn);

/* messages.c */
bool messages_can_send(const struct conn *conn);
/* Checks that the peer may start a message of this size now. */
int messages_admit(const struct conn *conn, const struct frame_part *part, uint64_t size);
void messages_arrive(struct conn *conn, struct message *message);
/* A whole message has gone straight into a receiver's buffer. */
void messages_bypass(struct conn *conn, struct receiver *receiver, size_t size);
int messages_await(struct rdmamsg *handle, struct receiver *receiver, struct wait *wait);
void messages_taken(struct rdmamsg *handle, struct message *message);
void messages_discard(struct conn *conn);
int messages_pump(struct conn *conn);
int on_message(struct conn *conn, const struct frame_part *part);
int on_credit(struct conn *conn, const struct frame_part *part);

/* outgoing.c */
int outgoing_send(struct conn *conn, const void *data, size_t size, struct wait *wait);
/* Returns 1 if it did something, and may do more once the backlog is flushed. */
int outgoing_pump(struct conn *conn);
void outgoing_drop(struct conn *conn);
int on_grant(struct conn *conn, const struct frame_part *part);

/* incoming.c */
bool incoming_is_unclaimed(const struct conn *conn);
/* Gives the program a moment to claim it, before the engine buffers it. */
void incoming_restart_grace(struct conn *conn);
void incoming_claim(struct conn *conn, struct receiver *receiver);
/* Gives the receiver its buffer back, although the message has not all arrived. */
void incoming_release(struct conn *conn, struct receiver *receiver);
/* Takes an unclaimed message into memory of the library's. */
void incoming_buffer(struct conn *conn);
/* The same, unless a receiver is waiting or the inbox is full. */
void incoming_buffer_if_free(struct conn *conn);
int incoming_pump(struct conn *conn);
void incoming_drop(struct conn *conn);
int on_offer(struct conn *conn, const struct frame_part *part);
int on_piece(struct conn *conn, const struct frame_part *part);
int on_placed(struct conn *conn, const struct frame_part *part);

/* regions.c */
/* Returns false if the link has no direct access, or the memory cannot be pinned. */
bool hold_take(struct conn *conn, struct hold *hold, const void *memory, size_t size, int access);
void hold_release(struct conn *conn, struct hold *hold);
/* Starts the transfer, in memory that the flight holds. */
int flight_start(struct conn *conn, struct flight *flight, struct transfer transfer);
void regions_unpin(struct conn *conn);
void regions_free(struct conn *conn);
int on_put(struct conn *conn, const struct frame_part *part);
int on_get(struct conn *conn, const struct frame_part *part);

/* requests.c */
int on_reply(struct conn *conn, const struct frame_part *part);
int on_refused(struct conn *conn, const struct frame_part *part);

/* closing.c */
int closing_finish(struct rdmamsg *handle);
bool closing_linger(struct rdmamsg *handle, uint64_t elapsed);
/* The program has received RDMAMSG_EOF, or has closed. */
void closing_confirm(struct conn *conn);
int closing_pump(struct conn *conn);
int fail_peer_closed(void);
int on_end(struct conn *conn, const struct frame_part *part);
int on_close(struct conn *conn, const struct frame_part *part);
int on_closed(struct conn *conn, const struct frame_part *part);

static inline struct grant *grants_oldest(struct grants *grants)
{
	return grants->count ? &grants->ring[grants->first] : NULL;
}

static inline struct grant *grants_add(struct grants *grants, size_t size)
{
	struct grant *grant = &grants->ring[(grants->first + grants->count++) % MAX_PIECES];

	*grant = (struct grant){ .size = size };
	return grant;
}

static inline void grants_remove_oldest(struct grants *grants)
{
	grants->first = (grants->first + 1) % MAX_PIECES;
	grants->count--;
}
