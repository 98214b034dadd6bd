/* SPDX-License-Identifier: MIT */
/*
 * The RDMA transport. rdma.c makes and ends connections, rdma_buffers.c chooses the memory of their
 * requests, rdma_post.c posts those, and rdma_queues.c takes their completions.
 */
#pragma once

#include "link/link.h"
#include "link/loan.h"
#include "link/slots.h"
#include "link/verbs.h"

/* A transfer is cut into requests, so that on a lossy link its progress still shows. */
#define REQUEST_SIZE ((size_t)128 << 10)
#define REQUESTS_PER_TRANSFER (MAX_TRANSFER_SIZE / REQUEST_SIZE)

/* Every kind of request has its own limit, so their sum can never overflow a queue. */
#define SEND_DEPTH (SLOTS + MAX_TRANSFERS * REQUESTS_PER_TRANSFER + 1)
#define COMPLETION_DEPTH (SEND_DEPTH + SLOTS)

/* The last byte of the private data: the size of that end's first receives. */
enum first_slots {
	/* Release 0.1.0, which knows only large ones, and marks no SEND as solicited. */
	SLOTS_ALWAYS_LARGE,
	SLOTS_LARGE,
	SLOTS_SMALL,
};

/* A failed completion has no opcode, so the high half of wr_id says what the request was. */
enum request_kind {
	REQUEST_RECEIVE,  /* the low half is its slot */
	REQUEST_SEND,	  /* its number */
	REQUEST_TRANSFER, /* 1 for the last of a transfer */
	REQUEST_PROBE,	  /* the number of the SEND before it */
};

struct rdma_link {
	struct link link;
	struct rdma_event_channel *channel;
	struct rdma_cm_id *id;
	uint8_t greeting[9]; /* the private data: the signature, and an enum first_slots */
	bool peer_is_old;

	/* Its own, so that a key given to this peer opens nothing on any other connection. */
	struct ibv_pd *pd;
	uint32_t max_inline;

	/* These are its own for good, so it never has to wait for another connection. */
	struct ibv_mr *small_slots;
	struct loan receive_loan;
	struct loan send_loan;
	unsigned int large_receives; /* a bit for each slot whose receive is in the loan */
	uint32_t next_receive;	     /* the slot to post next */
	uint32_t last_large_send;

	struct slots slots;
	STAILQ_HEAD(, transfer) transfers;

	struct completions completions;
	/* One more than can be outstanding, so that a single poll empties the queue. */
	struct ibv_wc polled[COMPLETION_DEPTH + 1];
	int polled_count;
	int handled_count;

	bool has_received;
	bool is_probing;
	unsigned int silent_checks;
};

static inline struct rdma_link *rdma_of(struct link *link)
{
	return container_of(link, struct rdma_link, link);
}

/* rdma_buffers.c */
int buffers_create(struct rdma_link *rdma);
int buffers_meet_peer(struct rdma_link *rdma, enum first_slots peer);
void buffers_destroy(struct rdma_link *rdma);
/* Chooses the memory for a new receive in this slot. */
struct ibv_sge buffers_for_receive(struct rdma_link *rdma, uint32_t slot);
/* Where the payload of that receive is. */
const char *buffers_payload(const struct rdma_link *rdma, uint32_t slot);
/* The payload has been delivered. */
void buffers_received(struct rdma_link *rdma, uint32_t slot, size_t size);
/* Whether no memory is free for a SEND until an earlier one completes. */
bool buffers_are_busy(const struct rdma_link *rdma);
/* Chooses the memory for the next SEND, which has up to `wanted` bytes. Returns false if busy. */
bool buffers_for_send(struct rdma_link *rdma, size_t wanted, struct ibv_sge *sge);
/* On the engine's thread: gives back the loans that others may need more. */
int buffers_return_idle(struct rdma_link *rdma);

/* rdma_post.c */
int post_receives(struct rdma_link *rdma, unsigned int count);
ssize_t post_stream(struct link *link, const struct iovec *parts, int count);
/* Posts the SENDs without data that flow control needs now. */
int post_empty_sends(struct rdma_link *rdma);
int post_transfer(struct link *link, struct transfer *transfer);
/* Asks the peer's device for a completion, unless that has been done already. */
int post_probe(struct rdma_link *rdma);

/* rdma_queues.c */
/* Creates the queue pair and all that it needs, and posts a receive for the peer's HELLO. */
int queues_open(struct rdma_link *rdma);
/* Posts the other receives. The peer sends nothing more before it has our HELLO. */
int queues_meet_peer(struct rdma_link *rdma, enum first_slots peer);
/* The queue pair must be gone. */
void queues_close(struct rdma_link *rdma);
/* Whether something waits for a completion of the send queue. */
bool queues_await_own_requests(const struct rdma_link *rdma);
int queues_arm(struct link *link);
int queues_poll(struct link *link);
int queues_check_peer(struct link *link);
