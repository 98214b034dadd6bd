// SPDX-License-Identifier: MIT
#include "ring_feed.h"

#include "base/memory.h"
#include "ibvtrace/schema.h"
#include "ibvtrace/usual_record.h"

/* A writer that was stopped in mid-record holds the others back for no longer than this. */
#define LONGEST_HOLD (500 * MILLISECOND)

static uint64_t refresh(struct feed *feed, uint64_t now)
{
	struct ring_feed *ring = (struct ring_feed *)feed;
	uint64_t head = ring->reader.head;
	uint64_t before = ring->refreshed_at ?: now - MILLISECOND;
	bool writing = ring_reader_refresh(&ring->reader) && !ring->ended;

	/* A record on its way was begun after we last saw the head elsewhere, or at rest. */
	if (!writing || ring->reader.head != head || !ring->refreshed_at)
		ring->floor = writing ? before : now;
	ring->refreshed_at = now;
	return writing && now - ring->floor < LONGEST_HOLD ? ring->floor : UINT64_MAX;
}

static struct record *report_loss(struct ring_feed *ring, uint64_t count, enum loss reason)
{
	lost_event *lost = record_init(&ring->current, EVENT_lost, PHASE_ONCE);

	lost->head.pid = ring->pid;
	lost->head.time = ring->last_time;
	lost->count = count;
	lost->reason = reason;
	ring->ready = true;
	return &lost->head;
}

/* In another PID namespace, the process knows itself by another number. */
static inline void adopt_current(struct ring_feed *ring)
{
	struct record *record = &ring->current.record;

	if (record->tid == record->pid)
		record->tid = ring->pid;
	record->pid = ring->pid;
	ring->last_time = record->time;
}

static struct record *peek(struct feed *feed)
{
	struct ring_feed *ring = (struct ring_feed *)feed;
	struct ring_reader *reader = &ring->reader;

	if (ring->ready)
		return &ring->current.record;

	const struct record *stored = ring_reader_peek(reader);
	uint64_t lost = reader->lost;

	if (lost) {
		reader->lost = 0;
		if (stored && !ring->last_time)
			ring->last_time = clock_time(ring->clock, stored->time);
		return report_loss(ring, lost, LOSS_OVERWRITTEN);
	}
	if (!stored && reader->corrupt && !ring->told_corrupt) {
		ring->told_corrupt = true;
		return report_loss(ring, 1, LOSS_CORRUPT);
	}
	if (!stored)
		return NULL;

	bool valid = record_convert(&ring->current, stored, stored->size, ring->clock);

	ring_reader_skip(reader, stored);
	if (!valid)
		return report_loss(ring, 1, LOSS_CORRUPT);
	adopt_current(ring);
	ring->ready = true;
	return &ring->current.record;
}

static void skip(struct feed *feed)
{
	((struct ring_feed *)feed)->ready = false;
}

/* The usual posts and completions, as far as the reader has copied the ring. */
static size_t drain(struct feed *feed, struct merge *merge, uint64_t until)
{
	struct ring_feed *ring = (struct ring_feed *)feed;
	struct ring_reader *reader = &ring->reader;
	size_t count = 0;

	for (; !reader->lost; count++) {
		const struct record *stored = (const void *)(reader->copy + reader->at);

		if (!record_convert_usual(&ring->current, stored, reader->end - reader->at,
					  ring->clock))
			break;
		ring_reader_skip(reader, stored);
		adopt_current(ring);
		ring->ready = ring->last_time > until;
		if (ring->ready)
			break;
		merge_emit(merge, feed->host, &ring->current.record);
	}
	return count;
}

struct ring_feed *ring_feed_new(const struct block_walk *walk, const char *host, uint32_t pid,
				const struct clock_map *clock, bool consumes)
{
	struct ring_feed *ring = allocate(sizeof(*ring));

	ring->feed = (struct feed){ host, refresh, peek, skip, drain };
	ring->clock = clock;
	ring->pid = pid;
	ring_reader_init(&ring->reader, walk, consumes);
	return ring;
}
