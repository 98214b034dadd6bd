// SPDX-License-Identifier: MIT
/* Reading send WQEs from a QP's ring, and completing them. */
#include "mlx5.h"

#define SEGMENT 16
#define SEGMENT_COUNT_MASK 0x3f
#define INLINE_LENGTH_MASK 0x3ff
#define AV_HAS_GRH (1U << 30)
/*
 * After a reset UCX leaves the old count in the doorbell record, since an adapter waits for a write
 * to its register. The model cannot see that write, so it sets this spare bit until the next post.
 */
#define NOT_RUNG (1U << 31)

bool add_data_segment(struct buffer *buffer, const struct object *queue,
		      const struct mlx5_wqe_data_seg *segment, uint32_t access)
{
	if (be32toh(segment->lkey) == NULL_KEY) {
		buffer_add_nothing(buffer, be32toh(segment->byte_count));
		return true;
	}
	return buffer_add(buffer, queue, be32toh(segment->lkey), be64toh(segment->addr),
			  be32toh(segment->byte_count), access);
}

/* Returns what follows the address vector, which is compact unless it says otherwise. */
static const char *parse_address(struct request *request, const struct mlx5_wqe_av *av)
{
	request->peer_number = be32toh(av->dqp_dct) & NUMBER_MASK;
	request->qkey = be32toh(av->key.qkey.qkey);
	request->dc_key = be64toh(av->key.dc_key);
	request->address = (struct ib_uverbs_qp_dest){
		.dlid = be16toh(av->rlid),
		.sl = av->stat_rate_sl & 0xf,
	};
	if (!(be32toh(av->dqp_dct) & MLX5_EXTENDED_UD_AV))
		return (const char *)av + SEGMENT;
	request->address.is_global =
		be32toh(av->grh_gid_fl) & AV_HAS_GRH || device_of(request->qp)->port.is_ethernet;
	request->address.sgid_index = be32toh(av->grh_gid_fl) >> 20;
	request->address.hop_limit = av->hop_limit;
	memcpy(request->address.dgid, av->rgid, sizeof(av->rgid));
	return (const char *)(av + 1);
}

static const char *parse_remote(struct request *request, const char *next)
{
	const struct mlx5_wqe_raddr_seg *remote = (const void *)next;
	const struct mlx5_wqe_atomic_seg *operands = (const void *)(remote + 1);

	request->remote_address = be64toh(remote->raddr);
	request->rkey = be32toh(remote->rkey);
	if (!opcode_is_atomic(request->opcode))
		return (const char *)(remote + 1);
	request->swap_add = be64toh(operands->swap_add);
	request->compare = be64toh(operands->compare);
	return (const char *)(operands + 1);
}

static uint8_t parse_data(struct request *request, const char *next, const char *end)
{
	const bool fetches = opcode_fetches(request->opcode);

	while (next < end) {
		const struct mlx5_wqe_data_seg *segment = (const void *)next;

		if (be32toh(segment->byte_count) & MLX5_INLINE_SEG) {
			const char *data = next + sizeof(struct mlx5_wqe_inl_data_seg);
			uint32_t length = be32toh(segment->byte_count) & INLINE_LENGTH_MASK;

			if (fetches || data + length > end)
				return MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR;
			buffer_add_local(&request->local, data, length);
			next += (data + length - next + SEGMENT - 1) / SEGMENT * SEGMENT;
		} else if (add_data_segment(&request->local, request->qp, segment,
					    fetches ? IBV_ACCESS_LOCAL_WRITE : 0)) {
			next += SEGMENT;
		} else {
			return MLX5_CQE_SYNDROME_LOCAL_PROT_ERR;
		}
	}
	return 0;
}

static bool transport_allows(enum transport transport, uint8_t opcode)
{
	if (opcode == MLX5_OPCODE_RDMA_WRITE || opcode == MLX5_OPCODE_RDMA_WRITE_IMM)
		return transport != TRANSPORT_UD;
	if (opcode_fetches(opcode))
		return transport == TRANSPORT_RC || transport == TRANSPORT_DCI;
	return opcode_is_send(opcode);
}

