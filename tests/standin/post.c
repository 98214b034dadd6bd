// SPDX-License-Identifier: MIT
/* Posting, which is also where requests complete. */
#include "standin.h"

static bool take_receive(struct receives *receives, uint64_t *wr_id)
{
	lock(&receives->locked, false);

	bool found = receives->taken < receives->posted;

	if (found)
		*wr_id = receives->wr_ids[receives->taken++ % receives->depth];
	unlock(&receives->locked);
	return found;
}

void qp_flush_receives(struct qp *qp)
{
	struct completion flushed = { { .status = IBV_WC_WR_FLUSH_ERR,
					.qp_num = qp->ex.qp_base.qp_num } };

	while (take_receive(&qp->receives, &flushed.wc.wr_id))
		cq_push(qp->ex.qp_base.recv_cq, &flushed);
}

static uint32_t length_of(const struct ibv_send_wr *wr)
{
	uint32_t length = 0;

	for (int i = 0; i < wr->num_sge; i++)
		length += wr->sg_list[i].length;
	return length;
}

/* A message for which there is no receive is lost without a sign. */
static void deliver(const struct qp *qp, const struct ibv_send_wr *wr)
{
	struct qp *peer = qp_numbered(qp->datagram ? wr->wr.ud.remote_qpn : qp->attr.dest_qp_num);
	struct srq *srq = peer ? (struct srq *)peer->ex.qp_base.srq : NULL;
	struct ibv_wc wc = { .opcode = IBV_WC_RECV, .imm_data = wr->imm_data };

	if (!peer || !take_receive(srq ? &srq->receives : &peer->receives, &wc.wr_id))
		return;
	wc.qp_num = peer->ex.qp_base.qp_num;
	wc.src_qp = qp->ex.qp_base.qp_num;
	wc.byte_len = length_of(wr) + (qp->ex.qp_base.qp_type == IBV_QPT_UD ? 40 : 0);
	wc.slid = 1;
	if (wr->opcode == IBV_WR_RDMA_WRITE_WITH_IMM)
		wc.opcode = IBV_WC_RECV_RDMA_WITH_IMM;
	if (wr->opcode == IBV_WR_SEND_WITH_INV)
		wc.wc_flags = IBV_WC_WITH_INV;
	else if (wr->opcode != IBV_WR_SEND)
		wc.wc_flags = IBV_WC_WITH_IMM;
	cq_push(peer->ex.qp_base.recv_cq, &(struct completion){ wc });
}

static void complete(struct qp *qp, const struct ibv_send_wr *wr, enum ibv_wc_status status)
{
	static const uint8_t opcodes[16] = {
		[IBV_WR_RDMA_WRITE] = IBV_WC_RDMA_WRITE,
		[IBV_WR_RDMA_WRITE_WITH_IMM] = IBV_WC_RDMA_WRITE,
		[IBV_WR_RDMA_READ] = IBV_WC_RDMA_READ,
		[IBV_WR_ATOMIC_CMP_AND_SWP] = IBV_WC_COMP_SWAP,
		[IBV_WR_ATOMIC_FETCH_AND_ADD] = IBV_WC_FETCH_ADD,
		[IBV_WR_LOCAL_INV] = IBV_WC_LOCAL_INV,
		[IBV_WR_BIND_MW] = IBV_WC_BIND_MW,
		[IBV_WR_TSO] = IBV_WC_TSO,
		[STANDIN_WR_FLUSH] = STANDIN_WC_FLUSH,
		[IBV_WR_ATOMIC_WRITE] = IBV_WC_ATOMIC_WRITE,
	};
	struct completion completion = {
		.wc = { .wr_id = wr->wr_id,
			.status = status,
			.opcode = opcodes[wr->opcode],
			.vendor_err = status == IBV_WC_LOC_PROT_ERR ? 0x52 : 0,
			.byte_len = length_of(wr),
			.qp_num = qp->ex.qp_base.qp_num },
		.freed = &qp->freed,
		.number = qp->posted,
	};

	cq_push(qp->ex.qp_base.send_cq, &completion);
}

int qp_check_send(const struct qp *qp, const struct ibv_send_wr *wr, uint32_t ahead)
{
	if (qp->attr.qp_state < IBV_QPS_RTS || (uint32_t)wr->num_sge > qp->cap.max_send_sge ||
	    (unsigned int)wr->opcode > IBV_WR_ATOMIC_WRITE)
		return EINVAL;
	if (qp->posted + ahead - __atomic_load_n(&qp->freed, __ATOMIC_ACQUIRE) >=
	    qp->cap.max_send_wr)
		return ENOMEM;
	return 0;
}

void qp_run_send(struct qp *qp, const struct ibv_send_wr *wr)
{
	const unsigned int received = 1 << IBV_WR_SEND | 1 << IBV_WR_SEND_WITH_IMM |
				      1 << IBV_WR_SEND_WITH_INV | 1 << IBV_WR_RDMA_WRITE_WITH_IMM;

	qp->posted++;
	if (qp->attr.qp_state == IBV_QPS_ERR) {
		complete(qp, wr, IBV_WC_WR_FLUSH_ERR);
	} else if (wr->num_sge && wr->sg_list->lkey == STANDIN_BAD_KEY) {
		qp->attr.qp_state = IBV_QPS_ERR;
		complete(qp, wr, IBV_WC_LOC_PROT_ERR);
		qp_flush_receives(qp);
	} else {
		if (received >> wr->opcode & 1)
			deliver(qp, wr);
		if (qp->signal_all || wr->send_flags & IBV_SEND_SIGNALED)
			complete(qp, wr, IBV_WC_SUCCESS);
	}
}

static int post_send(struct ibv_qp *ibv, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
	struct qp *qp = (struct qp *)ibv;
	int status = 0;

	lock(&qp->locked, qp->unlocked);
	for (; wr; wr = wr->next) {
		status = qp_check_send(qp, wr, 0);
		if (status) {
			*bad = wr;
			break;
		}
		qp_run_send(qp, wr);
	}
	unlock(&qp->locked);
	return status;
}

static int post_recv(struct ibv_qp *ibv, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	struct qp *qp = (struct qp *)ibv;

	if (ibv->srq || qp->attr.qp_state == IBV_QPS_RESET) {
		*bad = wr;
		return EINVAL;
	}

	int status = receives_post(&qp->receives, wr, bad);

	if (qp->attr.qp_state == IBV_QPS_ERR)
		qp_flush_receives(qp);
	return status;
}

static int bind_mw(struct ibv_qp *qp, struct ibv_mw *mw, struct ibv_mw_bind *bind)
{
	struct ibv_send_wr wr = { bind->wr_id, .opcode = IBV_WR_BIND_MW,
				  .send_flags = bind->send_flags };
	struct ibv_send_wr *bad;
	int status = post_send(qp, &wr, &bad);

	if (!status)
		mw->rkey = ibv_inc_rkey(mw->rkey);
	return status;
}

void set_post_ops(struct verbs_context *verbs)
{
	verbs->context.ops.post_send = post_send;
	verbs->context.ops.post_recv = post_recv;
	verbs->context.ops.bind_mw = bind_mw;
}
