// SPDX-License-Identifier: MIT
/* Copying the records out of a segment, from wherever it holds them. */
#include <stdlib.h>

#include "base/memory.h"
#include "ibvtrace/ring_reader.h"
#include "ibvtrace/schema.h"
#include "ibvtrace/slot.h"
#include "replay.h"

void replay_add(struct replay *replay, const struct record *full, enum holder holder)
{
	struct entry entry = { duplicate(full, full->size), replay->count, holder };

	*APPEND(replay->entries, replay->count) = entry;
}

/* The records that begin and end a replay are our own, and no writer stores them. */
static bool is_storable(const struct record *record)
{
	return record->event != EVENT_process_exit && record->event != EVENT_lost &&
	       record->event != EVENT_tick && record->event != EVENT_interrupt;
}

static void add_stored(struct replay *replay, const void *stored, size_t available,
		       enum holder holder)
{
	union record_buffer full;

	if (record_expand(&full, stored, available) && is_storable(&full.record))
		replay_add(replay, &full.record, holder);
	else
		replay->damaged++;
}

static void gather_ring(struct replay *replay, struct ring_reader *reader)
{
	size_t first = replay->count;

	ring_reader_refresh(reader);
	while (!reader->corrupt) {
		const struct record *stored = ring_reader_peek(reader);

		if (!stored && reader->position >= reader->head)
			break;
		if (!stored)
			continue;
		add_stored(replay, stored, stored->size, HELD_IN_RING);
		ring_reader_skip(reader, stored);
	}
	replay->damaged += reader->corrupt;
	if (!reader->ring->oldest)
		return;

	/* Requests of one chain can share a tick, and only some of them may be left. */
	uint64_t whole_from =
		first < replay->count ? replay->entries[first].record->time + 1 : UINT64_MAX;

	replay->overwritten += reader->lost ?: 1;
	if (whole_from > replay->complete_from)
		replay->complete_from = whole_from;
}

static void gather_rings(struct replay *replay, const struct segment_view *view)
{
	struct block_walk walk = segment_walk(view, BLOCK_RING);
	struct ring_reader reader;

	for (const struct ring *ring; (ring = segment_next(&walk, sizeof(*ring)));) {
		if (!(ring->block.generation & 1))
			continue;
		ring_reader_init(&reader, &walk, false);
		gather_ring(replay, &reader);
		for (uint32_t i = 0; i < ring->open_count && i < OPEN_CALLS; i++)
			add_stored(replay, ring->open_calls[i], OPEN_CALL_SIZE, HELD_AS_OPEN_CALL);
	}
	replay->damaged += walk.broken;
}

static void gather_kept(struct replay *replay, const struct segment_view *view)
{
	struct block_walk walk = segment_walk(view, BLOCK_KEPT);

	for (const struct kept *kept; (kept = segment_next(&walk, sizeof(*kept)));) {
		if (kept->block.generation & 1)
			add_stored(replay, &kept->record, walk.size - offsetof(struct kept, record),
				   HELD_AS_KEPT);
	}
	replay->damaged += walk.broken;
}

/* `budget` keeps a damaged segment, whose queues may all claim the same slots, from taking long. */
static void gather_queue(struct replay *replay, const struct segment_view *view,
			 const struct live_state *live, enum queue_side side, uint64_t *budget)
{
	const struct work_queue *queue = side == QUEUE_SEND ? &live->send : &live->recv;
	uint64_t span = queue->posted - queue->retired;
	uint64_t found = 0;

	/* A kept record tells the model of a bypassed queue, so nothing about it is lost. */
	if (queue->untracked || queue->bypassed) {
		replay->queues_unknown |= !queue->bypassed;
		return;
	}
	for (uint64_t i = 0; i < span && i <= queue->slots.mask && *budget; i++, --*budget) {
		union record_buffer request;
		struct slot slot;

		if (!segment_slot(view, queue, queue->retired + 1 + i, &slot))
			continue;
		slot_record(&request, live, side, &slot, view->header->pid);
		add_stored(replay, &request, sizeof(request), HELD_IN_SLOT);
		found++;
	}

	/* One can be on its way in or out. In a running process, any number can. */
	if (!replay->taken_at && (int64_t)(queue->posted - queue->freed - found) > 1)
		replay->queues_unknown = true;
	if (span > (uint64_t)queue->slots.mask + 1)
		replay->queues_unknown = true;
}

static void gather_queues(struct replay *replay, const struct segment_view *view)
{
	struct block_walk walk = segment_walk(view, BLOCK_LIVE_STATE);
	uint64_t budget = view->size / sizeof(struct slot);
	struct live_state live;

	while (segment_next_live_state(&walk, &live)) {
		if (live.kind == KIND_QP)
			gather_queue(replay, view, &live, QUEUE_SEND, &budget);
		if (live.kind == KIND_QP || live.kind == KIND_SRQ || live.kind == KIND_WQ)
			gather_queue(replay, view, &live, QUEUE_RECV, &budget);
	}
	replay->damaged += walk.broken;
}

void replay_gather(struct replay *replay, const struct segment_view *view)
{
	gather_rings(replay, view);
	gather_kept(replay, view);
	gather_queues(replay, view);
}

void replay_add_samples(struct replay *replay, const char *records, size_t size)
{
	for (size_t at = 0, length; size - at >= sizeof(struct record); at += length) {
		length = ((const struct record *)(records + at))->size;
		add_stored(replay, records + at, size - at, HELD_AS_SAMPLE);
		if (!length || length % 8 || length > size - at)
			break;
	}
}
