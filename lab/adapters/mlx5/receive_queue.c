// SPDX-License-Identifier: MIT
/* Taking receives from a QP's ring or its SRQ, and completing them. */
#include <netinet/ip.h>

#include "core/events.h"
#include "core/ports.h"
#include "mlx5.h"

#define CQE_HAS_GRH (1U << 28)
/* On RoCE, the CQE's service level tells the kind of packet. */
#define CQE_ROCE_V2_IPV6 (1U << 24)
#define CQE_ROCE_V2_IPV4 (2U << 24)
#define NEXT_HEADER_IBA 0x1b

bool receive_is_posted(const struct object *qp)
{
	const struct object *srq = object_at(qp->qp.srq);

	return qp->qp.srq ? ring_backlog(srq, &srq->srq.ring) : ring_backlog(qp, &qp->qp.recv);
}

/* Returns false at a segment whose key does not allow the write. */
static bool parse_segments(struct buffer *buffer, const struct object *queue,
			   const struct mlx5_wqe_data_seg *segment, const void *end)
{
	buffer_clear(buffer);
	for (; (const void *)segment < end && be32toh(segment->lkey) != MLX5_INVALID_LKEY;
	     segment++) {
		if (!add_data_segment(buffer, queue, segment, IBV_ACCESS_LOCAL_WRITE))
			return false;
	}
	return true;
}

static bool take_from_srq(struct object *object, struct buffer *buffer, uint16_t *index)
{
	_Alignas(uint64_t) char wqe[MAX_RECV_WQE];
	const struct mlx5_wqe_srq_next_seg *link = (const void *)wqe;
	struct srq *srq = &object->srq;

	*index = srq->head;
	ring_read(object, ring_entry(&srq->ring, srq->head), wqe, srq->ring.stride);
	srq->ring.next++;
	srq->head = srq->is_cyclic ? srq->ring.next : be16toh(link->next_wqe_index);
	if (srq->limit && ring_backlog(object, &srq->ring) < srq->limit) {
		srq->limit = 0;
		event_raise(object, IBV_EVENT_SRQ_LIMIT_REACHED);
	}
	return parse_segments(buffer, object, (const void *)(link + 1), wqe + srq->ring.stride);
}

static bool take_receive(struct object *qp, struct buffer *buffer, uint16_t *index)
{
	_Alignas(uint64_t) char wqe[MAX_RECV_WQE];
	struct ring *ring = &qp->qp.recv;

	if (qp->qp.srq)
		return take_from_srq(object_at(qp->qp.srq), buffer, index);
	*index = ring->next;
	ring_read(qp, ring_entry(ring, ring->next++), wqe, ring->stride);
	return parse_segments(buffer, qp, (const void *)wqe, wqe + ring->stride);
}

static uint16_t ipv4_checksum(const struct iphdr *header)
{
	uint16_t words[sizeof(*header) / 2];
	uint32_t sum = 0;

	memcpy(words, header, sizeof(words));
	for (size_t i = 0; i < sizeof(words) / sizeof(*words); i++)
		sum += words[i];
	sum = (sum & 0xffff) + (sum >> 16);
	return ~(sum + (sum >> 16));
}

/* A datagram's buffer begins with its GRH, or with 20 spare bytes and its IPv4 header. */
static uint32_t write_routing_header(const struct buffer *buffer, const struct request *request)
{
	static struct buffer header;
	const struct ib_uverbs_qp_dest *to = &request->address;
	const struct port *from = &device_of(request->qp)->port;
	const union ibv_gid *source = &from->gids[to->sgid_index % MAX_GIDS];
	uint32_t flags = gid_is_roce_v2(from, to->sgid_index) ? CQE_ROCE_V2_IPV6 : 0;
	struct ibv_grh grh = {
		.version_tclass_flow = htobe32(6U << 28),
		.paylen = htobe16(request->local.length),
		.next_hdr = flags ? IPPROTO_UDP : NEXT_HEADER_IBA,
		.hop_limit = to->hop_limit,
		.sgid = *source,
	};

	memcpy(&grh.dgid, to->dgid, sizeof(grh.dgid));
	if (flags && gid_is_ipv4(to->dgid)) {
		struct iphdr ip = {
			.version = 4,
			.ihl = sizeof(ip) / 4,
			.ttl = to->hop_limit,
			.protocol = IPPROTO_UDP,
		};

		memcpy(&ip.saddr, source->raw + 12, sizeof(ip.saddr));
		memcpy(&ip.daddr, to->dgid + 12, sizeof(ip.daddr));
		ip.check = ipv4_checksum(&ip);
		memset(&grh, 0, sizeof(grh));
		memcpy((char *)(&grh + 1) - sizeof(ip), &ip, sizeof(ip));
		flags = CQE_ROCE_V2_IPV4;
	}
	buffer_clear(&header);
	buffer_add_local(&header, &grh, sizeof(grh));
	buffer_copy(buffer, 0, &header);
	return flags | CQE_HAS_GRH;
}

static uint8_t completion_opcode(uint8_t opcode)
{
	switch (opcode) {
	case MLX5_OPCODE_RDMA_WRITE_IMM:
		return MLX5_CQE_RESP_WR_IMM;
	case MLX5_OPCODE_SEND_IMM:
		return MLX5_CQE_RESP_SEND_IMM;
	case MLX5_OPCODE_SEND_INVAL:
		return MLX5_CQE_RESP_SEND_INV;
	default:
		return MLX5_CQE_RESP_SEND;
	}
}

uint8_t receive_message(struct object *qp, const struct request *request)
{
	static struct buffer buffer;
	const size_t offset = qp->qp.transport == TRANSPORT_UD ? sizeof(struct ibv_grh) : 0;
	const uint64_t length = offset + request->local.length;
	uint32_t flags = 0;
	uint8_t syndrome = 0;
	uint16_t index;
	bool keys_hold = take_receive(qp, &buffer, &index);

	/* A bad segment does no harm unless the message reaches it. */
	if (opcode_is_send(request->opcode) && length > buffer.length) {
		syndrome = keys_hold ? MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR :
				       MLX5_CQE_SYNDROME_LOCAL_PROT_ERR;
		if (qp->qp.transport != TRANSPORT_DCT)
			qp_enter(qp, IBV_QPS_ERR);
	} else if (opcode_is_send(request->opcode)) {
		if (offset && request->address.is_global)
			flags = write_routing_header(&buffer, request);
		buffer_copy(&buffer, offset, &request->local);
	}

	struct mlx5_cqe64 cqe = {
		.slid = htobe16(device_of(request->qp)->port.lid),
		.flags_rqpn = htobe32(flags | request->qp->number),
		.imm_inval_pkey = request->opcode == MLX5_OPCODE_SEND ? 0 : request->immediate,
		.byte_cnt = htobe32(length),
		.wqe_counter = htobe16(index),
	};

	cq_add(qp, &cqe, completion_opcode(request->opcode), syndrome, request->is_solicited);
	return syndrome;
}

bool receive_queue_must_flush(const struct object *qp)
{
	return qp->qp.state == IBV_QPS_ERR && !qp->qp.srq && receive_is_posted(qp);
}

void receive_queue_flush(struct object *qp)
{
	for (uint16_t left = ring_backlog(qp, &qp->qp.recv); left; left--) {
		struct mlx5_cqe64 cqe = { .wqe_counter = htobe16(qp->qp.recv.next++) };

		cq_add(qp, &cqe, MLX5_CQE_RESP_SEND, MLX5_CQE_SYNDROME_WR_FLUSH_ERR, false);
	}
}
