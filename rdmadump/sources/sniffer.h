/* SPDX-License-Identifier: MIT */
/* An adapter's sniffer: a raw packet QP, a flow that copies every packet to it, and its buffers. */
#pragma once

#include "adapter_clock.h"
#include "source.h"

/* A longer frame would put the QP in error; no adapter's MTU allows one. */
#define SNIFFER_SLOT_SIZE 10240
#define SNIFFER_BATCH 64

struct sniffer {
	struct source source;
	char device[IBV_SYSFS_NAME_MAX];
	uint32_t port;

	struct ibv_context *context;
	struct ibv_comp_channel *channel;
	struct ibv_pd *pd;
	struct ibv_cq *cq;
	struct ibv_cq_ex *stamped_cq; /* the same queue, if it has timestamps */
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	struct ibv_flow *flow;
	uint8_t *slots;
	uint32_t depth;
	struct adapter_clock clock;

	bool stopped;
	uint64_t received;
	uint64_t run; /* completions since the queue was last seen empty */
	bool overrun; /* a run was so long that the ring may have been full */
	uint64_t first_out_of_buffer;
};

/* Builds all that the device and port name. After a failure, the caller still tears it down. */
bool sniffer_set_up(struct sniffer *sniffer, size_t buffer_size, struct buf *error);
void sniffer_tear_down(struct sniffer *sniffer);

/* Gives up to SNIFFER_BATCH slots to the adapter. Returns 0 or an errno. */
int sniffer_post(struct sniffer *sniffer, const uint32_t *slots, unsigned int count);

static inline uint8_t *sniffer_slot(const struct sniffer *sniffer, uint32_t slot)
{
	return sniffer->slots + (size_t)slot * SNIFFER_SLOT_SIZE;
}
