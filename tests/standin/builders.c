// SPDX-License-Identifier: MIT
/* The ibv_wr_*() calls. */
#include "standin.h"

struct staged_request {
	struct ibv_send_wr wr;
	struct ibv_sge sge; /* for all of its data */
};

/* The one past the end of the queue is overwritten, and makes wr_complete() fail. */
static struct staged_request *last(struct ibv_qp_ex *ex)
{
	struct qp *qp = (struct qp *)ex;

	return &qp->staged[qp->staged_count - 1];
}

static struct ibv_send_wr *stage(struct ibv_qp_ex *ex, int opcode)
{
	struct qp *qp = (struct qp *)ex;

	qp->staged_count += qp->staged_count <= qp->cap.max_send_wr;

	struct staged_request *request = last(ex);

	request->wr.wr_id = ex->wr_id;
	request->wr.opcode = opcode;
	request->wr.send_flags = ex->wr_flags;
	request->wr.sg_list = &request->sge;
	request->wr.num_sge = 0;
	return &request->wr;
}

static void wr_start(struct ibv_qp_ex *ex)
{
	struct qp *qp = (struct qp *)ex;

	lock(&qp->locked, qp->unlocked);
	qp->staged_count = 0;
}

static void wr_abort(struct ibv_qp_ex *ex)
{
	unlock(&((struct qp *)ex)->locked);
}

static int wr_complete(struct ibv_qp_ex *ex)
{
	struct qp *qp = (struct qp *)ex;
	int status = 0;

	for (uint32_t i = 0; !status && i < qp->staged_count; i++)
		status = qp_check_send(qp, &qp->staged[i].wr, i);
	for (uint32_t i = 0; !status && i < qp->staged_count; i++)
		qp_run_send(qp, &qp->staged[i].wr);
	unlock(&qp->locked);
	return status;
}

static void wr_send(struct ibv_qp_ex *ex)
{
	stage(ex, IBV_WR_SEND);
}

static void wr_send_imm(struct ibv_qp_ex *ex, __be32 imm_data)
{
	stage(ex, IBV_WR_SEND_WITH_IMM)->imm_data = imm_data;
}

static void wr_send_inv(struct ibv_qp_ex *ex, uint32_t rkey)
{
	stage(ex, IBV_WR_SEND_WITH_INV)->invalidate_rkey = rkey;
}

static void wr_send_tso(struct ibv_qp_ex *ex, void *header, uint16_t size, uint16_t mss)
{
	stage(ex, IBV_WR_TSO);
}

static void wr_rdma_read(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t addr)
{
	stage(ex, IBV_WR_RDMA_READ);
}

static void wr_rdma_write(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t addr)
{
	stage(ex, IBV_WR_RDMA_WRITE);
}

static void wr_rdma_write_imm(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t addr, __be32 imm_data)
{
	stage(ex, IBV_WR_RDMA_WRITE_WITH_IMM)->imm_data = imm_data;
}

static void wr_atomic_cmp_swp(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t addr, uint64_t compare,
			      uint64_t swap)
{
	stage(ex, IBV_WR_ATOMIC_CMP_AND_SWP);
}

static void wr_atomic_fetch_add(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t addr, uint64_t add)
{
	stage(ex, IBV_WR_ATOMIC_FETCH_AND_ADD);
}

static void wr_atomic_write(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t addr, const void *value)
{
	stage(ex, IBV_WR_ATOMIC_WRITE);
}

static void wr_flush(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t addr, size_t length,
		     uint8_t type, uint8_t level)
{
	stage(ex, STANDIN_WR_FLUSH);
}

static void wr_bind_mw(struct ibv_qp_ex *ex, struct ibv_mw *mw, uint32_t rkey,
		       const struct ibv_mw_bind_info *info)
{
	stage(ex, IBV_WR_BIND_MW);
}

static void wr_local_inv(struct ibv_qp_ex *ex, uint32_t rkey)
{
	stage(ex, IBV_WR_LOCAL_INV);
}

static void wr_set_ud_addr(struct ibv_qp_ex *ex, struct ibv_ah *ah, uint32_t qpn, uint32_t qkey)
{
	last(ex)->wr.wr.ud.remote_qpn = qpn;
}

static void wr_set_xrc_srqn(struct ibv_qp_ex *ex, uint32_t srqn)
{
}

static void wr_set_sge(struct ibv_qp_ex *ex, uint32_t lkey, uint64_t addr, uint32_t length)
{
	last(ex)->sge = (struct ibv_sge){ addr, length, lkey };
	last(ex)->wr.num_sge = 1;
}

static void wr_set_sge_list(struct ibv_qp_ex *ex, size_t count, const struct ibv_sge *list)
{
	bool fits = count <= ((struct qp *)ex)->cap.max_send_sge;

	wr_set_sge(ex, count ? list->lkey : 0, 0, 0);
	for (size_t i = 0; fits && i < count; i++)
		last(ex)->sge.length += list[i].length;
	if (!fits)
		last(ex)->wr.num_sge = INT32_MAX;
}

static void wr_set_inline_data(struct ibv_qp_ex *ex, void *addr, size_t length)
{
	wr_set_sge(ex, 0, 0, length);
}

static void wr_set_inline_data_list(struct ibv_qp_ex *ex, size_t count,
				    const struct ibv_data_buf *list)
{
	wr_set_sge(ex, 0, 0, 0);
	for (size_t i = 0; i < count; i++)
		last(ex)->sge.length += list[i].length;
}

void qp_set_builders(struct qp *qp, uint64_t send_ops)
{
	struct ibv_qp_ex *ex = &qp->ex;

	qp->extended = true;
	qp->staged = allocate((qp->cap.max_send_wr + 1) * sizeof(*qp->staged));
#define OFFER(name, flag) ex->name = send_ops & IBV_QP_EX_WITH_##flag ? name : NULL
	OFFER(wr_send, SEND);
	OFFER(wr_send_imm, SEND_WITH_IMM);
	OFFER(wr_send_inv, SEND_WITH_INV);
	OFFER(wr_send_tso, TSO);
	OFFER(wr_rdma_read, RDMA_READ);
	OFFER(wr_rdma_write, RDMA_WRITE);
	OFFER(wr_rdma_write_imm, RDMA_WRITE_WITH_IMM);
	OFFER(wr_atomic_cmp_swp, ATOMIC_CMP_AND_SWP);
	OFFER(wr_atomic_fetch_add, ATOMIC_FETCH_AND_ADD);
	OFFER(wr_atomic_write, ATOMIC_WRITE);
	OFFER(wr_bind_mw, BIND_MW);
	OFFER(wr_local_inv, LOCAL_INV);
	if (send_ops & STANDIN_WITH_FLUSH)
		memcpy((char *)qp + STANDIN_FLUSH_SLOT, &(void *){ (void *)wr_flush },
		       sizeof(void *));
	ex->wr_start = wr_start;
	ex->wr_abort = wr_abort;
	ex->wr_set_ud_addr = wr_set_ud_addr;
	ex->wr_set_xrc_srqn = wr_set_xrc_srqn;
	ex->wr_set_sge = wr_set_sge;
	ex->wr_set_sge_list = wr_set_sge_list;
	ex->wr_set_inline_data = wr_set_inline_data;
	ex->wr_set_inline_data_list = wr_set_inline_data_list;
	ex->wr_complete = wr_complete;
}
