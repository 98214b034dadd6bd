/* SPDX-License-Identifier: MIT */
/*
 * Reading the entries of mlx5's rings, as rdma-core's mlx5dv.h lays them out. The preload does so
 * for each request, so this is inline. An entry can hold anything, and no read leaves its ring.
 */
#pragma once

#include <infiniband/mlx5dv.h>

#include "direct_ring.h"
#include "request.h"

#define MLX5_INLINE static inline __attribute__((always_inline))
#define MLX5_NUMBER_MASK 0xffffff
#define MLX5_SEGMENT 16
#define MLX5_MOST_SEGMENTS 63
#define MLX5_MOST_BLOCKS 16
#define MLX5_CQE_COMPRESSED 0xc

/* A send WQE is a run of 16-byte segments, which may wrap round the end of its ring. */
struct mlx5_wqe {
	const uint8_t *ring;
	size_t mask; /* the ring's size in bytes, less one */
	size_t offset;
};

MLX5_INLINE const void *mlx5_segment(struct mlx5_wqe wqe, unsigned int index)
{
	return wqe.ring + ((wqe.offset + (size_t)index * MLX5_SEGMENT) & wqe.mask);
}

/* The verbs opcode of one of the adapter's. IBV_WR_DRIVER1 stands for those that have none. */
MLX5_INLINE unsigned int mlx5_wr_opcode(uint8_t opcode)
{
	static const uint8_t plus_one[256] = {
		[MLX5_OPCODE_NOP] = 1 + VENDOR_WR_NOP,
		[MLX5_OPCODE_SEND_INVAL] = 1 + IBV_WR_SEND_WITH_INV,
		[MLX5_OPCODE_RDMA_WRITE] = 1 + IBV_WR_RDMA_WRITE,
		[MLX5_OPCODE_RDMA_WRITE_IMM] = 1 + IBV_WR_RDMA_WRITE_WITH_IMM,
		[MLX5_OPCODE_SEND] = 1 + IBV_WR_SEND,
		[MLX5_OPCODE_SEND_IMM] = 1 + IBV_WR_SEND_WITH_IMM,
		[MLX5_OPCODE_RDMA_READ] = 1 + IBV_WR_RDMA_READ,
		[MLX5_OPCODE_ATOMIC_CS] = 1 + IBV_WR_ATOMIC_CMP_AND_SWP,
		[MLX5_OPCODE_ATOMIC_FA] = 1 + IBV_WR_ATOMIC_FETCH_AND_ADD,
		[MLX5_OPCODE_ATOMIC_MASKED_CS] = 1 + VENDOR_WR_MASKED_CMP_AND_SWP,
		[MLX5_OPCODE_ATOMIC_MASKED_FA] = 1 + VENDOR_WR_MASKED_FETCH_AND_ADD,
		[MLX5_OPCODE_UMR] = 1 + VENDOR_WR_UMR,
		[MLX5_OPCODE_MMO] = 1 + VENDOR_WR_MEMCPY,
	};

	return plus_one[opcode] ? plus_one[opcode] - 1 : IBV_WR_DRIVER1;
}

/* The adapter has no wr_id. Both a WQE and its CQE hold the WQE's index, which serves as one. */
MLX5_INLINE uint16_t mlx5_wqe_index(const struct mlx5_wqe_ctrl_seg *control)
{
	return be32toh(control->opmod_idx_opcode) >> 8;
}

MLX5_INLINE unsigned int mlx5_wqe_segments(const struct mlx5_wqe_ctrl_seg *control)
{
	return be32toh(control->qpn_ds) & MLX5_MOST_SEGMENTS;
}

MLX5_INLINE struct mlx5_wqe mlx5_wqe_at(const struct direct_ring *ring, const uint8_t *bytes,
					uint16_t index)
{
	return (struct mlx5_wqe){ bytes, ring_bytes(ring) - 1, (size_t)index * MLX5_SEND_WQE_BB };
}

/* Each WQE repeats its index and its QP, so one that was overwritten can be told. */
MLX5_INLINE bool mlx5_wqe_is(struct mlx5_wqe wqe, uint16_t index, uint32_t qp_num)
{
	const struct mlx5_wqe_ctrl_seg *control = mlx5_segment(wqe, 0);

	return mlx5_wqe_index(control) == index && be32toh(control->qpn_ds) >> 8 == qp_num;
}

