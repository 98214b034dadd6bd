// SPDX-License-Identifier: MIT
/*
 * Each list of a segment starts at its newest block, which is the first to go when a core file is
 * cut short. But blocks lie end to end, so those that are left can be found from the front.
 */
#include "replay.h"

/* The first block of a list does not name its type, so that is told from what it holds. */
static enum block_type guess_type(const struct block *block)
{
	const struct ring *ring = (const void *)block;
	const struct live_state *live = (const void *)block;
	const struct kept *kept = (const void *)block;

	if (block->size > sizeof(*ring) && ring->pages && !(ring->pages & (ring->pages - 1)) &&
	    (uint64_t)ring->pages * RING_PAGE < block->size)
		return BLOCK_RING;
	if (kept->record.event == EVENT_process)
		return BLOCK_KEPT;
	return live->kind && live->kind < KIND_COUNT ? BLOCK_LIVE_STATE : BLOCK_SLOTS;
}

static enum block_type type_of(const struct block *block, const uint32_t *lists)
{
	for (int type = 0; block->next && type < BLOCK_TYPES; type++) {
		if (lists[type] == block->next)
			return type;
	}
	return block->next ? BLOCK_TYPES : guess_type(block);
}

/* Half a record would be read with zeroes for the rest, so it goes altogether. */
static void trim_block(struct block *block, enum block_type type, size_t left)
{
	struct ring *ring = (struct ring *)block;

	if (type == BLOCK_RING && left >= sizeof(*ring)) {
		size_t partial = (left - sizeof(*ring)) % RING_PAGE;

		memset((char *)block + left - partial, 0, partial);
	} else if (type != BLOCK_SLOTS) {
		block->generation = 0;
	}
}

void segment_salvage(struct segment_header *header, size_t size)
{
	uint32_t lists[BLOCK_TYPES] = { 0 };

	for (size_t offset = sizeof(*header); offset + SEGMENT_ALIGN <= size;) {
		struct block *block = (struct block *)((char *)header + offset);
		enum block_type type = type_of(block, lists);

		if (!block->size || block->size % SEGMENT_ALIGN ||
		    offset + block->size > header->used || type == BLOCK_TYPES)
			break;
		lists[type] = offset;
		if (offset + block->size > size)
			trim_block(block, type, size - offset);
		offset += block->size;
	}
	memcpy(header->lists, lists, sizeof(lists));
}
