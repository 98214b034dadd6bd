// SPDX-License-Identifier: MIT
#include "direct_ring.h"

#include "mlx5_ring.h"

/* The start of an EFA completion: struct efa_io_cdesc_common in rdma-core. */
struct efa_cqe {
	uint16_t req_id;
	uint8_t status;
	uint8_t flags;
	uint16_t qp_num;
};

#define EFA_PHASE 1
#define EFA_SEND_QUEUE 1
#define EFA_RECV_QUEUE 2

static enum ibv_wc_status efa_status(uint8_t status)
{
	static const uint8_t statuses[] = {
		[1] = IBV_WC_WR_FLUSH_ERR,	 [2] = IBV_WC_LOC_QP_OP_ERR,
		[3] = IBV_WC_LOC_QP_OP_ERR,	 [4] = IBV_WC_LOC_QP_OP_ERR,
		[5] = IBV_WC_LOC_PROT_ERR,	 [6] = IBV_WC_LOC_LEN_ERR,
		[7] = IBV_WC_REM_ACCESS_ERR,	 [8] = IBV_WC_REM_ABORT_ERR,
		[9] = IBV_WC_REM_INV_RD_REQ_ERR, [10] = IBV_WC_RNR_RETRY_EXC_ERR,
		[11] = IBV_WC_REM_INV_REQ_ERR,	 [12] = IBV_WC_BAD_RESP_ERR,
		[13] = IBV_WC_RESP_TIMEOUT_ERR,	 [14] = IBV_WC_REM_OP_ERR,
		[15] = IBV_WC_RESP_TIMEOUT_ERR,	 [18] = IBV_WC_REM_INV_REQ_ERR,
	};

	if (!status)
		return IBV_WC_SUCCESS;
	return (status < sizeof(statuses) ? statuses[status] : 0) ?: IBV_WC_GENERAL_ERR;
}

static bool efa_read_completion(struct completion *completion, const struct efa_cqe *cqe)
{
	unsigned int queue = cqe->flags >> 1 & 3;

	*completion = (struct completion){
		.wr_id = le16toh(cqe->req_id),
		.parts = UINT32_MAX,
		.side = queue == EFA_SEND_QUEUE ? QUEUE_SEND : QUEUE_RECV,
		.status = efa_status(cqe->status),
		.vendor_err = cqe->status,
		.qp_num = le16toh(cqe->qp_num),
	};
	return queue == EFA_SEND_QUEUE || queue == EFA_RECV_QUEUE;
}

static const void *entry_at(const struct ring_view *cq, uint32_t index)
{
	if (cq->ring.ring_format != RING_EFA_CQ)
		return mlx5_cqe_at(&cq->ring, cq->bytes, index);
	return cq->bytes + (((size_t)index << cq->ring.log_stride) & (ring_bytes(&cq->ring) - 1));
}

/* The adapter flips a bit in each entry on each lap. One that it never wrote is of no lap. */
static int lap_of(const struct ring_view *cq, uint32_t index)
{
	const struct efa_cqe *efa = entry_at(cq, index);
	const struct mlx5_cqe64 *mlx5 = entry_at(cq, index);

	if (cq->ring.ring_format == RING_EFA_CQ)
		return efa->flags & EFA_PHASE;
	return mlx5->op_own >> 4 == MLX5_CQE_INVALID ? -1 : mlx5->op_own & MLX5_CQE_OWNER_MASK;
}

/* The entries from the first up to the newest are of one lap, and the rest of the one before. */
static uint32_t newest_entry(const struct ring_view *cq)
{
	uint32_t low = 0;

	for (uint32_t step = (1U << cq->ring.log_entries) / 2; step; step /= 2)
		low += lap_of(cq, low + step) == lap_of(cq, 0) ? step : 0;
	return low;
}

/* The end of what one queue has completed. */
struct outcome {
	bool succeeded;
	uint16_t last_success;
	struct completion failure; /* its status is 0 if there is none */
};

/*
 * Only flushes follow a failure. One that comes before a success is of a QP that was reset since.
 */
static struct outcome find_outcome(const struct qp_sample *sample, const struct ring_view *cq,
				   enum queue_side side)
{
	struct outcome outcome = { 0 };

	if (!cq->bytes)
		return outcome;

	bool ordered = cq->ring.ring_format != RING_MLX5_COMPRESSED_CQ;
	uint32_t count = 1U << cq->ring.log_entries;
	uint32_t newest = newest_entry(cq);
	struct completion each;

	for (uint32_t i = 0; i < count && (i < sample->most_cqes || !ordered); i++) {
		const void *entry = entry_at(cq, newest - i);
		bool valid = cq->ring.ring_format == RING_EFA_CQ ?
				     efa_read_completion(&each, entry) :
				     mlx5_read_completion(&each, entry);

		if (!valid || each.qp_num != sample->qp_num || each.side != side)
			continue;
		if (each.status && each.status != IBV_WC_WR_FLUSH_ERR && !outcome.failure.status)
			outcome.failure = each;
		if (!each.status && ordered) {
			outcome.succeeded = true;
			outcome.last_success = each.wr_id;
			break;
		}
	}
	return outcome;
}

