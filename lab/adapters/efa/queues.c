// SPDX-License-Identifier: MIT
/* Executing the send WQEs of SRD and UD. An error completion stops neither kind of QP. */
#include <sys/param.h>

#include "core/ports.h"
#include "efa.h"

#define INFINITE_RNR_RETRY 7
#define TRY_AGAIN (-1)
/* The device's own timeouts are not published. */
#define UNREACHABLE_TIMEOUT (500 * MILLISECOND)
#define RNR_DELAY (MILLISECOND / 4)

static uint16_t backlog(const struct object *qp, const struct ring *ring)
{
	return ring->count ? doorbell_read(qp, ring->doorbell) - ring->next : 0;
}

static void complete(const struct object *qp, struct efa_cqe *cqe)
{
	struct object *cq =
		object_at(cqe->flags & EFA_CQE_SEND_QUEUE ? qp->qp.send_cq : qp->qp.recv_cq);
	struct ring *ring = &cq->cq.ring;
	const uint8_t phase = !(ring->next / ring->count % 2);

	cqe->qp_num = qp->number;
	cqe->flags |= phase;
	ring_publish(cq, ring_entry(ring, ring->next++), cqe, ring->stride,
		     offsetof(struct efa_cqe, flags));
}

static int retry_for(struct qp *qp, uint64_t duration, enum efa_status status)
{
	uint64_t now = monotonic_ns();

	qp->retrying_since = qp->retrying_since ?: now;
	return now - qp->retrying_since < duration ? TRY_AGAIN : (int)status;
}

struct object *efa_find_address(uint32_t pd, const union ibv_gid *gid)
{
	for (uint32_t handle = 1; handle <= fabric->last_handle; handle++) {
		struct object *ah = object_at(handle);

		if (ah->kind == KIND_AH && ah->number && ah->pd == pd &&
		    !memcmp(ah->ah_gid.raw, gid->raw, sizeof(gid->raw)))
			return ah;
	}
	return NULL;
}

static uint16_t ah_for_sender(const struct object *peer, const struct object *sender)
{
	const struct object *ah = efa_find_address(peer->pd, device_of(sender)->port.gids);

	return ah ? ah->number : EFA_NO_AH;
}

/* Reads the oldest receive, and returns how many descriptors it has. */
static uint32_t read_receive(const struct object *qp, struct buffer *buffer, struct efa_cqe *cqe)
{
	const struct ring *ring = &qp->qp.recv;
	struct efa_recv_descriptor descriptor = { 0 };
	uint32_t count = 0;

	buffer_clear(buffer);
	while (!(descriptor.key_and_flags & EFA_RX_LAST) && count < EFA_MAX_RECV_SGE) {
		ring_read(qp, ring_entry(ring, ring->next + count++), &descriptor,
			  sizeof(descriptor));
		if (!buffer_add(buffer, qp, descriptor.key_and_flags & EFA_KEY_MASK,
				descriptor.address, descriptor.length, IBV_ACCESS_LOCAL_WRITE))
			cqe->status = EFA_LOCAL_INVALID_LKEY;
	}
	cqe->request_id = descriptor.request_id;
	return count;
}

/* Consumes a receive for a send, or for a write with immediate data. */
static enum efa_status receive(struct object *peer, const struct object *sender,
			       const struct efa_send_wqe *wqe, const struct buffer *data)
{
	static struct buffer buffer;
	const uint8_t operation = wqe->control1 & EFA_TX_OPERATION;
	const size_t offset = peer->qp.transport == TRANSPORT_UD ? sizeof(struct ibv_grh) : 0;
	struct efa_cqe cqe = {
		.flags = EFA_CQE_RECV_QUEUE | operation << EFA_CQE_OPERATION_SHIFT |
			 (wqe->control1 & EFA_TX_HAS_IMMEDIATE ? EFA_CQE_HAS_IMMEDIATE : 0),
		.length = offset + data->length,
		.ah = ah_for_sender(peer, sender),
		.src_qp_num = sender->number,
		.immediate = wqe->immediate,
	};
	const uint32_t descriptors = read_receive(peer, &buffer, &cqe);

	if (operation == EFA_RDMA_WRITE) {
		cqe.status = EFA_OK;
		cqe.length_high = data->length >> 16;
	} else if (!cqe.status) {
		if (offset + data->length > buffer.length)
			return EFA_REMOTE_BAD_LENGTH;
		buffer_copy(&buffer, offset, data);
		memcpy(cqe.source_gid, device_of(sender)->port.gids, sizeof(cqe.source_gid));
	}
	peer->qp.recv.next += descriptors;
	complete(peer, &cqe);
	return cqe.status ? EFA_REMOTE_ABORT : EFA_OK;
}

static enum efa_status access_memory(const struct object *peer, const struct object *sender,
				     const struct efa_send_wqe *wqe, const struct buffer *local)
{
	static struct buffer remote;
	const bool is_read = (wqe->control1 & EFA_TX_OPERATION) == EFA_RDMA_READ;

	if (ah_for_sender(peer, sender) == EFA_NO_AH)
		return EFA_REMOTE_UNKNOWN_PEER;
	buffer_clear(&remote);
	if (!buffer_add(&remote, peer, wqe->rdma.remote.key, wqe->rdma.remote.address,
			local->length, is_read ? IBV_ACCESS_REMOTE_READ : IBV_ACCESS_REMOTE_WRITE))
		return EFA_REMOTE_BAD_ADDRESS;
	if (is_read)
		buffer_copy(local, 0, &remote);
	else
		buffer_copy(&remote, 0, local);
	return EFA_OK;
}

