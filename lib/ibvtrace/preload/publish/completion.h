/* SPDX-License-Identifier: MIT */
/* Publishing completions: matching each with its request, writing its record, and counting it. */
#pragma once

#include "../buffers/buffers.h"
#include "../queue.h"
#include "../ring.h"
#include "../track.h"
#include "ibvtrace/request.h"

/* One look at a CQ. Its completions were all there by then, so they share its time. */
struct poll {
	struct object *cq;
	struct site site;
	uint64_t time;
	uint64_t began; /* of a direct queue: requests stamped since were found in this same look */
	bool is_injected;
};

/* The vendors' own opcodes and those of tag lists have the IBV_WC_RECV bit too. */
ALWAYS_INLINE bool wc_is_receive(unsigned int opcode)
{
	return opcode & IBV_WC_RECV && (opcode <= IBV_WC_RECV_RDMA_WITH_IMM ||
					opcode == IBV_WC_TM_RECV || opcode == IBV_WC_TM_NO_TAG);
}

/* byte_len is defined for these only; ibv_poll_cq(3). */
ALWAYS_INLINE bool wc_has_byte_len(unsigned int opcode)
{
	return wc_is_receive(opcode) || opcode == IBV_WC_RDMA_READ || opcode == IBV_WC_COMP_SWAP ||
	       opcode == IBV_WC_FETCH_ADD;
}

/* The parts that mean something in a completion. `qp` may be NULL. */
ALWAYS_INLINE uint32_t completion_parts(const struct completion *completion,
					const struct object *qp)
{
	uint32_t parts = HAS_QP_NUM | HAS_OPCODE;

	if (unlikely(completion->status))
		return HAS_QP_NUM | HAS_VENDOR_ERR;
	if (wc_has_byte_len(completion->opcode))
		parts |= HAS_BYTE_LEN;
	if (completion->side != QUEUE_RECV)
		return parts;
	if (completion->wc_flags & IBV_WC_WITH_IMM)
		parts |= HAS_IMM;
	else if (completion->wc_flags & IBV_WC_WITH_INV)
		parts |= HAS_INVALIDATE;
	return qp && unlikely(!qp->connected) && qp_type_is(qp->qp_type, QP_DATAGRAM) ?
		       parts | HAS_DATAGRAM | HAS_SLID :
		       parts;
}

/* The QP or WQ that a completion names, or NULL. */
ALWAYS_INLINE struct object *completion_qp(const struct object *cq, uint32_t qp_num)
{
	struct object *qp = object_find_numbered(cq->context, KIND_QP, qp_num);

	if (object_alive(qp) || !qp || !qp->alive_in)
		return qp;
	/* It is the parent's, from before a fork. */
	return qp->by_firmware ? NULL : object_get_slowly(qp->kind, (void *)qp->pointer);
}

/* The request that a completion is for. */
struct match {
	struct live_state *live; /* the QP's, or its SRQ's */
	struct work_queue *queue;
	struct slot *slot;
	uint64_t number;
	enum queue_side side;
	bool in_order;
};

/* Where a completion's request is to be looked for. */
ALWAYS_INLINE struct match queue_of(struct object *qp, enum queue_side side)
{
	struct object *owner = side == QUEUE_RECV && qp->srq ? qp->srq : qp;
	struct match match = { load_relaxed(owner->live), .side = side };

	match.queue = side == QUEUE_SEND ? &match.live->send : &match.live->recv;
	return match;
}

ALWAYS_INLINE struct match match_in(struct object *qp, enum queue_side side, uint64_t wr_id,
				    bool failed)
{
	struct match match = queue_of(qp, side);

	match.slot = failed ? NULL : queue_match_in_order(match.queue, wr_id, side, &match.number);
	match.in_order = match.slot;
	if (likely(match.slot))
		return match;
	match.slot = queue_match(match.queue, wr_id, failed);
	match.number = match.slot ? queue_number_of(match.queue, match.slot) : 0;
	return match;
}

struct match match_failure(const struct object *cq, struct object *qp, uint64_t wr_id,
			   unsigned int status);
void keep_first_error(struct object *qp, struct match match, const completion_event *event);

/* The completions of an SRQ count on their QP. */
ALWAYS_INLINE struct work_queue *counted_queue(struct object *qp, enum queue_side side)
{
	struct live_state *live = load_relaxed(qp->live);

	return side == QUEUE_RECV ? &live->recv : &live->send;
}

