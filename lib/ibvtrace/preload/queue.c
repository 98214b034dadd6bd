// SPDX-License-Identifier: MIT
#include "queue.h"

#include "ibvtrace/semantics.h"
#include "inject/inject.h"
#include "patch.h"

#define UNKNOWN_DEPTH 1024
#define MOST_SLOTS 65536
#define FEWEST_SLOTS 16
/* A request is forgotten when so many later ones have completed. */
#define OVERTAKEN 1024

/* All of the segment is in a core file, so large slot arrays stop at a quarter of it. */
static void give_slots(struct work_queue *queue, int64_t depth)
{
	uint64_t wanted = (depth ? depth : UNKNOWN_DEPTH) * (queue->unordered ? 2 : 1);
	uint32_t count = FEWEST_SLOTS;

	if (depth < 0)
		return;
	while (count < wanted && count < MOST_SLOTS &&
	       space_left() > space_total() / 4 * 3 + 2 * sizeof(struct slot) * count)
		count *= 2;

	struct slots *slots = (struct slots *)space_alloc(
		BLOCK_SLOTS, sizeof(*slots) + count * sizeof(struct slot));

	queue->depth = depth;
	queue->untracked = !slots;
	if (!slots)
		return;
	/* Reading first leaves the pages that were never used unwritten. */
	for (uint32_t i = 0; slots->block.generation && i < count && slots->slot[i].time; i++)
		slots->slot[i] = (struct slot){ 0 };
	block_publish(&slots->block);
	queue->slots = (struct slot_array){ space_offset(slots), count - 1 };
}

void live_state_create(struct object *object, int64_t send_depth, int64_t recv_depth)
{
	struct saved_state saved_state = tracer_lock();
	struct live_state *live = (struct live_state *)space_alloc(BLOCK_LIVE_STATE, sizeof(*live));
	/* Of a vendor's type that we cannot name, no order is assumed. */
	bool unordered =
		qp_type_is(object->qp_type, QP_UNORDERED) || object->qp_type == IBV_QPT_DRIVER;

	if (live) {
		*live = (struct live_state){
			.block = live->block,
			.kind = object->kind,
			.serial = object->serial,
			.number = object->number,
			.qp_type = object->qp_type,
			.srq = object->srq ? object->srq->serial : 0,
			.send.unordered = unordered,
			.recv.unordered = unordered || object->kind == KIND_SRQ,
		};
		if (object->context)
			memcpy(live->device, object->context->device, sizeof(live->device));
		give_slots(&live->send, send_depth);
		give_slots(&live->recv, recv_depth);
		live->send.untracked |= object->unmatched;
		live->recv.untracked |= object->unmatched;
		block_publish(&live->block);
		object->live = live;
	}
	tracer_unlock(saved_state);
}

static void reset_queue(struct work_queue *queue, bool unmatched)
{
	uint64_t posted = load_relaxed(queue->posted);

	store_release(queue->retired, posted);
	store_release(queue->freed, posted);
	store_relaxed(queue->direct_index, 0);
	store_relaxed(queue->untracked, unmatched || !queue->slots.offset);
}

void queues_reset(struct object *object)
{
	reset_queue(&object->live->send, object->unmatched);
	reset_queue(&object->live->recv, object->unmatched);
	object->kept_error = object->kept_refusal = false;
	if (tracer.injects)
		inject_reset(object);
}

void queues_untrack(struct object *object)
{
	object->unmatched = true;
	object->live->send.untracked = object->live->recv.untracked = 1;
}

COLD void queues_untrack_on_cq(struct object *cq)
{
	struct saved_state saved_state = tracer_lock();

	cq->unmatched = true;
	for (size_t i = 0; i < COUNT(numbered_buckets); i++) {
		for (struct object *qp = numbered_buckets[i]; qp; qp = qp->next_numbered) {
			if (!object_alive(qp) || (qp->send_cq != cq && qp->recv_cq != cq))
				continue;
			queues_untrack(qp);
			if (qp->srq)
				queues_untrack(qp->srq);
		}
	}
	tracer_unlock(saved_state);
}

void queues_bypass(struct object *object)
{
	queues_untrack(object);
	object->live->send.bypassed = object->live->recv.bypassed = 1;
}