static enum efa_status parse_data(const struct object *qp, const struct efa_send_wqe *wqe,
				  struct buffer *local)
{
	const uint8_t operation = wqe->control1 & EFA_TX_OPERATION;
	const bool is_send = operation == EFA_SEND;
	const struct efa_buffer *list = is_send ? wqe->list : &wqe->rdma.local;
	uint32_t count = MIN(wqe->length, is_send ? EFA_MAX_SEND_SGE : 1);

	if (operation > EFA_RDMA_WRITE || (!is_send && qp->qp.transport == TRANSPORT_UD))
		return EFA_LOCAL_UNSUPPORTED_OP;
	buffer_clear(local);
	if (wqe->control1 & EFA_TX_INLINE) {
		buffer_add_local(local, wqe->inline_data, MIN(wqe->length, EFA_INLINE_SIZE));
		return EFA_OK;
	}
	for (; count; count--, list++) {
		if (!buffer_add(local, qp, list->key & EFA_KEY_MASK, list->address, list->length,
				operation == EFA_RDMA_READ ? IBV_ACCESS_LOCAL_WRITE : 0))
			return EFA_LOCAL_INVALID_LKEY;
	}
	return local->length > (is_send ? EFA_MTU : EFA_MAX_RDMA_SIZE) ? EFA_LOCAL_BAD_LENGTH :
									 EFA_OK;
}

/* Returns what an SRD sender is told, or TRY_AGAIN. */
static int deliver(struct object *qp, const struct efa_send_wqe *wqe, const struct object *ah,
		   const struct buffer *local)
{
	const bool is_send = (wqe->control1 & EFA_TX_OPERATION) == EFA_SEND;
	const bool takes_receive = is_send || wqe->control1 & EFA_TX_HAS_IMMEDIATE;
	struct ib_uverbs_qp_dest address = { .is_global = true };

	memcpy(address.dgid, &ah->ah_gid, sizeof(address.dgid));

	struct device *device = route(device_of(qp), &address);

	if (!device)
		return retry_for(&qp->qp, UNREACHABLE_TIMEOUT, EFA_LOCAL_UNREACHABLE);

	struct object *peer = number_find(&device->qps, wqe->dest_qp_num);

	if (!peer || !process_is_running(peer->owner) || peer->qp.transport != qp->qp.transport ||
	    peer->qp.state < IBV_QPS_RTR || peer->qp.state == IBV_QPS_ERR ||
	    peer->qp.attr.qkey != wqe->qkey)
		return EFA_REMOTE_BAD_DEST_QPN;
	if (takes_receive && !backlog(peer, &peer->qp.recv)) {
		if (qp->qp.attr.rnr_retry == INFINITE_RNR_RETRY)
			return TRY_AGAIN;
		return retry_for(&qp->qp, qp->qp.attr.rnr_retry * RNR_DELAY, EFA_REMOTE_RNR);
	}

	enum efa_status status = is_send ? EFA_OK : access_memory(peer, qp, wqe, local);

	return status || !takes_receive ? status : receive(peer, qp, wqe, local);
}

static int execute(struct object *qp, const struct efa_send_wqe *wqe)
{
	static struct buffer local;
	const struct object *ah = number_find(&device_of(qp)->ahs, wqe->ah);

	if (qp->qp.state != IBV_QPS_RTS)
		return EFA_FLUSHED;
	if (!ah || ah->pd != qp->pd)
		return EFA_LOCAL_INVALID_AH;

	enum efa_status status = parse_data(qp, wqe, &local);

	if (status)
		return status;

	int outcome = deliver(qp, wqe, ah, &local);

	return qp->qp.transport == TRANSPORT_UD ? EFA_OK : outcome;
}

bool efa_has_work(const struct object *queue)
{
	return queue->kind == KIND_QP &&
	       (queue->qp.state == IBV_QPS_RTS || queue->qp.state == IBV_QPS_ERR) &&
	       backlog(queue, &queue->qp.send);
}

bool efa_work(struct object *qp)
{
	struct ring *ring = &qp->qp.send;
	const uint32_t first = ring->next;

	for (uint16_t left = backlog(qp, ring); left; left--) {
		struct efa_send_wqe wqe;

		ring_read(qp, ring_entry(ring, ring->next), &wqe, sizeof(wqe));

		int outcome = execute(qp, &wqe);

		if (outcome == TRY_AGAIN)
			break;

		struct efa_cqe cqe = {
			.request_id = wqe.request_id,
			.status = outcome,
			.flags = EFA_CQE_SEND_QUEUE | (wqe.control1 & EFA_TX_OPERATION)
							      << EFA_CQE_OPERATION_SHIFT,
		};

		qp->qp.retrying_since = 0;
		ring->next++;
		complete(qp, &cqe);
	}
	return ring->next != first;
}