static int execute(struct request *request, const struct mlx5_wqe_ctrl_seg *control, size_t size)
{
	const struct qp *qp = &request->qp->qp;
	const char *next = (const char *)(control + 1);

	if (qp->state != IBV_QPS_RTS)
		return MLX5_CQE_SYNDROME_WR_FLUSH_ERR;
	if (request->opcode == MLX5_OPCODE_NOP)
		return 0;
	if (request->opcode == MLX5_OPCODE_UMR)
		return umr_execute(request->qp, control, size);
	if (!transport_allows(qp->transport, request->opcode))
		return MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR;

	request->is_solicited = control->fm_ce_se & MLX5_WQE_CTRL_SOLICITED;
	request->immediate = control->imm;
	request->address = qp->attr.dest;
	request->peer_number = qp->attr.dest_qp_num;
	if (qp->transport == TRANSPORT_UD || qp->transport == TRANSPORT_DCI)
		next = parse_address(request, (const void *)next);
	if (!opcode_is_send(request->opcode))
		next = parse_remote(request, next);
	return parse_data(request, next, (const char *)control + size) ?:
									 transport_execute(request);
}

/* An error stops only the send queue of an unreliable QP. */
static void stop_after_error(struct object *qp)
{
	bool is_reliable = qp->qp.transport == TRANSPORT_RC || qp->qp.transport == TRANSPORT_DCI;

	if (qp->qp.state == IBV_QPS_RTS)
		qp_enter(qp, is_reliable ? IBV_QPS_ERR : IBV_QPS_SQE);
}

/* Returns false if the WQE has to wait. */
static bool run_next(struct object *qp)
{
	static _Alignas(MLX5_SEND_WQE_BB) char wqe[MAX_SEND_WQE];
	static struct request request;
	const struct mlx5_wqe_ctrl_seg *control = (const void *)wqe;
	struct ring *ring = &qp->qp.send;
	size_t size = 1;
	size_t blocks;

	/* The first block gives the size, and the WQE may wrap around the end of the ring. */
	for (blocks = 0; blocks * MLX5_SEND_WQE_BB < size; blocks++) {
		ring_read(qp, ring_entry(ring, ring->next + blocks),
			  wqe + blocks * MLX5_SEND_WQE_BB, MLX5_SEND_WQE_BB);
		size = (be32toh(control->qpn_ds) & SEGMENT_COUNT_MASK) * SEGMENT;
	}
	request.qp = qp;
	request.opcode = be32toh(control->opmod_idx_opcode);
	buffer_clear(&request.local);

	int outcome = execute(&request, control, size);

	if (outcome == TRY_AGAIN)
		return false;
	qp->qp.retrying_since = 0;
	if (outcome)
		stop_after_error(qp);
	if (outcome || control->fm_ce_se & MLX5_WQE_CTRL_CQ_UPDATE) {
		struct mlx5_cqe64 cqe = {
			.byte_cnt = htobe32(request.local.length),
			.wqe_counter = htobe16(ring->next),
			.sop_drop_qpn = htobe32((uint32_t)request.opcode << 24),
		};

		cq_add(qp, &cqe, MLX5_CQE_REQ, outcome, false);
	}
	ring->next += blocks;
	return true;
}

bool send_queue_has_work(const struct object *qp)
{
	const struct ring *ring = &qp->qp.send;

	return qp->qp.state >= IBV_QPS_RTS && qp->qp.state != IBV_QPS_SQD && ring->count &&
	       !(be32toh(doorbell_read(qp, ring->doorbell)) & NOT_RUNG) && ring_backlog(qp, ring);
}

void send_queue_await_doorbell(struct object *qp)
{
	if (qp->qp.send.count)
		*(uint32_t *)qp->qp.send.doorbell |= htobe32(NOT_RUNG);
}

bool send_queue_run(struct object *qp)
{
	const uint32_t first = qp->qp.send.next;
	const uint32_t backlog = send_queue_has_work(qp) ? ring_backlog(qp, &qp->qp.send) : 0;

	while (qp->qp.send.next - first < backlog && run_next(qp))
		continue;
	return qp->qp.send.next != first;
}
