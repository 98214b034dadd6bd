/* SPDX-License-Identifier: MIT */
/* Writing records to this thread's ring. The thread must be in THREAD_BUSY. */
#pragma once

#include <endian.h>

#include "emit.h"
#include "tracer.h"

bool ring_turn_page(bool data);

/* Counts records that could not be written. */
void count_dropped(bool data, uint64_t count);

ALWAYS_INLINE bool ring_has_room(size_t size)
{
	return size <= (size_t)(self.limit - self.cursor);
}

ALWAYS_INLINE void *ring_begin(void)
{
	uint8_t *place = self.cursor;

	store_release(self.ring->head, (uintptr_t)place + self.bias + RING_WRITING);
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	return place;
}

/* Returns room for a record, to be stamped only after this; or NULL, having counted the loss. */
ALWAYS_INLINE void *ring_reserve(size_t size, bool data)
{
	return likely(ring_has_room(size)) || ring_turn_page(data) ? ring_begin() : NULL;
}

ALWAYS_INLINE void ring_commit(void *place, size_t size)
{
	uint8_t *end = (uint8_t *)place + size;

	self.cursor = end;
	self.records++;
	store_release(self.ring->head, (uintptr_t)end + self.bias);
	if (unlikely(load_relaxed(tracer.emits)))
		emit_record(place);
}

_Static_assert(offsetof(struct record, depth) == 7, "it ends the first word");

/* These two write all of a header that is not a call's, but for `present`. */
ALWAYS_INLINE void write_shape(struct record *record, enum event_id id, size_t size, size_t tail)
{
	const struct record start = { size + tail, id, tail, PHASE_ONCE };
	uint64_t word;

	memcpy(&word, &start, sizeof(word));
	word |= htobe64(self.depth);
	memcpy(record, &word, sizeof(word));
}

ALWAYS_INLINE void write_origin(struct record *record, struct site site, uint64_t time)
{
	memcpy(&record->pid, &self.pid, sizeof(self.pid) + sizeof(self.tid));
	record->time = time;
	record->caller = site.caller;
	record->caller_up = site.up;
}

/* Completes the header of a record that was built elsewhere, and copies it and its tail. */
void ring_publish(struct record *record, size_t size, const void *tail, size_t tail_size);

/* Copies a record that ring_publish() has completed. */
void record_copy(void *to, const struct record *record, const void *tail);

/* Leaves the ring to the next new thread. */
void ring_release(void);

/* In a forked child. */
void ring_abandon(void);
