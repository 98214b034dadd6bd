// SPDX-License-Identifier: MIT
#include "link/slots.h"

#include <errno.h>

#include "core/error.h"

#define LEAD_SHIFT 6
#define TAG_SMALL 0x20
#define CREDIT_MASK 0x1f

_Static_assert(SLOTS <= CREDIT_MASK, "all credits must fit in one tag");

static unsigned int bit_of(uint32_t send)
{
	return 1U << send % SLOTS;
}

/* Data leaves one credit, or two ends that had spent theirs could never return any. */
bool slots_can_send(const struct slots *slots)
{
	return slots->spent < SLOTS - 1 && slots_unretired(slots) < SLOTS;
}

size_t slots_room(const struct slots *slots)
{
	return slots->large_credits & bit_of(slots->posted) ? LARGE_SLOT : SMALL_SLOT;
}

bool slots_must_send_empty(const struct slots *slots)
{
	/* A receive cannot be withdrawn, so only a SEND can free a large one of the peer's. */
	bool must_use_up = slots->peer_posts_small && slots->large_credits;

	if (slots->owed >= SLOTS / 2)
		return slots->spent < SLOTS && slots_unretired(slots) < SLOTS;
	return (must_use_up || slots->must_announce) && slots_can_send(slots);
}

uint8_t slots_send(struct slots *slots, size_t lead_count)
{
	uint8_t tag = lead_count << LEAD_SHIFT | (slots->posts_small ? TAG_SMALL : 0) | slots->owed;

	slots->large_credits &= ~bit_of(slots->posted);
	slots->must_announce = false;
	slots->owed = 0;
	slots->spent++;
	slots->posted++;
	return tag;
}

int slots_receive(struct slots *slots, uint8_t tag, size_t payload_size)
{
	unsigned int credits = tag & CREDIT_MASK;
	int lead_count = tag >> LEAD_SHIFT;

	if (slots->owed == SLOTS)
		return fail(EPROTO, "the peer sent without a credit");
	if (credits > slots->spent)
		return fail(EPROTO, "the peer returned %u credits, of %u spent", credits,
			    slots->spent);
	if (payload_size > LARGE_SLOT || (payload_size && lead_count < LEAD_BYTES))
		return fail(EPROTO, "the peer sent a malformed packet");

	slots->peer_posts_small = tag & TAG_SMALL;
	for (; credits; credits--, slots->spent--) {
		if (!slots->peer_posts_small)
			slots->large_credits |= bit_of(slots->posted - slots->spent);
	}
	slots->owed++;
	return lead_count;
}
