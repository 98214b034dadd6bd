/* SPDX-License-Identifier: MIT */
/* The rings of the queues that a program drives itself, and what one look at them can tell. */
#pragma once

#include "record.h"

/* These numbers are part of stored formats. */
enum ring_format {
	RING_NONE, /* there is no ring, or it must not be read */
	RING_MLX5_SEND,
	RING_MLX5_RECV,
	RING_MLX5_SRQ, /* its entries are a linked list */
	RING_MLX5_CYCLIC_SRQ,
	RING_MLX5_CQ,
	RING_MLX5_COMPRESSED_CQ, /* only its failures can be read, in no known order */
	RING_EFA_CQ,
};

static inline size_t ring_bytes(const struct direct_ring *ring)
{
	return (size_t)1 << (ring->log_entries + ring->log_stride);
}

/* Whether a description that was read from a segment can be that of a ring. */
static inline bool ring_is_plausible(const struct direct_ring *ring)
{
	unsigned int least_stride = ring->ring_format == RING_EFA_CQ ? 3 : 6;

	return ring->ring_format && ring->log_entries <= 22 && ring->log_stride >= least_stride &&
	       ring->log_stride <= 7;
}

/* A ring that can be read at `bytes`, in place or as a copy. `bytes` is NULL for none. */
struct ring_view {
	struct direct_ring ring;
	const uint8_t *bytes;
	uint32_t serial;
};

struct qp_sample {
	uint32_t qp_num;
	uint32_t qp_type;
	struct ring_view send; /* its serial is the QP's, even without a ring */
	struct ring_view send_cq;
	struct ring_view recv_cq;
	uint16_t posted;    /* the send doorbell record */
	uint16_t unread;    /* how many blocks before that are in no record yet, at most */
	uint32_t most_cqes; /* how far back to look */
	bool with_failures; /* give the first failed request and its completion */
	bool with_indexes;  /* give a queue_indexes record */
	bool with_outstanding;

	/* Each record has its size, tail and fields, and lacks its time, pid and tid. */
	void (*emit)(struct record *record, void *context);
	/*
	 * Gives the serial of an AH for a struct mlx5_wqe_av. If NULL, destinations are left out.
	 */
	uint32_t (*name_address)(const void *address, void *context);
	void *context;
};

/* Returns whether it gave a failure. The rings may hold anything. */
bool sample_qp(const struct qp_sample *sample);
