// SPDX-License-Identifier: MIT
#include "link/slots.h"

#include <errno.h>

#include "core/error.h"

#define CREDIT_BITS 6
#define CREDIT_MASK ((1 << CREDIT_BITS) - 1)

_Static_assert(SLOTS <= CREDIT_MASK, "all credits must fit in one tag");

static bool queue_has_room(const struct slots *slots)
{
	return slots->posted - slots->retired < SLOTS;
}

/* Data leaves one credit, or two ends that had spent theirs could never return any. */
bool slots_can_send(const struct slots *slots)
{
	return slots->spent < SLOTS - 1 && queue_has_room(slots);
}

bool slots_must_return(const struct slots *slots)
{
	return slots->owed >= SLOTS / 2 && slots->spent < SLOTS && queue_has_room(slots);
}

uint8_t slots_send(struct slots *slots, size_t lead_count)
{
	uint8_t tag = lead_count << CREDIT_BITS | slots->owed;

	slots->owed = 0;
	slots->spent++;
	slots->posted++;
	return tag;
}

int slots_receive(struct slots *slots, uint8_t tag, size_t payload_size)
{
	unsigned int credits = tag & CREDIT_MASK;
	int lead_count = tag >> CREDIT_BITS;

	if (slots->owed == SLOTS)
		return fail(EPROTO, "the peer sent without a credit");
	if (credits > slots->spent)
		return fail(EPROTO, "the peer returned %u credits, of %u spent", credits,
			    slots->spent);
	if (payload_size > SLOT_PAYLOAD || (payload_size && lead_count < LEAD_BYTES))
		return fail(EPROTO, "the peer sent a malformed packet");
	slots->spent -= credits;
	slots->owed++;
	return lead_count;
}
