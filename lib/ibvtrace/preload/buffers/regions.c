// SPDX-License-Identifier: MIT
/*
 * These functions run inside free() and munmap(), where the caller may hold the locks of an
 * allocator or of a registration cache. So the table's memory comes straight from the kernel.
 */
#include "regions.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../keep.h"
#include "buffers.h"

#define KEY_BUCKETS 16384
#define GRANULES 65536
#define GRANULE_SHIFT 18

static struct {
	uint32_t epoch;
	pthread_mutex_t lock;
	struct region *entries; /* the first is not used, so that 0 ends a chain */
	uint32_t capacity;
	uint32_t count;
	uint32_t first_unused;
	uint64_t latest;
	uint32_t by_key[KEY_BUCKETS];
	/* How many regions touch each 256 KiB of the address space, modulo the array's size. */
	uint32_t granules[GRANULES];
} table;

/* A forked child has none of its parent's registrations. */
static bool is_current(void)
{
	return load_relaxed(fork_guard.ready) && load_acquire(table.epoch) == tracer.epoch;
}

static void start_table(void)
{
	struct saved_state saved_state = tracer_lock();
	bool is_first = !is_current();

	if (is_first) {
		memset(&table, 0, sizeof(table));
		pthread_mutex_init(&table.lock, NULL);
		table.count = 1;
		store_release(table.epoch, tracer.epoch);
	}
	tracer_unlock(saved_state);
	if (is_first)
		publish_fact(&(buffers_checked_event){ .head.event = EVENT_buffers_checked }.head,
			     sizeof(buffers_checked_event), NULL, 0, &kept_for_good);
}

static uint32_t *bucket_for(uint32_t lkey)
{
	return &table.by_key[(lkey ^ lkey >> 8) % KEY_BUCKETS];
}

static uintptr_t granule_count(struct range range)
{
	uintptr_t count = ((range.end - 1) >> GRANULE_SHIFT) - (range.start >> GRANULE_SHIFT) + 1;

	return count < GRANULES ? count : GRANULES;
}

static uint32_t *granule_at(struct range range, uintptr_t index)
{
	return &table.granules[((range.start >> GRANULE_SHIFT) + index) % GRANULES];
}

static void count_granules(struct range range, int change)
{
	for (uintptr_t i = 0; i < granule_count(range); i++)
		store_relaxed(*granule_at(range, i), *granule_at(range, i) + change);
}

static bool grow(void)
{
	const size_t size = table.capacity * sizeof(struct region);
	const uint32_t capacity = table.capacity ? 2 * table.capacity : 1024;
	const size_t larger = capacity * sizeof(struct region);
	long entries = size ? syscall(SYS_mremap, table.entries, size, larger, MREMAP_MAYMOVE) :
			      syscall(SYS_mmap, NULL, larger, PROT_READ | PROT_WRITE,
				      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (entries == -1)
		return false;
	table.entries = (struct region *)entries;
	table.capacity = capacity;
	return true;
}

void region_add(const struct region *region)
{
	if (!is_current())
		start_table();
	pthread_mutex_lock(&table.lock);

	uint32_t index = table.first_unused;

	if (index)
		table.first_unused = table.entries[index].next;
	else if (table.count < table.capacity || grow())
		index = table.count++;
	if (index) {
		table.entries[index] = *region;
		table.entries[index].order = table.latest + 1;
		table.entries[index].next = *bucket_for(region->lkey);
		*bucket_for(region->lkey) = index;
		count_granules(region->range, 1);
		store_relaxed(table.latest, table.latest + 1);
	}
	pthread_mutex_unlock(&table.lock);
}

/* Returns the link to the region, which is 0 if there is none. */
static uint32_t *link_to(const struct ibv_context *context, uint32_t lkey)
{
	uint32_t *link = bucket_for(lkey);

	while (*link &&
	       (table.entries[*link].lkey != lkey || table.entries[*link].context != context))
		link = &table.entries[*link].next;
	return link;
}

bool region_remove(const struct ibv_context *context, uint32_t lkey, struct region *removed)
{
	if (!is_current())
		return false;
	pthread_mutex_lock(&table.lock);

	uint32_t *link = link_to(context, lkey);
	const uint32_t index = *link;

	if (index) {
		*removed = table.entries[index];
		*link = removed->next;
		count_granules(removed->range, -1);
		table.entries[index] = (struct region){ .next = table.first_unused };
		table.first_unused = index;
	}
	pthread_mutex_unlock(&table.lock);
	return index;
}

static bool translate(const struct region *region, uint64_t iova, uint64_t length,
		      struct range *range)
{
	const uint64_t size = region->range.end - region->range.start;

	if (iova < region->iova || length > size || iova - region->iova > size - length)
		return false;
	range->start = region->range.start + (iova - region->iova);
	range->end = range->start + length;
	return true;
}

bool region_resolve(const struct ibv_context *context, uint32_t lkey, uint64_t iova,
		    uint64_t length, struct range *range)
{
	if (!is_current())
		return false;
	pthread_mutex_lock(&table.lock);

	const uint32_t index = *link_to(context, lkey);
	bool found = index && translate(&table.entries[index], iova, length, range);

	pthread_mutex_unlock(&table.lock);
	return found;
}

/* Every driver that we know gives an MR the same two keys, so the rkey is looked up as an lkey. */
bool region_resolve_remote(uint32_t rkey, uint64_t iova, uint64_t length, struct range *range)
{
	bool found = false;

	if (!is_current())
		return false;
	pthread_mutex_lock(&table.lock);
	for (uint32_t index = *bucket_for(rkey); index && !found; index = table.entries[index].next)
		found = table.entries[index].rkey == rkey &&
			translate(&table.entries[index], iova, length, range);
	pthread_mutex_unlock(&table.lock);
	return found;
}

bool regions_may_overlap(struct range range)
{
	if (range.end <= range.start || !is_current())
		return false;
	for (uintptr_t i = 0; i < granule_count(range); i++) {
		if (load_relaxed(*granule_at(range, i)))
			return true;
	}
	return false;
}

uint64_t regions_latest(void)
{
	return load_relaxed(table.latest);
}

bool region_next_overlapping(struct range range, uint64_t latest, uint32_t *cursor,
			     struct region *found)
{
	bool is_found = false;

	if (!is_current())
		return false;
	pthread_mutex_lock(&table.lock);
	while (!is_found && ++*cursor < table.count) {
		*found = table.entries[*cursor];
		is_found = found->context && found->order <= latest &&
			   ranges_overlap(found->range, range);
	}
	pthread_mutex_unlock(&table.lock);
	return is_found;
}

void buffers_registered(const struct object *object, const struct ibv_mr *mr, uint64_t iova,
			unsigned int access)
{
	/* An on-demand MR follows the address space, and drivers differ on zero-based ones. */
	if (!object || !mr->length || access & (IBV_ACCESS_ON_DEMAND | IBV_ACCESS_ZERO_BASED))
		return;

	struct saved_state saved_state = save_state();

	region_add(&(struct region){
		.context = mr->context,
		.range = { (uintptr_t)mr->addr, (uintptr_t)mr->addr + mr->length },
		.iova = iova,
		.serial = object->serial,
		.lkey = mr->lkey,
		.rkey = mr->rkey,
		.access = access,
	});
	restore_state(saved_state);
}

void buffers_deregistered(const struct ibv_mr *mr)
{
	region_remove(mr->context, mr->lkey, &(struct region){ 0 });
}
