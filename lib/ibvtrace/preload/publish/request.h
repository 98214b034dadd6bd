/* SPDX-License-Identifier: MIT */
/*
 * Publishing work requests. A provider turns what it sees into a struct request, and post_request()
 * writes the queue's slot, the record and the counters. This is the hottest path there is, so all
 * of it is inline: what a caller passes as a constant costs nothing.
 */
#pragma once

#include "../buffers/buffers.h"
#include "../inject/inject.h"
#include "../queue.h"
#include "../ring.h"
#include "../track.h"
#include "ibvtrace/request.h"
#include "ibvtrace/slot.h"

#define MOST_RECORDED_SGES ((RECORD_MAX - sizeof(ibv_post_send_event)) / sizeof(struct sge))

/* A list of more than `readable` SGEs may not really have them, and leaves the length unknown. */
ALWAYS_INLINE void request_set_sges(struct request *request, const struct ibv_sge *list, int count,
				    unsigned int readable)
{
	bool whole = !count || (list && (count == 1 || (unsigned int)count <= readable));

	request->sges = list;
	request->sge_count = whole ? count : 0;
	request->parts |= whole ? HAS_LENGTH : 0;
	request->length = 0;
	for (uint32_t i = 0; i < request->sge_count; i++)
		request->length += list[i].length;
}

/* The requests that one call posts to one queue, or those of them that were refused. */
struct post {
	struct object *object;
	struct work_queue *queue;
	enum queue_side side;
	enum event_id event;
	bool fast;	 /* post_begin_fast() has made the checks, and taken the slot */
	bool shared;	 /* other threads post to this queue too */
	bool overlapped; /* and one of them is doing so now */
	uint32_t count;
	uint64_t last;	    /* the number of the last request */
	struct slot *slot;  /* and its slot, or NULL */
	void *record;	    /* and its record, or NULL */
	uint64_t time;	    /* if not 0, it stamps every request instead of the clock */
	uint64_t bytes[2];  /* sent and read */
	struct fault fault; /* what --inject does to it */
};

/* The event says which queue is meant, and of which kind of object. */
ALWAYS_INLINE enum kind kind_posted_to(enum event_id event)
{
	if (event == EVENT_ibv_post_srq_recv)
		return KIND_SRQ;
	return event == EVENT_ibv_post_wq_recv ? KIND_WQ : KIND_QP;
}

ALWAYS_INLINE struct post post_to(struct object *object, enum event_id event)
{
	struct live_state *live = load_relaxed(object->live);

	if (event == EVENT_ibv_post_send)
		return (struct post){ object, &live->send, QUEUE_SEND, event };
	return (struct post){ object, &live->recv, QUEUE_RECV, event };
}

/*
 * If this returns true, publish the requests, call thread_leave(), hand them to the provider, and
 * call post_end(). Otherwise call post_missed().
 */
ALWAYS_INLINE bool post_begin(struct post *post, void *queue, enum event_id event)
{
	if (unlikely(!thread_enter()))
		return false;

	struct object *object = object_get(kind_posted_to(event), queue);

	if (unlikely(!object || !object->context)) {
		thread_leave();
		return false;
	}
	*post = post_to(object, event);
	post->shared = side_shared(&post->queue->poster);
	if (post->shared)
		post->overlapped = __atomic_fetch_add(&post->queue->posting, 1, __ATOMIC_ACQ_REL);
	return true;
}

/* Follows post_begin(). If this leaves an error in `fault`, the provider must not get the post. */
ALWAYS_INLINE void post_inject(struct post *post)
{
	if (likely(!tracer.injects))
		return;
	post->fault = fault_for(post->event, post->event,
				post->object->kind == KIND_QP ? post->object : NULL);
	fault_wait(post->fault.delay);
}

ALWAYS_INLINE void post_end(const struct post *post)
{
	if (post->shared)
		__atomic_fetch_sub(&post->queue->posting, 1, __ATOMIC_ACQ_REL);
}

ALWAYS_INLINE size_t request_size(enum queue_side side, bool rare)
{
	if (side == QUEUE_RECV)
		return sizeof(receive_event);
	return rare ? sizeof(ibv_post_send_event) : COMMON_SEND;
}

ALWAYS_INLINE uint64_t post_time(const struct post *post)
{
	if (post->time)
		return post->time;
	return post->shared ? ticks_after(tracer.source) : ticks_now(tracer.source);
}

/* When and where, in the slot and the record that the post has taken. */
ALWAYS_INLINE void post_stamp(const struct post *post, struct site site, uint64_t time)
{
	if (post->fast || likely(post->slot)) {
		post->slot->time = time;
		post->slot->caller = site.caller;
		post->slot->caller_up = site.up;
	}
	if (post->fast || likely(post->record))
		write_origin(post->record, site, time);
}

/*
 * The fast path, for one request with one SGE and no rare parts, from the only thread that posts to
 * its queue. If this returns true, call post_stamp(), post_fill() and thread_leave(). Reading
 * the request only between the first two keeps it in registers.
 */
ALWAYS_INLINE bool post_begin_fast(struct post *post, struct object *object, enum event_id event)
{
	if (unlikely(!thread_is_ready()) || unlikely(!tracer.has_fast_path))
		return false;
	self.state = THREAD_BUSY;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	*post = post_to(object, event);
	post->fast = true;
	if (unlikely(!ring_has_room(request_size(post->side, false) + sizeof(struct sge))) ||
	    unlikely(!queue_has_slot_for_me(post->queue))) {
		thread_leave();
		return false;
	}
	post->record = ring_begin();
	post->time = ticks_now(INLINE_TICKS);
	post->slot = queue_push_alone(post->queue, &post->last);
	return true;
}

