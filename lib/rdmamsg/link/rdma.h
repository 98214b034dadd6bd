/* SPDX-License-Identifier: MIT */
/* The RDMA transport: rdma.c makes and ends connections, and rdma_queues.c moves their data. */
#pragma once

#include "link/link.h"
#include "link/slots.h"
#include "link/verbs.h"

struct rdma_link {
	struct link link;
	struct rdma_event_channel *channel;
	struct rdma_cm_id *id;

	/* Its own, so that a key given to this peer opens nothing on any other connection. */
	struct ibv_pd *pd;
	struct completions completions;
	struct ibv_mr *buffers;
	size_t budgeted;
	uint8_t greeting[9]; /* the private data: the signature, and an enum slot_sizes */
	uint32_t max_inline;
	uint32_t slot_payload; /* the room in each of this end's slots */
	uint32_t send_payload; /* no more than that, or than the peer's slots have */

	struct slots slots;
	STAILQ_HEAD(, transfer) transfers;

	bool is_probing;
	unsigned int silent_checks;
};

static inline struct rdma_link *rdma_of(struct link *link)
{
	return container_of(link, struct rdma_link, link);
}

/* What an end tells the other of its slots. Release 0.1.0 tells nothing, and takes no notice. */
enum slot_sizes {
	SLOTS_ALWAYS_LARGE,
	SLOTS_LARGE,
	SLOTS_SMALL,
};

/* Creates the queue pair and all that it needs, and posts the receives. */
int queues_open(struct rdma_link *rdma, enum slot_sizes peer);
/* The queue pair must be gone. */
void queues_close(struct rdma_link *rdma);

ssize_t queues_send(struct link *link, const struct iovec *parts, int count);
int queues_transfer(struct link *link, struct transfer *transfer);
int queues_poll(struct link *link);
int queues_check_peer(struct link *link);