/* How many of the ring's 64-byte blocks it takes. */
MLX5_INLINE unsigned int mlx5_wqe_blocks(const struct mlx5_wqe_ctrl_seg *control)
{
	return (mlx5_wqe_segments(control) + 3) / 4 ?: 1;
}

/* The destination of a request with HAS_DATAGRAM. It is in the first block, so it never wraps. */
MLX5_INLINE const struct mlx5_wqe_av *mlx5_wqe_address(struct mlx5_wqe wqe)
{
	return mlx5_segment(wqe, 1);
}

/* Without this, an address has only its first segment: a LID, and no GID. */
MLX5_INLINE bool mlx5_address_is_long(const struct mlx5_wqe_av *address)
{
	return be32toh(address->dqp_dct) & MLX5_EXTENDED_UD_AV;
}

/* Reads all of a destination but its AH. Returns how many segments it takes. */
MLX5_INLINE unsigned int mlx5_read_destination(struct request *request,
					       const struct mlx5_wqe_av *address, bool is_dc)
{
	request->extras.remote_qpn = be32toh(address->dqp_dct) & MLX5_NUMBER_MASK;
	if (is_dc) {
		request->extras.dc_key = be64toh(address->key.dc_key);
		request->parts |= HAS_DC_KEY | LACKS_QKEY;
	} else {
		request->extras.remote_qkey = be32toh(address->key.qkey.qkey);
	}
	return mlx5_address_is_long(address) ? 3 : 1;
}

MLX5_INLINE struct ibv_sge mlx5_read_sge(const struct mlx5_wqe_data_seg *data)
{
	return (struct ibv_sge){ be64toh(data->addr), be32toh(data->byte_count),
				 be32toh(data->lkey) };
}

/* Inline data has no SGE. UCX puts a header inline, and SGEs after it in the same request. */
MLX5_INLINE void mlx5_read_data(struct request *request, struct ibv_sge *sges, struct mlx5_wqe wqe,
				unsigned int next, unsigned int end)
{
	bool has_inline = false;
	uint64_t length = 0;
	uint32_t count = 0;

	while (next < end) {
		struct ibv_sge sge = mlx5_read_sge(mlx5_segment(wqe, next));

		if (sge.length & MLX5_INLINE_SEG) {
			has_inline = true;
			length += sge.length & 0x3ff;
			next += (4 + (sge.length & 0x3ff) + MLX5_SEGMENT - 1) / MLX5_SEGMENT;
		} else {
			sges[count++] = sge;
			length += sge.length;
			next++;
		}
	}
	request->length = length;
	request->sge_count = count;
	request->num_sge = (int32_t)count;
	request->send_flags |= has_inline && !count ? IBV_SEND_INLINE : 0;
}

