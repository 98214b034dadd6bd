// SPDX-License-Identifier: MIT
#include "ring_reader.h"

bool ring_reader_init(struct ring_reader *reader, const struct block_walk *walk, bool consumes)
{
	struct ring *ring = (struct ring *)((char *)walk->view->header + walk->offset);
	uint32_t pages = load_acquire(ring->pages);

	memset(reader, 0, offsetof(struct ring_reader, copy));
	reader->ring = ring;
	reader->pages = pages;
	reader->consumes = consumes;
	reader->corrupt = !pages || (pages & (pages - 1)) ||
			  sizeof(*ring) + (uint64_t)pages * RING_PAGE > walk->size;
	return !reader->corrupt;
}

bool ring_reader_refresh(struct ring_reader *reader)
{
	uint64_t head = load_acquire(reader->ring->head);

	reader->head = head & ~(uint64_t)7;
	/* Nothing more will be read from a corrupt ring, so its writer must not wait for that. */
	if (reader->corrupt && reader->consumes)
		store_release(reader->ring->tail,
			      reader->head + (uint64_t)reader->pages * RING_PAGE);
	return head & RING_WRITING;
}

/* Copies up to the head or the end of the page. Returns false if the writer got there first. */
static bool copy_piece(struct ring_reader *reader)
{
	uint32_t start = reader->position % RING_PAGE;
	uint64_t length = reader->head - reader->position;
	uint64_t page = reader->position / RING_PAGE & (reader->pages - 1);

	if (length > RING_PAGE - start)
		length = RING_PAGE - start;
	memcpy(reader->copy + start, reader->ring->data + page * RING_PAGE + start, length);
	__atomic_thread_fence(__ATOMIC_ACQUIRE);

	uint64_t oldest = load_relaxed(reader->ring->oldest);

	if (oldest > reader->position) {
		reader->corrupt = oldest % RING_PAGE != 0;
		reader->position = oldest;
		return false;
	}
	reader->at = start;
	reader->end = start + length;
	reader->position += length;
	if (reader->consumes)
		store_release(reader->ring->tail, reader->position);
	return true;
}

static void enter_page(struct ring_reader *reader)
{
	uint64_t before;

	memcpy(&before, reader->copy, sizeof(before));
	if (before > reader->records)
		reader->lost += before - reader->records;
	reader->records = before;
	reader->at = sizeof(before);
}

/* Whether what is left of the copy is only the padding at the end of a page. */
static bool at_padding(const struct ring_reader *reader)
{
	return reader->at == reader->end || !*(const uint16_t *)(reader->copy + reader->at);
}

const struct record *ring_reader_fill(struct ring_reader *reader)
{
	/* A few tries, as a writer that overwrites can keep ahead of us. */
	for (int tries = 0; tries < 16 && !reader->corrupt; tries++) {
		if (!at_padding(reader)) {
			const struct record *record = (const void *)(reader->copy + reader->at);

			if (record->size >= sizeof(*record) && record->size % 8 == 0 &&
			    record->size <= reader->end - reader->at)
				return record;
			reader->corrupt = true;
			break;
		}
		reader->at = reader->end = 0;
		if (reader->position >= reader->head)
			break;
		if (!copy_piece(reader))
			continue;
		/* No writer gets this far ahead without moving `oldest`. */
		if (reader->head - reader->position > (uint64_t)reader->pages * RING_PAGE)
			reader->corrupt = true;
		else if (!reader->at)
			enter_page(reader);
	}
	if (reader->corrupt)
		reader->at = reader->end = 0;
	return NULL;
}
