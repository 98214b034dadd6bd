// SPDX-License-Identifier: MIT
/* What the network and the responder do with a request: IBA volume 1, chapter 9. */
#include "core/events.h"
#include "core/ports.h"
#include "mlx5.h"

#define INFINITE_RNR_RETRY 7
#define CONTROLLED_QKEY (1U << 31)
#define UD_MTU 4096
#define ACK_TIMEOUT_UNIT 4096ULL
/* Real timeouts add up to many seconds. Where no answer can come, the model gives up after this. */
#define SHORT_TIMEOUT (500 * MILLISECOND)

static uint32_t mtu_bytes(const struct qp *qp)
{
	return 128U << qp->attr.path_mtu;
}

static int retry_for(struct qp *qp, uint64_t duration, uint8_t syndrome)
{
	uint64_t now = monotonic_ns();

	qp->retrying_since = qp->retrying_since ?: now;
	return now - qp->retrying_since < duration ? TRY_AGAIN : syndrome;
}

/* A peer that is still being set up gets all the time that the QP's attributes allow. */
static int await_answer(struct qp *qp, const struct object *peer)
{
	uint64_t duration = (ACK_TIMEOUT_UNIT << qp->attr.timeout) * (qp->attr.retry_cnt + 1);

	if (!qp->attr.timeout)
		return TRY_AGAIN;
	if (!peer || peer->qp.state >= IBV_QPS_RTR || duration < SHORT_TIMEOUT)
		duration = SHORT_TIMEOUT;
	return retry_for(qp, duration, MLX5_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR);
}

/* The codes stand for 0.01, 0.02, 0.03, 0.04, 0.06, 0.08 ms and so on, with 0 after 31. */
static uint64_t rnr_delay(uint8_t code)
{
	const uint64_t unit = MILLISECOND / 100;

	code = code ?: 32;
	return code == 1 ? unit : (2 + code % 2) * unit << (code / 2 - 1);
}

static int await_receive(struct qp *qp, const struct qp *peer)
{
	if (qp->attr.rnr_retry == INFINITE_RNR_RETRY) {
		qp->retrying_since = 0;
		return TRY_AGAIN;
	}
	return retry_for(qp, qp->attr.rnr_retry * rnr_delay(peer->attr.min_rnr_timer),
			 MLX5_CQE_SYNDROME_RNR_RETRY_EXC_ERR);
}

static struct object *find_peer(const struct request *request)
{
	struct device *device = route(device_of(request->qp), &request->address);
	struct object *peer = device ? number_find(&device->qps, request->peer_number) : NULL;

	return peer && process_is_running(peer->owner) ? peer : NULL;
}

/* Whether the peer takes the packets and, where there are answers, sends them to the requester. */
static bool peer_responds(const struct request *request, const struct object *peer)
{
	const struct qp *qp = &request->qp->qp;
	const struct ib_uverbs_modify_qp *theirs = &peer->qp.attr;

	if (peer->qp.state < IBV_QPS_RTR || peer->qp.state == IBV_QPS_ERR)
		return false;
	if (qp->transport == TRANSPORT_DCI)
		return peer->qp.transport == TRANSPORT_DCT && peer->qp.dc_key == request->dc_key;
	if (peer->qp.transport != qp->transport)
		return false;
	if (qp->transport == TRANSPORT_UD)
		return theirs->qkey ==
		       (request->qkey & CONTROLLED_QKEY ? qp->attr.qkey : request->qkey);
	if (route(device_of(peer), &theirs->dest) != device_of(request->qp))
		return false;
	return qp->transport == TRANSPORT_UC ||
	       (theirs->dest_qp_num == request->qp->number && theirs->rq_psn == qp->attr.sq_psn);
}

/* An RC responder does not survive an error. A DC target serves others too, and does. */
static uint8_t refuse(struct object *peer, uint8_t syndrome)
{
	if (peer->qp.transport == TRANSPORT_RC) {
		event_raise(peer, syndrome == MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR ?
					  IBV_EVENT_QP_ACCESS_ERR :
					  IBV_EVENT_QP_REQ_ERR);
		qp_enter(peer, IBV_QPS_ERR);
	}
	return syndrome;
}

static void execute_atomic(const struct request *request, const struct buffer *remote)
{
	static struct buffer operand;
	uint64_t value = 0;

	buffer_clear(&operand);
	buffer_add_local(&operand, &value, sizeof(value));
	buffer_copy(&operand, 0, remote);

	const uint64_t original = value;

	if (request->opcode == MLX5_OPCODE_ATOMIC_FA)
		value += request->swap_add;
	else if (value == request->compare)
		value = request->swap_add;
	if (value != original)
		buffer_copy(remote, 0, &operand);
	value = original;
	buffer_copy(&request->local, 0, &operand);
}

