// SPDX-License-Identifier: MIT
/* Failed completions. */
#include "completion.h"

#include "ibvtrace/slot.h"

/* A failed completion has no opcode, so its queue is told from its CQ, wr_id and status. */
COLD struct match match_failure(const struct object *cq, struct object *qp, uint64_t wr_id,
				unsigned int status)
{
	bool may_send = qp->send_cq == cq;
	bool may_receive = qp->recv_cq == cq || !may_send;
	bool receive_first = status == IBV_WC_WR_FLUSH_ERR || status == IBV_WC_LOC_LEN_ERR ||
			     status == IBV_WC_LOC_ACCESS_ERR;
	enum queue_side first =
		!may_send || (may_receive && receive_first) ? QUEUE_RECV : QUEUE_SEND;
	struct match match = match_in(qp, first, wr_id, true);

	if (match.slot || !may_send || !may_receive)
		return match;
	match = match_in(qp, first == QUEUE_SEND ? QUEUE_RECV : QUEUE_SEND, wr_id, true);
	if (!match.slot)
		match.side = QUEUE_UNKNOWN;
	return match;
}

/* The first failure is the one that explains the rest, so it outlasts the ring. */
COLD void keep_first_error(struct object *qp, struct match match, const completion_event *event)
{
	union record_buffer request;

	if (qp->kept_error || !object_alive(qp))
		return;
	qp->kept_error = true;
	if (match.slot) {
		slot_record(&request, match.live, event->queue, match.slot, self.pid);
		keep(&qp->facts, KEPT_PER_OBJECT, &request.record, record_tail(&request.record));
	}
	keep(&qp->facts, KEPT_PER_OBJECT, &event->head, NULL);
}
