// SPDX-License-Identifier: MIT
#include "ring.h"

#include "recorder.h"
#include "space.h"

/* The first threads get large rings; a program with hundreds should not pay for that. */
#define LARGE_RINGS 16
#define RECORDED_PAGES 128
#define FLIGHT_PAGES 32
#define SMALL_PAGES 8
#define FEWEST_PAGES 4

static struct {
	unsigned int made;
	uint32_t parked; /* a list through block.link */
} rings;

void count_dropped(bool data, uint64_t count)
{
	struct segment_header *header = tracer.segment;

	if (header)
		__atomic_fetch_add(data ? &header->dropped_data : &header->dropped_other, count,
				   __ATOMIC_RELEASE);
}

static struct ring *make_ring(void)
{
	uint32_t pages = recorder_attached() ? RECORDED_PAGES : FLIGHT_PAGES;

	if (rings.made >= LARGE_RINGS)
		pages = SMALL_PAGES;
	while (pages > FEWEST_PAGES && (size_t)pages * RING_PAGE > space_left() / 4)
		pages /= 2;

	struct ring *ring =
		(struct ring *)space_alloc(BLOCK_RING, sizeof(*ring) + (size_t)pages * RING_PAGE);

	if (ring) {
		rings.made++;
		ring->pages = pages;
		block_publish(&ring->block);
	}
	return ring;
}

static bool acquire_ring(void)
{
	if (!tracer.segment)
		return false;

	struct saved_state saved_state = tracer_lock();
	struct ring *ring = rings.parked ? space_at(rings.parked) : make_ring();

	if (rings.parked)
		rings.parked = ring->block.link;
	tracer_unlock(saved_state);
	if (!ring)
		return false;

	uint64_t head = ring->head;

	store_relaxed(ring->tid, self.tid);
	self.ring = ring;
	self.records = ring->parked_records;
	self.cursor = ring->data + head % ((uint64_t)ring->pages * RING_PAGE);
	self.limit = self.cursor + -head % RING_PAGE;
	self.bias = head - (uintptr_t)self.cursor;
	return true;
}

void ring_release(void)
{
	struct ring *ring = self.ring;

	if (!ring)
		return;

	struct saved_state saved_state = tracer_lock();

	store_relaxed(ring->tid, 0);
	store_relaxed(ring->open_count, 0);
	ring->parked_records = self.records;
	ring->block.link = rings.parked;
	rings.parked = space_offset(ring);
	tracer_unlock(saved_state);
}

void ring_abandon(void)
{
	memset(&rings, 0, sizeof(rings));
}

/* For whoever reads a core file, and cannot measure the clock. */
static void measure_clock(void)
{
	struct clock_map *clock = &tracer.segment->clock;
	struct clock_map start = { clock->ticks, clock->ns, 1 };
	double rate = clock_sample(tracer.source, &start).ns_per_tick;

	__atomic_store(&clock->ns_per_tick, &rate, __ATOMIC_RELAXED);
}

/*
 * Each time that the run has doubled in length, which keeps the error within a few readings' noise.
 */
static void keep_clock_measured(uint64_t now)
{
	static uint64_t due;
	static uint32_t epoch;

	if (!tracer.segment || (now < load_relaxed(due) && load_relaxed(epoch) == tracer.epoch))
		return;
	store_relaxed(epoch, tracer.epoch);
	store_relaxed(due, now + (now - tracer.segment->clock.ticks));
	measure_clock();
}

bool ring_turn_page(bool data)
{
	if (!self.ring) {
		if (!acquire_ring()) {
			count_dropped(data, 1);
			return false;
		}
		if (self.limit - self.cursor >= RECORD_MAX)
			return true;
	}

	struct ring *ring = self.ring;
	uint64_t size = (uint64_t)ring->pages * RING_PAGE;
	uint64_t start = (uintptr_t)self.limit + self.bias;

	if (!recorder_make_room(ring, start + RING_PAGE, data)) {
		count_dropped(data, 1);
		return false;
	}
	if (self.cursor < self.limit)
		memset(self.cursor, 0, 8);
	if (start >= size) {
		store_relaxed(ring->oldest, start + RING_PAGE - size);
		__atomic_thread_fence(__ATOMIC_RELEASE);
	}

	uint8_t *page = ring->data + (start & (size - 1));

	memcpy(page, &self.records, sizeof(self.records));
	self.cursor = page + sizeof(self.records);
	self.limit = page + RING_PAGE;
	self.bias = start - (uintptr_t)page;
	if (page == ring->data)
		keep_clock_measured(ticks_now(tracer.source));
	return true;
}

void record_copy(void *to, const struct record *record, const void *tail)
{
	size_t fixed = record->size - record_round(record->tail);

	memcpy(to, record, fixed);
	if (record->tail) {
		memset((char *)to + record->size - 8, 0, 8);
		memcpy((char *)to + fixed, tail, record->tail);
	}
}

void ring_publish(struct record *record, size_t size, const void *tail, size_t tail_size)
{
	size_t room = (RECORD_MAX - size) & ~(sizeof(struct sge) - 1);

	record->tail = tail_size < room ? tail_size : room;
	record->size = size + record_round(record->tail);
	record->pid = self.pid;
	record->tid = self.tid;

	void *place = ring_reserve(record->size, false);

	record->time = ticks_after(tracer.source);
	if (!place)
		return;
	record_copy(place, record, tail);
	ring_commit(place, record->size);
	keep_clock_measured(record->time);
}
