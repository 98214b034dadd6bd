// SPDX-License-Identifier: MIT
#include "objects.h"

#include <stdlib.h>

#include "space.h"

#define REMEMBERED 1024
#define BATCH 64
#define GROWTH 16

struct object *object_buckets[2][1 << BUCKET_BITS];
struct object *numbered_buckets[1 << BUCKET_BITS];
struct growing_table *growing_table;
struct live_state no_live_state = { .send.untracked = 1, .recv.untracked = 1 };

static struct {
	uint32_t serials[KIND_COUNT];
	bool adopted[KIND_COUNT];
	size_t numerous; /* how many objects of those kinds have a bucket */
	struct object *free;
	struct object *unused;
	unsigned int unused_count;
	struct object *first_destroyed;
	struct object *last_destroyed;
	unsigned int destroyed;
} objects;

struct object *object_find_surely(enum kind kind, const void *pointer)
{
	struct object *object = object_find(kind, pointer);

	if (object)
		return object;

	struct saved_state saved_state = tracer_lock();

	object = object_find(kind, pointer);
	tracer_unlock(saved_state);
	return object;
}

bool kind_was_adopted(enum kind kind)
{
	return load_relaxed(objects.adopted[kind]);
}

/* Side by side, so that a program with thousands of QPs touches few pages for them. */
static struct object *take_unused(void)
{
	if (!objects.unused_count && !self.avoids_malloc) {
		objects.unused =
			aligned_alloc(_Alignof(struct object), BATCH * sizeof(struct object));
		objects.unused_count = objects.unused ? BATCH : 0;
	}
	return objects.unused_count ? &objects.unused[--objects.unused_count] : NULL;
}

struct object *object_new(enum kind kind, const void *pointer)
{
	struct saved_state saved_state = tracer_lock();
	struct object *object = objects.free ?: take_unused();

	if (objects.free)
		objects.free = object->later;
	if (object) {
		*object = (struct object){
			.pointer = pointer,
			.kind = kind,
			.serial = ++objects.serials[kind] ?: ++objects.serials[kind],
			.epoch = tracer.epoch,
			.live = &no_live_state,
		};
	}
	tracer_unlock(saved_state);
	return object;
}

/* Its own links stay, so that a reader who is passing through it goes on. */
static void unlink_number(struct object *object)
{
	struct object **link = numbered_bucket(object->context, object->number);

	while (*link && *link != object)
		link = &(*link)->next_numbered;
	if (*link)
		store_release(*link, object->next_numbered);
}

static void unlink_address(struct object *object)
{
	struct object **link = object_bucket(object->kind, object->pointer);

	while (*link && *link != object)
		link = &(*link)->next;
	if (!*link)
		return;
	store_release(*link, object->next);
	objects.numerous -= is_numerous(object->kind);
}

static void live_state_free(struct object *object)
{
	struct live_state *live = object->live;

	if (live == &no_live_state)
		return;
	store_relaxed(object->live, &no_live_state);
	if (live->send.slots.offset)
		space_free(BLOCK_SLOTS, space_at(live->send.slots.offset));
	if (live->recv.slots.offset)
		space_free(BLOCK_SLOTS, space_at(live->recv.slots.offset));
	space_free(BLOCK_LIVE_STATE, &live->block);
}

static void release(struct object *object)
{
	unlink_address(object);
	unlink_number(object);
	if (object->epoch == tracer.epoch) {
		keep_trim(&object->kept, 0);
		keep_trim(&object->facts, 0);
		live_state_free(object);
		if (tracer.segment && tracer.segment->forgotten < object->died)
			store_relaxed(tracer.segment->forgotten, object->died);
	}
	free(object->patched);
	free(object->scratch);
	object->later = objects.free;
	objects.free = object;
}

static void destroy_locked(struct object *object)
{
	if (!object->alive_in)
		return;
	store_release(object->alive_in, 0);
	object->died = ticks_now(tracer.source);
	if (object->epoch == tracer.epoch)
		live_state_free(object);
	object->live = &no_live_state;

	if (objects.destroyed++)
		objects.last_destroyed->later = object;
	else
		objects.first_destroyed = object;
	objects.last_destroyed = object;
	if (objects.destroyed > REMEMBERED) {
		struct object *oldest = objects.first_destroyed;

		objects.first_destroyed = oldest->later;
		objects.destroyed--;
		release(oldest);
	}
}

void object_destroy(struct object *object)
{
	struct saved_state saved_state = tracer_lock();

	destroy_locked(object);
	tracer_unlock(saved_state);
}

/* The program's object lives on in a forked child, and so does what we patched into it. */
static void inherit(struct object *object, struct object *parents)
{
	object->serial = parents->serial;
	object->unmatched |= parents->unmatched;
	object->send_ops = parents->send_ops;
	object->live->serial = parents->serial;
	if (parents->patched) {
		free(object->patched);
		object->patched = parents->patched;
		parents->patched = NULL;
	}
}

static void link_number(struct object *object)
{
	enum kind kind = object->kind == KIND_WQ ? KIND_QP : object->kind;
	struct object *previous = object_find_numbered(object->context, kind, object->number);
	struct object **bucket = numbered_bucket(object->context, object->number);

	object->numbered_as = kind;
	store_relaxed(object->next_numbered, *bucket);
	store_release(*bucket, object);
	if (previous)
		unlink_number(previous);
}

static void link_address(struct object *object)
{
	struct object **bucket = object_bucket(object->kind, object->pointer);

	store_relaxed(object->next, *bucket);
	store_release(*bucket, object);
}

/*
 * A reader without the lock may miss an object meanwhile, or still be in the old table, which
 * stays.
 */
static void grow_table(void)
{
	struct object **old = growing_table ? growing_table->buckets : object_buckets[0];
	size_t count = growing_table ? growing_table->mask + 1 : COUNT(object_buckets[0]);

	if (objects.numerous <= count || self.avoids_malloc)
		return;

	struct growing_table *larger = calloc(1, sizeof(*larger) + GROWTH * count * sizeof(void *));

	if (!larger)
		return;
	larger->mask = GROWTH * count - 1;
	store_release(growing_table, larger);
	for (size_t i = 0; i < count; i++) {
		for (struct object **link = &old[i], *object; (object = *link);) {
			if (!is_numerous(object->kind)) {
				link = &object->next;
				continue;
			}
			store_release(*link, object->next);
			link_address(object);
		}
	}
}

static void link_object(struct object *object)
{
	store_relaxed(object->alive_in, tracer.epoch);
	objects.numerous += is_numerous(object->kind);
	grow_table();
	link_address(object);
	if (object->kind == KIND_QP || object->kind == KIND_WQ || object->by_firmware)
		link_number(object);
}

void object_set_number(struct object *object, uint32_t number)
{
	struct saved_state saved_state = tracer_lock();

	unlink_number(object);
	object->number = number;
	if (object->kind == KIND_QP)
		object->live->number = number;
	link_number(object);
	tracer_unlock(saved_state);
}

struct object *object_insert(struct object *object)
{
	struct saved_state saved_state = tracer_lock();
	struct object *old = object_find(object->kind, object->pointer);

	if (object->adopted && object_alive(old)) {
		release(object);
		tracer_unlock(saved_state);
		return old;
	}
	if (object->adopted && old && old->alive_in)
		inherit(object, old);
	else if (object->adopted)
		store_relaxed(objects.adopted[object->kind], true);
	link_object(object);
	if (old) {
		unlink_address(old);
		destroy_locked(old);
	}
	tracer_unlock(saved_state);
	return object;
}
