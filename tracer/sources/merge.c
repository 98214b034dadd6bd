// SPDX-License-Identifier: MIT
#include "merge.h"

#include <stdlib.h>

#include "base/memory.h"

void merge_add(struct merge *merge, struct feed *feed)
{
	merge->feeds = reallocate(merge->feeds, merge->count + 1, sizeof(*merge->feeds));
	merge->heap = reallocate(merge->heap, merge->count + 1, sizeof(*merge->heap));
	merge->feeds[merge->count++] = feed;
}

void merge_remove(struct merge *merge, struct feed *feed)
{
	for (size_t i = 0; i < merge->count; i++) {
		if (merge->feeds[i] == feed) {
			merge->feeds[i] = merge->feeds[--merge->count];
			return;
		}
	}
}

void merge_free(struct merge *merge)
{
	free(merge->feeds);
	free(merge->heap);
}

uint64_t merge_refresh(struct merge *merge, uint64_t now)
{
	uint64_t complete = UINT64_MAX;

	for (size_t i = 0; i < merge->count; i++) {
		struct feed *feed = merge->feeds[i];
		uint64_t time = feed->refresh ? feed->refresh(feed, now) : UINT64_MAX;

		if (time < complete)
			complete = time;
	}
	return complete;
}

static void sift_down(struct merge_entry *heap, size_t count, size_t at)
{
	for (size_t child; (child = 2 * at + 1) < count; at = child) {
		if (child + 1 < count && heap[child + 1].time < heap[child].time)
			child++;
		if (heap[at].time <= heap[child].time)
			return;

		struct merge_entry parent = heap[at];

		heap[at] = heap[child];
		heap[child] = parent;
	}
}

/* The time up to which the first feed is ahead of all others. */
static uint64_t lead_ends(const struct merge_entry *heap, size_t count, uint64_t until)
{
	for (size_t i = 1; i < count && i <= 2; i++)
		until = heap[i].time < until ? heap[i].time : until;
	return until;
}

size_t merge_drain(struct merge *merge, uint64_t until)
{
	struct merge_entry *heap = merge->heap;
	size_t count = 0;
	size_t handed = 0;

	for (size_t i = 0; i < merge->count; i++) {
		const struct record *record = merge->feeds[i]->peek(merge->feeds[i]);

		if (record && record->time <= until)
			heap[count++] = (struct merge_entry){ record->time, merge->feeds[i] };
	}
	for (size_t i = count / 2; i > 0; i--)
		sift_down(heap, count, i - 1);

	while (count) {
		struct feed *feed = heap->feed;
		struct record *record = feed->peek(feed);

		if (!record || record->time > until) {
			*heap = heap[--count];
		} else if (count > 1 && record->time > heap->time) {
			heap->time = record->time;
		} else {
			merge_emit(merge, feed->host, record);
			feed->skip(feed);
			handed++;
			if (feed->drain)
				handed += feed->drain(feed, merge, lead_ends(heap, count, until));
			continue;
		}
		sift_down(heap, count, 0);
	}
	return handed;
}