/* `sges` needs room for MLX5_MOST_SEGMENTS. The QP is of a type that mlx5_can_read() accepts. */
MLX5_INLINE void mlx5_read_send(struct request *request, struct ibv_sge *sges, struct mlx5_wqe wqe,
				unsigned int qp_type)
{
	const struct mlx5_wqe_ctrl_seg *control = mlx5_segment(wqe, 0);
	unsigned int opcode = mlx5_wr_opcode(be32toh(control->opmod_idx_opcode));
	uint32_t parts = wr_parts(opcode, qp_type);
	unsigned int end = mlx5_wqe_segments(control);
	unsigned int flags = control->fm_ce_se;
	unsigned int next = 1;

	request->wr_id = mlx5_wqe_index(control);
	request->sges = sges;
	request->parts = parts | HAS_LENGTH;
	request->wr_api = false;
	request->opcode = opcode;
	request->send_flags = (flags & MLX5_WQE_CTRL_CQ_UPDATE ? IBV_SEND_SIGNALED : 0) |
			      (flags & MLX5_WQE_CTRL_SOLICITED ? IBV_SEND_SOLICITED : 0) |
			      (flags & MLX5_WQE_CTRL_FENCE ? IBV_SEND_FENCE : 0);
	request->immediate = be32toh(control->imm);
	request->rkey = 0;
	request->remote_addr = 0;
	if (parts & RARE_PARTS)
		request->extras = (struct send_extras){ 0 };
	if (parts & HAS_DATAGRAM)
		next += mlx5_read_destination(request, mlx5_wqe_address(wqe),
					      qp_type == VENDOR_QPT_DCI);
	if (parts & HAS_XRC)
		request->extras.remote_srqn = be32toh(*(const uint32_t *)mlx5_segment(wqe, next++));
	if (parts & HAS_RKEY) {
		const struct mlx5_wqe_raddr_seg *remote = mlx5_segment(wqe, next++);

		request->remote_addr = be64toh(remote->raddr);
		request->rkey = be32toh(remote->rkey);
	}
	if (parts & HAS_COMPARE_ADD) {
		const struct mlx5_wqe_atomic_seg *operands = mlx5_segment(wqe, next);

		request->extras.compare_add =
			be64toh(parts & HAS_SWAP ? operands->compare : operands->swap_add);
		request->extras.swap = parts & HAS_SWAP ? be64toh(operands->swap_add) : 0;
	}
	/* Operands vary in size, but one SGE ends the WQE. A copy's source is its third segment. */
	if (wr_is(opcode, WR_ATOMIC) || opcode == VENDOR_WR_MASKED_CMP_AND_SWP ||
	    opcode == VENDOR_WR_MASKED_FETCH_AND_ADD)
		next = end > next ? end - 1 : end;
	else if (opcode == VENDOR_WR_MEMCPY)
		next = 2, end = 3;
	else if (wr_is(opcode, WR_LOCAL))
		next = end;
	mlx5_read_data(request, sges, wqe, next, end);
}

/* The WQEs of raw packet QPs have Ethernet segments, which are not decoded. */
static inline bool mlx5_can_read(unsigned int qp_type)
{
	return qp_type == IBV_QPT_RC || qp_type == IBV_QPT_UC || qp_type == IBV_QPT_UD ||
	       qp_type == IBV_QPT_XRC_SEND || qp_type == VENDOR_QPT_DCI;
}

/* A receive is a list of SGEs, which ends early at one with an invalid key. */
MLX5_INLINE void mlx5_read_receive(struct request *request, struct ibv_sge *sges,
				   const struct mlx5_wqe_data_seg *data, unsigned int most)
{
	uint64_t length = 0;
	uint32_t count = 0;

	for (; count < most && be32toh(data[count].lkey) != MLX5_INVALID_LKEY; count++) {
		sges[count] = mlx5_read_sge(&data[count]);
		length += sges[count].length;
	}
	request->sges = sges;
	request->length = length;
	request->sge_count = count;
	request->num_sge = (int32_t)count;
	request->wr_api = false;
}

/* An entry of 128 bytes has the CQE in its second half. */
MLX5_INLINE const struct mlx5_cqe64 *mlx5_cqe_at(const struct direct_ring *ring,
						 const uint8_t *bytes, uint32_t index)
{
	size_t place = index & ((1U << ring->log_entries) - 1);

	return (const struct mlx5_cqe64 *)(bytes + ((place + 1) << ring->log_stride)) - 1;
}

static inline enum ibv_wc_status mlx5_status(uint8_t syndrome)
{
	static const uint8_t statuses[] = {
		[MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR] = IBV_WC_LOC_LEN_ERR,
		[MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR] = IBV_WC_LOC_QP_OP_ERR,
		[MLX5_CQE_SYNDROME_LOCAL_PROT_ERR] = IBV_WC_LOC_PROT_ERR,
		[MLX5_CQE_SYNDROME_WR_FLUSH_ERR] = IBV_WC_WR_FLUSH_ERR,
		[MLX5_CQE_SYNDROME_MW_BIND_ERR] = IBV_WC_MW_BIND_ERR,
		[MLX5_CQE_SYNDROME_BAD_RESP_ERR] = IBV_WC_BAD_RESP_ERR,
		[MLX5_CQE_SYNDROME_LOCAL_ACCESS_ERR] = IBV_WC_LOC_ACCESS_ERR,
		[MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR] = IBV_WC_REM_INV_REQ_ERR,
		[MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR] = IBV_WC_REM_ACCESS_ERR,
		[MLX5_CQE_SYNDROME_REMOTE_OP_ERR] = IBV_WC_REM_OP_ERR,
		[MLX5_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR] = IBV_WC_RETRY_EXC_ERR,
		[MLX5_CQE_SYNDROME_RNR_RETRY_EXC_ERR] = IBV_WC_RNR_RETRY_EXC_ERR,
		[MLX5_CQE_SYNDROME_REMOTE_ABORTED_ERR] = IBV_WC_REM_ABORT_ERR,
	};

	return (syndrome < sizeof(statuses) ? statuses[syndrome] : 0) ?: IBV_WC_GENERAL_ERR;
}

