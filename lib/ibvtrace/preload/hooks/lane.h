/*
 * The fast lane, for the usual post: one request with one SGE, by the only thread that posts to its
 * queue, with room in the ring and the slots. It writes what post.h would.
 */
#pragma once

#include "post.h"

struct lane {
	struct object *object;
	struct work_queue *queue;
	struct slot *slot;
	uint64_t number;
};

ALWAYS_INLINE bool lane_suits_send(const struct object *qp, const struct ibv_send_wr *wr)
{
	return likely(wr->num_sge == 1) && likely(wr->sg_list) &&
	       likely((unsigned int)wr->opcode <= IBV_WR_RDMA_READ) &&
	       likely(qp->qp_type == IBV_QPT_RC || qp->qp_type == IBV_QPT_UC);
}

ALWAYS_INLINE bool lane_find_slot(struct lane *lane, size_t size)
{
	struct work_queue *queue = lane->queue;
	struct slot_array slots = queue_slots(queue);
	uint64_t posted = load_relaxed(queue->posted);
	uint64_t retired = load_acquire(queue->retired);

	if (unlikely(load_relaxed(queue->poster) != self.tid) || unlikely(!slots.offset) ||
	    unlikely(posted - retired > slots.mask) || unlikely(!ring_has_room(size)))
		return false;

	uint64_t base = retired == posted ? retired : load_relaxed(queue->base);

	store_relaxed(queue->base, base);
	lane->number = posted + 1;
	store_release(queue->posted, lane->number);
	side_confirm(queue, &queue->poster);
	lane->slot = slot_at(slots, base, lane->number);
	/* With many queues it is in no cache, and can be fetched while the clock is read. */
	__builtin_prefetch(lane->slot, 1);
	return true;
}

/* If this returns true, the request must be written to the lane. */
ALWAYS_INLINE bool lane_enter(struct lane *lane, struct object *object, enum queue_side side,
			      size_t size)
{
	if (unlikely(!thread_is_ready()) || unlikely(!ticks_are_inline(tracer.source)))
		return false;
	thread_enter();

	struct watch *watch = load_relaxed(object->watch);

	*lane = (struct lane){ object, side == QUEUE_SEND ? &watch->send : &watch->recv };
	if (likely(lane_find_slot(lane, size + sizeof(struct sge))))
		return true;
	thread_leave();
	return false;
}

/* Returns the record, of which `size` bytes come before the SGE. */
ALWAYS_INLINE void *lane_begin(const struct lane *lane, enum event_id id, size_t size,
			       const struct ibv_sge *list, struct site site)
{
	receive_event *event = ring_begin();
	struct work_queue *queue = lane->queue;
	struct slot *slot = lane->slot;

	event->head.time = slot->time = ticks_now(INLINE_TICKS);

	const struct ibv_sge sge = *list;

	write_header(&event->head, id, size, sizeof(sge), site);
	event->head.present =
		HAS_NUMBER | HAS_LENGTH | (load_relaxed(queue->untracked) ? 0 : HAS_QUEUED);
	event->qp = lane->object->serial;
	event->number = lane->number;
	event->queued = lane->number - load_acquire(queue->freed);
	event->chained = 0;
	event->overlapped = false;
	event->wr_api = false;
	event->num_sge = 1;
	memcpy((char *)event + size, &sge, sizeof(sge));

	slot->caller = site.caller;
	slot->caller_up = site.up;
	slot->addr = sge.addr;
	slot->length = sge.length;
	slot->lkey = sge.lkey;
	slot->num_sge = 1;
	return event;
}

ALWAYS_INLINE void lane_leave(const struct lane *lane, struct record *record, size_t size)
{
	slot_publish(lane->slot, lane->number);
	ring_commit(record, size + sizeof(struct sge));
	thread_leave();
}

ALWAYS_INLINE void lane_send(const struct lane *lane, const struct ibv_send_wr *wr,
			     struct site site, bool wr_api)
{
	ibv_post_send_event *event =
		lane_begin(lane, EVENT_ibv_post_send, COMMON_SEND, wr->sg_list, site);
	const uint32_t length = wr->sg_list->length;
	const uint64_t wr_id = wr->wr_id;
	const unsigned int opcode = wr->opcode;
	const unsigned int flags = wr->send_flags;
	const uint32_t parts = send_parts(opcode, IBV_QPT_RC);
	const uint64_t remote_addr = parts & HAS_RKEY ? wr->wr.rdma.remote_addr : 0;
	const uint32_t rkey = parts & HAS_RKEY ? wr->wr.rdma.rkey : 0;
	struct work_queue *queue = lane->queue;
	struct slot *slot = lane->slot;

	event->head.present |= parts;
	event->wr_api = wr_api;
	event->opcode = (int32_t)opcode;
	event->wr_id = wr_id;
	event->length = length;
	event->send_flags = flags;
	event->rkey = rkey;
	event->remote_addr = remote_addr;
	event->imm_data = parts & HAS_IMM ? be32toh(wr->imm_data) : 0;
	event->invalidate_rkey = 0;

	slot->wr_id = wr_id;
	slot->remote = remote_addr;
	slot->rkey = rkey;
	slot->opcode = opcode;
	slot->send_flags = flags;
	slot_mark_send(queue, slot, lane->number, flags);
	counter_add(opcode == IBV_WR_RDMA_READ ? &queue->read_bytes : &queue->posted_bytes, length,
		    false);
	lane_leave(lane, &event->head, COMMON_SEND);
}

ALWAYS_INLINE void lane_receive(const struct lane *lane, enum event_id id,
				const struct ibv_recv_wr *wr, struct site site)
{
	receive_event *event = lane_begin(lane, id, sizeof(*event), wr->sg_list, site);

	event->wr_id = lane->slot->wr_id = wr->wr_id;
	event->length = wr->sg_list->length;
	store_relaxed(lane->slot->state, SLOT_SIGNALED);
	lane_leave(lane, &event->head, sizeof(*event));
}

/* The provider has refused the request in this slot. */
void lane_refused(struct object *object, enum queue_side side, const struct slot *slot, int status,
		  struct site site);