bool side_claim_slowly(uint32_t *owner)
{
	uint32_t nobody = 0;

	if (load_relaxed(*owner) == MANY_THREADS)
		return true;
	if (__atomic_compare_exchange_n(owner, &nobody, self.tid, false, __ATOMIC_ACQ_REL,
					__ATOMIC_RELAXED))
		return false;
	__atomic_store_n(owner, MANY_THREADS, __ATOMIC_SEQ_CST);
	return true;
}

/* NULL if the request got no slot, or is still being written. */
static struct slot *slot_of(const struct work_queue *queue, struct slot_array slots,
			    uint64_t number)
{
	struct slot *slot = slot_at(slots, load_relaxed(queue->base), number);

	return load_acquire(slot->number) == (uint32_t)number ? slot : NULL;
}

void queue_refuse(struct work_queue *queue, uint64_t last, uint64_t count)
{
	struct slot_array slots = queue_slots(queue);
	uint64_t expected = last;

	for (uint64_t i = 0; slots.offset && i < count; i++) {
		struct slot *slot = slot_of(queue, slots, last - i);

		if (slot)
			store_relaxed(slot->number, 0);
	}
	/* If another thread has posted since, the numbers cannot be handed back. */
	if (!__atomic_compare_exchange_n(&queue->posted, &expected, last - count, false,
					 __ATOMIC_ACQ_REL, __ATOMIC_RELAXED)) {
		store_relaxed(queue->untracked, 1);
		__atomic_sub_fetch(&queue->posted, count, __ATOMIC_ACQ_REL);
	}
}

struct slot *queue_match(struct work_queue *queue, uint64_t wr_id, bool failed)
{
	struct slot_array slots = queue_slots(queue);
	uint64_t retired = load_acquire(queue->retired);
	uint64_t count = load_acquire(queue->posted) - retired;

	if (!slots.offset || load_relaxed(queue->untracked))
		return NULL;
	for (uint64_t i = 0; i < count && i <= slots.mask; i++) {
		struct slot *slot = slot_of(queue, slots, retired + 1 + i);

		if (slot && slot->wr_id == wr_id &&
		    load_relaxed(slot->state) >= (failed ? SLOT_SILENT : SLOT_SIGNALED))
			return slot;
	}
	return NULL;
}

/* Returns whether it was this thread that freed the request. */
static bool finish_slot(struct slot *slot, bool shared)
{
	if (shared)
		return __atomic_exchange_n(&slot->state, SLOT_DONE, __ATOMIC_ACQ_REL) != SLOT_DONE;
	store_relaxed(slot->state, SLOT_DONE);
	return true;
}

static void advance(struct work_queue *queue, uint64_t from, uint64_t to, bool shared)
{
	if (!shared) {
		store_release(queue->retired, to);
		return;
	}
	while (from < to && !__atomic_compare_exchange_n(&queue->retired, &from, to, true,
							 __ATOMIC_ACQ_REL, __ATOMIC_RELAXED))
		continue;
}

void queue_retire(struct work_queue *queue, uint64_t number, bool shared)
{
	struct slot_array slots = queue_slots(queue);
	uint64_t retired = load_acquire(queue->retired);
	uint64_t posted = load_acquire(queue->posted);
	uint64_t patience = slots.mask / 2 < OVERTAKEN ? slots.mask / 2 : OVERTAKEN;
	uint64_t head = retired;
	uint64_t freed = 0;

	if (!slots.offset || number - retired - 1 > slots.mask)
		return;
	/* Earlier signaled requests stay: another thread may have their completions in hand. */
	for (uint64_t each = retired + 1; each <= posted && (each <= number || each == head + 1);
	     each++) {
		struct slot *slot = slot_of(queue, slots, each);
		uint8_t state = slot ? load_relaxed(slot->state) : SLOT_SIGNALED;

		if (slot && (each == number || (each < number && state == SLOT_SILENT))) {
			freed += finish_slot(slot, shared);
			state = SLOT_DONE;
		}
		if (each == head + 1 &&
		    (state == SLOT_DONE || (queue->unordered && each + patience < number)))
			head = each;
	}
	counter_add(&queue->freed, freed, shared);
	advance(queue, retired, head, shared);
}

void queue_retire_unknown(struct work_queue *queue, bool shared)
{
	if (queue->unordered && load_acquire(queue->freed) < load_acquire(queue->posted))
		counter_add(&queue->freed, 1, shared);
	else
		store_relaxed(queue->untracked, 1);
}