MLX5_INLINE void mlx5_read_send_completion(struct completion *completion,
					   const struct mlx5_cqe64 *cqe)
{
	switch (be32toh(cqe->sop_drop_qpn) >> 24) {
	case MLX5_OPCODE_RDMA_WRITE:
	case MLX5_OPCODE_RDMA_WRITE_IMM:
		completion->opcode = IBV_WC_RDMA_WRITE;
		break;
	case MLX5_OPCODE_SEND:
	case MLX5_OPCODE_SEND_IMM:
	case MLX5_OPCODE_SEND_INVAL:
		completion->opcode = IBV_WC_SEND;
		break;
	case MLX5_OPCODE_RDMA_READ:
		completion->opcode = IBV_WC_RDMA_READ;
		break;
	case MLX5_OPCODE_ATOMIC_CS:
		completion->byte_len = 8;
		/* fall through */
	case MLX5_OPCODE_ATOMIC_MASKED_CS:
		completion->opcode = IBV_WC_COMP_SWAP;
		break;
	case MLX5_OPCODE_ATOMIC_FA:
		completion->byte_len = 8;
		/* fall through */
	case MLX5_OPCODE_ATOMIC_MASKED_FA:
		completion->opcode = IBV_WC_FETCH_ADD;
		break;
	default:
		completion->parts &= ~(HAS_OPCODE | HAS_BYTE_LEN);
		break;
	}
}

/* Returns false for an entry that completes no request. A receive's wr_id is not yet masked. */
MLX5_INLINE bool mlx5_read_completion(struct completion *completion, const struct mlx5_cqe64 *cqe)
{
	const struct mlx5_err_cqe *failure = (const void *)cqe;
	unsigned int kind = cqe->op_own >> 4;

	*completion = (struct completion){
		.wr_id = be16toh(cqe->wqe_counter),
		.parts = UINT32_MAX,
		.side = kind == MLX5_CQE_REQ || kind == MLX5_CQE_REQ_ERR ? QUEUE_SEND : QUEUE_RECV,
		.byte_len = be32toh(cqe->byte_cnt),
		.qp_num = be32toh(cqe->sop_drop_qpn) & MLX5_NUMBER_MASK,
	};
	if ((cqe->op_own & MLX5_CQE_COMPRESSED) == MLX5_CQE_COMPRESSED)
		return false;
	if (kind == MLX5_CQE_REQ) {
		mlx5_read_send_completion(completion, cqe);
	} else if (kind <= MLX5_CQE_RESP_SEND_INV) {
		completion->opcode =
			kind == MLX5_CQE_RESP_WR_IMM ? IBV_WC_RECV_RDMA_WITH_IMM : IBV_WC_RECV;
		completion->wc_flags = (kind == MLX5_CQE_RESP_SEND_INV ? IBV_WC_WITH_INV :
					kind == MLX5_CQE_RESP_SEND     ? 0 :
									 IBV_WC_WITH_IMM) |
				       (be32toh(cqe->flags_rqpn) >> 28 & 3 ? IBV_WC_GRH : 0);
		completion->immediate = be32toh(cqe->imm_inval_pkey);
		completion->src_qp = be32toh(cqe->flags_rqpn) & MLX5_NUMBER_MASK;
		completion->slid = be16toh(cqe->slid);
	} else if (kind == MLX5_CQE_REQ_ERR || kind == MLX5_CQE_RESP_ERR) {
		completion->status = mlx5_status(failure->syndrome);
		completion->vendor_err = failure->vendor_err_synd;
	} else {
		return false;
	}
	return true;
}
