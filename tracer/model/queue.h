/* SPDX-License-Identifier: MIT */
/* The outstanding requests of one queue, oldest first. */
#pragma once

#include "ibvtrace/record.h"
#include "ibvtrace/semantics.h"

/* Where a call was made. See struct record. */
struct place {
	uint64_t caller;
	int32_t up;
};

/* When and where something was done. The time is 0 if it never was. */
struct mark {
	uint64_t time;
	struct place place;
};

#define PSN_BITS 0xffffff

struct finding;

struct request {
	struct mark posted;
	uint64_t wr_id;
	uint64_t length;
	uint64_t remote_addr;
	union {
		uint64_t remote_qkey;
		uint64_t dc_key;
	};
	uint64_t messages; /* its QP's receives, or sends that take one, up to and with this */
	uint32_t tid;
	uint32_t number;
	uint32_t present; /* as in its record */
	uint32_t rkey;
	uint32_t ah;
	uint32_t remote_qpn;
	uint32_t first_psn; /* this and `has_psns` are set only if the model follows sends */
	int32_t opcode;
	int32_t num_sge;
	uint8_t send_flags;
	uint8_t traits;	   /* those of its opcode; a receive has none */
	uint8_t sge_count; /* how many are known */
	bool is_send;
	bool signaled;
	bool done;
	bool has_psns;
	bool accepted; /* it is known not to have been refused */
	struct sge first_sge;
	struct sge *sges;	 /* all of them, if there are several */
	struct finding *finding; /* for the rules alone: what they have against it */
};

/* Whether it has any of the traits. */
static inline bool request_is(const struct request *request, unsigned int traits)
{
	return request->traits & traits;
}

/* It was read from a ring some time after its post, and `wr_id` is the index of its WQE. */
static inline bool request_is_direct(const struct request *request)
{
	return request->present & IS_DIRECT;
}

static inline const struct sge *request_sges(const struct request *request)
{
	return request->sges ?: &request->first_sge;
}

/* The copy owns nothing, and so has only the first SGE. */
static inline void request_copy(struct request *copy, const struct request *request)
{
	*copy = *request;
	copy->sges = NULL;
	copy->sge_count = copy->sge_count > 0;
}

/*
 * Past its depth and this, a queue forgets its oldest requests: some drivers take unsignaled sends
 * for ever, and a lost completion would keep its request for ever.
 */
#define QUEUE_SLACK 8192

struct queue {
	struct request *requests; /* a ring */
	size_t capacity;
	size_t first;
	size_t count; /* with those that are done, but behind one that is not */
	size_t outstanding;
	uint32_t depth; /* 0 if it is not known */
	uint32_t max_sge;
	bool uncertain;	 /* some request or completion could not be accounted for */
	bool direct;	 /* the program writes its entries itself */
	bool unseen;	 /* it is direct, and its entries are not followed */
	bool overlapped; /* threads have posted at once, so the order is not known */
	uint64_t last_completion;
	uint32_t poller;       /* the thread that polled the last completion */
	struct queue *removed; /* if set, gets a copy of each request that leaves uncompleted */
};

static inline struct request *queue_at(const struct queue *queue, size_t index)
{
	return &queue->requests[(queue->first + index) & (queue->capacity - 1)];
}

/* Declares `each`: every outstanding request. */
#define queue_for_each(each, queue) \
	for (struct request *each = queue_after(queue, NULL); each; each = queue_after(queue, each))

struct request *queue_after(const struct queue *queue, const struct request *request);

void queue_make_room(struct queue *queue);

/* Returns a request to fill in. */
static inline struct request *queue_push(struct queue *queue)
{
	if (queue->count == queue->capacity || queue->count >= QUEUE_SLACK)
		queue_make_room(queue);
	queue->outstanding++;
	return queue_at(queue, queue->count++);
}

/* The request that a completion is for, or NULL. */
struct request *queue_match(const struct queue *queue, const completion_event *completion);

/* Moves a completed request into `out`, and retires the unsignaled ones before it. */
void queue_take(struct queue *queue, struct request *request, struct request *out);

/*
 * Does the work of queue_match() and queue_take() for the usual success, which is that of the
 * oldest request. Returns it, valid until the next push; or else NULL, having changed nothing.
 */
static inline struct request *queue_take_oldest(struct queue *queue, uint32_t number)
{
	struct request *oldest = queue->count ? queue_at(queue, 0) : NULL;

	if (!oldest || oldest->number != number || oldest->sges ||
	    queue->outstanding != queue->count)
		return NULL;
	queue->outstanding = --queue->count;
	queue->first = queue->count ? queue->first + 1 : 0;
	return oldest;
}

/* Moves out the newest request of a thread, or returns false. */
bool queue_take_back(struct queue *queue, uint32_t tid, struct request *out);

/* Retires the requests before a number: the unsignaled ones, or `all`. */
void queue_retire_before(struct queue *queue, uint32_t number, bool all);

void queue_clear(struct queue *queue);
void request_clear(struct request *request);
