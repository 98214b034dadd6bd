/* SPDX-License-Identifier: MIT */
/*
 * Counting the requests of a queue, and remembering the outstanding ones, without a lock.
 *
 * A queue that one thread posts to and one polls needs no atomic operations. They are used from the
 * moment that a second thread joins either side.
 */
#pragma once

#include <endian.h>

#include "objects.h"
#include "space.h"

/* Gives an object its live state, with slots for these depths (0 if not known, -1 for none). */
void live_state_create(struct object *object, int64_t send_depth, int64_t recv_depth);
/* A move to RESET discards what was outstanding. */
void queues_reset(struct object *object);
/* What is outstanding cannot be known from now on. */
void queues_untrack(struct object *object);
/* The same for every QP of a CQ, whose completions turn out not to name their QP. */
void queues_untrack_on_cq(struct object *cq);
/* The program has taken the queues' memory. */
void queues_bypass(struct object *object);

bool side_claim_slowly(uint32_t *owner);

/* Returns whether other threads use this side of the queue too. */
ALWAYS_INLINE bool side_shared(uint32_t *owner)
{
	return unlikely(load_relaxed(*owner) != self.tid) && side_claim_slowly(owner);
}

/* After counting without atomics. If a second thread joined just then, one count may be lost. */
ALWAYS_INLINE void side_confirm(struct work_queue *queue, const uint32_t *owner)
{
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	if (unlikely(load_relaxed(*owner) != self.tid))
		store_relaxed(queue->untracked, 1);
}

ALWAYS_INLINE uint64_t counter_add(uint64_t *counter, uint64_t amount, bool shared)
{
	if (shared)
		return __atomic_add_fetch(counter, amount, __ATOMIC_ACQ_REL);

	uint64_t value = load_relaxed(*counter) + amount;

	store_release(*counter, value);
	return value;
}

ALWAYS_INLINE struct slot_array queue_slots(const struct work_queue *queue)
{
	struct slot_array slots;

	__atomic_load(&queue->slots, &slots, __ATOMIC_RELAXED);
	return slots;
}

ALWAYS_INLINE struct slot *slot_at(struct slot_array slots, uint64_t base, uint64_t number)
{
	struct slot *slot =
		&((struct slots *)space_at(slots.offset))->slot[(number - 1 - base) & slots.mask];

	/* gcc would otherwise keep the parts of this sum, in registers that a post is short of. */
	__asm__("" : "+r"(slot));
	return slot;
}

/* Whether only this thread posts to the queue, and a slot is free. */
ALWAYS_INLINE bool queue_has_slot_for_me(const struct work_queue *queue)
{
	struct slot_array slots = queue_slots(queue);

	return likely(load_relaxed(queue->poster) == self.tid) && likely(slots.offset) &&
	       likely(load_relaxed(queue->posted) - load_acquire(queue->retired) <= slots.mask);
}

/* Numbers the next request of such a queue, and gives its slot. */
ALWAYS_INLINE struct slot *queue_push_alone(struct work_queue *queue, uint64_t *number)
{
	uint64_t posted = load_relaxed(queue->posted);
	/* An empty queue starts over, so that a shallow use of it touches little memory. */
	uint64_t base = load_acquire(queue->retired) == posted ? posted : load_relaxed(queue->base);

	store_relaxed(queue->base, base);
	*number = posted + 1;
	store_release(queue->posted, *number);
	side_confirm(queue, &queue->poster);
	return slot_at(queue_slots(queue), base, *number);
}

/* The same in any case. Returns the slot, for slot_publish(), or NULL if there is no room. */
ALWAYS_INLINE struct slot *queue_push(struct work_queue *queue, uint64_t *number)
{
	if (likely(queue_has_slot_for_me(queue)))
		return queue_push_alone(queue, number);

	struct slot_array slots = queue_slots(queue);
	uint64_t retired = load_acquire(queue->retired);

	*number = counter_add(&queue->posted, 1, true);
	if (unlikely(!slots.offset || *number - retired - 1 > slots.mask))
		return NULL;
	return slot_at(slots, load_relaxed(queue->base), *number);
}

