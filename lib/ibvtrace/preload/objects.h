/* SPDX-License-Identifier: MIT */
/*
 * What we know of each of the program's objects, found by its address without a lock.
 *
 * A struct object is reused but never freed, so a reader that races with a change sees a wrong
 * object at worst, and tells that from its key.
 */
#pragma once

#include "keep.h"

#define BUCKET_BITS 16

struct context_state;
struct direct_queue;

struct object {
	/* What the data path reads comes first. */
	_Alignas(64) const void *pointer;
	struct object *next;
	uint32_t alive_in; /* the epoch, or 0 once destroyed */
	uint32_t serial;
	uint8_t kind;
	uint8_t qp_type;
	uint16_t max_send_sge; /* how many SGEs may be read */
	uint16_t max_recv_sge;
	uint8_t numbered_as; /* the kind under which `number` finds it */
	bool connected;	     /* its requests name no peer, so they can take the fast path */
	struct context_state *context; /* for queues: the provider's own functions */
	struct live_state *live;       /* never NULL, though perhaps not in the segment */
	struct object *next_numbered;
	uint32_t number; /* of a QP or WQ; of others, the firmware's, where that is known */
	uint32_t epoch;	 /* of the segment that `live` and `kept` are in */

	struct object *send_cq;
	struct object *recv_cq;
	struct object *srq;
	struct direct_queue *direct[2]; /* its ring, or a QP's send and receive rings */
	void *patched;			/* what we replaced in the object itself; from calloc() */
	void *scratch;			/* from malloc() */
	uint32_t unacked;		/* asynchronous or CM events */
	uint32_t unacked_cq_events;
	uint32_t send_ops; /* the ibv_wr_*() calls that a QP was created with */
	uint32_t pd;	   /* the serial of a QP's PD */
	uint8_t port;
	uint8_t access;	     /* what a QP lets its peer do */
	bool has_own_memory; /* the program gave a CQ its memory, which may be a GPU's */
	bool compressed;     /* a CQ may compress its entries */
	bool adopted;
	bool unmatched; /* completions cannot be matched with the requests of this CQ or QP */
	bool extended;	/* this and the next two are as in struct queue_shape */
	bool maybe_extended;
	bool by_firmware;
	bool kept_refusal;
	bool kept_error;
	struct kept_list kept;
	struct kept_list facts;
	uint64_t died;
	struct object *later; /* among the destroyed, or the free */
};

/* Stands in for the live state of an object that has none in the segment. */
extern struct live_state no_live_state __attribute__((visibility("hidden")));

extern struct object *object_buckets[2][1 << BUCKET_BITS] __attribute__((visibility("hidden")));
extern struct object *numbered_buckets[1 << BUCKET_BITS] __attribute__((visibility("hidden")));

ALWAYS_INLINE size_t bucket_of(uint64_t key)
{
	return key * 0x9e3779b97f4a7c15 >> (64 - BUCKET_BITS);
}

/* For regions, windows and addresses, of which there may be millions. NULL while they are few. */
struct growing_table {
	size_t mask;
	struct object *buckets[];
};

extern struct growing_table *growing_table __attribute__((visibility("hidden")));

static inline bool is_numerous(enum kind kind)
{
	return kind == KIND_MR || kind == KIND_MW || kind == KIND_AH;
}

/*
 * Other objects do not lengthen the chains of the data path. Queues and regions that are near each
 * other get buckets that are, which the cache likes.
 */
ALWAYS_INLINE struct object **object_bucket(enum kind kind, const void *pointer)
{
	uintptr_t address = (uintptr_t)pointer;

	if (kind == KIND_QP || kind == KIND_CQ || kind == KIND_SRQ)
		return &object_buckets[1][((address >> 8) + (address >> 24) * 40503) %
					  (1 << BUCKET_BITS)];

	struct growing_table *table = is_numerous(kind) ? load_acquire(growing_table) : NULL;

	if (table)
		return &table->buckets[((address >> 6) +
					((address >> 16) * 0x9e3779b97f4a7c15 >> 32)) &
				       table->mask];
	return &object_buckets[0][bucket_of(address)];
}

/* The object at an address, alive or not. Without the lock, it can miss one that is there. */
ALWAYS_INLINE struct object *object_find(enum kind kind, const void *pointer)
{
	struct object *object = load_acquire(*object_bucket(kind, pointer));

	while (likely(object) &&
	       unlikely(load_relaxed(object->pointer) != pointer || object->kind != kind))
		object = load_acquire(object->next);
	return object;
}

ALWAYS_INLINE bool object_alive(const struct object *object)
{
	return likely(object) && likely(load_acquire(object->alive_in) == tracer.epoch);
}

ALWAYS_INLINE struct object **numbered_bucket(const struct context_state *context, uint32_t number)
{
	return &numbered_buckets[bucket_of((uintptr_t)context + number)];
}

/* The object with a number, alive or not; with the same caveat. KIND_QP finds WQs too. */
ALWAYS_INLINE struct object *object_find_numbered(const struct context_state *context,
						  enum kind kind, uint32_t number)
{
	struct object *object = load_acquire(*numbered_bucket(context, number));

	while (likely(object) && unlikely(object->number != number || object->context != context ||
					  object->numbered_as != kind))
		object = load_acquire(object->next_numbered);
	return object;
}

/* Does not miss. */
struct object *object_find_surely(enum kind kind, const void *pointer);

/* A new object, which others cannot find until object_insert(). NULL if memory is out. */
struct object *object_new(enum kind kind, const void *pointer);

/*
 * Replaces whatever was at the object's address. If `adopted` and another thread got there first,
 * the object is freed and the other one returned.
 */
struct object *object_insert(struct object *object);

/* Lets object_find_numbered() find an object of a known context by this number alone. */
void object_set_number(struct object *object, uint32_t number);

/* Marks an object as destroyed. It is remembered for a while, in case the program uses it again. */
void object_destroy(struct object *object);

/* Whether objects of this kind are known to come from calls that we do not see. */
bool kind_was_adopted(enum kind kind);
