// SPDX-License-Identifier: MIT
/* Keeping the lists of direct queues, and deciding how much of each can be seen. */
#include "queues.h"

#include <linux/futex.h>
#include <linux/membarrier.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../queue.h"
#include "../track.h"
#include "calls.h"

#define SPINS 200
#define PAUSE_NS 20000

__thread struct worker_creation *worker_creation;
struct queue_group ungrouped = { .in_use = true };
struct queue_group *all_groups = &ungrouped;

/* The lock and the lists of a group from before a fork are the parent's, in any state. */
static void leave_parent(struct queue_group *group)
{
	if (group->epoch == tracer.epoch)
		return;
	group->all = group->cqs = (struct queue_list){ 0 };
	group->busiest = NULL;
	group->send_cq_count = 0;
	group->owner = NULL;
	group->began = 0;
	group->locked = 0;
	store_release(group->epoch, tracer.epoch);
}

/* Returns an empty group, or NULL if memory is out. */
static struct queue_group *group_new(void)
{
	long barriers = syscall(SYS_membarrier, MEMBARRIER_CMD_QUERY, 0);
	struct saved_state saved_state = tracer_lock();
	struct queue_group *group = all_groups;

	while (group && group->in_use)
		group = group->next;
	if (!group && (group = aligned_alloc(_Alignof(struct queue_group), sizeof(*group)))) {
		*group = (struct queue_group){ .next = all_groups };
		store_release(all_groups, group);
	}
	if (group) {
		leave_parent(group);
		group->in_use = true;
		group->compressed = false;
		group->idle_calls = 0;
		group->owner = NULL;
		group->may_have_owner = barriers > 0 && barriers & MEMBARRIER_CMD_PRIVATE_EXPEDITED;
	}
	tracer_unlock(saved_state);
	return group;
}

void group_release(struct queue_group *group)
{
	struct saved_state saved_state = tracer_lock();

	leave_parent(group);
	tracer_unlock(saved_state);
	group_lock(group);
	for (uint32_t i = group->all.count; i--;)
		queue_remove(group->all.at[i]);
	group_unlock(group);
	store_release(group->in_use, false);
}

/* The holder may be waiting for the recorder, or for this very CPU, so spinning is not enough. */
COLD void group_wait(struct queue_group *group)
{
	int error = errno;

	for (int i = 0; i < SPINS; i++) {
		if (!load_relaxed(group->locked))
			return;
	}
	syscall(SYS_futex, &group->locked, FUTEX_WAIT_PRIVATE, 1,
		&(struct timespec){ .tv_nsec = PAUSE_NS });
	errno = error;
}

NOINLINE void queue_read(struct direct_queue *queue)
{
	struct queue_group *group = queue->group;

	if (!group->began)
		group->time = group->began = ticks_now(tracer.source);
	queue->reader->read(queue);
}

/* The word of a queue that is paused or gone is one of ours, which never changes. */
static void copy_word(struct queue_group *group, unsigned int index,
		      const struct direct_queue *queue)
{
	static const uint32_t still;
	bool is_in_ring = queue && queue->word != &queue->seen;

	store_relaxed(group->words[index].word, is_in_ring ? queue->word : &still);
	store_relaxed(group->words[index].seen, is_in_ring ? queue->seen : 0);
}

ALWAYS_INLINE void copy_words(struct queue_group *group)
{
	uint32_t count = group->cqs.count < MOST_WORDS ? group->cqs.count : 0;

	copy_word(group, 0, group->busiest);
	for (uint32_t i = 0; i < count; i++)
		copy_word(group, 1 + i, group->cqs.at[i]);
	store_release(group->words_before, 1 + (count ? group->send_cq_count : 0));
	store_release(group->words_after, 1 + count);
	/* With too many CQs, no copies stand for them, and the first word is made to differ. */
	if (unlikely(count != group->cqs.count))
		store_relaxed(group->words[0].seen, ~load_relaxed(*group->words[0].word));
}

void group_unlock(struct queue_group *group)
{
	copy_words(group);
	group->began = group->caller = 0;
	store_release(group->locked, 0);
}

/*
 * An idle progress call must cost next to nothing, so a group's owner looks at the rings' words
 * with no atomic operation and no fence. Whoever takes a word away pays instead: membarrier() is a
 * fence on the owner's CPU, after which the owner is either seen to be looking, or will miss that
 * word.
 */
