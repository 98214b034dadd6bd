// SPDX-License-Identifier: MIT
/* Requests that were refused or missed. */
#include "request.h"

#include "../facts/stack.h"

COLD void post_missed(enum event_id event, const void *queue, uint64_t count)
{
	struct object *object = object_find(kind_posted_to(event), queue);

	if (self.state != THREAD_QUIET)
		count_dropped(true, count);
	if (object_alive(object)) {
		store_relaxed(object->live->send.untracked, 1);
		store_relaxed(object->live->recv.untracked, 1);
	}
}

/* Only a queue's first refusal is kept: programs retry on a full queue at any rate. */
static void keep_refusal(const struct post *post, const struct record *failure)
{
	struct object *object = post->object;
	struct slot_array slots = queue_slots(post->queue);
	uint64_t number = post->last - post->count + 1;
	union record_buffer request;

	if (object->kept_refusal)
		return;
	object->kept_refusal = true;

	struct slot *slot = slots.offset ? slot_at(slots, post->queue->base, number) : NULL;

	if (slot && slot->number == (uint32_t)number) {
		slot_record(&request, object->live, post->side, slot, self.pid);
		keep_failure(&request.record, record_tail(&request.record));
	}
	keep_failure(failure, NULL);
}

COLD void post_refused(struct post post, uint64_t wr_id, int status, struct site site)
{
	struct object *object = post.object;
	struct work_queue *queue = post.queue;
	int error = errno;
	post_failed_event event = {
		.head.present = (load_relaxed(queue->untracked) ? 0 : HAS_QUEUED) |
				(post.fault.error ? IS_INJECTED : 0),
		.call = post.event,
		.qp = object->kind == KIND_QP ? object->serial : 0,
		.srq = object->kind == KIND_SRQ ? object->serial : 0,
		.wq = object->kind == KIND_WQ ? object->serial : 0,
		.wr_id = wr_id,
		.count = post.count,
		.error = status == -1 ? error :
			 status < 0   ? -status :
					status,
		.queued = post.last - post.count - load_acquire(queue->freed),
	};

	if (!thread_enter())
		return;
	publish_at(&event.head, sizeof(event), EVENT_post_failed, site_with_stack(site, true));
	keep_refusal(&post, &event.head);
	queue_refuse(queue, post.last, post.count);
	counter_add(&queue->posted_bytes, -post.bytes[0], post.shared);
	counter_add(&queue->read_bytes, -post.bytes[1], post.shared);
	thread_leave();
	errno = error;
}

COLD void post_refused_fast(struct object *object, enum event_id event, const struct slot *slot,
			    int status, struct site site)
{
	struct post post = post_to(object, event);

	post.shared = side_shared(&post.queue->poster);
	post.count = 1;
	post.last = queue_number_of(post.queue, slot);
	if (post.side == QUEUE_SEND)
		post.bytes[slot->opcode == IBV_WR_RDMA_READ] = slot->length;
	post_refused(post, slot->wr_id, status, site);
}
