// SPDX-License-Identifier: MIT
/*
 * glibc's allocator makes its system calls internally, where they cannot be redirected. So after a
 * block that holds registered memory is freed, the kernel is asked which pages are still there.
 */
#include <pthread.h>
#include <sys/mman.h>

#include "releases.h"

#define MOST_FREED 64
/* glibc's heaps for other threads than the first have this size and alignment. */
#define THREAD_HEAP_SIZE (64UL << 20)

extern void *__curbrk;

enum presence {
	UNMAPPED,
	MAPPED,
	RESIDENT,
};

/*
 * Registered memory that the program has freed. The allocator can give it back at once, or in a
 * later call that frees its neighbour. It does so from the top down.
 */
static struct {
	pthread_mutex_t lock;
	uint32_t epoch;
	uint32_t count;
	void *last_break;
	struct freed {
		struct release release;
		enum presence before; /* of its last page */
		bool is_in_first_heap;
	} at[MOST_FREED];
} freed;

static enum presence presence_of(uintptr_t page)
{
	unsigned char is_resident;

	if (mincore((void *)page, 1, &is_resident))
		return errno == ENOMEM ? UNMAPPED : RESIDENT;
	return is_resident & 1 ? RESIDENT : MAPPED;
}

static uintptr_t last_page(struct range range)
{
	return page_start(range.end - 1);
}

/* Returns false if the allocator still has the pages. */
static bool report_if_gone(const struct freed *entry)
{
	struct release release = entry->release;
	uintptr_t gone = last_page(release.range);
	const enum presence now = presence_of(gone);

	if (now >= entry->before)
		return false;
	for (uintptr_t low = page_start(release.range.start); low < gone;) {
		uintptr_t middle = page_start(low + (gone - low) / 2);

		if (presence_of(middle) <= now)
			gone = middle;
		else
			low = middle + getpagesize();
	}
	release.range = range_within(release.range, (struct range){ gone, UINTPTR_MAX });
	publish_release(&release);
	return true;
}

static void remove_freed(uint32_t index)
{
	memmove(&freed.at[index], &freed.at[index + 1],
		(freed.count - index - 1) * sizeof(*freed.at));
	store_relaxed(freed.count, freed.count - 1);
}

static void add_freed(const struct release *release)
{
	for (uint32_t i = 0; i < freed.count; i++) {
		if (!memcmp(&freed.at[i].release.range, &release->range, sizeof(release->range)))
			remove_freed(i);
	}
	if (freed.count == MOST_FREED)
		remove_freed(0);
	freed.at[freed.count] = (struct freed){
		.release = *release,
		.before = presence_of(last_page(release->range)),
		.is_in_first_heap = release->range.end <= (uintptr_t)__curbrk,
	};
	store_relaxed(freed.count, freed.count + 1);
}

void before_free(const char *call, struct range block, uintptr_t caller)
{
	struct release release = { { UINTPTR_MAX, 0 }, regions_latest(), caller, call };
	struct region region;

	if (!regions_may_overlap(block) || !thread_enter())
		return;

	struct saved_state saved_state = save_state();

	for (uint32_t cursor = 0;
	     region_next_overlapping(block, release.latest, &cursor, &region);) {
		const struct range part = range_within(block, region.range);

		if (part.start < release.range.start)
			release.range.start = part.start;
		if (part.end > release.range.end)
			release.range.end = part.end;
	}
	if (release.range.end) {
		pthread_mutex_lock(&freed.lock);
		add_freed(&release);
		pthread_mutex_unlock(&freed.lock);
	}
	restore_state(saved_state);
	thread_leave();
}

/* `block` is empty after a call that can release any pages. */
static bool may_have_released(const struct freed *entry, struct range block)
{
	if (!block.end || ranges_overlap(entry->release.range, block))
		return true;
	if (entry->is_in_first_heap)
		return __curbrk != freed.last_break;
	return (entry->release.range.start ^ block.start) < THREAD_HEAP_SIZE;
}

void after_free(struct range block)
{
	if (!load_relaxed(freed.count) || !load_relaxed(fork_guard.ready) ||
	    freed.epoch != tracer.epoch || !thread_enter())
		return;

	struct saved_state saved_state = save_state();

	pthread_mutex_lock(&freed.lock);
	for (uint32_t i = freed.count; i--;) {
		if (!regions_may_overlap(freed.at[i].release.range) ||
		    (may_have_released(&freed.at[i], block) && report_if_gone(&freed.at[i])))
			remove_freed(i);
	}
	freed.last_break = __curbrk;
	pthread_mutex_unlock(&freed.lock);
	restore_state(saved_state);
	thread_leave();
}

void freed_start(void)
{
	struct saved_state saved_state = tracer_lock();

	if (freed.epoch != tracer.epoch) {
		pthread_mutex_init(&freed.lock, NULL);
		freed.count = 0;
		freed.epoch = tracer.epoch;
	}
	tracer_unlock(saved_state);
}
