// SPDX-License-Identifier: MIT
/* Writing CQEs, and raising a CQ's events. */
#include "core/events.h"
#include "mlx5.h"

/*
 * A program arms a CQ with a write to a register, which the model cannot see, and to the second
 * word of the doorbell record. The model keeps this there while the CQ is not armed.
 */
#define NOT_ARMED UINT32_MAX
#define CQE_SOLICITED 2

/* These are the values that users' reports most often show with each syndrome. */
static const uint8_t vendor_syndromes[256] = {
	[MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR] = 0xd7,
	[MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR] = 0x68,
	[MLX5_CQE_SYNDROME_LOCAL_PROT_ERR] = 0x51,
	[MLX5_CQE_SYNDROME_WR_FLUSH_ERR] = 0xf9,
	[MLX5_CQE_SYNDROME_MW_BIND_ERR] = 0x78,
	[MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR] = 0x8a,
	[MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR] = 0x88,
	[MLX5_CQE_SYNDROME_REMOTE_OP_ERR] = 0x89,
	[MLX5_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR] = 0x81,
	[MLX5_CQE_SYNDROME_RNR_RETRY_EXC_ERR] = 0x87,
};

static uint32_t *arm_record(const struct object *cq)
{
	return (uint32_t *)cq->cq.ring.doorbell + 1;
}

void cq_start(struct object *cq)
{
	*arm_record(cq) = NOT_ARMED;
}

static bool is_full(struct object *object)
{
	struct cq *cq = &object->cq;

	if (cq->ignores_overrun || ((cq->ring.next - cq->consumed) & NUMBER_MASK) < cq->ring.count)
		return false;
	cq->consumed = be32toh(doorbell_read(object, cq->ring.doorbell));
	return ((cq->ring.next - cq->consumed) & NUMBER_MASK) >= cq->ring.count;
}

void cq_add(struct object *qp, struct mlx5_cqe64 *cqe, uint8_t opcode, uint8_t syndrome,
	    bool is_solicited)
{
	struct object *object = object_at(opcode == MLX5_CQE_REQ ? qp->qp.send_cq : qp->qp.recv_cq);
	struct cq *cq = &object->cq;

	if (!cq->has_overrun && is_full(object)) {
		cq->has_overrun = true;
		event_raise(object, IBV_EVENT_CQ_ERR);
	}
	if (cq->has_overrun) {
		if (qp->qp.state != IBV_QPS_ERR)
			event_raise(qp, IBV_EVENT_QP_FATAL);
		qp_enter(qp, IBV_QPS_ERR);
		return;
	}
	cqe->timestamp = htobe64(monotonic_ns());
	if (syndrome) {
		struct mlx5_err_cqe *error = (struct mlx5_err_cqe *)cqe;

		cqe->timestamp = 0;
		error->syndrome = syndrome;
		error->vendor_err_synd = vendor_syndromes[syndrome];
		opcode = opcode == MLX5_CQE_REQ ? MLX5_CQE_REQ_ERR : MLX5_CQE_RESP_ERR;
	}
	cqe->srqn_uidx = htobe32(qp->qp.user_index);
	cqe->sop_drop_qpn |= htobe32(qp->number);
	cqe->op_own = opcode << 4 | (is_solicited ? CQE_SOLICITED : 0) |
		      (cq->ring.next / cq->ring.count & MLX5_CQE_OWNER_MASK);
	/* A CQE of 64 bytes is the second half of one of 128. */
	ring_publish(object, ring_entry(&cq->ring, cq->ring.next) + cq->ring.stride - sizeof(*cqe),
		     cqe, sizeof(*cqe), offsetof(struct mlx5_cqe64, op_own));
	cq->ring.next++;
	if (is_solicited || syndrome)
		cq->after_solicited = cq->ring.next;
}

/* Arming names the consumer's index, so entries that were there before it raise the event too. */
bool cq_has_event(const struct object *cq)
{
	uint32_t arm = be32toh(__atomic_load_n(arm_record(cq), __ATOMIC_RELAXED));
	uint32_t end = arm & MLX5_CQ_DB_REQ_NOT_SOL ? cq->cq.after_solicited : cq->cq.ring.next;
	uint32_t unread = (end - arm) & NUMBER_MASK;

	return arm != NOT_ARMED && unread && unread <= NUMBER_MASK / 2;
}

void cq_notify(struct object *cq)
{
	__atomic_store_n(arm_record(cq), NOT_ARMED, __ATOMIC_SEQ_CST);
	event_deliver_completion(cq);
}
