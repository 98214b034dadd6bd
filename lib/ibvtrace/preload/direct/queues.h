/* SPDX-License-Identifier: MIT */
/*
 * The queues that a program drives itself. There is no call for a post or a poll, so we read their
 * rings, and never write them.
 *
 * UCX reuses a place in a ring only inside ucp_worker_progress(). So the queues of a UCX worker are
 * followed: read around that call, entry by entry. Any other queue is only sampled.
 */
#pragma once

#include "../objects.h"
#include "ibvtrace/direct_ring.h"

struct direct_queue;

/* What a provider that can read its rings gives. */
struct ring_reader {
	/* Publishes a queue's new entries, and sets its `word` and `seen`. It is under the lock. */
	void (*read)(struct direct_queue *queue);
	/*
	 * Gives the serial of an AH that stands for a destination in one of the queue's requests.
	 */
	uint32_t (*name_address)(const void *address, void *queue);
};

struct direct_queue {
	/*
	 * The ring has news when this word no longer holds `seen`. It points to `seen` if paused.
	 */
	_Alignas(64) const uint32_t *word;
	uint32_t seen;
	uint32_t next; /* the index of the first entry that has not been read */
	struct direct_ring ring;
	const struct ring_reader *reader;
	struct object *object;
	struct queue_group *group;

	const uint32_t *paused_word;
	uint32_t place; /* in its group's list of all */
	uint32_t link;	/* the reader's: the next entry of a linked list */
	uint8_t visibility;
	bool failed;	       /* a sample has found a failure */
	uint64_t address_hash; /* the reader's: the last destination, and the AH for it */
	uint32_t address_serial;
};

struct queue_list {
	struct direct_queue **at;
	uint32_t count;
	uint32_t capacity;
};

/* Room for the CQs of three transports on ten devices. */
#define MOST_WORDS 64

/* The queues of one UCX worker, or all that have none. Groups are reused, but never freed. */
struct queue_group {
	_Alignas(64) const void *worker;
	struct queue_group *next_in_bucket;
	unsigned int (*progress)(void *worker);
	uint64_t idle_calls;
	uint32_t epoch; /* a forked child has none of its parent's rings */

	/*
	 * The first thread to make progress looks for news without the lock, in these copies of the
	 * queues' words. The first `words_before` matter before a progress call, and all after one.
	 */
	bool owner_is_looking;
	uint8_t words_before;
	uint8_t words_after;
	const struct thread *owner;
	struct {
		const uint32_t *word;
		uint32_t seen;
	} words[MOST_WORDS];

	uint32_t locked;
	uint32_t turn;
	bool may_have_owner;
	bool compressed;
	bool in_use;
	uint64_t caller; /* where the holder of the lock was called from, if it is polling; or 0 */
	uint64_t began;	 /* when the holder of the lock first found news; 0 before that */
	uint64_t time;	 /* of its last record */
	struct direct_queue *busiest; /* the last to show many requests at once */
	struct queue_list all;
	struct queue_list cqs; /* the followed ones, with those of send queues first */
	uint32_t send_cq_count;
	struct queue_group *next;
};

/* Set while this thread creates a worker. The group comes with the worker's first queue. */
struct worker_creation {
	struct queue_group *group;
};

extern __thread struct worker_creation *worker_creation
	__attribute__((tls_model("initial-exec"), visibility("hidden")));

/* Forgets the queues that a worker has left behind, and lets its group be used again. */
void group_release(struct queue_group *group);

void group_wait(struct queue_group *group);

/*
 * It is no mutex, whose unlocking is a second atomic operation. The thread must be in THREAD_BUSY.
 */
ALWAYS_INLINE void group_lock(struct queue_group *group)
{
	while (unlikely(__atomic_exchange_n(&group->locked, 1, __ATOMIC_ACQUIRE)))
		group_wait(group);
}

void group_unlock(struct queue_group *group);

ALWAYS_INLINE bool queue_has_news(const struct direct_queue *queue)
{
	return load_relaxed(*queue->word) != queue->seen;
}

ALWAYS_INLINE bool queue_is_followed(const struct direct_queue *queue)
{
	return queue && queue->visibility == VISIBILITY_FOLLOWED && !queue->paused_word;
}

/*
 * Reading the clock for each entry would double its cost. They still get ticks of their own, which
 * keeps them in order in a snapshot.
 */
ALWAYS_INLINE uint64_t group_next_time(struct queue_group *group)
{
	return ++group->time;
}

void queue_read(struct direct_queue *queue);

ALWAYS_INLINE void read_news(const struct queue_list *list)
{
	for (uint32_t i = 0; i < list->count; i++) {
		if (unlikely(queue_has_news(list->at[i])))
			queue_read(list->at[i]);
	}
}

/* What a provider has learnt of a QP, CQ or SRQ. A CQ's or an SRQ's ring is the first. */
struct direct_setup {
	struct direct_ring rings[2];
	enum visibility visibility; /* the most that can be seen */
	const struct ring_reader *reader;
	/* The kernel has mapped the ring from its own pages, so it is in host memory. */
	bool is_kernels;
	bool is_new; /* nothing was posted yet, whatever the doorbell record holds */
};

/* Call this after the return of the call that told of the rings. A second time, it does nothing. */
void direct_add(struct object *object, struct direct_setup setup);

/* Stops following a group, one of whose CQs has compressed entries. It needs the lock. */
void group_found_compression(struct queue_group *group);