/* Returns the state of a send's slot. */
ALWAYS_INLINE enum slot_state queue_note_send(struct work_queue *queue, uint32_t number,
					      unsigned int flags)
{
	if (!(flags & IBV_SEND_SIGNALED) && !queue->signal_all)
		return SLOT_SILENT;
	store_relaxed(queue->signaled, load_relaxed(queue->signaled) << 32 | number);
	return SLOT_SIGNALED;
}

_Static_assert(offsetof(struct slot, number) == 56 && offsetof(struct slot, state) == 63,
	       "a slot's last word has its number and four bytes");

/* The last word of a slot makes it valid. */
ALWAYS_INLINE void slot_publish(struct slot *slot, uint32_t number, uint8_t opcode,
				uint8_t send_flags, uint8_t num_sge, enum slot_state state)
{
	uint64_t bytes = opcode | send_flags << 8 | num_sge << 16 | state << 24;

	__atomic_store_n((uint64_t *)&slot->number, htole64(htole32(number) | bytes << 32),
			 __ATOMIC_RELEASE);
}

/* Takes back the `count` requests up to `last`, which the provider refused. */
void queue_refuse(struct work_queue *queue, uint64_t last, uint64_t count);

/* The whole number of an outstanding request, of which its slot has the low bits. */
ALWAYS_INLINE uint64_t queue_number_of(const struct work_queue *queue, const struct slot *slot)
{
	uint64_t retired = load_relaxed(queue->retired);

	return retired + (int32_t)(load_relaxed(slot->number) - (uint32_t)retired);
}

/* The oldest outstanding request that a completion can be for, or NULL. */
struct slot *queue_match(struct work_queue *queue, uint64_t wr_id, bool failed);

/* How many unsignaled requests are known to follow `retired`, without looking at them. */
ALWAYS_INLINE uint32_t queue_known_silent(const struct work_queue *queue, uint32_t retired)
{
	uint64_t signaled = load_acquire(queue->signaled);
	int32_t last = (int32_t)((uint32_t)signaled - retired);

	if (last <= 1)
		return 0;

	int32_t earlier = (int32_t)((uint32_t)(signaled >> 32) - retired);

	if (!signaled || earlier > 0 || load_relaxed(queue->poster) == MANY_THREADS)
		return 0;
	return last - 1;
}

/* The same as queue_match() for a success, but only if all earlier requests are unsignaled. */
ALWAYS_INLINE struct slot *queue_match_in_order(struct work_queue *queue, uint64_t wr_id,
						enum queue_side side, uint64_t *found)
{
	struct slot_array slots = queue_slots(queue);
	uint64_t number = load_acquire(queue->retired);
	uint64_t posted = load_acquire(queue->posted);
	uint64_t base = load_relaxed(queue->base);

	if (unlikely(!slots.offset) || unlikely(load_relaxed(queue->untracked)))
		return NULL;
	if (side == QUEUE_SEND)
		number += queue_known_silent(queue, number);
	while (likely(++number <= posted)) {
		struct slot *slot = slot_at(slots, base, number);

		if (unlikely(load_acquire(slot->number) != (uint32_t)number))
			return NULL;

		uint8_t state = load_relaxed(slot->state);

		*found = number;
		if (likely(state == SLOT_SIGNALED))
			return likely(slot->wr_id == wr_id) ? slot : NULL;
		if (side == QUEUE_RECV || state != SLOT_SILENT)
			return NULL;
	}
	return NULL;
}

/* For such a match, by the queue's only poller. */
ALWAYS_INLINE void queue_retire_in_order(struct work_queue *queue, uint64_t number)
{
	counter_add(&queue->freed, number - load_relaxed(queue->retired), false);
	store_release(queue->retired, number);
}

/* Frees a request that has completed, and the unsignaled ones before it. */
void queue_retire(struct work_queue *queue, uint64_t number, bool shared);

/* A completion matched no request. */
void queue_retire_unknown(struct work_queue *queue, bool shared);