ALWAYS_INLINE void count_on(struct work_queue *queue, enum queue_side side, bool failed,
			    uint32_t byte_len, bool shared)
{
	counter_add(failed ? &queue->errors : &queue->completed, 1, shared);
	if (side == QUEUE_RECV)
		counter_add(&queue->completed_bytes, byte_len, shared);
}

ALWAYS_INLINE void count_completion(struct object *qp, const struct match *match, bool failed,
				    uint32_t byte_len)
{
	struct work_queue *counted = counted_queue(qp, match->side);
	bool shared = side_shared(&counted->poller);

	count_on(counted, match->side, failed, byte_len, shared);
	if (match->queue != counted)
		shared = side_shared(&match->queue->poller);
	if (likely(match->in_order) && likely(!shared))
		queue_retire_in_order(match->queue, match->number);
	else if (match->slot)
		queue_retire(match->queue, match->number, shared);
	else
		queue_retire_unknown(match->queue, shared);
	if (!shared)
		side_confirm(match->queue, &match->queue->poller);
}

ALWAYS_INLINE void write_match(completion_event *event, const struct poll *poll,
			       const struct completion *completion, const struct match *match)
{
	/* A direct request that was found in this same look may have been posted at any time. */
	bool timed =
		match->slot && !(completion->parts & IS_DIRECT && match->slot->time >= poll->began);

	event->head.present |= (match->slot ? HAS_NUMBER : 0) | (timed ? HAS_LATENCY : 0);
	event->number = match->number;
	event->latency_ns = match->slot ? event->head.time - match->slot->time : 0;
}

/* Writes all that does not depend on the request. */
ALWAYS_INLINE void write_polled(completion_event *event, const struct poll *poll,
				const struct object *qp, const struct completion *completion)
{
	write_shape(&event->head, EVENT_completion, sizeof(*event), 0);
	write_origin(&event->head, poll->site, poll->time);
	STORE_PAIR(event, cq, poll->cq->serial, qp, qp && qp->kind == KIND_QP ? qp->serial : 0);
	event->empty_polls = load_relaxed(poll->cq->live->empty_polls);
	write_completion(event, completion,
			 (completion->parts & (completion_parts(completion, qp) | IS_DIRECT)) |
				 (poll->is_injected ? IS_INJECTED : 0));
}

/*
 * The fast path, for a success on a live QP: that of the first signaled request of a queue that
 * only this thread polls. For any other it returns false, having published nothing.
 */
ALWAYS_INLINE bool publish_completion_fast(const struct poll *poll, struct object *qp,
					   const struct completion *completion)
{
	completion_event *event = (void *)self.cursor;

	if (unlikely(!ring_has_room(sizeof(*event))))
		return false;
	/* No reader looks beyond the ring's head, and writing first frees the registers. */
	write_polled(event, poll, qp, completion);

	struct match match = queue_of(qp, completion->side);
	struct work_queue *counted = counted_queue(qp, completion->side);

	if (unlikely(load_relaxed(match.queue->poller) != self.tid) ||
	    (counted != match.queue && unlikely(load_relaxed(counted->poller) != self.tid)))
		return false;
	match.slot = queue_match_in_order(match.queue, event->wr_id, match.side, &match.number);
	if (unlikely(!match.slot))
		return false;
	write_match(event, poll, completion, &match);
	count_on(counted, match.side, false, event->byte_len, false);
	queue_retire_in_order(match.queue, match.number);
	side_confirm(match.queue, &match.queue->poller);
	ring_commit(event, sizeof(*event));
	return true;
}

/* `qp` is what completion_qp() gave. The thread must be in THREAD_BUSY. */
ALWAYS_INLINE void publish_completion(const struct poll *poll, struct object *qp,
				      const struct completion *completion)
{
	completion_event dropped;
	completion_event *event = ring_reserve(sizeof(*event), true) ?: &dropped;
	struct match match = { .side = completion->side };

	write_polled(event, poll, qp, completion);
	if (likely(qp))
		match = likely(completion->side) ?
				match_in(qp, completion->side, completion->wr_id,
					 completion->status) :
				match_failure(poll->cq, qp, completion->wr_id, completion->status);
	event->queue = match.side;
	write_match(event, poll, completion, &match);
	if (likely(event != &dropped))
		ring_commit(event, sizeof(*event));
	if (unlikely(!qp))
		return;
	if (unlikely(completion->status))
		keep_first_error(qp, match, event);
	if (unlikely(tracer.checks_buffers))
		buffers_completed(qp, event, match.number);
	count_completion(qp, &match, completion->status, event->byte_len);
}
