// SPDX-License-Identifier: MIT
#include "segment_reader.h"

#include <stdlib.h>
#include <unistd.h>

/* How far into a send queue a monitor looks for a signaled request. */
#define OLDEST_SEARCH 1024

static void *bytes_at(const struct segment_view *view, uint64_t offset, uint64_t size)
{
	uint64_t used = load_acquire(view->header->used);

	if (offset < sizeof(struct segment_header) || offset % SEGMENT_ALIGN ||
	    offset + size > used || offset + size > view->size)
		return NULL;
	return (char *)view->header + offset;
}

struct block_walk segment_walk(const struct segment_view *view, enum block_type type)
{
	return (struct block_walk){ view, load_acquire(view->header->lists[type]), UINT32_MAX };
}

void *segment_next(struct block_walk *walk, size_t size)
{
	if (!walk->next)
		return NULL;

	struct block *block = bytes_at(walk->view, walk->next, sizeof(*block));
	uint64_t block_size = block ? load_relaxed(block->size) : 0;

	/* Blocks descend and do not overlap, so a walk ends. */
	if (!block || block_size < size || walk->next + block_size > walk->offset ||
	    !bytes_at(walk->view, walk->next, block_size)) {
		walk->broken = true;
		return NULL;
	}
	walk->offset = walk->next;
	walk->size = block_size;
	walk->next = load_relaxed(block->next);
	return block;
}

bool segment_next_live_state(struct block_walk *walk, struct live_state *live)
{
	for (const struct live_state *shared; (shared = segment_next(walk, sizeof(*shared)));) {
		uint32_t generation = load_acquire(shared->block.generation);

		if (!(generation & 1))
			continue;

		/* Before the posts, so that what is outstanding never comes out negative. */
		uint64_t sends_freed = load_acquire(shared->send.freed);
		uint64_t receives_freed = load_acquire(shared->recv.freed);

		memcpy(live, shared, sizeof(*live));
		__atomic_thread_fence(__ATOMIC_ACQUIRE);
		if (load_relaxed(shared->block.generation) != generation)
			continue;
		live->send.freed = sends_freed;
		live->recv.freed = receives_freed;
		live->device[sizeof(live->device) - 1] = '\0';
		return true;
	}
	return false;
}

bool segment_slot(const struct segment_view *view, const struct work_queue *queue, uint64_t number,
		  struct slot *slot)
{
	uint64_t index = (number - 1 - queue->base) & queue->slots.mask;
	const struct slot *shared =
		bytes_at(view, queue->slots.offset + sizeof(struct slots) + index * sizeof(*slot),
			 sizeof(*slot));

	if (!queue->slots.offset || !shared || load_acquire(shared->number) != (uint32_t)number)
		return false;
	memcpy(slot, shared, sizeof(*slot));
	return slot->number == (uint32_t)number && slot->state != SLOT_DONE;
}

static enum tick_source tick_source(const struct segment_view *view)
{
	return view->header->tick_source == TICKS_TSC ? TICKS_TSC : TICKS_MONOTONIC;
}

struct clock_map segment_clock(const struct segment_view *view)
{
	struct clock_map map = view->header->clock;

	if (view->mapped)
		map.ns_per_tick = clock_sample(tick_source(view), &map).ns_per_tick;
	return map;
}

static bool count_outstanding(const struct work_queue *queue, uint64_t *count)
{
	*count = queue->posted - queue->freed;
	return !queue->untracked && !queue->bypassed && queue->freed <= queue->posted;
}

static void find_oldest_send(const struct segment_view *view, const struct clock_map *clock,
			     const struct work_queue *queue, struct qp_counters *qp)
{
	for (uint64_t i = 1; i <= OLDEST_SEARCH && queue->retired + i <= queue->posted; i++) {
		struct slot slot;

		if (segment_slot(view, queue, queue->retired + i, &slot) &&
		    slot.state == SLOT_SIGNALED) {
			qp->oldest_send_known = true;
			qp->oldest_send_ns =
				clock_span(clock, ticks_now(tick_source(view)) - slot.time);
			return;
		}
	}
}

static bool visit_qps(const struct segment_view *view,
		      void (*visit)(const struct qp_counters *qp, void *context), void *context)
{
	struct block_walk walk = segment_walk(view, BLOCK_LIVE_STATE);
	struct clock_map clock = segment_clock(view);
	struct live_state live;

	while (segment_next_live_state(&walk, &live)) {
		if (live.kind != KIND_QP)
			continue;

		struct qp_counters qp = {
			.qp_num = live.number,
			.traffic_known = !live.send.bypassed && !live.recv.bypassed,
			.sent_requests = live.send.posted,
			.sent_bytes = live.send.posted_bytes,
			.read_bytes = live.send.read_bytes,
			.received_requests = live.recv.completed,
			.received_bytes = live.recv.completed_bytes,
			.error_completions = live.send.errors + live.recv.errors,
			.send_depth = live.send.depth,
			.receive_depth = live.recv.depth,
		};

		memcpy(qp.device, live.device, sizeof(qp.device));
		qp.sends_known = count_outstanding(&live.send, &qp.outstanding_sends);
		qp.receives_known =
			!live.srq && count_outstanding(&live.recv, &qp.outstanding_receives);
		if (qp.sends_known)
			find_oldest_send(view, &clock, &live.send, &qp);
		visit(&qp, context);
	}
	return !walk.broken;
}

bool segment_visit_qps(const struct segment_view *view,
		       void (*visit)(const struct qp_counters *qp, void *context), void *context)
{
	struct segment_header header;

	if (!view->can_shrink)
		return visit_qps(view, visit, context);
	if (pread(view->file, &header, sizeof(header), 0) != sizeof(header) ||
	    header.used < sizeof(header) || header.used > FLIGHT_FILE_MAX ||
	    header.used % SEGMENT_ALIGN)
		return false;

	struct segment_view copy = { aligned_alloc(SEGMENT_ALIGN, header.used), header.used,
				     .mapped = true };
	bool sound =
		copy.header && pread(view->file, copy.header, copy.size, 0) == (ssize_t)copy.size;

	/* The first header lists only blocks that the copy has. */
	if (sound)
		*copy.header = header;
	sound = sound && visit_qps(&copy, visit, context);
	free(copy.header);
	return sound;
}
