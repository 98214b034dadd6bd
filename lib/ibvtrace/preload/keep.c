// SPDX-License-Identifier: MIT
#include "keep.h"

#include "ring.h"
#include "space.h"

#define KEPT_FAILURES 64
#define MOST_FACTS 4096

struct kept_list kept_for_good;

static struct kept_list failures[KEPT_FAILURES];
static unsigned int failure_count;

void keep_trim(struct kept_list *list, uint32_t spared)
{
	for (; list->count > spared; list->count--) {
		struct block *block = space_at(list->newest);

		list->newest = block->link;
		space_free(BLOCK_KEPT, block);
	}
}

static void keep_locked(struct kept_list *list, uint32_t most, const struct record *record,
			const void *tail)
{
	keep_trim(list, most - 1);

	struct kept *kept = (struct kept *)space_alloc(BLOCK_KEPT, offsetof(struct kept, record) +
									   record->size);

	if (!kept) {
		if (tracer.segment)
			store_relaxed(tracer.segment->forgotten, UINT64_MAX);
		return;
	}
	record_copy(&kept->record, record, tail);
	kept->block.link = list->newest;
	block_publish(&kept->block);
	list->newest = space_offset(kept);
	list->count++;
}

void keep(struct kept_list *list, uint32_t most, const struct record *record, const void *tail)
{
	struct saved_state saved_state = tracer_lock();

	keep_locked(list, most, record, tail);
	tracer_unlock(saved_state);
}

void keep_failure(const struct record *record, const void *tail)
{
	struct saved_state saved_state = tracer_lock();

	keep_locked(&failures[failure_count++ % KEPT_FAILURES], 1, record, tail);
	tracer_unlock(saved_state);
}

void publish_fact(struct record *record, size_t size, const void *tail, size_t tail_size,
		  struct kept_list *list)
{
	ring_publish(record, size, tail, tail_size);
	if (list)
		keep(list, MOST_FACTS, record, tail);
}

void publish_at(struct record *record, size_t size, enum event_id id, struct site site)
{
	record->event = id;
	record->depth = self.depth;
	record->caller = site.caller;
	record->caller_up = site.up;
	ring_publish(record, size, NULL, 0);
}

void keep_abandon(void)
{
	kept_for_good = (struct kept_list){ 0 };
	memset(failures, 0, sizeof(failures));
}
