// SPDX-License-Identifier: MIT
/* The queues of an RDMA link, and their completions. */
#include <string.h>

#include "link/rdma.h"

/* There is no asking a device for its inline limit; this much suits nearly all. */
#define WANTED_INLINE 64

static int create_queue_pair(struct rdma_link *rdma, uint32_t max_inline)
{
	struct ibv_qp_init_attr attributes = {
		.qp_type = IBV_QPT_RC,
		.send_cq = rdma->completions.cq,
		.recv_cq = rdma->completions.cq,
		.cap = { .max_send_wr = SEND_DEPTH,
			 .max_recv_wr = SLOTS,
			 .max_send_sge = 1,
			 .max_recv_sge = 1,
			 .max_inline_data = max_inline },
	};

	if (rdma_create_qp(rdma->id, rdma->pd, &attributes))
		return fail_errno("create a queue pair");
	rdma->max_inline = attributes.cap.max_inline_data;
	return 0;
}

int queues_open(struct rdma_link *rdma)
{
	struct ibv_context *device = rdma->id->verbs;

	rdma->pd = ibv_alloc_pd(device);
	if (!rdma->pd)
		return fail_errno("allocate a protection domain");

	int err = buffers_create(rdma);

	if (!err)
		err = completions_open(&rdma->completions, device, COMPLETION_DEPTH, NULL);
	if (err)
		return err;
	rdma->link.traffic = (struct pollfd){ rdma->completions.channel->fd, POLLIN };

	if (create_queue_pair(rdma, WANTED_INLINE))
		err = create_queue_pair(rdma, 0);
	return err ? err : post_receives(rdma, 1);
}

int queues_meet_peer(struct rdma_link *rdma, enum first_slots peer)
{
	int err = buffers_meet_peer(rdma, peer);

	return err ? err : post_receives(rdma, SLOTS - 1);
}

void queues_close(struct rdma_link *rdma)
{
	completions_close(&rdma->completions);
	buffers_destroy(rdma);
	if (rdma->pd)
		ibv_dealloc_pd(rdma->pd);
}

bool queues_await_own_requests(const struct rdma_link *rdma)
{
	return !STAILQ_EMPTY(&rdma->transfers) || buffers_are_busy(rdma);
}

/* A sleeper is not woken for each SEND of a batch, nor for its own, unless it needs to be. */
int queues_arm(struct link *link)
{
	struct rdma_link *rdma = rdma_of(link);
	bool wants_all = rdma->peer_is_old || queues_await_own_requests(rdma);

	/* No event will come for completions that have left the queue already. */
	if (rdma->handled_count < rdma->polled_count)
		return 1;
	return completions_arm(&rdma->completions, wants_all ? ARMED_ALL : ARMED_SOLICITED);
}

/* Returns what the link's owner does: an error, 0 or DELIVER_PAUSE. */
static int received(struct rdma_link *rdma, const struct ibv_wc *completion)
{
	uint32_t slot = (uint32_t)completion->wr_id;
	struct immediate immediate;

	if (completion->opcode != IBV_WC_RECV || !(completion->wc_flags & IBV_WC_WITH_IMM))
		return fail(EPROTO,
			    "the peer sent something other than a SEND with immediate data");
	memcpy(&immediate, &completion->imm_data, sizeof(immediate));

	int lead_count = slots_receive(&rdma->slots, immediate.tag, completion->byte_len);

	if (lead_count < 0)
		return lead_count;

	struct link *link = &rdma->link;
	int result = link->deliver(link->owner, immediate.lead, lead_count);

	if (result >= 0 && completion->byte_len)
		result = link->deliver(link->owner, buffers_payload(rdma, slot),
				       completion->byte_len);
	buffers_received(rdma, slot, completion->byte_len);
	rdma->has_received = true;
	return result;
}

static int completion_failure(const struct ibv_wc *completion)
{
	switch (completion->status) {
	case IBV_WC_REM_ACCESS_ERR:
		return fail(EACCES, "the peer refused access to its memory");
	case IBV_WC_RETRY_EXC_ERR:
		return fail(ECONNRESET, "the peer stopped answering");
	default:
		return fail(ECONNRESET, "the connection broke: %s",
			    ibv_wc_status_str(completion->status));
	}
}

static int complete(struct rdma_link *rdma, const struct ibv_wc *completion)
{
	if (completion->status != IBV_WC_SUCCESS)
		return completion_failure(completion);

	switch (completion->wr_id >> 32) {
	case REQUEST_RECEIVE:
		return received(rdma, completion);
	case REQUEST_TRANSFER:
		if ((uint32_t)completion->wr_id) {
			STAILQ_FIRST(&rdma->transfers)->is_done = true;
			STAILQ_REMOVE_HEAD(&rdma->transfers, next);
		}
		return 0;
	case REQUEST_PROBE:
		rdma->is_probing = false;
		break;
	default:
		break;
	}
	rdma->slots.retired = (uint32_t)completion->wr_id;
	return 0;
}

/*
 * The caller's first message has overtaken the connection manager's word that it is there.
 * Unless the kernel is told, closing would reject the connection. It may know by now: EISCONN.
 */
static void establish_early(struct rdma_link *rdma)
{
	rdma_notify(rdma->id, IBV_EVENT_COMM_EST);
	rdma->link.is_up = true;
}

/* Stops at an error, or when the owner asks for a pause. */
static int complete_polled(struct rdma_link *rdma)
{
	int result = 0;

	while (!result && rdma->handled_count < rdma->polled_count)
		result = complete(rdma, &rdma->polled[rdma->handled_count++]);
	return result;
}

int queues_poll(struct link *link)
{
	struct rdma_link *rdma = rdma_of(link);
	bool had_some = rdma->handled_count < rdma->polled_count;
	int result = complete_polled(rdma);

	if (!rdma->completions.cq)
		return 0;

	if (!result) {
		rdma->handled_count = 0;
		rdma->polled_count =
			ibv_poll_cq(rdma->completions.cq, COMPLETION_DEPTH + 1, rdma->polled);
		if (rdma->polled_count < 0)
			return fail(EIO, "cannot poll the completion queue");
		if (!rdma->polled_count && !had_some)
			return 0;
		result = complete_polled(rdma);
	}
	if (result < 0)
		return result;
	rdma->silent_checks = 0;

	if (rdma->handled_count < rdma->polled_count)
		handle_hand_over_soon(link->owner);
	if (!link->is_up)
		establish_early(rdma);
	result = post_empty_sends(rdma);
	return result ? result : 1;
}

int queues_check_peer(struct link *link)
{
	struct rdma_link *rdma = rdma_of(link);

	if (++rdma->silent_checks >= CHECKS_PER_TIMEOUT)
		return 1;
	return rdma->silent_checks == 1 ? 0 : post_probe(rdma);
}
