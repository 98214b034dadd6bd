// SPDX-License-Identifier: MIT
/* The memory of a link's SENDs and receives: its own small slots, or large ones on loan. */
#include <sys/param.h>

#include "link/rdma.h"

/* A SEND's slot is free sooner than a receive's, so fewer will do. */
#define SMALL_SEND_SLOTS 8

static struct ibv_sge slot_in(const struct ibv_mr *mr, size_t index, size_t size)
{
	return (struct ibv_sge){ (uintptr_t)mr->addr + index * size, size, mr->lkey };
}

/* The engine must learn of a new loan, to give it back when it is idle. */
static bool borrow(struct rdma_link *rdma, struct loan *loan)
{
	if (!loan->mr && loan_try(loan, rdma->pd))
		engine_wake_at(&rdma->link.owner->task, 0);
	loan->was_used = true;
	return loan->mr;
}

int buffers_create(struct rdma_link *rdma)
{
	int err =
		buffers_open(&rdma->small_slots, rdma->pd, (SLOTS + SMALL_SEND_SLOTS) * SMALL_SLOT);

	loans_read_limit();
	if (!err && !loans_are_scarce())
		loan_try(&rdma->receive_loan, rdma->pd);
	rdma->slots.posts_small = !rdma->receive_loan.mr;
	return err;
}

int buffers_meet_peer(struct rdma_link *rdma, enum first_slots peer)
{
	rdma->peer_is_old = peer == SLOTS_ALWAYS_LARGE;
	rdma->slots.large_credits = peer == SLOTS_SMALL ? 0 : ALL_SLOTS;
	if (!rdma->peer_is_old)
		return 0;
	/*
	 * Such a peer solicits no event, so a thread that already sleeps must arm the queue anew.
	 */
	rdma->link.owner->changed = true;
	rdma->slots.posts_small = false;
	return loan_demand(&rdma->receive_loan, rdma->pd);
}

void buffers_destroy(struct rdma_link *rdma)
{
	loan_return(&rdma->receive_loan);
	loan_return(&rdma->send_loan);
	buffers_close(rdma->small_slots);
}

struct ibv_sge buffers_for_receive(struct rdma_link *rdma, uint32_t slot)
{
	if (rdma->slots.posts_small)
		return slot_in(rdma->small_slots, slot, SMALL_SLOT);
	rdma->large_receives |= 1U << slot;
	return slot_in(rdma->receive_loan.mr, slot, LARGE_SLOT);
}

const char *buffers_payload(const struct rdma_link *rdma, uint32_t slot)
{
	if (rdma->large_receives & 1U << slot)
		return (char *)rdma->receive_loan.mr->addr + slot * LARGE_SLOT;
	return (char *)rdma->small_slots->addr + slot * SMALL_SLOT;
}

/* A posted receive cannot be withdrawn, so the loan goes back once the last has been used. */
static void return_receive_loan(struct rdma_link *rdma)
{
	if (rdma->slots.posts_small && !rdma->large_receives)
		loan_return(&rdma->receive_loan);
}

void buffers_received(struct rdma_link *rdma, uint32_t slot, size_t size)
{
	rdma->large_receives &= ~(1U << slot);

	/* A SEND that fills a small slot is probably part of something longer. */
	if (size >= SMALL_SLOT && borrow(rdma, &rdma->receive_loan))
		rdma->slots.posts_small = false;
	return_receive_loan(rdma);
}

bool buffers_are_busy(const struct rdma_link *rdma)
{
	return slots_unretired(&rdma->slots) >= (rdma->send_loan.mr ? SLOTS : SMALL_SEND_SLOTS);
}

bool buffers_for_send(struct rdma_link *rdma, size_t wanted, struct ibv_sge *sge)
{
	uint32_t number = rdma->slots.posted;
	size_t size = MIN(wanted, slots_room(&rdma->slots));
	bool fits_small = size <= SMALL_SLOT && slots_unretired(&rdma->slots) < SMALL_SEND_SLOTS;

	if (!fits_small && borrow(rdma, &rdma->send_loan)) {
		*sge = slot_in(rdma->send_loan.mr, number % SLOTS, LARGE_SLOT);
		rdma->last_large_send = number + 1;
	} else if (!buffers_are_busy(rdma)) {
		*sge = slot_in(rdma->small_slots, SLOTS + number % SMALL_SEND_SLOTS, SMALL_SLOT);
	} else {
		return false;
	}
	sge->length = MIN(sge->length, size);
	return true;
}

/* If the loan is not idle yet, this has the engine come back when it may be. */
static bool must_return(struct rdma_link *rdma, struct loan *loan)
{
	uint64_t now = clock_now();
	uint64_t idle_at = loan_idle_time(loan, now);

	if (idle_at == NEVER || !loans_are_scarce())
		return false;
	if (now < idle_at)
		engine_wake_at(&rdma->link.owner->task, idle_at);
	return now >= idle_at;
}

static int return_send_loan(struct rdma_link *rdma)
{
	if (rdma->slots.posted - rdma->last_large_send >= slots_unretired(&rdma->slots)) {
		loan_return(&rdma->send_loan);
		return 0;
	}

	/* The last SENDs may be unsignalled, so a probe must show that they are done. */
	rdma->send_loan.was_used = true;
	must_return(rdma, &rdma->send_loan);
	return post_probe(rdma);
}

int buffers_return_idle(struct rdma_link *rdma)
{
	struct slots *slots = &rdma->slots;

	/* Until the peer has spoken, it may have only one receive posted. */
	if (!rdma->has_received)
		return 0;

	int err = must_return(rdma, &rdma->send_loan) ? return_send_loan(rdma) : 0;

	if (err || rdma->peer_is_old || !must_return(rdma, &rdma->receive_loan) ||
	    slots->posts_small)
		return err;
	slots->posts_small = true;
	slots->must_announce = true;
	return_receive_loan(rdma);
	return post_empty_sends(rdma);
}