void group_wait_for_owner(struct queue_group *group)
{
	copy_words(group);
	if (!group->owner || group->owner == &self)
		return;
	syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0);
	syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0);
	while (load_acquire(group->owner_is_looking))
		group_wait(group);
}

static bool list_add(struct queue_list *list, struct direct_queue *queue)
{
	if (list->count == list->capacity) {
		uint32_t capacity = 2 * list->capacity ?: 8;
		void *larger = reallocarray(list->at, capacity, sizeof(void *));

		if (!larger)
			return false;
		list->at = larger;
		list->capacity = capacity;
	}
	list->at[list->count] = queue;
	store_relaxed(list->count, list->count + 1);
	return true;
}

/* A CQ's place in the list of CQs, or that list's length. */
static uint32_t place_among_cqs(const struct queue_group *group, const struct direct_queue *cq)
{
	uint32_t place = 0;

	while (place < group->cqs.count && group->cqs.at[place] != cq)
		place++;
	return place;
}

void queue_remove(struct direct_queue *queue)
{
	struct queue_group *group = queue->group;
	struct direct_queue *last = group->all.at[group->all.count - 1];
	uint32_t place = place_among_cqs(group, queue);

	group->all.at[queue->place] = last;
	last->place = queue->place;
	store_relaxed(group->all.count, group->all.count - 1);
	if (place < group->cqs.count) {
		group->send_cq_count -= place < group->send_cq_count;
		for (group->cqs.count--; place < group->cqs.count; place++)
			group->cqs.at[place] = group->cqs.at[place + 1];
	}
	if (group->busiest == queue)
		group->busiest = NULL;
	for (size_t i = 0; i < COUNT(queue->object->direct); i++) {
		if (queue->object->direct[i] == queue)
			queue->object->direct[i] = NULL;
	}
	if (queue->word != &queue->seen)
		group_wait_for_owner(group);
	free(queue);
}

void queue_announce(const struct direct_queue *queue)
{
	struct object *object = queue->object;
	direct_queue_event event = {
		.head = { .event = EVENT_direct_queue, .depth = self.depth },
		.qp = object->kind == KIND_QP ? object->serial : 0,
		.cq = object->kind == KIND_CQ ? object->serial : 0,
		.srq = object->kind == KIND_SRQ ? object->serial : 0,
		.visibility = queue->visibility,
		.entries = queue->ring.ring_addr ? 1U << queue->ring.log_entries : 0,
		.send_cq = serial_of(object->send_cq),
		.recv_cq = serial_of(object->recv_cq),
	};

	GROUP_SET(&event, ring_addr, queue->ring);
	publish_fact(&event.head, sizeof(event), NULL, 0, &object->facts);
}

void queue_unfollow(struct direct_queue *queue, enum visibility visibility)
{
	bool was_in_ring = queue->word != &queue->seen;

	queue->visibility = visibility;
	queue->word = &queue->seen;
	queue->paused_word = NULL;
	if (was_in_ring)
		group_wait_for_owner(queue->group);
	queues_bypass(queue->object);
}

void group_found_compression(struct queue_group *group)
{
	group->compressed = true;
	for (uint32_t i = 0; i < group->all.count; i++) {
		struct direct_queue *queue = group->all.at[i];

		if (queue->visibility != VISIBILITY_FOLLOWED)
			continue;
		queue_unfollow(queue, VISIBILITY_SAMPLED);
		if (queue == queue->object->direct[0])
			queue_announce(queue);
	}
}

/*
 * To find a shared futex, the kernel takes hold of its page. That fails for a device's memory, and
 * for a GPU's addresses, and touches neither. Every seccomp filter allows this call.
 */
static bool is_host_memory(uint64_t address)
{
	return !address || syscall(SYS_futex, address & ~3ULL, FUTEX_WAKE, 0) >= 0;
}

static bool is_in_host_memory(const struct direct_ring *ring)
{
	return !ring->ring_format ||
	       (is_host_memory(ring->ring_addr) && is_host_memory(ring->doorbell_addr) &&
		is_host_memory(ring->ring_addr + ring_bytes(ring) - 1));
}

/* The group that follows a CQ. While a worker is created, a QP's rings can come before its CQs'. */
static struct queue_group *group_following(const struct object *cq)
{
	const struct direct_queue *queue = cq ? cq->direct[0] : NULL;

