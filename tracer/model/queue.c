// SPDX-License-Identifier: MIT
#include "queue.h"

#include <stdlib.h>

#include "base/memory.h"

#define DEEPEST (1 << 20)
#define UNKNOWN_DEPTH 65536

void request_clear(struct request *request)
{
	if (request->sges)
		free(request->sges);
	request->sges = NULL;
}

static void finish(struct queue *queue, struct request *request)
{
	request_clear(request);
	request->done = true;
	queue->outstanding--;
}

static void remove_uncompleted(struct queue *queue, struct request *request)
{
	if (queue->removed)
		request_copy(queue_push(queue->removed), request);
	finish(queue, request);
}

static void trim(struct queue *queue)
{
	for (; queue->count && queue_at(queue, 0)->done; queue->count--)
		queue->first++;
	/* Starting over keeps a shallow use of a deep queue in the cache. */
	if (!queue->count)
		queue->first = 0;
}

static void grow(struct queue *queue)
{
	size_t capacity = queue->capacity ? 2 * queue->capacity : 1;
	struct request *requests = reallocate(NULL, capacity, sizeof(*requests));

	for (size_t i = 0; i < queue->count; i++)
		requests[i] = *queue_at(queue, i);
	free(queue->requests);
	queue->requests = requests;
	queue->capacity = capacity;
	queue->first = 0;
}

void queue_make_room(struct queue *queue)
{
	size_t depth = queue->depth < DEEPEST ? queue->depth ?: UNKNOWN_DEPTH : DEEPEST;

	if (queue->count >= depth + QUEUE_SLACK) {
		queue->uncertain |= queue_at(queue, 0)->signaled;
		remove_uncompleted(queue, queue_at(queue, 0));
		trim(queue);
	}
	if (queue->count == queue->capacity)
		grow(queue);
}

static size_t index_of(const struct queue *queue, const struct request *request)
{
	return (request - queue->requests - queue->first) & (queue->capacity - 1);
}

struct request *queue_after(const struct queue *queue, const struct request *request)
{
	for (size_t i = request ? index_of(queue, request) + 1 : 0; i < queue->count; i++) {
		if (!queue_at(queue, i)->done)
			return queue_at(queue, i);
	}
	return NULL;
}

static struct request *find_numbered(const struct queue *queue, uint32_t number)
{
	uint32_t index = queue->count ? number - queue_at(queue, 0)->number : 0;

	if (index < queue->count && queue_at(queue, index)->number == number &&
	    !queue_at(queue, index)->done)
		return queue_at(queue, index);
	if ((int32_t)index < 0 && !queue->overlapped)
		return NULL;
	queue_for_each(request, queue) {
		if (request->number == number)
			return request;
	}
	return NULL;
}

/*
 * An unsignaled request completes only if it fails, so where wr_ids repeat, the one that failed
 * can be any up to the first signaled one. That is taken, and the rules see the others as removed.
 */
static struct request *match_failure(const struct queue *queue, uint64_t wr_id)
{
	struct request *last = NULL;

	queue_for_each(request, queue) {
		if (request->wr_id != wr_id)
			continue;
		if (request->signaled)
			return request;
		last = request;
	}
	return last;
}

struct request *queue_match(const struct queue *queue, const completion_event *completion)
{
	if (completion->status)
		return match_failure(queue, completion->wr_id);
	if (record_has(&completion->head, HAS_NUMBER))
		return find_numbered(queue, completion->number);
	queue_for_each(request, queue) {
		if (request->wr_id == completion->wr_id && request->signaled)
			return request;
	}
	return NULL;
}

/* Of the first `most` requests, drops those up to one that is signaled. Returns their number. */
static size_t drop_unsignaled(struct queue *queue, size_t most)
{
	const struct queue before = *queue;
	size_t count = 0;

	for (; count < most; count++) {
		const struct request *request = queue_at(&before, count);

		if (request->signaled || request->done || request->sges)
			break;
	}
	queue->first += count;
	queue->count -= count;
	queue->outstanding -= count;
	return count;
}

void queue_take(struct queue *queue, struct request *request, struct request *out)
{
	/* Earlier signaled ones stay: they can complete out of order, or in another thread. */
	size_t end = request->is_send ? index_of(queue, request) : 0;

	if (!queue->removed)
		end -= drop_unsignaled(queue, end);
	for (size_t i = 0; i < end; i++) {
		struct request *earlier = queue_at(queue, i);

		if (!earlier->done && !earlier->signaled)
			remove_uncompleted(queue, earlier);
	}
	*out = *request;
	request->sges = NULL;
	finish(queue, request);
	trim(queue);
}

bool queue_take_back(struct queue *queue, uint32_t tid, struct request *out)
{
	for (size_t i = queue->count; i > 0; i--) {
		struct request *request = queue_at(queue, i - 1);

		if (request->done || (request->tid && request->tid != tid))
			continue;
		*out = *request;
		request->sges = NULL;
		remove_uncompleted(queue, request);
		while (queue->count && queue_at(queue, queue->count - 1)->done)
			queue->count--;
		trim(queue);
		return true;
	}
	return false;
}

void queue_retire_before(struct queue *queue, uint32_t number, bool all)
{
	for (size_t i = 0; i < queue->count && (int32_t)(queue_at(queue, i)->number - number) < 0;
	     i++) {
		if (!queue_at(queue, i)->done && (all || !queue_at(queue, i)->signaled))
			remove_uncompleted(queue, queue_at(queue, i));
	}
	trim(queue);
}

void queue_clear(struct queue *queue)
{
	queue_for_each(request, queue)
		remove_uncompleted(queue, request);
	free(queue->requests);
	*queue = (struct queue){ .depth = queue->depth,
				 .max_sge = queue->max_sge,
				 .direct = queue->direct,
				 .unseen = queue->unseen };
}
