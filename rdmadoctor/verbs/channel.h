/* SPDX-License-Identifier: MIT */
/*
 * Transfers between two ports: RDMA writes on an RC QP, or sends on one of EFA's SRD QPs. On both,
 * a successful completion means that the peer's adapter has acknowledged the data.
 */
#pragma once

#include "host/adapters.h"
#include "library.h"

#define CHANNEL_DEPTH 16
/* An SRD QP is given this many receives at the start, and no more. */
#define SRD_RECEIVES 512

/* A call that failed. The name is a string literal. */
struct failure {
	const char *call;
	int error;
};

/* How a job would use a port. */
struct port_use {
	const struct host_port *port;
	const struct host_gid *gid;
	uint16_t pkey_index;
	uint16_t mtu_limit; /* in bytes; 0 for none */
	uint8_t service_level;
	uint8_t traffic_class;
};

/* What a peer must know to send to a port. The mesh passes it between hosts as it is. */
struct port_address {
	struct in6_addr gid;
	uint64_t inbox;
	uint32_t rkey;
	uint16_t lid;
	uint16_t mtu; /* in bytes */
};

struct endpoint {
	struct port_use use;
	struct port_address address;
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_mr *mr;
	size_t size; /* of each of the two buffers, and so of the largest transfer */
	uint8_t *outbox;
	uint8_t *inbox;
};

struct channel {
	struct endpoint *endpoint;
	struct port_address peer;
	uint32_t peer_qp;
	struct ibv_cq *cq;
	struct ibv_cq *receive_cq; /* only SRD has this and the address handle */
	struct ibv_ah *ah;
	struct ibv_qp *qp;
	unsigned int outstanding;
	enum ibv_wc_status status; /* of the first completion that failed */
};

/* What failed halfway must still be closed. `context` may be NULL, after a failure to open it. */
struct failure open_endpoint(struct endpoint *endpoint, struct ibv_context *context,
			     struct port_use use, size_t size);
void close_endpoint(struct endpoint *endpoint);

struct failure open_channel(struct channel *channel, struct endpoint *endpoint);
/* On RoCE this waits for the kernel to resolve the peer's address, for a second if that fails. */
struct failure connect_channel(struct channel *channel, const struct port_address *peer,
			       uint32_t peer_qp);
void close_channel(struct channel *channel);

/* The payload of a full-size packet. */
unsigned int channel_mtu(const struct channel *channel);
size_t largest_transfer(const struct channel *channel);
/* Starts to copy the first bytes of the outbox to the peer's inbox. */
struct failure start_transfer(struct channel *channel, size_t length);
/* Returns how many transfers have succeeded since the last call. */
unsigned int poll_channel(struct channel *channel);
/* Waits for all transfers. Returns false if one failed, or the monotonic `deadline` passed. */
bool finish_transfers(struct channel *channel, uint64_t deadline);