	if (queue)
		return queue->visibility == VISIBILITY_FOLLOWED ? queue->group : NULL;
	if (worker_creation && !worker_creation->group)
		worker_creation->group = group_new();
	return worker_creation ? worker_creation->group : NULL;
}

/* UCX creates its CQs and SRQs with the worker, but most QPs later, and on any thread. */
static struct queue_group *choose_group(const struct object *object)
{
	struct queue_group *group = group_following(object->send_cq ?: object->recv_cq);

	return group == group_following(object->recv_cq ?: object->send_cq) ? group : NULL;
}

static struct direct_queue *add_ring(struct queue_group *group, struct object *object,
				     const struct direct_setup *setup, int which)
{
	struct direct_queue *queue = aligned_alloc(_Alignof(struct direct_queue), sizeof(*queue));

	if (!queue || !list_add(&group->all, queue)) {
		free(queue);
		return NULL;
	}
	*queue = (struct direct_queue){
		.word = &queue->seen,
		.ring = setup->rings[which],
		.reader = setup->reader,
		.object = object,
		.group = group,
		.place = group->all.count - 1,
		.visibility = setup->visibility,
	};
	object->direct[which] = queue;
	if (setup->visibility != VISIBILITY_FOLLOWED)
		queue_unfollow(queue, setup->visibility);
	else if (queue->ring.doorbell_addr)
		queue->word = (const uint32_t *)queue->ring.doorbell_addr;
	queue->seen = setup->is_new ? *queue->word : 0;
	return queue;
}

static void note_send_cq(const struct direct_queue *queue)
{
	struct queue_group *group = queue->group;
	const struct object *cq = queue->object->send_cq;
	uint32_t place = cq ? place_among_cqs(group, cq->direct[0]) : 0;

	if (!cq || place < group->send_cq_count || place == group->cqs.count)
		return;
	group->cqs.at[place] = group->cqs.at[group->send_cq_count];
	group->cqs.at[group->send_cq_count++] = cq->direct[0];
}

static void start_following(struct direct_queue *queue)
{
	struct queue_group *group = queue->group;

	note_send_cq(queue);
	if (queue->object->kind != KIND_CQ)
		return;
	list_add(&group->cqs, queue);
	for (uint32_t i = 0; i < group->all.count; i++)
		note_send_cq(group->all.at[i]);
	/* The last word of its first entry. UCX may mark the entries as empty only after this. */
	queue->word =
		(const uint32_t *)(queue->ring.ring_addr + (1U << queue->ring.log_stride)) - 1;
	queue->seen = *queue->word;
}

static void add_object(struct object *object, struct direct_setup *setup)
{
	struct queue_group *group = choose_group(object);

	if (!setup->is_kernels &&
	    (!is_in_host_memory(&setup->rings[0]) || !is_in_host_memory(&setup->rings[1])))
		setup->visibility = VISIBILITY_DEVICE_MEMORY;
	if (setup->visibility == VISIBILITY_DEVICE_MEMORY ||
	    setup->visibility == VISIBILITY_UNDECODED)
		setup->rings[0].ring_format = setup->rings[1].ring_format = RING_NONE;
	if (setup->visibility == VISIBILITY_FOLLOWED && (!group || group->compressed))
		setup->visibility = VISIBILITY_SAMPLED;
	group = group ?: &ungrouped;

	struct saved_state saved_state = tracer_lock();

	leave_parent(group);
	tracer_unlock(saved_state);
	group_lock(group);

	struct direct_queue *queue = add_ring(group, object, setup, 0);

	if (queue && setup->rings[1].ring_format)
		add_ring(group, object, setup, 1);
	if (queue)
		queue_announce(queue);
	if (queue && setup->visibility == VISIBILITY_FOLLOWED)
		start_following(queue);
	if (setup->visibility == VISIBILITY_COMPRESSED && group != &ungrouped)
		group_found_compression(group);
	group_unlock(group);
}

void direct_add(struct object *object, struct direct_setup setup)
{
	if (!object_alive(object) || !object->context || object->direct[0] || !thread_enter())
		return;

	struct saved_state saved_state = save_state();

	observe_calls();
	add_object(object, &setup);
	restore_state(saved_state);
	thread_leave();
}