/* How many blocks the WQE at an index takes, or 0 if that place holds another by now. */
static unsigned int blocks_at(const struct qp_sample *sample, uint16_t index)
{
	struct mlx5_wqe wqe = mlx5_wqe_at(&sample->send.ring, sample->send.bytes, index);

	return mlx5_wqe_is(wqe, index, sample->qp_num) ? mlx5_wqe_blocks(mlx5_segment(wqe, 0)) : 0;
}

static void emit_request(const struct qp_sample *sample, uint16_t index)
{
	struct mlx5_wqe wqe = mlx5_wqe_at(&sample->send.ring, sample->send.bytes, index);
	struct ibv_sge sges[MLX5_MOST_SEGMENTS];
	struct request request = { 0 };
	union record_buffer out = { 0 };
	ibv_post_send_event *event = (void *)&out;

	mlx5_read_send(&request, sges, wqe, sample->qp_type);
	if (request.parts & HAS_DATAGRAM && sample->name_address)
		request.extras.ah = sample->name_address(mlx5_wqe_address(wqe), sample->context);
	else
		request.parts &= ~HAS_DATAGRAM;
	write_send(event, &request, true);
	event->head.event = EVENT_ibv_post_send;
	event->head.present = request.parts | IS_DIRECT;
	event->head.tail = request.sge_count * sizeof(*sges);
	event->head.size = sizeof(*event) + event->head.tail;
	event->qp = sample->send.serial;
	event->num_sge = request.num_sge;
	memcpy(event->sg_list, sges, event->head.tail);
	sample->emit(&event->head, sample->context);
}

static void emit_failure(const struct qp_sample *sample, const struct ring_view *cq,
			 const struct completion *failure)
{
	completion_event event = { { .size = sizeof(event), .event = EVENT_completion },
				   .cq = cq->serial,
				   .qp = sample->send.serial };

	write_completion(&event, failure, HAS_QP_NUM | HAS_VENDOR_ERR | IS_DIRECT);
	sample->emit(&event.head, sample->context);
}

/* Gives the requests in the last `span` blocks that are in no record yet. */
static void emit_requests(const struct qp_sample *sample, uint32_t span)
{
	span = span < sample->unread ? span : sample->unread;
	while (span) {
		uint16_t index = sample->posted - span;
		unsigned int blocks = blocks_at(sample, index);

		if (blocks)
			emit_request(sample, index);
		span -= blocks && blocks <= span ? blocks : 1;
	}
}

bool sample_qp(const struct qp_sample *sample)
{
	struct outcome sent = find_outcome(sample, &sample->send_cq, QUEUE_SEND);
	struct outcome received = find_outcome(sample, &sample->recv_cq, QUEUE_RECV);
	uint32_t size = sample->send.bytes ? 1U << sample->send.ring.log_entries : 0;
	uint16_t failed_at = sent.failure.wr_id;
	uint16_t failed_ago = sample->posted - failed_at;
	unsigned int last_blocks =
		size && sent.succeeded ? blocks_at(sample, sent.last_success) : 0;
	queue_indexes_event indexes = {
		{ .size = sizeof(indexes), .event = EVENT_queue_indexes },
		.qp = sample->send.serial,
		.posted = sample->posted,
		.completed = last_blocks ? (uint16_t)(sent.last_success + last_blocks) : 0,
	};
	uint16_t outstanding = last_blocks ? sample->posted - indexes.completed : sample->posted;

	/* A failure that names no request in the ring is of an earlier QP with the same number. */
	if (size && (!failed_ago || failed_ago > size || !blocks_at(sample, failed_at)))
		sent.failure.status = 0;
	if (!sample->with_failures)
		sent.failure.status = received.failure.status = 0;
	indexes.head.present = last_blocks ? HAS_NUMBER : 0;
	if (size && sample->with_indexes)
		sample->emit(&indexes.head, sample->context);
	/* Without a CQ to read, or with no success in it, a ring that has wrapped tells nothing. */
	if (size && sample->with_outstanding && outstanding <= size && sample->send_cq.bytes &&
	    sample->send_cq.ring.ring_format == RING_MLX5_CQ)
		emit_requests(sample, outstanding);
	else if (size && sent.failure.status && failed_ago <= sample->unread)
		emit_request(sample, failed_at);
	if (sent.failure.status)
		emit_failure(sample, &sample->send_cq, &sent.failure);
	if (received.failure.status)
		emit_failure(sample, &sample->recv_cq, &received.failure);
	return sent.failure.status || received.failure.status;
}
