// SPDX-License-Identifier: MIT
#include "sequence.h"

#include <stdlib.h>
#include <sys/param.h>

#include "wire/packet.h"

/* How far back a late packet can still be told from a repeated one. */
#define HISTORY 8192U
#define LONGEST_SPAN (1U << 22)
#define MAX_PENDING 4096

void *budget_allocate(struct budget *budget, size_t size)
{
	if (size > budget->left)
		return NULL;
	budget->left -= size;
	/* glibc's calloc() passes over the thread's cache of small blocks. */
	return memset(reallocate(NULL, 1, size), 0, size);
}

void budget_free(struct budget *budget, void *memory, size_t size)
{
	if (!memory)
		return;
	budget->left += size;
	free(memory);
}

/* Sets or clears the bits of the `count` PSNs before `end`. */
static void set_unseen(struct sequence *sequence, uint32_t end, uint32_t count, bool unseen,
		       struct budget *budget)
{
	if (unseen && count && !sequence->unseen)
		sequence->unseen = budget_allocate(budget, HISTORY / 8);
	if (!sequence->unseen)
		return;
	for (uint32_t left = MIN(count, HISTORY); left;) {
		uint32_t bit = (end - left) % HISTORY;
		uint32_t run = MIN(left, 64 - bit % 64);
		uint64_t mask = (run < 64 ? (1ULL << run) - 1 : UINT64_MAX) << bit % 64;

		if (unseen)
			sequence->unseen[bit / 64] |= mask;
		else
			sequence->unseen[bit / 64] &= ~mask;
		left -= run;
	}
}

void sequence_advance(struct sequence *sequence, uint32_t psn, uint32_t skipped,
		      struct budget *budget)
{
	if (sequence->started) {
		uint32_t step = psn_distance(psn, sequence->highest);

		if (sequence->unseen)
			set_unseen(sequence, psn + 1, step, false, budget);
		if (skipped)
			set_unseen(sequence, psn, MIN(skipped, HISTORY - 1), true, budget);
		sequence->span = MIN(sequence->span + step, LONGEST_SPAN);
	}
	sequence->started = true;
	sequence->highest = psn;
	sequence->read_length = 0;
}

bool sequence_revisit(struct sequence *sequence, uint32_t psn, uint32_t count,
		      struct budget *budget)
{
	int32_t distance = psn_distance(sequence->highest, psn);

	if (distance < 0)
		return false;

	uint32_t behind = distance;
	uint32_t bit = psn % HISTORY;
	bool before_all = behind > sequence->span;
	bool unseen = behind < HISTORY && sequence->unseen &&
		      (sequence->unseen[bit / 64] >> bit % 64 & 1);

	if (before_all && sequence->span < HISTORY - 1)
		set_unseen(sequence, sequence->highest - sequence->span,
			   MIN(behind, HISTORY - 1) - sequence->span, true, budget);
	if (before_all)
		sequence->span = behind;
	count = MIN(count, behind + 1);
	if (behind < HISTORY)
		set_unseen(sequence, psn + count, count, false, budget);
	return before_all || unseen;
}

void sequence_discount(struct sequence *sequence, struct budget *budget)
{
	set_unseen(sequence, sequence->highest + 1, 1, true, budget);
}

void sequence_free(struct sequence *sequence, struct budget *budget)
{
	budget_free(budget, sequence->unseen, HISTORY / 8);
}

static struct request *request_at(const struct pending *pending, unsigned int index)
{
	return &pending->ring[(pending->head + index) & (pending->capacity - 1)];
}

static bool grow(struct pending *pending, struct budget *budget)
{
	uint16_t capacity = pending->capacity ? 2 * pending->capacity : 4;
	struct request *ring =
		capacity <= MAX_PENDING ? budget_allocate(budget, capacity * sizeof(*ring)) : NULL;

	if (!ring)
		return false;
	for (unsigned int i = 0; i < pending->count; i++)
		ring[i] = *request_at(pending, i);
	pending_free(pending, budget);
	*pending = (struct pending){ ring, capacity, 0, pending->count };
	return true;
}

void pending_add(struct pending *pending, struct request request, struct budget *budget)
{
	while (pending->count &&
	       psn_distance(request_at(pending, pending->count - 1)->psn, request.psn) >= 0)
		pending->count--;
	if (pending->count < pending->capacity || grow(pending, budget))
		*request_at(pending, pending->count++) = request;
}

bool pending_answer(struct pending *pending, uint32_t psn, uint64_t *sent)
{
	while (pending->count) {
		const struct request *oldest = request_at(pending, 0);
		int32_t distance = psn_distance(psn, oldest->psn);

		if (distance < 0)
			break;
		pending->head++;
		pending->count--;
		if (!distance) {
			*sent = oldest->time;
			return true;
		}
	}
	return false;
}

const struct request *pending_oldest(const struct pending *pending)
{
	return pending->count ? request_at(pending, 0) : NULL;
}

const struct request *pending_read_before(const struct pending *pending, uint32_t psn)
{
	for (unsigned int i = 0; i < pending->count; i++) {
		const struct request *request = request_at(pending, i);

		if (psn_distance(request->psn, psn) >= 0)
			break;
		if (request->is_read)
			return request;
	}
	return NULL;
}

void pending_free(struct pending *pending, struct budget *budget)
{
	budget_free(budget, pending->ring, pending->capacity * sizeof(struct request));
}