static uint8_t access_memory(const struct request *request, struct object *peer)
{
	static struct buffer remote;
	const bool is_atomic = opcode_is_atomic(request->opcode);
	const bool is_read = request->opcode == MLX5_OPCODE_RDMA_READ;
	const uint32_t access = is_atomic ? IBV_ACCESS_REMOTE_ATOMIC :
				is_read	  ? IBV_ACCESS_REMOTE_READ :
					    IBV_ACCESS_REMOTE_WRITE;

	if (!(peer->qp.attr.qp_access_flags & access) ||
	    ((is_atomic || is_read) && !peer->qp.attr.max_dest_rd_atomic) ||
	    (is_atomic && request->remote_address % sizeof(uint64_t)))
		return refuse(peer, MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR);
	buffer_clear(&remote);
	if (!buffer_add(&remote, peer, request->rkey, request->remote_address,
			is_atomic ? sizeof(uint64_t) : request->local.length, access))
		return refuse(peer, MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR);
	if (is_atomic)
		execute_atomic(request, &remote);
	else if (is_read)
		buffer_copy(&request->local, 0, &remote);
	else
		buffer_copy(&remote, 0, &request->local);
	return 0;
}

static uint8_t invalidate(const struct request *request, struct object *peer)
{
	struct object *window = key_find(device_of(peer), be32toh(request->immediate));

	if (!window || window->pd != peer->pd || !window->key.can_invalidate)
		return refuse(peer, MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR);
	window->key.is_unbound = true;
	return 0;
}

static bool takes_receive(uint8_t opcode)
{
	return opcode_is_send(opcode) || opcode == MLX5_OPCODE_RDMA_WRITE_IMM;
}

/* Returns the syndrome that a reliable requester gets. */
static uint8_t respond(const struct request *request, struct object *peer)
{
	const struct qp *qp = &request->qp->qp;
	const uint64_t length = request->local.length;
	uint8_t syndrome = 0;

	/* Every packet of a message but the last must be exactly as long as the responder's MTU. */
	if (qp->transport != TRANSPORT_UD && qp->attr.path_mtu != peer->qp.attr.path_mtu &&
	    qp->transport != TRANSPORT_DCI &&
	    (length > mtu_bytes(qp) || length > mtu_bytes(&peer->qp)))
		return refuse(peer, MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR);
	if (request->opcode == MLX5_OPCODE_SEND_INVAL)
		syndrome = invalidate(request, peer);
	else if (!opcode_is_send(request->opcode))
		syndrome = access_memory(request, peer);
	if (syndrome || !takes_receive(request->opcode))
		return syndrome;
	syndrome = receive_message(peer, request);
	if (!syndrome)
		return 0;
	return syndrome == MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR ?
		       MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR :
		       MLX5_CQE_SYNDROME_REMOTE_OP_ERR;
}

static void count_packets(struct qp *qp, struct qp *peer, uint64_t length)
{
	uint32_t packets = length ? (length - 1) / mtu_bytes(qp) + 1 : 1;

	qp->attr.sq_psn = (qp->attr.sq_psn + packets) & NUMBER_MASK;
	peer->attr.rq_psn = qp->attr.sq_psn;
}

int transport_execute(struct request *request)
{
	struct qp *qp = &request->qp->qp;
	const bool is_reliable = qp->transport == TRANSPORT_RC || qp->transport == TRANSPORT_DCI;
	struct object *peer = find_peer(request);

	if (request->local.length > (qp->transport == TRANSPORT_UD ? UD_MTU : 1 << LOG_MAX_MESSAGE))
		return MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR;
	if (!peer || !peer_responds(request, peer))
		return is_reliable ? await_answer(qp, peer) : 0;
	if (takes_receive(request->opcode) && !receive_is_posted(peer))
		return is_reliable ? await_receive(qp, &peer->qp) : 0;

	uint8_t syndrome = respond(request, peer);

	/* A peer that was killed meanwhile had no memory left, and sent no answer. */
	if (is_reliable && !process_is_running(peer->owner))
		return TRY_AGAIN;
	if (qp->transport == TRANSPORT_RC && !syndrome)
		count_packets(qp, &peer->qp, request->local.length);
	return is_reliable ? syndrome : 0;
}
