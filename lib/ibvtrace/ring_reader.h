/* SPDX-License-Identifier: MIT */
/* Reading one ring while its thread writes, and perhaps overwrites, it. */
#pragma once

#include "segment_reader.h"

struct ring_reader {
	struct ring *ring;
	uint32_t pages;
	bool consumes;	   /* tells the writer what has been read */
	bool corrupt;	   /* it will yield nothing more */
	uint64_t position; /* the end of what is copied */
	uint64_t head;	   /* the end of what ring_reader_refresh() saw */
	uint64_t records;  /* read or lost */
	uint64_t lost;	   /* overwritten before they were read; the caller clears it */
	uint32_t at;	   /* the unread part of the copy */
	uint32_t end;
	_Alignas(8) uint8_t copy[RING_PAGE];
};

/* Takes the ring that `walk` has just returned. Returns false if it is malformed. */
bool ring_reader_init(struct ring_reader *reader, const struct block_walk *walk, bool consumes);

/* Looks for new records. Returns whether one is stamped but not yet published. */
bool ring_reader_refresh(struct ring_reader *reader);

const struct record *ring_reader_fill(struct ring_reader *reader);

/* The next record as it was stored, of which `size` bytes can be read; or NULL. */
static inline const struct record *ring_reader_peek(struct ring_reader *reader)
{
	const struct record *record = (const struct record *)(reader->copy + reader->at);
	uint32_t left = reader->end - reader->at;

	if (left >= sizeof(*record) && record->size >= sizeof(*record) && record->size <= left &&
	    record->size % 8 == 0)
		return record;
	return ring_reader_fill(reader);
}

static inline void ring_reader_skip(struct ring_reader *reader, const struct record *record)
{
	reader->at += record->size;
	reader->records++;
}