ALWAYS_INLINE bool has_rare_parts(const struct post *post, const struct request *request)
{
	return !post->fast && request->parts & RARE_PARTS;
}

ALWAYS_INLINE void write_slot(const struct post *post, const struct request *request)
{
	struct slot *slot = post->slot;
	uint32_t sge_count = post->fast ? 1 : request->sge_count;
	bool fits = post->fast || (request->parts & HAS_LENGTH && request->length < UINT32_MAX);

	slot->wr_id = request->wr_id;
	slot->addr = sge_count ? request->sges->addr : 0;
	slot->length = fits ? request->length : UINT32_MAX;
	slot->lkey = sge_count ? request->sges->lkey : 0;
	if (!post->fast && request->parts & IS_DIRECT)
		slot->caller_up = SLOT_DIRECT;
	if (post->side == QUEUE_RECV)
		return slot_publish(slot, post->last, 0, 0, sge_count, SLOT_SIGNALED);
	slot->remote = request->remote_addr;
	slot->rkey = request->rkey;
	if (has_rare_parts(post, request) && request->parts & HAS_DATAGRAM)
		slot_set_destination(slot, request->parts, &request->extras);
	slot_publish(slot, post->last, request->opcode, request->send_flags, sge_count,
		     queue_note_send(post->queue, post->last, request->send_flags));
}

ALWAYS_INLINE size_t recorded_sges(const struct post *post, const struct request *request)
{
	if (post->fast)
		return 1;
	return request->sge_count < MOST_RECORDED_SGES ? request->sge_count : MOST_RECORDED_SGES;
}

ALWAYS_INLINE size_t record_size(const struct post *post, const struct request *request)
{
	return request_size(post->side, has_rare_parts(post, request)) +
	       recorded_sges(post, request) * sizeof(struct sge);
}

/* Sends and receives start alike. */
ALWAYS_INLINE void write_record(const struct post *post, const struct request *request)
{
	void *place = post->record;
	receive_event *event = place;
	size_t size = request_size(post->side, has_rare_parts(post, request));
	size_t count = recorded_sges(post, request);

	write_shape(place, post->event, size, count * sizeof(struct sge));
	event->head.present = request->parts | HAS_NUMBER |
			      (!post->fast && post->fault.delay ? IS_INJECTED : 0) |
			      (unlikely(load_relaxed(post->queue->untracked)) ? 0 : HAS_QUEUED);
	STORE_PAIR(event, qp, post->object->serial, number, post->last);
	event->queued = post->last - load_acquire(post->queue->freed);
	event->chained = post->count;
	event->overlapped = post->overlapped;
	event->wr_api = request->wr_api;
	event->num_sge = request->num_sge;
	if (post->side == QUEUE_RECV) {
		event->wr_id = request->wr_id;
		event->length = request->length;
	} else {
		write_send(place, request, has_rare_parts(post, request));
	}
	for (size_t i = 0; i < count; i++)
		memcpy((struct sge *)((char *)place + size) + i, &request->sges[i],
		       sizeof(struct sge));
}

ALWAYS_INLINE void count_request(struct post *post, const struct request *request)
{
	post->count++;
	if (post->side == QUEUE_RECV || (!post->fast && wr_is(request->opcode, WR_LOCAL)))
		return;
	if (request->opcode == IBV_WR_RDMA_READ) {
		post->bytes[1] += request->length;
		counter_add(&post->queue->read_bytes, request->length, post->shared);
	} else {
		post->bytes[0] += request->length;
		counter_add(&post->queue->posted_bytes, request->length, post->shared);
	}
}

ALWAYS_INLINE void post_fill(struct post *post, const struct request *request)
{
	if (post->fast || likely(post->record))
		write_record(post, request);
	if (post->fast || likely(post->slot))
		write_slot(post, request);
	count_request(post, request);
	if (post->fast || likely(post->record))
		ring_commit(post->record, record_size(post, request));
}

ALWAYS_INLINE void post_request(struct post *post, const struct request *request, struct site site)
{
	if (unlikely(tracer.checks_buffers) && post->side == QUEUE_SEND)
		buffers_look();
	post->record = ring_reserve(record_size(post, request), true);

	uint64_t time = post_time(post);

	post->slot = queue_push(post->queue, &post->last);
	post_stamp(post, site, time);
	post_fill(post, request);
	if (unlikely(tracer.checks_buffers) && !post->fault.error)
		buffers_posted(post->object, post->side, post->last, request, site);
}

/* The provider has refused the requests that `post` counts, which start with `wr_id`. */
void post_refused(struct post post, uint64_t wr_id, int status, struct site site);

/* The same after the fast path, which keeps only these across the provider's call. */
void post_refused_fast(struct object *object, enum event_id event, const struct slot *slot,
		       int status, struct site site);

/* Counts requests that pass unrecorded, as when a signal handler posts while we are busy. */
void post_missed(enum event_id event, const void *queue, uint64_t count);

/* Some of a queue's requests are missing from the records. */
static inline void post_lose(const struct post *post, uint64_t count)
{
	store_relaxed(post->queue->untracked, 1);
	count_dropped(true, count);
}
